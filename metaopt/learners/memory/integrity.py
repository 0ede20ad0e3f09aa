"""What the search takes for granted of a store, checked when one comes from a file."""

import numpy as np

from metaopt.learners.encoding import Encoding
from metaopt.learners.integrity import are_starts, ensure, within
from metaopt.learners.memory.bounds import LANES
from metaopt.learners.memory.metric import Metric
from metaopt.learners.memory.store import Store
from metaopt.learners.memory.tree import Tree


def check_store(store: Store, encoding: Encoding, classes: int) -> None:
    points, width = len(store.points), len(store.metric.columns)
    _check_metric(store.metric, encoding)
    _check_tree(store.tree, points, width)
    ensure(
        "remembered rows",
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
    ensure(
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
    ensure(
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
