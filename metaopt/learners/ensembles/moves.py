"""Boosted trees as lists of moves, which is their stored form, and prediction with them.

All rows start in leaf 0. A *move* takes those rows of one leaf whose bin in a column lies in a
range, and puts them in another leaf. A numeric split is one or two moves. No branch depends on the
data, so vector instructions move dozens of rows at a time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel_in_place
from metaopt.learners.arrays import are_starts, check_arrays, starts_of, within
from metaopt.learners.bins import Binning, Bytes
from metaopt.learners.predictor import Matrix

BINS = 256
OTHER, MISSING, FIRST = 0, 1, 2  # the bins of `binned`: these two, and then the values'
COLUMN, LOW, HIGH, OLD, NEW = range(5)  # the fields of a move

_BLOCK = 2048  # rows


class Tree(NamedTuple):
    moves: NDArray[np.uint32]
    values: NDArray[Any]  # by output and leaf


class BoostedTrees(NamedTuple):
    binning: Binning
    nominal: NDArray[np.bool_]
    constant: NDArray[Any]  # by output
    move_starts: NDArray[np.int64]  # by tree
    leaf_starts: NDArray[np.int64]
    moves: NDArray[np.uint32]
    values: NDArray[Any]

    @classmethod
    def of(
        cls,
        binning: Binning,
        nominal: NDArray[np.bool_],
        constant: NDArray[Any],
        trees: Sequence[Tree],
    ) -> "BoostedTrees":
        return cls(
            binning,
            nominal,
            constant,
            starts_of([len(tree.moves) for tree in trees]),
            starts_of([tree.values.shape[1] for tree in trees]),
            np.concatenate([tree.moves for tree in trees]),
            np.ascontiguousarray(np.hstack([tree.values for tree in trees])),
        )

    def outputs(self, X: Matrix) -> NDArray[Any]:
        sums = np.repeat(self.constant[:, np.newaxis], len(X), axis=1)
        self.add(binned(self.binning, X, self.nominal), sums)
        return sums

    def add(self, by_column: Bytes, sums: NDArray[Any]) -> None:
        leaves = leaf_numbers(_BLOCK, np.diff(self.leaf_starts).max())
        _sweep(by_column, self.move_starts, self.leaf_starts, self.moves, self.values, leaves, sums)

    def check(self, columns: int) -> int:
        self.binning.check(self.nominal, columns, BINS)
        moves, leaves = np.diff(self.move_starts), np.diff(self.leaf_starts)
        check_arrays(
            "trees",
            are_starts(self.move_starts, moves) and are_starts(self.leaf_starts, leaves),
            len(moves) == len(leaves) > 0 and leaves.min() > 0,
            self.moves.shape == (self.move_starts[-1], NEW + 1),
            self.values.shape == (len(self.constant), self.leaf_starts[-1]),
        )
        check_arrays(
            "trees",
            within(self.moves[:, COLUMN], len(self.binning.marks)),
            within(self.moves[:, NEW], np.repeat(leaves, moves)),
        )
        return len(self.constant)


def binned(binning: Binning, X: Matrix, nominal: NDArray[np.bool_]) -> Bytes:
    """The last two bins wrap around to the front, so that a column's bins are consecutive."""
    by_column = binning.apply(X, nominal)
    by_column += FIRST
    return by_column


def leaf_numbers(rows: int, leaves: int) -> NDArray[Any]:
    return np.empty(rows, np.uint8 if leaves <= 256 else np.uint32)


def find_leaves(by_column: Bytes, tree: Tree, leaves: NDArray[Any]) -> None:
    """Write each row's leaf."""
    starts, no_sums = np.array([0, len(tree.moves)]), np.empty((0, 0), tree.values.dtype)
    _sweep(by_column, starts, starts, tree.moves, tree.values, leaves, no_sums)


@kernel_in_place
def _sweep(
    by_column: Bytes,
    move_starts: NDArray[np.int64],
    leaf_starts: NDArray[np.int64],
    moves: NDArray[np.uint32],
    values: NDArray[Any],
    leaves: NDArray[Any],
    sums: NDArray[Any],
) -> None:
    """`leaves` has room for one block of rows, or for all."""
    rows, as_leaf = by_column.shape[1], leaves.dtype.type
    for start in range(0, rows, _BLOCK):
        size = rows - start if rows - start < _BLOCK else _BLOCK
        leaf = leaves[start if len(leaves) == rows else 0 :]
        for tree in range(len(move_starts) - 1):
            for row in range(size):
                leaf[row] = 0
            for number in range(move_starts[tree], move_starts[tree + 1]):
                move = moves[number]
                bins, old, new = (
                    by_column[move[COLUMN], start:],
                    as_leaf(move[OLD]),
                    as_leaf(move[NEW]),
                )
                low, span = np.uint8(move[LOW]), np.uint8(move[HIGH] - move[LOW])
                for row in range(size):
                    goes = (leaf[row] == old) & (np.uint8(bins[row] - low) <= span)
                    leaf[row] = new if goes else leaf[row]
            for output in range(len(sums)):
                totals, own = sums[output, start:], values[output, leaf_starts[tree] :]
                for row in range(size):
                    totals[row] += own[leaf[row]]
