"""Score many ways of deciding the same rows at once, by their confusion matrices."""

from dataclasses import replace

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.metrics.base import Counts, Metric
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.decisions import Decisions, weights_of


def at_thresholds(rows: Decisions, thresholds: Floats, truth: Floats | None = None) -> Floats:
    """Each threshold's matrix, by true and predicted class.

    `truth` replaces the labels by each row's chance of being positive.
    """
    ordered, weights = np.sort(thresholds), weights_of(rows)
    positives = weights * (rows.labels if truth is None else truth)
    passed = np.searchsorted(ordered, rows.probabilities[:, 1])
    sides = (weights - positives, positives)
    below = np.cumsum([np.bincount(passed, each, len(ordered) + 1) for each in sides], axis=1)
    negative = below[:, np.searchsorted(ordered, thresholds)].T
    return np.stack([negative, below[:, -1] - negative], axis=-1)


def totals_of(metric: Metric, rows: Decisions, matrices: Floats) -> Counts:
    """Count each matrix as a document that has one weighted row for each cell."""
    groups, labels, predicted = cells = np.nonzero(matrices)
    sides = replace(rows, labels=labels, predicted=predicted, groups=groups, scores=None)
    weighted = replace(sides, n_groups=len(matrices), weights=matrices[cells])
    return metric.counts(Comparison.from_decisions(weighted))
