"""The exact search for the training rows at the k nearest distances.

16-bit lower bounds prune the search. Every point that they do not exclude gets its
exact distance computed, so their rounding does not affect the result.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel_in_place, subroutine
from metaopt.learners.encoding import Codes
from metaopt.learners.memory.bounds import (
    LANES,
    box_bounds,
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
    values: Floats
    slots: NDArray[np.int64]
    profiles: Floats
    probe: NDArray[np.uint32]  # as `bounds` describes
    terms: Floats  # of the distance, by slot; empty if there are too many to be worth listing


def find_neighbours(queries: Floats, k: int, store: Store) -> Neighbours:
    """`queries` has the metric's columns. A point whose `counts` are all zero is skipped.

    It is fastest if like queries follow each other.
    """
    metric, tree, points, counts = store.metric, store.tree, store.points, store.counts
    width, slots = len(metric.columns), len(metric.coordinates)
    found = Neighbours(
        np.full((len(queries), k), np.inf), np.zeros((len(queries), k * counts.shape[1]))
    )
    query = _Query(
        np.full(width, np.inf),
        np.empty(width, np.int64),
        np.zeros((width, metric.profiles.shape[1])),
        np.empty((width, 4), np.uint32),
        np.empty(slots if slots < 16 * k * width else 0),
    )
    unit = max(metric.weights.max(), metric.weights.sum() / 4, 1e-300) / GRID  # of the bounds
    slack = 1.01 * metric.weights[metric.graded].sum() / GRID + 2 * EPSILON  # for a grid step each
    depths = np.count_nonzero(~tree.is_leaf) + 1
    path, lanes = np.empty(depths, np.int64), np.empty((2, depths * LANES), np.int32)
    _search(
        queries, metric, tree, points, counts, unit, slack, query, path, lanes[0], lanes[1], found
    )
    return found._replace(counts=found.counts.reshape(len(queries), k, -1))


@kernel_in_place
def _search(
    queries: Floats,
    metric: Metric,
    tree: Tree,
    points: Codes,
    counts: Floats,
    unit: float,
    slack: float,
    query: _Query,
    path: NDArray[np.int64],
    keys: NDArray[np.int32],
    bases: NDArray[np.int32],
    found: Neighbours,
) -> None:
    """Depth first, nearest child first. Each node on the path keeps the keys of its children."""
    cells, features, probe = tree.cells, tree.features, query.probe
    for row in range(len(queries)):
        _prepare(queries[row], metric, unit, query)
        distances, votes = found.distances[row], found.counts[row]
        limit, depth, node, base, levels = GRID, 0, 0, 0, 0
        while depth >= 0:
            path[depth], out = node, depth * LANES
            at, count = tree.cell_starts[node], tree.child_count[node]
            first, last = tree.feature_starts[node], tree.feature_starts[node + 1]
            if tree.is_leaf[node]:
                point_bounds(
                    cells, at, count, features, first, last, probe, base, limit, keys, bases, out
                )
                key = take_nearest(keys, out)
                while key // LANES <= limit:
                    point = tree.first_child[node] + key % LANES
                    if _has_rows(counts, point):
                        distance = _distance(query, points, point, metric)
                        levels = _add_neighbour(distance, counts, point, distances, votes, levels)
                        reach = (distances[-1] + slack) / unit + 1
                        limit = int(reach) if reach < GRID else GRID
                    key = take_nearest(keys, out)
                depth -= 1
            else:
                box_bounds(
                    cells, at, count, features, first, last, probe, base, limit, keys, bases, out
                )
            while depth >= 0:
                key = take_nearest(keys, depth * LANES)
                if key // LANES <= limit:
                    node = tree.first_child[path[depth]] + key % LANES
                    base = bases[depth * LANES + key % LANES]
                    depth += 1
                    break
                depth -= 1


@subroutine
def _prepare(values: Floats, metric: Metric, unit: float, query: _Query) -> None:
    """Fill `query`. A value with no profile costs its full weight at any gap, so its cap is 1."""
    for j in range(len(values)):
        value, unseen = values[j], metric.starts[j + 1] - 1
        if value == query.values[j]:
            continue
        low = metric.profiles[metric.lowest[j], 0]
        if np.isnan(value):
            slot = unseen - 1
        elif metric.numeric[j]:
            slot = metric.lowest[j] if value == low else unseen
        else:
            slot = metric.starts[j] + int(value)
            slot = slot if slot < unseen - 1 else unseen
        query.values[j], query.slots[j] = value, slot
        for c in range(query.profiles.shape[1]):
            query.profiles[j, c] = metric.profiles[slot, c]
        place = np.float64(metric.coordinates[slot] & GRID)
        if metric.numeric[j]:
            query.profiles[j, 0] = value
        if np.isnan(query.profiles[j, 0] + metric.divisors[j]):
            cap = 1
        else:
            cap = GRID
            if metric.numeric[j]:
                place = (value - low) / metric.divisors[j] * GRID + 0.5
        probe = query.probe[j]
        probe[0] = GRID if place > GRID else place if place > 0 else 0
        probe[1], probe[2], probe[3] = cap, GRID // cap, metric.weights[j] / unit
        for i in range(4):
            probe[i] *= GRID + 2
        for slot in range(metric.starts[j], unseen if len(query.terms) else 0):
            query.terms[slot] = _term(query, j, np.uint64(slot), metric)


@subroutine
def _has_rows(counts: Floats, point: int) -> bool:
    weight = 0.0
    for c in range(counts.shape[1]):
        weight += counts[point, c]
    return weight > 0


@subroutine
def _distance(query: _Query, points: Codes, point: int, metric: Metric) -> float:
    total, codes = 0.0, points[point]
    for j in range(len(codes)):
        slot = np.uint64(metric.starts[j] + codes[j])
        total += query.terms[slot] if len(query.terms) else _term(query, j, slot, metric)
    return total


@subroutine
def _term(query: _Query, j: int, slot: np.uint64, metric: Metric) -> float:
    difference = 0.0
    for c in range(query.profiles.shape[1]):
        difference += abs(query.profiles[j, c] - metric.profiles[slot, c])
    difference /= metric.divisors[j]
    if np.isnan(difference):
        difference = np.float64(np.int64(slot) != query.slots[j])
    return float(metric.weights[j] * difference)


@subroutine
def _add_neighbour(
    distance: float, counts: Floats, point: int, distances: Floats, votes: Floats, levels: int
) -> int:
    """Add a point to the level at its distance, or insert a level and drop the farthest.

    `votes` is flat. Return the new number of `levels` in use.
    """
    classes, level = counts.shape[1], 0
    for each in range(levels):
        level += distance - distances[each] >= EPSILON
    if level == len(distances):
        return levels
    if distances[level] - distance >= EPSILON:
        levels += levels < len(distances)
        for later in range(levels - 1, level, -1):
            distances[np.uint64(later)] = distances[np.uint64(later - 1)]
        for later in range(levels * classes - 1, (level + 1) * classes - 1, -1):
            votes[np.uint64(later)] = votes[np.uint64(later - classes)]
        distances[level] = distance
        for c in range(classes):
            votes[level * classes + c] = 0
    for c in range(classes):
        votes[level * classes + c] += counts[point, c]
    return levels
