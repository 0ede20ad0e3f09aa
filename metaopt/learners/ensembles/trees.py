"""A forest of binary trees as flat arrays, which is its stored form, and prediction with it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel_in_place
from metaopt.learners.arrays import check_arrays, read_only, starts_of, within
from metaopt.learners.predictor import Matrix

LEAF = -1  # in `column`
NUMERIC = -1  # in `subset`


class Nodes(NamedTuple):
    """A row goes left if its value is at most `threshold`, or its code is in the node's subset."""

    column: NDArray[np.int32]
    threshold: NDArray[np.float64]
    subset: NDArray[np.int32]
    missing_left: NDArray[np.bool_]
    children: NDArray[np.int32]  # left and right; both come later than their parent
    values: NDArray[np.float64]  # what a leaf adds to each output


class Trees(NamedTuple):
    starts: NDArray[np.int64]  # tree t is nodes starts[t] to starts[t + 1], its root first
    nodes: Nodes
    subsets: NDArray[np.bool_]  # by subset and code; a larger code is in no subset

    @classmethod
    def of(cls, trees: Sequence[Nodes], subsets: NDArray[np.bool_]) -> "Trees":
        """Join trees whose nodes are each numbered from 0."""
        sizes = [len(tree.column) for tree in trees]
        starts = starts_of(sizes)
        nodes = Nodes(*(np.concatenate(arrays) for arrays in zip(*trees, strict=True)))
        nodes.children[:] += np.repeat(starts[:-1], sizes)[:, np.newaxis]
        return cls(starts, nodes, subsets)

    def outputs(self, X: Matrix) -> Floats:
        """The mean of the leaf values that each row reaches."""
        sums = np.zeros((len(X), self.nodes.values.shape[1]))
        _walk(read_only(X), self.starts, self.nodes, self.subsets, sums)
        return sums.T / (len(self.starts) - 1)

    def check(self, columns: int) -> int:
        nodes, sizes = self.nodes, np.diff(self.starts)
        check_arrays(
            "trees",
            self.starts[0] == 0,
            sizes.min() > 0,
            [len(a) == self.starts[-1] for a in nodes],
        )
        inner = np.flatnonzero(nodes.column != LEAF)
        ends, children = np.repeat(self.starts[1:], sizes)[inner], nodes.children[inner].T
        check_arrays(
            "trees",
            (inner < children) & (children < ends),
            np.array_equal(np.add.reduceat(nodes.column != LEAF, self.starts[:-1]), sizes // 2),
            within(nodes.column[inner], columns),
            within(nodes.subset[nodes.subset != NUMERIC], len(self.subsets)),
        )
        return int(nodes.values.shape[1])


@kernel_in_place
def _walk(
    X: Matrix,
    starts: NDArray[np.int64],
    nodes: Nodes,
    subsets: NDArray[np.bool_],
    sums: NDArray[np.float64],
) -> None:
    column, threshold, subset, missing_left, children, values = nodes
    for root in starts[:-1]:
        for row in range(len(X)):
            node = root
            while column[node] != LEAF:
                value = X[row, column[node]]
                if np.isnan(value):
                    left = missing_left[node]
                elif subset[node] == NUMERIC:
                    left = value <= threshold[node]
                else:
                    left = 0 <= value < subsets.shape[1] and subsets[subset[node], int(value)]
                node = children[node, 0 if left else 1]
            for output in range(sums.shape[1]):
                sums[row, output] += values[node, output]
