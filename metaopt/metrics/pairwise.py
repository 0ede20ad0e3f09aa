"""The metric of the classifier's own decisions."""

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics.base import Counts, FScore
from metaopt.metrics.comparison import Comparison


class Pairwise(FScore):
    """Fβ of the positive class over rows, before clustering, as Hoste and Daelemans score."""

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.decisions
        if rows is None:
            raise UserError(
                "'pairwise' scores a classifier's row decisions, and chains alone hold none. "
                "For the links between all mentions of a chain, use 'blanc' or 'lea'."
            )
        for classes in (rows.labels, rows.predicted):
            if classes.dtype != bool and ((classes != 0) & (classes != 1)).any():
                raise UserError("'pairwise' needs two classes, 0 and 1. Choose another metric.")
        wanted, given = np.flatnonzero(rows.labels), np.flatnonzero(rows.predicted)
        right = wanted[rows.predicted[wanted] != 0]
        columns = [
            np.bincount(rows.groups[chosen], minlength=rows.n_groups)
            for chosen in (right, wanted, right, given)
        ]
        return np.column_stack(columns).astype(float)
