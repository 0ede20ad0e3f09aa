"""The contingency table of how many mentions each key chain shares with each response chain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError

Integers = NDArray[np.integer[Any]]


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
    """A sparse contingency table, with a cell for each pair of chains that share a mention."""

    key: Side
    response: Side
    shared: Integers  # the mentions in each cell
    groups: Integers  # each cell's document
    n_groups: int

    @classmethod
    def of(cls, key: Integers, response: Integers, groups: Integers, n_groups: int) -> "Overlap":
        matched = (key >= 0) & (response >= 0)
        width = int(response.max(initial=0)) + 1
        codes = key[matched].astype(np.int64) * width + response[matched]
        cells, shared = np.unique(codes, return_counts=True)
        key_side = _side(key, groups, cells // width)
        response_side = _side(response, groups, cells % width)
        return cls(key_side, response_side, shared, key_side.groups[key_side.cell_chains], n_groups)

    def sum_cells(self, values: Integers | Floats) -> Floats:
        """Sum `values`, which has one entry per cell, within each document."""
        return np.bincount(self.groups, values, self.n_groups).astype(float)

    def sum_chains(self, side: Side, values: Integers | Floats | None = None) -> Floats:
        """Sum `values`, one per chain of `side`, within each document. By default, count chains."""
        return np.bincount(side.groups, values, self.n_groups).astype(float)

    def matched(self, side: Side) -> Floats:
        """Count, for each chain of `side`, the mentions that the other side has too."""
        return np.bincount(side.cell_chains, self.shared, len(side.sizes)).astype(float)


def _side(chains: Integers, groups: Integers, cell_chains: Integers) -> Side:
    present = chains >= 0
    chains, groups = chains[present], groups[present]
    sizes = np.bincount(chains)
    chain_groups = np.zeros(len(sizes), np.intp)
    chain_groups[chains] = groups
    if (chain_groups[chains] != groups).any():
        raise UserError(
            "one cluster id is used in two groups. Give each group's clusters ids of their own, "
            "or put the items that may share a cluster in one group."
        )
    used = sizes > 0
    return Side(sizes[used], chain_groups[used], np.cumsum(used)[cell_chains] - 1)
