"""The exact search for the training rows at the k nearest distances.

Single-precision lower bounds prune the search. Every point that they do not exclude gets its
exact distance computed, so their rounding does not affect the result.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel
from metaopt.learners.encoding import Codes
from metaopt.learners.memory.bounds import (
    LANES,
    NO_CHILD,
    box_bounds,
    last_key,
    point_bounds,
    take_nearest,
)
from metaopt.learners.memory.metric import GRID, Metric
from metaopt.learners.memory.store import Store
from metaopt.learners.memory.tree import Tree

EPSILON = 2.0**-52  # TiMBL treats distances and votes this close as equal


class Neighbours(NamedTuple):
    """The class counts at each of the k nearest distances (*levels*) of each query."""

    distances: Floats  # by query and level, ascending; infinite where there are too few
    counts: Floats  # by query, level and class


class _Query(NamedTuple):
    slots: NDArray[np.int64]
    profiles: Floats
    probe: NDArray[np.float32]  # as `bounds` describes


def find_neighbours(queries: Floats, k: int, store: Store) -> Neighbours:
    """`queries` has the metric's columns. A point whose `counts` are all zero is skipped."""
    metric, tree, points, counts = store.metric, store.tree, store.points, store.counts
    width = len(metric.columns)
    found = Neighbours(
        np.full((len(queries), k), np.inf), np.zeros((len(queries), k, counts.shape[1]))
    )
    query = _Query(
        np.empty(width, np.int64),
        np.zeros((width, metric.profiles.shape[1])),
        np.empty((width, 3), np.float32),
    )
    # How far a bound can exceed the true distance: one grid step, plus float32 rounding.
    slack = 1.01 * metric.weights[metric.graded].sum() / GRID + 2 * EPSILON
    margin = 1 + (width + 8) * 2.0**-23
    _search(queries, metric, tree, points, counts, slack, margin, query, found)
    return found


@kernel
def _search(
    queries: Floats,
    metric: Metric,
    tree: Tree,
    points: Codes,
    counts: Floats,
    slack: float,
    margin: float,
    query: _Query,
    found: Neighbours,
) -> None:
    """Depth first, nearest child first. Each node on the path keeps the keys of its children."""
    depths = len(tree.is_leaf) - np.count_nonzero(tree.is_leaf) + 1
    path = np.zeros(depths, np.int64)
    keys, bases = np.zeros(depths * LANES, np.int32), np.zeros(depths * LANES, np.float32)
    cells, features, probe = tree.cells, tree.features, query.probe
    for row in range(len(queries)):
        _prepare(queries[row], metric, query)
        distances, votes = found.distances[row], found.counts[row]
        limit, depth = NO_CHILD - 1, 0
        node, base = 0, np.float32(0)
        while depth >= 0:
            path[depth], out = node, depth * LANES
            at, count = tree.cell_starts[node], tree.child_count[node]
            first, last = tree.feature_starts[node], tree.feature_starts[node + 1]
            if tree.is_leaf[node]:
                point_bounds(
                    cells, at, count, features, first, last, probe, base, limit, keys, bases, out
                )
                key = take_nearest(keys, out)
                while key <= limit:
                    point = tree.first_child[node] + key % LANES
                    if _has_rows(counts, point):
                        distance = _distance(query, points, point, metric)
                        _add_neighbour(distance, counts, point, distances, votes)
                        limit = last_key((distances[-1] + slack) * margin)
                    key = take_nearest(keys, out)
                depth -= 1
            else:
                box_bounds(
                    cells, at, count, features, first, last, probe, base, limit, keys, bases, out
                )
            while depth >= 0:
                key = take_nearest(keys, depth * LANES)
                if key <= limit:
                    node = tree.first_child[path[depth]] + key % LANES
                    base = bases[depth * LANES + key % LANES]
                    depth += 1
                    break
                depth -= 1


@kernel
def _prepare(values: Floats, metric: Metric, query: _Query) -> None:
    """Fill `query`. A value with no profile costs its full weight at any gap, so its cap is 1."""
    for j in range(len(values)):
        value, weight, unseen = values[j], metric.weights[j], metric.starts[j + 1] - 1
        low = metric.profiles[metric.lowest[j], 0]
        if np.isnan(value):
            slot = unseen - 1
        elif metric.numeric[j]:
            slot = metric.lowest[j] if value == low else unseen
        else:
            slot = metric.starts[j] + int(value)
            slot = slot if slot < unseen - 1 else unseen
        query.slots[j] = slot
        for c in range(query.profiles.shape[1]):
            query.profiles[j, c] = metric.profiles[slot, c]
        place = np.float64(metric.coordinates[slot])
        if metric.numeric[j]:
            query.profiles[j, 0] = value
        if np.isnan(query.profiles[j, 0] + metric.divisors[j]):
            cap = 1
        else:
            cap = GRID
            if metric.numeric[j]:
                place = (value - low) / metric.divisors[j] * GRID
        query.probe[j, 0], query.probe[j, 1], query.probe[j, 2] = place, cap, weight / cap


@kernel
def _has_rows(counts: Floats, point: int) -> bool:
    weight = 0.0
    for c in range(counts.shape[1]):
        weight += counts[point, c]
    return weight > 0


@kernel
def _distance(query: _Query, points: Codes, point: int, metric: Metric) -> float:
    total = 0.0
    for j in range(points.shape[1]):
        slot = np.uint64(metric.starts[j] + points[point, j])
        difference = 0.0
        for c in range(query.profiles.shape[1]):
            difference += abs(query.profiles[j, c] - metric.profiles[slot, c])
        difference /= metric.divisors[j]
        if np.isnan(difference):
            difference = np.float64(np.int64(slot) != query.slots[j])
        total += metric.weights[j] * difference
    return total


@kernel
def _add_neighbour(
    distance: float, counts: Floats, point: int, distances: Floats, votes: Floats
) -> None:
    """Add a point to the level at its distance, or insert a level and drop the farthest."""
    classes, level = counts.shape[1], 0
    while level < len(distances) and distance - distances[level] >= EPSILON:
        level += 1
    if level == len(distances):
        return
    if distances[level] - distance >= EPSILON:
        for later in range(len(distances) - 1, level, -1):
            distances[later] = distances[later - 1]
            for c in range(classes):
                votes[later, c] = votes[later - 1, c]
        distances[level], votes[level] = distance, 0
    for c in range(classes):
        votes[level, c] += counts[point, c]
