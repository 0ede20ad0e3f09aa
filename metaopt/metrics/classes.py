"""The metrics of a classifier's decisions on rows, for any number of classes."""

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics.base import Counts, FScore, Metric, ratio
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.overlap import Floats


class Accuracy(Metric):
    """The share of the rows that get their own class."""

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.rows(self.name)
        right = rows.groups[rows.labels == rows.predicted]
        columns = [np.bincount(groups, minlength=rows.n_groups) for groups in (right, rows.groups)]
        return np.column_stack(columns).astype(float)

    def score(self, totals: Floats) -> float:
        return ratio(float(totals[0]), float(totals[1]))


class FBeta(FScore):
    """Fβ of the positive class. Where there is none, its mean over the classes (macro).

    It has an F-score's four columns for each class. A class that neither side has is left out.
    """

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.rows(self.name)
        width = max(len(rows.classes), 2)
        cells = rows.groups.astype(np.intp) * width
        wanted, given = cells + rows.labels, cells + rows.predicted
        right = wanted[wanted == given]
        columns = [
            np.bincount(each, minlength=rows.n_groups * width).reshape(rows.n_groups, width)
            for each in (right, wanted, right, given)
        ]
        counts = np.stack(columns, axis=-1).astype(float)
        if rows.has_positive:
            return counts[:, 1]
        by_name = np.argsort(rows.classes)  # so that the counts of outer folds line up
        return counts[:, by_name].reshape(rows.n_groups, -1)

    def _measures(self, totals: Floats, beta: float) -> tuple[float, float, float]:
        return self._mean_measures((each for each in totals.reshape(-1, 4) if each.any()), beta)


class Pairwise(FScore):
    """Fβ of the positive class over rows, before clustering, as Hoste and Daelemans score."""

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.rows(self.name)
        is_coded = rows.classes or all(
            each.dtype == bool or np.isin(each, (0, 1)).all()
            for each in (rows.labels, rows.predicted)
        )
        if not (is_coded and rows.has_positive):
            raise UserError("'pairwise' needs two classes, 0 and 1. Choose 'fbeta' or 'accuracy'.")
        wanted, given = np.flatnonzero(rows.labels == 1), np.flatnonzero(rows.predicted == 1)
        right = wanted[rows.predicted[wanted] == 1]
        columns = [
            np.bincount(rows.groups[chosen], minlength=rows.n_groups)
            for chosen in (right, wanted, right, given)
        ]
        return np.column_stack(columns).astype(float)
