"""Join the counts of several splits, also where a split lacks a class.

AUC, a scikit-learn scorer and a function of the classes are averaged over the splits. That is
wrong if one lacks a class: balanced accuracy then ignores the class, and AUC is undefined. The
predictions of all splits are then scored together.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from metaopt.errors import UserError, notify
from metaopt.metrics.base import Counts, Metric, WholeSplit, counts_of
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.lookup import WeightedMean


class Part(NamedTuple):
    """What one split adds to a score."""

    counts: Counts | None  # None if the split must be scored together with the others
    comparison: Comparison | None = None  # kept only if another split could require that
    further: tuple["Part", ...] = ()  # of a search's other objectives


def part_of(metric: Metric, comparison: Comparison) -> Part:
    if _averages_rows(metric, comparison) and not isinstance(metric, WeightedMean):
        comparison = replace(comparison, mentions=None)  # so that no worker sends the documents
    if needs_pooling(metric, comparison):
        return Part(None, comparison)
    is_kept = _averages_rows(metric, comparison)
    return Part(_split_counts(metric, comparison), comparison if is_kept else None)


def joined_counts(metric: Metric, parts: Sequence[Part]) -> Counts:
    """The rows of all splits in order, or a single row if several had to be scored together."""
    counts = [part.counts for part in parts if part.counts is not None]
    if len(counts) == len(parts):
        return np.concatenate(counts, dtype=float)
    whole = Comparison.joined([part.comparison for part in parts if part.comparison])
    pooled = _split_counts(metric, whole)
    if needs_pooling(metric, whole):
        if np.isnan(pooled).any():
            raise UserError(absence_warning(metric, whole, "validation"))
        notify(absence_warning(metric, whole, "validation"))
    return pooled if len(parts) == 1 or metric.per_document else pooled.sum(axis=0, keepdims=True)


def needs_pooling(metric: Metric, comparison: Comparison) -> bool:
    """Whether this split's score must not be averaged with those of other splits."""
    return _averages_rows(metric, comparison) and bool(comparison.rows(metric.name).absent.size)


def is_mean_of_splits(metric: Metric, comparison: Comparison) -> bool:
    """Whether this split has a score of its own, to be averaged with those of the others."""
    has_own = _averages_rows(metric, comparison) or not metric.per_document
    return has_own and not needs_pooling(metric, comparison)


def absence_warning(metric: Metric, comparison: Comparison, role: str) -> str:
    rows = comparison.rows(metric.name)
    name = (rows.classes or ("negative", "positive"))[rows.absent[0]]
    return (
        f"no {role} row has the class {name!r}, so {metric.name} on these rows may be undefined, "
        "or too high. Add rows of that class."
    )


def is_undefined(metric: Metric, comparison: Comparison) -> bool:
    """Whether the metric has no value here, as AUC on one class."""
    return needs_pooling(metric, comparison) and bool(np.isnan(metric.counts(comparison)).any())


def _split_counts(metric: Metric, comparison: Comparison) -> Counts:
    """If only their sum has a meaning, the first row holds it, so that no resample divides it."""
    counts = counts_of(metric, comparison)
    if metric.per_document:
        return counts
    return np.concatenate([counts.sum(axis=0, keepdims=True), np.zeros_like(counts[1:])])


def _averages_rows(metric: Metric, comparison: Comparison) -> bool:
    if isinstance(metric, WeightedMean):
        return any(_averages_rows(each, comparison) for each, _ in metric.parts)
    return metric.reads == "ranks" or (
        isinstance(metric, WholeSplit) and metric.scores_rows(comparison)
    )
