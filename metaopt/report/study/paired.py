"""Paired tests on the test documents, with Holm's correction.

They alone need the metric's code, so they are made when a run ends and kept in `results.json`.
"""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

from metaopt._utils.formatting import counted
from metaopt._utils.progress import track
from metaopt.errors import Notice
from metaopt.metrics import Comparison, Counts, Metric, significance
from metaopt.metrics.overlap import Floats
from metaopt.report.study.model import Dataset, System, grouped

LEVEL = 0.05
_SHUFFLES, _FEWEST_SHUFFLES = 10_000, 2_000


def paired_tests(dataset: Dataset, metric: Metric) -> dict[str, Any]:
    """Each system's test score by seed, and one family of tests."""
    systems, pairs = [*dataset.systems, *dataset.optimised.values()], _pairs(dataset)
    found = {"dataset": dataset.name, "per_document": metric.per_document, "pairs": len(pairs)}
    if any(search.test_counts is None for search in dataset.searches):
        return found | {"units": 0, "scores": [], "tests": []}
    scores: list[dict[str, Any]] = [
        {**named(system), "by_seed": [metric.score(c.sum(axis=0)) for c in _counts(system)]}
        for system in systems
    ]
    units = len(_counts(systems[0])[0])
    pairs = pairs if metric.per_document and units > 1 else []
    # Enough shuffles that the correction cannot rule out significance.
    shuffles = max(_SHUFFLES // len(scores[0]["by_seed"]), _FEWEST_SHUFFLES, 100 * len(pairs))
    tests = [_test(metric, shuffles, *pair) for pair in track(pairs, "Significance", unit="test")]
    for test, adjusted in zip(tests, holm([test["p"] for test in tests]), strict=True):
        test["p_holm"] = adjusted
    return found | {"units": units, "scores": scores, "tests": tests}


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) adjusted p-values, in the order given."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(np.argsort(p_values, kind="stable")):
        highest = max(highest, (len(p_values) - rank) * p_values[place])
        adjusted[place] = min(highest, 1.0)
    return adjusted


def units_needed(tests: int) -> int:
    """With n documents p is at least 2 / 2ⁿ, which Holm multiplies by the number of tests."""
    return int(np.floor(np.log2(2 * tests / LEVEL))) + 1


def _pairs(dataset: Dataset) -> list[tuple[str, System, System]]:
    """Chosen without a look at any test score. Of two learners, validation's favourite is first."""
    pairs = []
    for question, systems in (("defaults", dataset.defaults), ("optimised", dataset.optimised)):
        order = sorted(systems.values(), key=lambda s: -(s.mean(dataset.validation) or 0))
        pairs += [(question, first, second) for first, second in combinations(order, 2)]
    for learner, default in dataset.defaults.items():
        others = [s for s in dataset.systems if s.learner == learner and s is not default]
        if (best := dataset.optimised.get(learner)) and best.chosen is None:
            others.append(best)
        pairs += [("gain", system, default) for system in others]
    return pairs


def _test(
    metric: Metric, shuffles: int, question: str, first: System, second: System
) -> dict[str, Any]:
    ours, theirs = _counts(first), _counts(second)
    with warnings.catch_warnings(action="ignore", category=Notice):  # the report says it, once
        found = significance(
            _MeanOverSeeds(metric, len(ours)), np.hstack(ours), np.hstack(theirs), rounds=shuffles
        )
    return {"question": question, "first": named(first), "second": named(second), **asdict(found)}


def named(system: System) -> dict[str, str | None]:
    return {"learner": system.learner, "strategy": system.strategy}


def _counts(system: System) -> list[Counts]:
    """For each seed, the test documents of all outer folds."""
    seeds = grouped(system.searches, lambda search: search.seed).values()
    return [np.vstack([np.array(search.test_counts) for search in folds]) for folds in seeds]


class _MeanOverSeeds(Metric):
    """Seeds stand side by side in a document's row, so they are never taken for more documents."""

    def __init__(self, metric: Metric, seeds: int) -> None:
        self._metric, self._seeds = metric, seeds

    def counts(self, comparison: Comparison) -> Counts:
        return np.tile(self._metric.counts(comparison), self._seeds)

    def score(self, totals: Floats) -> float:
        if self._seeds == 1:
            return self._metric.score(totals)
        return fmean([self._metric.score(own) for own in totals.reshape(self._seeds, -1)])


# MERGED: What the test data says of one data set, read back from the stored tests.


@dataclass(frozen=True)
class Evidence:
    dataset: Dataset

    @property
    def tests(self) -> list[dict[str, Any]]:
        return self.dataset.significance["tests"] if self.dataset.significance else []

    @property
    def units(self) -> int:
        return self.dataset.significance["units"] if self.dataset.significance else 0

    @property
    def obstacle(self) -> str | None:
        """Why no difference can be called significant, and the mend."""
        dataset, stored = self.dataset, self.dataset.significance
        if any(search.test_counts is None for search in dataset.searches):
            return (
                "There is no test set, so no score after a search is unbiased and no difference "
                "can be tested. Add test under [data], or outer_folds under [validation]."
            )
        if stored is None:
            return "The run has not finished, so nothing is tested yet. Run it again to resume."
        if not stored["per_document"]:
            return (
                f"The metric has no counts for single {dataset.unit}s, so no difference can be "
                "tested. Write it as a subclass of metaopt.Metric."
            )
        if not stored["pairs"]:
            return (
                "There is no pair to test. Give the experiment the strategy default beside "
                "another, or a second learner."
            )
        if self.units < (needed := units_needed(stored["pairs"])):
            return (
                f"With {counted(self.units, f'test {dataset.unit}')} and "
                f"{counted(stored['pairs'], 'comparison')}, no difference can be significant, "
                f"however large. That takes at least {needed} test {dataset.unit}s: add more, or "
                "use outer_folds under [validation]. More seeds do not help."
            )
        return None

    def by_seed(self, system: System) -> list[float]:
        """The test score of each seed, pooled over the outer folds."""
        if self.dataset.significance is None:
            are_whole = all(s.fold is None and "test" in s.scores for s in system.searches)
            return [search.scores["test"] for search in system.searches] if are_whole else []
        stored = self.dataset.significance["scores"]
        return next((s["by_seed"] for s in stored if named(system).items() <= s.items()), [])

    def score(self, system: System) -> float | None:
        return fmean(scores) if (scores := self.by_seed(system)) else None

    def between(self, first: System, second: System) -> dict[str, Any] | None:
        pair = named(first), named(second)
        return next((test for test in self.tests if (test["first"], test["second"]) == pair), None)

    def is_significant(self, test: dict[str, Any]) -> bool:
        return bool(test["p_holm"] < LEVEL)

    def verdict(self, test: dict[str, Any]) -> str | None:
        """Whether it is significant, for a table's cell."""
        if self.obstacle:
            return None
        if not self.is_significant(test):
            return "no"
        return "yes" if test["difference"] > 0 else "yes, worse"
