"""The metrics that average over mentions."""

import numpy as np

from metaopt.metrics.base import Counts, FScore, Symmetric
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.overlap import Floats, Overlap, Side


class Mentions(Symmetric):
    """Mention detection: the share of mentions that have a twin on the other side."""

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        return table.sum_cells(table.shared), table.sum_chains(side, side.sizes)


class B3(Symmetric):
    """The share found of each mention's chain (Bagga and Baldwin 1998). Twinless mentions get 0."""

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        found = table.sum_cells(table.shared**2 / side.cell_sizes)
        return found, table.sum_chains(side, side.sizes)


class B3All(B3):
    """B³ in which a twinless mention gets 1 over its chain's size (Stoyanov et al. 2009)."""

    name = "b3-all"

    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        found, mentions = super()._recall(table, side, other)
        return found + table.sum_chains(side, 1 - table.twinned(side) / side.sizes), mentions


class B3Zero(FScore):
    """B³ once the response's twinless mentions are dropped (Stoyanov et al. 2009)."""

    name = "b3-0"

    def counts(self, comparison: Comparison) -> Counts:
        table = comparison.overlap
        recall = B3().counts(comparison)[:, :2]
        sizes = table.twinned(table.response)[table.response.cell_chains]
        right = table.sum_cells(table.shared**2 / sizes)
        return np.column_stack([recall, right, table.sum_cells(table.shared)])
