"""The table of how many mentions each key chain shares with each response chain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.errors import UserError

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Side:
    """The chains of the key, or those of the response."""

    sizes: Integers  # of each chain
    groups: Integers  # each chain's document
    cell_chains: Integers  # each cell's chain on this side

    @property
    def cell_sizes(self) -> Integers:
        return self.sizes[self.cell_chains]


@dataclass(frozen=True, eq=False)
class Overlap:
    """A sparse contingency table: one cell for each two chains that have a mention in common."""

    key: Side
    response: Side
    shared: Integers  # the mentions in each cell
    groups: Integers  # each cell's document
    n_groups: int

    @classmethod
    def of(cls, key: Integers, response: Integers, groups: Integers, n_groups: int) -> "Overlap":
        twinned = (key >= 0) & (response >= 0)
        width = int(response.max(initial=0)) + 1
        codes = key[twinned].astype(np.int64) * width + response[twinned]
        cells, shared = np.unique(codes, return_counts=True)
        key_side = _side(key, groups, cells // width)
        response_side = _side(response, groups, cells % width)
        return cls(key_side, response_side, shared, key_side.groups[key_side.cell_chains], n_groups)

    def sum_cells(self, values: Integers | Floats) -> Floats:
        """Each document's sum of a value given for every cell."""
        return np.bincount(self.groups, values, self.n_groups).astype(float)

    def sum_chains(self, side: Side, values: Integers | Floats | None = None) -> Floats:
        """Each document's sum of a value given for every chain, or its number of chains."""
        return np.bincount(side.groups, values, self.n_groups).astype(float)

    def twinned(self, side: Side) -> Floats:
        """How many mentions of each chain the other side has too."""
        return np.bincount(side.cell_chains, self.shared, len(side.sizes)).astype(float)


def _side(chains: Integers, groups: Integers, cell_chains: Integers) -> Side:
    present = chains >= 0
    chains, groups = chains[present], groups[present]
    sizes = np.bincount(chains)
    homes = np.zeros(len(sizes), np.intp)
    homes[chains] = groups
    if (homes[chains] != groups).any():
        raise UserError(
            "one cluster id is used in two groups. Give each group's clusters ids of their own, "
            "or put the items that may share a cluster in one group."
        )
    used = sizes > 0
    return Side(sizes[used], homes[used], np.cumsum(used)[cell_chains] - 1)
