"""Paired significance tests on the test documents, with Holm's correction.

The tests need the metric's code, which the report does not load. They are therefore run at the end
of an experiment and stored in `results.json`.
"""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr

from metaopt._utils.arrays import Floats
from metaopt._utils.formatting import counted
from metaopt._utils.progress import track
from metaopt.errors import Notice
from metaopt.metrics import Comparison, Counts, Metric, significance
from metaopt.metrics.base import ArrayMetric
from metaopt.results.study import Dataset, System, grouped

LEVEL = 0.05
_SHUFFLES, _FEWEST_SHUFFLES = 10_000, 2_000
_RESAMPLES = 1_000


def paired_tests(dataset: Dataset, metric: Metric) -> dict[str, Any]:
    """Return each system's test score by seed and its interval, and the family of tests."""
    systems, pairs = [*dataset.systems, *dataset.optimised.values()], _pairs(dataset)
    found: dict[str, Any] = {
        "dataset": dataset.name,
        "per_document": metric.per_document,
        "pairs": len(pairs),
    }
    if any(search.test_counts is None for search in dataset.searches):
        return found | {"units": 0, "scores": [], "tests": []}
    scores: list[dict[str, Any]] = [
        {**_names(system), "by_seed": [metric.score(c.sum(axis=0)) for c in _counts(system)]}
        for system in systems
    ]
    units = len(_counts(systems[0])[0])
    pairs = pairs if metric.per_document and units > 1 else []
    folds = dataset.outer_folds
    factor = 1 + folds / (folds - 1) if folds > 1 else 1.0
    if metric.per_document and units >= units_needed(1):
        drawn = np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), _RESAMPLES)
        for entry, system in zip(scores, systems, strict=True):
            entry |= _interval(metric, system, drawn.astype(float), factor)
    # Use enough shuffles that a p-value can still be significant after the correction.
    shuffles = max(_SHUFFLES // len(scores[0]["by_seed"]), _FEWEST_SHUFFLES, 100 * len(pairs))
    tests = [_test(metric, shuffles, *pair) for pair in track(pairs, "Significance", unit="test")]
    if factor > 1:
        found["variance_factor"] = factor
        tests = [_widened(test, factor, units) for test in tests]
    for test, adjusted in zip(tests, holm([test["p"] for test in tests]), strict=True):
        test["p_holm"] = adjusted
    return found | {"units": units, "scores": scores, "tests": tests}


def holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's (1979) adjusted p-values, in the order given."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(np.argsort(p_values, kind="stable")):
        highest = max(highest, (len(p_values) - rank) * p_values[place])
        adjusted[place] = min(highest, 1.0)
    return adjusted


def units_needed(tests: int) -> int:
    """Return the fewest test documents with which a difference can be significant.

    With n documents, p is at least 2 / 2ⁿ, and Holm's correction multiplies it by `tests`.
    """
    return int(np.floor(np.log2(2 * tests / LEVEL))) + 1


@dataclass(frozen=True)
class TestSetResults:
    """The stored test scores and significance tests of one data set."""

    dataset: Dataset

    @property
    def tests(self) -> list[dict[str, Any]]:
        return self.dataset.significance["tests"] if self.dataset.significance else []

    @property
    def units(self) -> int:
        return self.dataset.significance["units"] if self.dataset.significance else 0

    @property
    def variance_factor(self) -> float | None:
        """What allows for shared training data, with outer folds. Format 1 has none."""
        return (self.dataset.significance or {}).get("variance_factor")

    @property
    def why_untestable(self) -> str | None:
        """Explain why no difference can be significant and how to fix that, or return None."""
        dataset, stored = self.dataset, self.dataset.significance
        if any(search.test_counts is None for search in dataset.searches):
            return (
                "Paired tests need test data. Add test under [data], or outer_folds under "
                "[validation]."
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
                "There is no pair to test. Add a second learner, or use the strategy default "
                "together with another strategy."
            )
        if self.units < (needed := units_needed(stored["pairs"])):
            return (
                f"With {counted(self.units, f'test {dataset.unit}')} and "
                f"{counted(stored['pairs'], 'comparison')}, no difference can be significant, "
                f"however large. You need at least {needed} test {dataset.unit}s: add more, or "
                "use outer_folds under [validation]. More seeds do not help."
            )
        return None

    def by_seed(self, system: System) -> list[float]:
        """Return the test score of each seed, pooled over the outer folds."""
        if self.dataset.significance is None:
            are_whole = all(s.fold is None and "test" in s.scores for s in system.searches)
            return [search.scores["test"] for search in system.searches] if are_whole else []
        return list(self._stored(system).get("by_seed", ()))

    def interval(self, system: System) -> tuple[float, float] | None:
        """Return the 95% interval of the test score. Format 1 has none."""
        stored = self._stored(system)
        return (stored["low"], stored["high"]) if "low" in stored else None

    def _stored(self, system: System) -> dict[str, Any]:
        stored = self.dataset.significance["scores"] if self.dataset.significance else []
        return next((each for each in stored if _names(system).items() <= each.items()), {})

    def score(self, system: System) -> float | None:
        return fmean(scores) if (scores := self.by_seed(system)) else None

    def comparison(self, first: System, second: System) -> dict[str, Any] | None:
        """Return the test of `first` minus `second`, in whichever order it was stored."""
        ours, theirs = _names(first), _names(second)
        for test in self.tests:
            if (test["first"], test["second"]) == (ours, theirs):
                return test
            if (test["first"], test["second"]) == (theirs, ours):
                ends = {"low": -test["high"], "high": -test["low"]}
                return test | ends | {"difference": -test["difference"]}
        return None

    def is_significant(self, test: dict[str, Any]) -> bool:
        return bool(test["p_holm"] < LEVEL)

    def significance_label(self, test: dict[str, Any]) -> str | None:
        if self.why_untestable:
            return None
        if not self.is_significant(test):
            return "no"
        return "yes" if test["difference"] > 0 else "yes, worse"


def _pairs(dataset: Dataset) -> list[tuple[str, System, System]]:
    """Choose the pairs without using test scores. The better learner on validation comes first."""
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


def _interval(metric: Metric, system: System, drawn: Floats, factor: float) -> dict[str, float]:
    """A percentile bootstrap of the mean over seeds. `drawn` counts each round's documents."""
    scores = np.mean([metric.scores(drawn @ counts) for counts in _counts(system)], axis=0)
    if not np.isfinite(scores).all():
        return {}
    ends = np.quantile(scores, [LEVEL / 2, 1 - LEVEL / 2])
    ends = scores.mean() + (ends - scores.mean()) * factor**0.5  # as in `_widened`
    low, high = (ends.clip(0, 1) if 0 <= scores.min() <= scores.max() <= 1 else ends).tolist()
    return {"low": low, "high": high}


def _test(
    metric: Metric, shuffles: int, question: str, first: System, second: System
) -> dict[str, Any]:
    ours, theirs = _counts(first), _counts(second)
    with warnings.catch_warnings(action="ignore", category=Notice):  # the report has this warning
        found = significance(
            _MeanOverSeeds(metric, len(ours)), np.hstack(ours), np.hstack(theirs), rounds=shuffles
        )
    return {"question": question, "first": _names(first), "second": _names(second), **asdict(found)}


def _widened(test: dict[str, Any], factor: float, units: int) -> dict[str, Any]:
    """Allow for the training data that outer folds share, by Nadeau and Bengio's (2003) factor.

    Resampling documents holds the models fixed, and so misses how they vary with that data.
    """
    size = test["difference"]
    low, high = (size + (test[end] - size) * factor**0.5 for end in ("low", "high"))
    error = (high - low) / (2 * ndtri(1 - LEVEL / 2))
    p = float(2 * stdtr(units - 1, -abs(size) / error)) if error > 0 else 0.0
    return test | {"low": low, "high": high, "p": max(test["p"], p)}


def _names(system: System) -> dict[str, str | None]:
    return {"learner": system.learner, "strategy": system.strategy}


def _counts(system: System) -> list[Counts]:
    """Return, for each seed, the counts on the test documents of all outer folds."""
    seeds = grouped(system.searches, lambda search: search.seed).values()
    return [np.vstack([np.array(search.test_counts) for search in folds]) for folds in seeds]


class _MeanOverSeeds(ArrayMetric):
    """A document's row holds the counts of all seeds, so seeds do not count as more documents."""

    def __init__(self, metric: Metric, seeds: int) -> None:
        self._metric, self._seeds = metric, seeds

    def counts(self, comparison: Comparison) -> Counts:
        return np.tile(self._metric.counts(comparison), self._seeds)

    def scores(self, totals: Floats) -> Floats:
        each = self._metric.scores(totals.reshape(len(totals) * self._seeds, -1))
        return np.asarray(each.reshape(len(totals), self._seeds).mean(axis=1))
