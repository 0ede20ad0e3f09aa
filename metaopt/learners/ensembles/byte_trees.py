"""Applying trees to a table of bytes with no branch that depends on the data.

Any test of a byte is a table of 256 answers. Small trees are swept: a block of rows starts in
one leaf, and each split in turn moves some rows of a leaf to a new leaf, a vector register of
rows at a time. Large trees are descended, a level at a time for a whole block. Both add the
leaves in the order of the trees, so the sums are exactly those of `Trees.sums`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.ensembles.trees import LEAF, NUMERIC, Trees

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

_BLOCK = 1024  # rows; their answers to all tests stay in the second-level cache
_MOST_LEAVES = 256  # a swept row's leaf is one byte


class ByteTrees:
    """`Trees`, arranged for tables of bytes."""

    def __init__(self, trees: Trees) -> None:
        self._starts, self._nodes = trees.starts, trees.nodes
        self._test, test_column, self._goes_right = _distinct_tests(trees)
        self._swept = np.diff(trees.starts).max() < 2 * _MOST_LEAVES
        if self._swept:
            self._plane_column, self._planes, place = _pack_tests(test_column, self._goes_right)
            self._splits = _list_splits(
                trees.starts,
                trees.nodes.column,
                trees.nodes.children,
                place[self._test],
                trees.nodes.values,
            )

    def sums(self, X: Bytes) -> Floats:
        nodes = self._nodes
        sums = np.zeros((nodes.values.shape[1], len(X)))
        if self._swept:
            _sweep(X, self._plane_column, self._planes, *self._splits, sums)
        else:
            _descend(
                X,
                self._starts,
                nodes.column,
                self._test,
                self._goes_right,
                nodes.children,
                nodes.values,
                sums,
            )
        return sums.T


def _distinct_tests(trees: Trees) -> tuple[Integers, Integers, Bytes]:
    """Each node's test, and each test's column (ascending) and 256 answers."""
    nodes, kinds = trees.nodes, 257 + len(trees.subsets)
    first_right = np.clip(np.floor(nodes.threshold) + 1, 0, 256).astype(np.int64)
    kind = np.where(nodes.subset == NUMERIC, first_right, 257 + nodes.subset)
    keys, test = np.unique(
        np.maximum(nodes.column, 0) * np.int64(kinds) + kind, return_inverse=True
    )
    answers = np.ones((kinds, 256), np.uint8)
    answers[:257] = np.arange(256) >= np.arange(257)[:, np.newaxis]
    answers[257:, : trees.subsets.shape[1]] = ~trees.subsets[:, :256]
    return test.astype(np.int32), keys // kinds, answers[keys % kinds]


def _pack_tests(column: Integers, answers: Bytes) -> tuple[Integers, Bytes, Integers]:
    """Pack eight tests of one column into a plane, a bit each.

    Returns each plane's column and 256 answers, and each test's place: 8 * plane + bit.
    """
    rank = np.arange(len(column)) - np.searchsorted(column, column)
    opens_plane = rank % 8 == 0
    place = 8 * (np.cumsum(opens_plane) - 1) + rank % 8
    bits = np.zeros((8 * opens_plane.sum(), 256), np.uint8)
    bits[place] = answers
    planes = np.packbits(bits.reshape(-1, 8, 256), axis=1, bitorder="little").reshape(-1, 256)
    return column[opens_plane], planes, place


@kernel
def _list_splits(
    starts: Integers, column: Integers, children: Integers, place: Integers, values: Floats
) -> tuple[Integers, Integers, Bytes, Floats]:
    """A tree's split number i sends rows from its parent leaf to the new leaf i + 1."""
    counts = np.zeros(len(starts) - 1, np.int64)
    places = np.zeros((len(counts), _MOST_LEAVES), np.int32)
    parents = np.zeros((len(counts), _MOST_LEAVES), np.uint8)
    leaf_values = np.zeros((len(counts), values.shape[1], _MOST_LEAVES))
    leaf = np.zeros(len(column), np.uint8)
    for tree in range(len(counts)):
        for node in range(starts[tree], starts[tree + 1]):
            if column[node] == LEAF:
                for output in range(values.shape[1]):
                    leaf_values[tree, output, leaf[node]] = values[node, output]
            else:
                places[tree, counts[tree]] = place[node]
                parents[tree, counts[tree]] = leaf[node]
                counts[tree] += 1
                leaf[children[node, 0]] = leaf[node]
                leaf[children[node, 1]] = counts[tree]
    return counts, places, parents, leaf_values


@kernel
def _sweep(
    X: Bytes,
    plane_column: Integers,
    plane_answers: Bytes,
    counts: Integers,
    places: Integers,
    parents: Bytes,
    leaf_values: Floats,
    sums: Floats,
) -> None:
    planes = np.zeros((len(plane_column), _BLOCK), np.uint8)
    codes = np.zeros(_BLOCK, np.uint8)
    leaf = np.zeros(_BLOCK, np.uint8)
    for start in range(0, len(X), _BLOCK):
        block = X[start : start + _BLOCK]
        for plane in range(len(planes)):
            if plane == 0 or plane_column[plane] != plane_column[plane - 1]:
                column = plane_column[plane]
                for row in range(len(block)):
                    codes[row] = block[row, column]
            for row in range(len(block)):
                planes[plane, row] = plane_answers[plane, codes[row]]
        for tree in range(len(counts)):
            leaf[:] = 0
            for split in range(counts[tree]):
                plane, bit = places[tree, split] >> 3, np.uint8(1 << (places[tree, split] & 7))
                old, new = parents[tree, split], np.uint8(split + 1)
                for row in range(_BLOCK):
                    moves = (leaf[row] == old) & (np.uint8(planes[plane, row] & bit) != 0)
                    leaf[row] = max(leaf[row], new if moves else np.uint8(0))
            for output in range(len(sums)):
                totals = sums[output, start : start + _BLOCK]
                for row in range(len(totals)):
                    totals[row] += leaf_values[tree, output, leaf[row]]


@kernel
def _descend(
    X: Bytes,
    starts: Integers,
    column: Integers,
    test: Integers,
    goes_right: Bytes,
    children: Integers,
    values: Floats,
    sums: Floats,
) -> None:
    size = 16 * _BLOCK
    at = np.empty(size, np.uint32)
    moving = np.empty(size, np.uint32)
    for start in range(0, len(X), size):
        block = X[start : start + size]
        for root in starts[:-1]:
            for row in range(len(block)):
                at[row], moving[row] = root, row
            count = 0 if column[root] == LEAF else len(block)
            while count:
                kept = 0
                for i in range(count):
                    row = moving[i]
                    node = at[row]
                    code = block[row, np.uint32(column[node])]
                    node = np.uint32(children[node, goes_right[np.uint32(test[node]), code]])
                    at[row], moving[np.uint64(kept)] = node, row
                    kept += column[node] != LEAF
                count = kept
            for output in range(len(sums)):
                for row in range(len(block)):
                    sums[output, start + row] += values[at[row], output]
