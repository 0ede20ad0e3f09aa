"""The metrics that pair chains one to one, as well as can be done (Luo 2005)."""

import numpy as np

from metaopt.metrics.assignment import best_totals
from metaopt.metrics.base import Counts, FScore
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.overlap import Floats, Overlap


class CEAFe(FScore):
    """Two chains are as similar as their Dice coefficient, and each chain counts once."""

    def counts(self, comparison: Comparison) -> Counts:
        table = comparison.overlap
        key, response = table.key, table.response
        best = _best(table, 2.0 * table.shared / (key.cell_sizes + response.cell_sizes))
        return np.column_stack([best, table.sum_chains(key), best, table.sum_chains(response)])


class CEAFm(FScore):
    """Two chains are as similar as the mentions that they share, and each mention counts once."""

    def counts(self, comparison: Comparison) -> Counts:
        table = comparison.overlap
        best = _best(table, table.shared.astype(float))
        wanted, given = (table.sum_chains(side, side.sizes) for side in (table.key, table.response))
        return np.column_stack([best, wanted, best, given])


def _best(table: Overlap, similarity: Floats) -> Floats:
    ends = table.key.cell_chains, table.response.cell_chains
    return best_totals(*ends, similarity, table.groups, table.n_groups)
