"""Paired tests on the test documents, with Holm's correction.

They alone need the metric's code, so they are made when a run ends and kept in `results.json`.
"""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np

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
