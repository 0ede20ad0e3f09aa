"""Classification metrics, which score the predicted class of each row."""

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.metrics.base import Counts, FScore, Metric, ratio
from metaopt.metrics.comparison import Comparison


class Accuracy(Metric):
    """The share of rows whose class is predicted correctly."""

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.rows(self.name)
        correct = rows.groups[rows.labels == rows.predicted]
        columns = [
            np.bincount(groups, minlength=rows.n_groups) for groups in (correct, rows.groups)
        ]
        return np.column_stack(columns).astype(float)

    def score(self, totals: Floats) -> float:
        return ratio(float(totals[0]), float(totals[1]))


class FBeta(FScore):
    """Fβ of the positive class or, if there is none, the macro average over the classes.

    The counts have four columns per class. A class that is neither true nor predicted is left out.
    """

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.rows(self.name)
        width = max(len(rows.classes), 2)
        cells = rows.groups.astype(np.intp) * width
        actual, predicted = cells + rows.labels, cells + rows.predicted
        correct = actual[actual == predicted]
        columns = [
            np.bincount(each, minlength=rows.n_groups * width).reshape(rows.n_groups, width)
            for each in (correct, actual, correct, predicted)
        ]
        counts = np.stack(columns, axis=-1).astype(float)
        if rows.has_positive:
            return counts[:, 1]
        by_name = np.argsort(rows.classes)  # gives all outer folds the same column order
        return counts[:, by_name].reshape(rows.n_groups, -1)

    def _measures(self, totals: Floats, beta: float) -> tuple[float, float, float]:
        return self._mean_measures((each for each in totals.reshape(-1, 4) if each.any()), beta)


class Pairwise(FScore):
    """Fβ of the positive class over pairs, before clustering, as in Hoste and Daelemans (2005)."""

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.rows(self.name)
        is_coded = rows.classes or all(
            each.dtype == bool or np.isin(each, (0, 1)).all()
            for each in (rows.labels, rows.predicted)
        )
        if not (is_coded and rows.has_positive):
            raise UserError("'pairwise' needs two classes, 0 and 1. Choose 'fbeta' or 'accuracy'.")
        actual, predicted = np.flatnonzero(rows.labels == 1), np.flatnonzero(rows.predicted == 1)
        correct = actual[rows.predicted[actual] == 1]
        columns = [
            np.bincount(rows.groups[chosen], minlength=rows.n_groups)
            for chosen in (correct, actual, correct, predicted)
        ]
        return np.column_stack(columns).astype(float)


def scores_of(metric: Metric, totals: Floats) -> Floats:
    """Return the score of each row of `totals`, with array code for the metrics of tables."""
    if type(metric) is Accuracy:
        return np.asarray(totals[:, 0] / np.maximum(totals[:, 1], 1))
    if type(metric) is FBeta and len(totals):
        correct, actual, _, predicted = np.moveaxis(totals.reshape(len(totals), -1, 4), -1, 0)
        sizes = metric.beta**2 * actual + predicted
        each = (1 + metric.beta**2) * correct / np.where(sizes > 0, sizes, 1)
        return np.asarray(each.sum(axis=1) / np.maximum((sizes > 0).sum(axis=1), 1))
    return np.array([metric.score(row) for row in totals], float)
