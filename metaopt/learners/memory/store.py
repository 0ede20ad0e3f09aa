"""The stored training set: its distinct rows (*points*), their class counts and a search tree."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel
from metaopt.learners.arrays import are_starts, check_arrays, within
from metaopt.learners.base import Training
from metaopt.learners.encoding import Codes, Encoding
from metaopt.learners.memory.bounds import LANES
from metaopt.learners.memory.metric import Metric
from metaopt.learners.memory.tree import Integers, Tree, grow_tree

_MIXER = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio


class Members(NamedTuple):
    """Each training row's contribution to the counts, sorted by group. Empty without groups."""

    groups: Integers
    cells: Integers  # indices into the flattened counts
    weights: Floats


class Store(NamedTuple):
    metric: Metric
    tree: Tree
    points: Codes  # in the metric's columns
    counts: Floats  # by point and class
    members: Members
    frequencies: Floats  # of the classes
    appearance: Integers  # the classes in order of first appearance


def build_store(training: Training, groups: Integers | None, metric: Metric, classes: int) -> Store:
    codes, labels, weights = training
    points, indices = distinct_rows(codes, metric.columns)
    tree, order = grow_tree(points, metric)
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(order))
    cells = numbers[indices] * classes + labels
    counts = _sums(cells, weights, len(points) * classes).reshape(-1, classes)

    groups = np.empty(0, np.int64) if groups is None else groups
    by_group = np.argsort(groups, kind="stable")
    members = Members(groups[by_group], cells[by_group], weights[by_group])

    frequencies = _sums(labels, weights, classes)
    first_rows = [(labels == label).argmax() for label in range(classes)]
    appearance = np.argsort(first_rows, kind="stable")
    return Store(metric, tree, points.take(order, axis=0), counts, members, frequencies, appearance)


def leave_out(store: Store, groups: Integers) -> Iterator[tuple[Integers, Store]]:
    """Yield the query rows of each group, with a store that excludes that group's training rows.

    A yielded store is valid only until the next iteration.
    """
    members = store.members
    starts, ends = (np.searchsorted(members.groups, groups, side) for side in ("left", "right"))
    yield np.flatnonzero(starts == ends), store
    seen = np.flatnonzero(starts < ends)
    if not len(seen):
        return
    seen = seen[np.argsort(starts[seen], kind="stable")]
    others = store._replace(counts=store.counts.copy())
    for rows in np.split(seen, np.flatnonzero(np.diff(starts[seen])) + 1):
        own = slice(starts[rows[0]], ends[rows[0]])
        cells, indices = np.unique(members.cells[own], return_inverse=True)
        # Summed in the same order as the counts, so that a cell of this group alone ends at 0.
        others.counts.flat[cells] -= _sums(indices, members.weights[own], len(cells))
        yield rows, others
        others.counts.flat[cells] = store.counts.flat[cells]


def _sums(indices: NDArray[np.integer[Any]], weights: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(indices, weights, size), np.float64)


def distinct_rows(
    table: NDArray[Any], columns: NDArray[np.int64]
) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The distinct rows of `table[:, columns]` by first occurrence, and each row's index there."""
    per_word = 8 // table.itemsize
    padded = np.resize(columns, -(-len(columns) // per_word) * per_word)
    rows = table.take(padded, axis=1)
    indices, firsts = _number_rows(rows.view(np.uint64))
    return np.ascontiguousarray(rows.take(firsts, axis=0)[:, : len(columns)]), indices


@kernel
def _number_rows(words: NDArray[np.uint64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """An open hash table, many times faster than the sort in `np.unique`."""
    bits = 1
    while 1 << bits < 2 * len(words):
        bits += 1
    table = np.zeros(1 << bits, np.int32)  # a row's index plus one; 0 is an empty slot
    indices = np.zeros(len(words), np.int32)
    firsts = np.zeros(len(words), np.int32)
    count = 0
    for row in range(len(words)):
        digest = np.uint64(0)
        for j in range(words.shape[1]):
            digest = (digest ^ digest >> np.uint64(32) ^ words[row, j]) * np.uint64(_MIXER)
        at = np.int64(digest >> np.uint64(64 - bits))
        while table[at] and not _same(words, row, table[at] - 1):
            at = (at + 1) & (len(table) - 1)
        if table[at]:
            indices[row] = indices[table[at] - 1]
        else:
            table[at], indices[row], firsts[count] = row + 1, count, row
            count += 1
    return indices, firsts[:count]


@kernel
def _same(words: NDArray[np.uint64], a: int, b: int) -> bool:
    j = 0
    while j < words.shape[1] and words[a, j] == words[b, j]:
        j += 1
    return bool(j == words.shape[1])


def check_store(store: Store, encoding: Encoding, classes: int) -> None:
    """Check the invariants that the search kernels rely on, in a store loaded from a file."""
    points, width = len(store.points), len(store.metric.columns)
    _check_metric(store.metric, encoding)
    _check_tree(store.tree, points, width)
    check_arrays(
        "stored rows",
        store.points.shape == (points, width),
        within(store.points.max(axis=0), np.diff(store.metric.starts)),
        store.points.dtype.kind == "u",
        store.counts.shape == (points, classes),
        store.frequencies.shape == (classes,),
        np.array_equal(np.sort(store.appearance), np.arange(classes)),
        len({array.shape for array in store.members}) == 1,
        within(store.members.cells, store.counts.size),
    )


def _check_metric(metric: Metric, encoding: Encoding) -> None:
    by_feature = metric.weights, metric.divisors, metric.numeric, metric.graded, metric.lowest
    check_arrays(
        "metric",
        within(metric.columns, len(encoding.sizes)),
        [array.shape == metric.columns.shape for array in by_feature],
        metric.numeric != encoding.nominal[metric.columns],
        np.isfinite(metric.weights) & (metric.weights >= 0),
        are_starts(metric.starts, encoding.sizes[metric.columns] + 2),
        len(metric.profiles) == len(metric.coordinates) == metric.starts[-1],
        metric.profiles.shape[1] >= 1,
        within(metric.lowest, metric.starts[-1]),
    )


def _check_tree(tree: Tree, points: int, width: int) -> None:
    leaf, first, count = tree.is_leaf, tree.first_child, tree.child_count
    widths = np.diff(tree.feature_starts)
    check_arrays(
        "search tree",
        leaf.shape == first.shape == count.shape == widths.shape,
        leaf.dtype == np.bool_,
        tree.features.dtype == np.int32 and tree.cells.dtype == np.uint16,
        within(count - 1, LANES),
        within(first[leaf], points + 1 - count[leaf]),
        are_starts(np.append(first[~leaf], len(leaf)) - 1, count[~leaf]),
        first[~leaf] > np.flatnonzero(~leaf),
        are_starts(tree.feature_starts, widths),
        tree.features.shape == (tree.feature_starts[-1],),
        within(tree.features, width),
        are_starts(tree.cell_starts, widths * count * np.where(leaf, 1, 2)),
        tree.cells.shape == (tree.cell_starts[-1] + LANES,),
    )
