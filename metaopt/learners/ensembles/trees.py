"""An ensemble of binary trees as flat arrays, which is its stored form, and prediction with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.base import CodedClassifier, check_arrays, within
from metaopt.learners.encoding import starts_of

LEAF = -1  # in `column`
NUMERIC = -1  # in `subset`

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

_BLOCK = 1024  # rows whose test results fit in the L2 cache
_MAX_LEAVES = 256  # `_sweep` stores a row's leaf in one byte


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
    def of(cls, trees: Sequence[Nodes], subsets: Sequence[Sequence[int]]) -> "Trees":
        """Join trees whose nodes are each numbered from 0."""
        sizes = [len(tree.column) for tree in trees]
        starts = starts_of(sizes)
        nodes = Nodes(*(np.concatenate(arrays) for arrays in zip(*trees, strict=True)))
        nodes.children[:] += np.repeat(starts[:-1], sizes)[:, np.newaxis]
        width = 1 + max((code for codes in subsets for code in codes), default=0)
        members = np.zeros((len(subsets), width), np.bool_)
        for row, codes in zip(members, subsets, strict=True):
            row[list(codes)] = True
        return cls(starts, nodes, members)

    def sums(self, X: NDArray[Any]) -> NDArray[np.float64]:
        """The sum of the leaf values that each row reaches, for a table of floats."""
        sums = np.zeros((len(X), self.nodes.values.shape[1]))
        _walk(X, self.starts, self.nodes, self.subsets, sums)
        return sums

    def check(self, columns: int) -> None:
        """Kernels do not check their indices, so those from a file are checked here."""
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


class TreeEnsemble(CodedClassifier):
    """The base of `Boosting` and `Forest`: stores the fitted trees and sums their leaves."""

    def _keep(self, trees: Trees) -> None:
        self.trees_ = trees
        self._byte_trees = ByteTrees(trees) if self.encoding_.from_bytes else None

    def _sums(self, X: ArrayLike) -> NDArray[np.float64]:
        queries: NDArray[Any] = self._queries(X)
        if self._byte_trees and queries.dtype == np.uint8:
            return self._byte_trees.sums(queries)
        return self.trees_.sums(queries)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_byte_trees"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "trees_" in state:
            self.trees_.check(self.n_features_in_)
            self._keep(self.trees_)


class ByteTrees:
    """`Trees` rearranged to predict on a uint8 table without data-dependent branches.

    Each test becomes a lookup table of 256 results. For small trees (`_sweep`), a block of rows
    starts in one leaf, and each split in turn moves some rows to a new leaf, with vector
    instructions. For large trees (`_descend`), a block descends one level at a time. Both add the
    leaves in tree order, so the sums equal those of `Trees.sums` exactly.
    """

    def __init__(self, trees: Trees) -> None:
        self._starts, self._nodes = trees.starts, trees.nodes
        self._test, test_column, self._goes_right = _distinct_tests(trees)
        self._swept = np.diff(trees.starts).max() < 2 * _MAX_LEAVES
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


@kernel
def _walk(
    X: NDArray[np.float64],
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


def _distinct_tests(trees: Trees) -> tuple[Integers, Integers, Bytes]:
    """Return each node's test, and each test's column (ascending) and its 256 results."""
    nodes, kinds = trees.nodes, 257 + len(trees.subsets)
    first_right = np.clip(np.floor(nodes.threshold) + 1, 0, 256).astype(np.int64)
    kind = np.where(nodes.subset == NUMERIC, first_right, 257 + nodes.subset)
    keys, test = np.unique(
        np.maximum(nodes.column, 0) * np.int64(kinds) + kind, return_inverse=True
    )
    results = np.ones((kinds, 256), np.uint8)
    results[:257] = np.arange(256) >= np.arange(257)[:, np.newaxis]
    results[257:, : trees.subsets.shape[1]] = ~trees.subsets[:, :256]
    return test.astype(np.int32), keys // kinds, results[keys % kinds]


def _pack_tests(column: Integers, results: Bytes) -> tuple[Integers, Bytes, Integers]:
    """Pack eight tests of one column into one byte (a *plane*), with one bit for each test.

    Returns each plane's column and its 256 results, and each test's position: 8 * plane + bit.
    """
    rank = np.arange(len(column)) - np.searchsorted(column, column)
    opens_plane = rank % 8 == 0
    place = 8 * (np.cumsum(opens_plane) - 1) + rank % 8
    bits = np.zeros((8 * opens_plane.sum(), 256), np.uint8)
    bits[place] = results
    planes = np.packbits(bits.reshape(-1, 8, 256), axis=1, bitorder="little").reshape(-1, 256)
    return column[opens_plane], planes, place


@kernel
def _list_splits(
    starts: Integers, column: Integers, children: Integers, place: Integers, values: Floats
) -> tuple[Integers, Integers, Bytes, Floats]:
    """A tree's split number i sends rows from its parent leaf to the new leaf i + 1."""
    counts = np.zeros(len(starts) - 1, np.int64)
    places = np.zeros((len(counts), _MAX_LEAVES), np.int32)
    parents = np.zeros((len(counts), _MAX_LEAVES), np.uint8)
    leaf_values = np.zeros((len(counts), values.shape[1], _MAX_LEAVES))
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
    plane_results: Bytes,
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
                planes[plane, row] = plane_results[plane, codes[row]]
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
