"""Paired significance tests on the test documents.

The tests need the metric's code, which the report does not load. They are therefore run at the end
of an experiment and stored in `results.json`.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from metaopt._utils.arrays import Floats
from metaopt.metrics import Comparison, Counts, Metric
from metaopt.metrics.base import ArrayMetric
from metaopt.metrics.significance import Draws
from metaopt.report.study.questions import LEVEL, Test, contenders, corrected, pairs, units_needed
from metaopt.results.study import Dataset, System, grouped

_SWAPS, _SAMPLES = 4_000, 1_000


def paired_tests(dataset: Dataset, metric: Metric) -> dict[str, Any]:
    """Return each system's test value by seed and its interval, and the tests."""
    found: dict[str, Any] = {"dataset": dataset.name, "per_document": metric.per_document}
    found |= {"units": 0, "scores": [], "tests": []}
    counts = {system: own for system in dataset.all_systems if (own := _counts(system))}
    if not counts:
        return found
    by_seed = {s: [metric.score(each.sum(axis=0)) for each in own] for s, own in counts.items()}
    value, units = metric.scale.value, len(next(iter(counts.values()))[0])
    scores: list[dict[str, Any]] = [
        {**system.names, "by_seed": list(map(value, own))} for system, own in by_seed.items()
    ]
    found |= {"units": units, "scores": scores}
    if not metric.per_document or units < 2:
        return found

    score, systems = {system: fmean(own) for system, own in by_seed.items()}.get, list(counts)
    asked = pairs(dataset, score)
    mean, tables = _MeanOverSeeds(metric, len(dataset.seeds)), list(map(np.hstack, counts.values()))
    # Use enough swaps that a p-value can still be significant after the correction.
    draws = Draws(mean, tables, max(_SWAPS, 100 * len(asked)), _SAMPLES)
    # Outer folds train on one another's test data, so their errors are correlated. Half of Nadeau
    # and Bengio's (2003) term covers that, since `_between` adds what the models vary.
    factor = 1 + folds / (folds - 1) / 2 if (folds := dataset.outer_folds) > 1 else 1.0
    if units >= units_needed(1):
        for entry, resampled in zip(scores, draws.resampled, strict=True):
            entry |= _interval(metric, resampled, factor)
    if not asked:
        return found
    if len(dataset.repetitions) == 1 and len(contenders(dataset)[1]) > 1:
        factor = found["variance_factor"] = 1 + _test_per_training(dataset, units)

    places = np.array([[systems.index(system) for system in pair] for _, *pair in asked])
    sampling = np.nanvar(_gaps(draws.resampled, places), axis=1) * units / (units - 1)
    further = [_between(np.array(list(by_seed.values())), places)]
    if folds:
        sizes = [
            len(s.test_counts or ()) for s in systems[0].searches if s.seed == dataset.seeds[0]
        ]
        starts = np.cumsum([0, *sizes[:-1]])
        by_fold = np.array([mean.scores(np.add.reduceat(each, starts)) for each in tables])
        variance, freedom = _between(by_fold, places)
        further.append((max(variance - sampling.mean(), 0.0), freedom))
    tests = []
    for (question, first, second), place, own in zip(asked, places, sampling, strict=True):
        size, p = draws.difference(*place), draws.p(*place)
        error, freedom = _combined([(factor * own, units - 1), *(further if own or size else ())])
        if error > 0 and (factor > 1 or len(dataset.repetitions) > 1):
            p = max(p, float(2 * stdtr(freedom, -abs(size) / error)))
        margin = float(stdtrit(freedom, 1 - LEVEL / 2)) * error
        test: Test = {"question": question, "first": first.names, "second": second.names, "p": p}
        size = value(size)
        test |= {"difference": size, "low": size - margin, "high": size + margin, "error": error}
        tests.append(test)
    return found | {"tests": corrected(dataset, score, tests)}


def _test_per_training(dataset: Dataset, units: int) -> float:
    """Nadeau and Bengio's term. One fit cannot show how another would differ, so it is assumed."""
    tested = units if dataset.unit == "document" else dataset.searches[0].test_rows
    return tested / dataset.training_size[0] if tested and dataset.training_size else 0.0


def _gaps(scores: Floats, places: Any) -> Floats:
    return np.asarray(scores[places[:, 0]] - scores[places[:, 1]])


def _between(scores: Floats, places: Any) -> tuple[float, float]:
    """The variance of a mean difference between seeds or folds, and its degrees of freedom.

    Resampling documents holds the models fixed, and so misses this. A few folds tell little about
    one pair, so all pairs share one estimate, as in an analysis of variance.
    """
    count, gaps = scores.shape[1], _gaps(scores, places)
    gaps = gaps[gaps.any(axis=1) & np.isfinite(gaps).all(axis=1)]
    if count < 2 or not len(gaps):
        return 0.0, 1.0
    systems = len(np.unique(scores[np.unique(places)], axis=0))
    return float(gaps.var(axis=1, ddof=1).mean()) / count, (count - 1) * (systems - 1)


def _combined(parts: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The standard error from a sum of variances, and Satterthwaite's degrees of freedom."""
    total = sum(variance for variance, _ in parts)
    if not total > 0:
        return 0.0, 1.0
    return math.sqrt(total), 1 / sum((each / total) ** 2 / freedom for each, freedom in parts)


def _interval(metric: Metric, resampled: Floats, factor: float) -> dict[str, float]:
    """A percentile bootstrap, which is widened for outer folds."""
    if not np.isfinite(resampled).all():
        return {}
    ends = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2])
    ends = resampled.mean() + (ends - resampled.mean()) * factor**0.5
    low, high = sorted(metric.scale.clip(metric.scale.value(float(end))) for end in ends)
    return {"low": low, "high": high}


def _counts(system: System) -> list[Counts]:
    """Return, for each seed, the counts on the test documents of all outer folds."""
    if any(search.test_counts is None for search in system.searches):
        return []
    seeds = sorted(grouped(system.searches, lambda search: search.seed).items())
    return [np.vstack([np.array(search.test_counts) for search in folds]) for _, folds in seeds]


class _MeanOverSeeds(ArrayMetric):
    """A document's row holds the counts of all seeds, so seeds do not count as more documents."""

    def __init__(self, metric: Metric, seeds: int) -> None:
        self._metric, self._seeds, self.name = metric, seeds, metric.name

    def counts(self, comparison: Comparison) -> Counts:
        return np.tile(self._metric.counts(comparison), self._seeds)

    def scores(self, totals: Floats) -> Floats:
        each = self._metric.scores(totals.reshape(len(totals) * self._seeds, -1))
        return np.asarray(each.reshape(len(totals), self._seeds).mean(axis=1))
