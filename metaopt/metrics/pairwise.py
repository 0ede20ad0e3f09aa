"""The metric of the classifier's own decisions."""

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics.base import Counts, FScore
from metaopt.metrics.comparison import Comparison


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
