"""The metrics that count links between mentions."""

import numpy as np

from metaopt.metrics.base import Counts, FScore, Symmetric
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.overlap import Floats, Integers, Overlap, Side


class MUC(Symmetric):
    """The share found of the fewest links that would join each chain (Vilain et al. 1995)."""

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        return table.sum_cells(table.shared - 1), table.sum_chains(side, side.sizes - 1)


class LEA(Symmetric):
    """The share found of each chain's links, weighted by its size (Moosavi and Strube 2016)."""

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        sizes = side.cell_sizes
        self_links = (sizes == 1) & (other.cell_sizes == 1)
        resolved = (_pairs(table.shared) + self_links) / np.maximum(_pairs(sizes), 1)
        return table.sum_cells(sizes * resolved), table.sum_chains(side, side.sizes)


class BLANC(FScore):
    """The mean of the F-scores of coreference and non-coreference links (Luo et al. 2014).

    It has an F-score's four columns for each kind. A kind that the key lacks is left out.
    """

    def counts(self, comparison: Comparison) -> Counts:
        table = comparison.overlap
        sides = table.key, table.response
        links = [table.sum_chains(side, _pairs(side.sizes)) for side in sides]
        all_pairs = _pairs_across if comparison.is_one_document else _pairs
        pairs = [all_pairs(table.sum_chains(side, side.sizes)) for side in sides]
        linked = table.sum_cells(_pairs(table.shared))
        # Of all pairs of twinned mentions, those that neither side links.
        apart = all_pairs(table.sum_cells(table.shared)) + linked
        for side in sides:
            apart -= table.sum_chains(side, _pairs(table.twinned(side)))
        coreference = [linked, links[0], linked, links[1]]
        non_coreference = [apart, pairs[0] - links[0], apart, pairs[1] - links[1]]
        return np.column_stack(coreference + non_coreference)

    def _measures(self, totals: Floats, beta: float) -> tuple[float, float, float]:
        return self._mean_measures((kind for kind in totals.reshape(2, 4) if kind[1]), beta)


def _pairs_across(n: Integers | Floats) -> Floats:
    """Each part's own pairs, and half of those that it has with other parts."""
    return np.asarray(n * (n.sum() - 1.0) / 2, float)


def _pairs(n: Integers | Floats) -> Floats:
    return np.asarray(n * (n - 1.0) / 2, float)
