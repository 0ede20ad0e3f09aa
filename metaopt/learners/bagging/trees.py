"""The fitted forest as flat arrays, which is its stored form, and prediction with it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.bagging.bins import Bytes
from metaopt.learners.base import check_arrays, within
from metaopt.learners.encoding import starts_of

# A row goes to the tree's node `first`, or to the next if its bin in `column` is set in `mask`.
# In a leaf, `first` is its number among the tree's leaves.
TEST = np.dtype([("mask", np.uint64), ("column", np.int32), ("first", np.uint32)], align=True)
LEAF = -1  # in `column`

Tests = NDArray[np.void]

_BLOCK = 4096  # rows that fit in the L2 cache beside a tree


class BaggedTrees(NamedTuple):
    starts: NDArray[np.int64]  # tree t is nodes starts[t] to starts[t + 1], its root first
    words: NDArray[np.uint64]  # two for each node's `TEST`
    leaves: NDArray[np.float32]  # the probabilities by leaf and class, tree after tree

    @classmethod
    def of(cls, tests: Sequence[Tests], leaves: Sequence[NDArray[np.float32]]) -> "BaggedTrees":
        words = np.concatenate([tree.view(np.uint64) for tree in tests])
        return cls(starts_of([len(tree) for tree in tests]), words, np.concatenate(leaves))

    @property
    def tests(self) -> Tests:
        return self.words.view(TEST)

    def probabilities(self, binned: Bytes) -> NDArray[np.float64]:
        sums = np.zeros((len(binned), self.leaves.shape[1]))
        _descend(
            binned, self.starts, self.tests, self.leaves, sums, np.empty((2, _BLOCK), np.uint32)
        )
        sums /= sums.sum(axis=1, keepdims=True)
        return sums

    def check(self, columns: int, classes: int) -> None:
        """Kernels do not check their indices, so those from a file are checked here."""
        tests, sizes = self.tests, np.diff(self.starts)
        check_arrays(
            "trees",
            self.starts[0] == 0 and self.starts[-1] == len(tests) and len(sizes) > 0,
            within(sizes, len(tests) + 1) and np.all(sizes % 2 == 1),
            self.leaves.shape == ((len(tests) + len(sizes)) // 2, classes),
        )
        size, first = np.repeat(sizes, sizes), tests["first"].astype(np.int64)
        node = np.arange(len(tests)) - np.repeat(self.starts[:-1], sizes)
        is_leaf = tests["column"] == LEAF
        check_arrays(
            "trees",
            within(tests["column"][~is_leaf], columns),
            np.where(is_leaf, first <= size // 2, (node < first) & (first + 1 < size)),
        )


@kernel
def _descend(
    binned: Bytes,
    starts: NDArray[np.int64],
    tests: Tests,
    leaves: NDArray[np.float32],
    sums: NDArray[np.float64],
    scratch: NDArray[np.uint32],
) -> None:
    """A block of rows descends one level at a time, so that no branch depends on the data."""
    at, moving = scratch[0], scratch[1]
    for start in range(0, len(binned), _BLOCK):
        block, totals = binned[start : start + _BLOCK], sums[start : start + _BLOCK]
        for number in range(len(starts) - 1):
            tree = tests[starts[number] : starts[number + 1]]
            for i in range(len(block)):
                at[i], moving[i] = 0, i
            count = 0 if tree[0].column == LEAF else len(block)
            while count:
                kept = 0
                for i in range(count):
                    row = moving[i]
                    test = tree[at[row]]
                    code = np.uint64(block[row, np.uint32(test.column)])
                    node = test.first + ((test.mask >> code) & np.uint64(1))
                    at[row], moving[np.uint64(kept)] = node, row
                    kept += tree[node].column != LEAF
                count = kept
            own = leaves[(starts[number] + number) // 2 :]
            for i in range(len(block)):
                leaf = tree[at[i]].first
                for label in range(totals.shape[1]):
                    totals[i, label] += own[leaf, label]
