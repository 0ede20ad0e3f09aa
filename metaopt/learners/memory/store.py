"""The training rows as they are remembered: distinct points with class counts, in a tree."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.learners.base import Training
from metaopt.learners.encoding import Codes
from metaopt.learners.memory.metric import Metric
from metaopt.learners.memory.points import distinct_rows
from metaopt.learners.memory.tree import Integers, Tree, grow_tree

Floats = NDArray[np.float64]


class Members(NamedTuple):
    """What each training row adds to the counts, sorted by group. Empty if there were no groups."""

    groups: Integers
    cells: Integers  # places in the flattened counts
    weights: Floats


class Store(NamedTuple):
    metric: Metric
    tree: Tree
    points: Codes  # in the metric's columns
    counts: Floats  # by point and class
    members: Members
    frequencies: Floats  # of the classes
    appearance: Integers  # the classes as they first occur


def remember(training: Training, groups: Integers | None, metric: Metric, classes: int) -> Store:
    codes, labels, weights = training
    points, places = distinct_rows(codes, metric.columns)
    tree, order = grow_tree(points, metric)
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(order))
    cells = numbers[places] * classes + labels
    counts = _sums(cells, weights, len(points) * classes).reshape(-1, classes)

    groups = np.empty(0, np.int64) if groups is None else groups
    by_group = np.argsort(groups, kind="stable")
    members = Members(groups[by_group], cells[by_group], weights[by_group])

    frequencies = _sums(labels, weights, classes)
    first_rows = [(labels == label).argmax() for label in range(classes)]
    appearance = np.argsort(first_rows, kind="stable")
    return Store(metric, tree, points.take(order, axis=0), counts, members, frequencies, appearance)


def leave_out(store: Store, groups: Integers) -> Iterator[tuple[Integers, Store]]:
    """Sets of query rows, each with the store that it may see until the next set is asked for."""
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
        cells, places = np.unique(members.cells[own], return_inverse=True)
        # Summed in the same order as the counts, so that a cell of this group alone ends at 0.
        others.counts.flat[cells] -= _sums(places, members.weights[own], len(cells))
        yield rows, others
        others.counts.flat[cells] = store.counts.flat[cells]


def _sums(places: NDArray[np.integer[Any]], weights: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(places, weights, size), np.float64)
