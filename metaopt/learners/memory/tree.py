"""A search tree of bounding boxes over the distinct training rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.arrays import starts_of
from metaopt.learners.encoding import Codes
from metaopt.learners.memory.bounds import LANES
from metaopt.learners.memory.metric import GRID, Metric

Grid = NDArray[np.uint16]
Integers = NDArray[np.int64]

FILL = 20  # the target number of children of a node; uneven splits give more
SAMPLE = 32  # points sampled to choose a split


class Tree(NamedTuple):
    """Node 0 is the root. A node's children are consecutive nodes, or in a leaf consecutive points.

    A node stores only the features that vary within it, laid out as `bounds` reads them.
    """

    is_leaf: NDArray[np.bool_]
    first_child: Integers
    child_count: Integers
    feature_starts: Integers
    features: NDArray[np.int32]
    cell_starts: Integers
    cells: Grid


def grow_tree(points: Codes, metric: Metric) -> tuple[Tree, Integers]:
    """The tree, and the order in which it numbers the points."""
    grid = np.empty(points.shape, np.uint16)
    _map_to_grid(points, metric.starts, metric.coordinates, grid)
    caps = np.where(metric.graded, GRID, 1).astype(np.float32)
    units = (metric.weights / caps).astype(np.float32)
    order = np.arange(len(points))
    is_leaf, first_child, child_count = _build_nodes(grid, order, caps, units)

    lows, highs = np.empty((2, len(is_leaf), len(caps)), np.uint16)
    _bounding_boxes(grid, order, is_leaf, first_child, child_count, lows, highs)
    varies = lows < highs
    varies[0] = True  # no parent has counted the root's constants
    widths = varies.sum(axis=1)
    cell_starts = starts_of(widths * child_count * np.where(is_leaf, 1, 2))
    tree = Tree(
        is_leaf=is_leaf,
        first_child=first_child,
        child_count=child_count,
        feature_starts=starts_of(widths),
        features=(np.flatnonzero(varies) % len(caps)).astype(np.int32),
        cell_starts=cell_starts,
        cells=np.zeros(cell_starts[-1] + LANES, np.uint16),  # a load always reads all lanes
    )
    _pack(grid, order, lows, highs, tree)
    return tree, order


@kernel
def _map_to_grid(
    points: Codes, starts: Integers, coordinates: NDArray[np.int32], grid: Grid
) -> None:
    for point in range(len(points)):
        for j in range(points.shape[1]):
            grid[point, j] = coordinates[np.uint64(starts[j] + points[point, j])]


@kernel
def _build_nodes(
    grid: Grid, order: Integers, caps: NDArray[np.float32], units: NDArray[np.float32]
) -> tuple[NDArray[np.bool_], Integers, Integers]:
    """Give each node children by splitting its largest part until all are small enough."""
    room = 2 * len(order)
    starts, sizes = np.zeros(room, np.int64), np.zeros(room, np.int64)
    is_leaf = np.zeros(room, np.bool_)
    sizes[0] = len(order)
    node, count = 0, 1
    while node < count:
        is_leaf[node] = sizes[node] <= LANES
        if not is_leaf[node]:
            capacity = LANES  # of a child; this keeps underfilled nodes near the root
            while capacity * FILL < sizes[node]:
                capacity *= FILL
            first = largest = count
            starts[first], sizes[first] = starts[node], sizes[node]
            count += 1
            while count - first < LANES and sizes[largest] > capacity:
                start, size = starts[largest], sizes[largest]
                left = _split(grid, order[start : start + size], caps, units)
                sizes[largest], starts[count], sizes[count] = left, start + left, size - left
                count += 1
                for part in range(first, count):
                    if sizes[part] > sizes[largest]:
                        largest = part
            starts[node], sizes[node] = first, count - first
        node += 1
    return is_leaf[:count].copy(), starts[:count].copy(), sizes[:count].copy()


@kernel
def _split(
    grid: Grid, part: Integers, caps: NDArray[np.float32], units: NDArray[np.float32]
) -> int:
    """Partition at the mean of the feature with the most spread; return the low side's size."""
    width, step = grid.shape[1], max(1, len(part) // SAMPLE)
    sample = part[::step]
    means, spreads = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for point in sample:
        for j in range(width):
            means[j] += grid[point, j]
    for j in range(width):
        means[j] /= len(sample)
    for point in sample:
        for j in range(width):
            gap = min(abs(np.float32(grid[point, j]) - means[j]), caps[j]) * units[j]
            spreads[j] += gap * gap
    best = 0
    for j in range(width):
        if spreads[j] > spreads[best]:
            best = j
    left = 0
    for i in range(len(part)):
        point = part[i]
        part[i], part[left] = part[left], point
        left += grid[point, best] < means[best]
    return left if 0 < left < len(part) else len(part) // 2


@kernel
def _bounding_boxes(
    grid: Grid,
    order: Integers,
    is_leaf: NDArray[np.bool_],
    first_child: Integers,
    child_count: Integers,
    lows: Grid,
    highs: Grid,
) -> None:
    for node in range(len(is_leaf) - 1, -1, -1):
        child_lows, child_highs = (grid, grid) if is_leaf[node] else (lows, highs)
        low, high = lows[node], highs[node]
        low[:], high[:] = GRID, 0
        for child in range(first_child[node], first_child[node] + child_count[node]):
            row = order[child] if is_leaf[node] else child
            for j in range(len(low)):
                low[j] = min(low[j], child_lows[row, j])
                high[j] = max(high[j], child_highs[row, j])


@kernel
def _pack(grid: Grid, order: Integers, lows: Grid, highs: Grid, tree: Tree) -> None:
    cells, at = tree.cells, 0
    for node in range(len(tree.is_leaf)):
        first, count, is_leaf = tree.first_child[node], tree.child_count[node], tree.is_leaf[node]
        for j in tree.features[tree.feature_starts[node] : tree.feature_starts[node + 1]]:
            if is_leaf:
                for i in range(count):
                    cells[at + i] = grid[order[first + i], j]
            else:
                for i in range(count):
                    cells[at + i], cells[at + count + i] = lows[first + i, j], highs[first + i, j]
            at += count if is_leaf else 2 * count
