"""An ensemble of binary trees as flat arrays, which is its stored form, and prediction with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel, subroutine
from metaopt.learners.base import CodedClassifier, check_arrays, within
from metaopt.learners.encoding import starts_of

LEAF = -1  # in `column`
NUMERIC = -1  # in `subset`

Bytes = NDArray[np.uint8]
Integers = NDArray[np.integer[Any]]

# `_sweep` keeps sets of a block's rows as bits. Row `k * _WIDTH + j` is bit `k` of byte `j`.
_WIDTH = 256
_BLOCK = 8 * _WIDTH
_GROUP = 4  # trees whose leaves are added to a row's sum in one pass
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

    For small trees (`_sweep`), a block of rows starts in one leaf, and each split in turn moves
    some rows to a new leaf, by vector instructions on sets of bits. For large trees (`_descend`),
    a block descends one level at a time. Both add the leaves in tree order, so the sums equal
    those of `Trees.sums` exactly.
    """

    def __init__(self, trees: Trees) -> None:
        self._starts, self._nodes = trees.starts, trees.nodes
        self._test, test_column, self._goes_right = _distinct_tests(trees)
        self._swept = np.diff(trees.starts).max() < 2 * _MAX_LEAVES
        if self._swept:
            place, self._changes = _test_changes(test_column, self._goes_right)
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
            _sweep(X, self._changes, *self._splits, sums)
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


class _Changes(NamedTuple):
    """Each test as the codes that change sides since the previous test of its column."""

    column: Integers
    starts: Integers  # of each test in `codes`
    codes: Bytes
    n_codes: int  # no code from this one up goes left


def _test_changes(column: Integers, goes_right: Bytes) -> tuple[Integers, _Changes]:
    """Sort the tests so that neighbours are alike. Return each test's place, and the changes."""
    order = np.lexsort([*np.packbits(goes_right, axis=1).T[::-1], column])
    column, goes_left = column[order], goes_right[order] == 0
    previous = np.roll(goes_left, 1, axis=0)
    previous[np.diff(column, prepend=-1) != 0] = False
    changed = goes_left != previous
    codes = np.flatnonzero(changed) % 256
    starts, n_codes = starts_of(changed.sum(axis=1)), int(codes.max(initial=0)) + 1
    return np.argsort(order), _Changes(column, starts, codes.astype(np.uint8), n_codes)


@kernel
def _list_splits(
    starts: Integers, column: Integers, children: Integers, place: Integers, values: Floats
) -> tuple[Integers, Integers, Bytes, Floats]:
    """A tree's split number i sends rows from its parent leaf to the new leaf i + 1."""
    trees = len(starts) - 1
    counts = np.zeros(trees + -trees % _GROUP, np.int64)  # empty trees fill the last group
    places = np.zeros((len(counts), _MAX_LEAVES), np.uint32)
    parents = np.zeros((len(counts), _MAX_LEAVES), np.uint8)
    leaf_values = np.zeros((len(counts), values.shape[1], _MAX_LEAVES))
    leaf = np.zeros(len(column), np.uint8)
    for tree in range(trees):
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
    changes: _Changes,
    counts: Integers,
    places: Integers,
    parents: Bytes,
    leaf_values: Floats,
    sums: Floats,
) -> None:
    goes_left = np.zeros((len(changes.column), _WIDTH), np.uint8)  # by test
    members = np.zeros((_MAX_LEAVES, _WIDTH), np.uint8)  # by leaf
    leaves = np.zeros((_GROUP, _BLOCK), np.uint8)
    for start in range(0, len(X), _BLOCK):
        _apply_tests(X[start : start + _BLOCK], changes, goes_left)
        for first in range(0, len(counts), _GROUP):
            for tree in range(first, first + _GROUP):
                for j in range(_WIDTH):
                    members[0, j] = 255
                for split in range(counts[tree]):
                    test, old, new = places[tree, split], parents[tree, split], np.uint8(split + 1)
                    for j in range(_WIDTH):
                        rows, left = members[old, j], goes_left[test, j]
                        members[old, j], members[new, j] = rows & left, rows & ~left
                _number_leaves(members, counts[tree] + 1, leaves[tree - first])
            for output in range(len(sums)):
                totals, values = sums[output, start : start + _BLOCK], leaf_values[first:]
                for row in range(len(totals)):
                    total = totals[row]
                    for k in range(_GROUP):
                        total += values[k, output, leaves[k, row]]
                    totals[row] = total


@subroutine
def _apply_tests(block: Bytes, changes: _Changes, goes_left: Bytes) -> None:
    columns, starts, codes, n_codes = changes
    with_code = np.zeros((256, _WIDTH), np.uint8)
    left = np.zeros(_WIDTH, np.uint8)
    for test in range(len(columns)):
        if test == 0 or columns[test] != columns[test - 1]:
            column = np.uint64(columns[test])
            for j in range(_WIDTH):
                left[j] = 0
            for code in range(n_codes):
                for j in range(_WIDTH):
                    with_code[code, j] = 0
            for k in range(8):
                part, bit = block[k * _WIDTH : (k + 1) * _WIDTH], np.uint8(1 << k)
                for j in range(len(part)):
                    with_code[part[j, column], j] |= bit
        for change in range(starts[test], starts[test + 1]):
            changed = codes[change]
            for j in range(_WIDTH):
                left[j] ^= with_code[changed, j]
        for j in range(_WIDTH):
            goes_left[test, j] = left[j]


@subroutine
def _number_leaves(members: Bytes, count: int, leaf: Bytes) -> None:
    """Write each row's leaf, from the highest bit down. It overwrites `members`."""
    for row in range(_BLOCK):
        leaf[row] = 0
    for shift in range(7, -1, -1):
        half = np.uint8(1 << shift)
        if count <= half:
            continue
        for upper in range(half, count):  # `members[half]` collects the rows that have this bit
            source, lower = np.uint8(upper), np.uint8(upper - half)
            for j in range(_WIDTH):
                members[lower, j] |= members[source, j]
            for j in range(_WIDTH if source != half else 0):
                members[half, j] |= members[source, j]
        for j in range(_WIDTH):
            rows = members[half, j]
            for k in range(8):
                leaf[k * _WIDTH + j] |= half if np.uint8(rows & (1 << k)) != 0 else np.uint8(0)
        count = int(np.int64(half))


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
    size = 8 * _BLOCK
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
