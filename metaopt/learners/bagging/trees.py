"""The fitted forest as flat arrays, which is its stored form, and prediction with it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel_in_place
from metaopt.learners.arrays import check_arrays, starts_of, within
from metaopt.learners.bins import Binning, Bytes
from metaopt.learners.predictor import Matrix

BINS = 64
MISSING = BINS - 1

# A row goes to the tree's node `first`, or to the next if its bin in `column` is set in `mask`.
# In a leaf, `first` is its number among the tree's leaves.
TEST = np.dtype([("mask", np.uint64), ("column", np.int32), ("first", np.uint32)], align=True)
LEAF = -1  # in `column`

Tests = NDArray[np.void]

_BLOCK = 4096  # rows that fit in the L2 cache beside a tree


class BaggedTrees(NamedTuple):
    starts: NDArray[np.int64]  # tree t is nodes starts[t] to starts[t + 1], its root first
    words: NDArray[np.uint64]  # two for each node's `TEST`
    leaves: NDArray[np.float32]  # by leaf and output, tree after tree

    @classmethod
    def of(cls, tests: Sequence[Tests], leaves: Sequence[NDArray[np.float32]]) -> "BaggedTrees":
        words = np.concatenate([tree.view(np.uint64) for tree in tests])
        return cls(starts_of([len(tree) for tree in tests]), words, np.concatenate(leaves))

    @property
    def tests(self) -> Tests:
        return self.words.view(TEST)

    def check(self, columns: int) -> None:
        tests, sizes = self.tests, np.diff(self.starts)
        check_arrays(
            "trees",
            self.starts[0] == 0 and self.starts[-1] == len(tests) and len(sizes) > 0,
            within(sizes, len(tests) + 1) and np.all(sizes % 2 == 1),
            len(self.leaves) == (len(tests) + len(sizes)) // 2,
        )
        size, first = np.repeat(sizes, sizes), tests["first"].astype(np.int64)
        node = np.arange(len(tests)) - np.repeat(self.starts[:-1], sizes)
        is_leaf = tests["column"] == LEAF
        check_arrays(
            "trees",
            within(tests["column"][~is_leaf], columns),
            np.where(is_leaf, first <= size // 2, (node < first) & (first + 1 < size)),
        )


class BinnedForest(NamedTuple):
    binning: Binning
    nominal: NDArray[np.bool_]
    trees: BaggedTrees

    def outputs(self, X: Matrix) -> NDArray[np.float64]:
        trees, by_column = self.trees, self.binning.apply(X, self.nominal)
        sums, scratch = np.zeros((len(X), trees.leaves.shape[1])), np.empty((2, _BLOCK), np.uint32)
        _descend(by_column, trees.starts, trees.tests, trees.leaves, sums, scratch)
        return np.asarray(
            sums.T / (sums.sum(axis=1) if sums.shape[1] > 1 else len(trees.starts) - 1)
        )

    def check(self, columns: int) -> int:
        self.binning.check(self.nominal, columns, BINS)
        self.trees.check(len(self.binning.marks))
        return int(self.trees.leaves.shape[1])


@kernel_in_place
def _descend(
    by_column: Bytes,
    starts: NDArray[np.int64],
    tests: Tests,
    leaves: NDArray[np.float32],
    sums: NDArray[np.float64],
    scratch: NDArray[np.uint32],
) -> None:
    """A block of rows descends one level at a time, so that no branch depends on the data."""
    at, moving = scratch[0], scratch[1]
    for start in range(0, len(sums), _BLOCK):
        block, totals = by_column[:, start:], sums[start : start + _BLOCK]
        for number in range(len(starts) - 1):
            tree = tests[starts[number] : starts[number + 1]]
            for i in range(len(totals)):
                at[i], moving[i] = 0, i
            count = 0 if tree[0].column == LEAF else len(totals)
            while count:
                kept = 0
                for i in range(count):
                    row = moving[i]
                    test = tree[at[row]]
                    code = np.uint64(block[np.uint32(test.column), row])
                    node = test.first + ((test.mask >> code) & np.uint64(1))
                    at[row], moving[np.uint64(kept)] = node, row
                    kept += tree[node].column != LEAF
                count = kept
            own = leaves[(starts[number] + number) // 2 :]
            for i in range(len(totals)):
                leaf = tree[at[i]].first
                for label in range(totals.shape[1]):
                    totals[i, label] += own[leaf, label]
