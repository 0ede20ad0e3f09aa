"""Assign rows to the units that folds are made of, and split off outer folds."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from metaopt.errors import UserError

RowUnits = NDArray[np.intp]  # the unit of each row

COUNT_BLOCKS = 200  # without groups, a metric is counted per block, which keeps trials small
MAX_GROUPS = 1000  # more are dealt into blocks too
_RANGES = 5
_BLOCKS_PER_CLASS = 60  # divisible by 2, 3, 4, 5, 6 and 10 folds
_PERIODS = 60
_NEVER_SCORED = 0.5  # the earliest share of the rows


def outer_fold(
    units: RowUnits,
    fold: int,
    n_folds: int,
    unit_name: str,
    classes: NDArray[np.intp] | None = None,
) -> NDArray[np.bool_]:
    """Return a mask of the test rows of one outer fold. It depends on no seed.

    `units` numbers each row's unit, such as its document, from 0. Units go to the folds in turn,
    in order of first appearance. If the rows' `classes` are given, the units are shuffled and
    stratified by their majority class instead.
    """
    order = pd.unique(units)
    if len(order) < n_folds:
        raise UserError(f"{n_folds} outer folds need as many {unit_name}s, not {len(order)}.")
    if classes is not None:
        shuffled = random_blocks(len(order), len(order))
        order = np.lexsort((shuffled, majority_classes(units, classes)))
    return np.isin(units, order[fold::n_folds])


def random_blocks(n_items: int, n_blocks: int) -> NDArray[np.int32]:
    """Assign items at random to blocks of equal size, in the same way on every call."""
    return (np.random.default_rng(0).permutation(n_items) % n_blocks).astype(np.int32)


def strata_of(truth: NDArray[Any]) -> NDArray[np.intp]:
    """Each row's class, or the quantile range of its number."""
    if truth.dtype.kind != "f":
        return truth
    edges = np.quantile(truth, np.arange(1, _RANGES) / _RANGES)
    return np.unique(np.searchsorted(edges, truth), return_inverse=True)[1]


def stratified_blocks(classes: NDArray[np.intp]) -> RowUnits:
    """Assign rows to random blocks that each contain only one class."""
    units = classes * _BLOCKS_PER_CLASS
    for rows in pd.Series(classes).groupby(classes).indices.values():
        units[rows] += random_blocks(len(rows), _BLOCKS_PER_CLASS)
    return np.unique(units, return_inverse=True)[1]


def majority_classes(units: RowUnits, classes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the most frequent class in each unit, and of several the first."""
    width = classes.max() + 1
    cells, counts = np.unique(units * width + classes, return_counts=True)
    cells = cells[np.lexsort((-counts, cells // width))]
    return np.asarray(cells[np.diff(cells // width, prepend=-1) > 0] % width)


def periods(times: NDArray[Any], count: int = _PERIODS) -> RowUnits:
    """Number about `count` periods with equally many rows. Equal times share one."""
    earlier_rows = np.searchsorted(np.sort(times), times)
    return np.unique(earlier_rows * count // len(times), return_inverse=True)[1]


def forward_folds(period: RowUnits, count: int) -> list[range]:
    """The periods that each fold scores: the later half of the rows, or as near as they allow."""
    starts = np.bincount(period).cumsum()[:-1] / len(period)  # of the periods from 1 on
    if not len(starts):
        raise UserError(
            "nearly all rows have the same time, so none is earlier. Set time to false."
        )
    wanted = _NEVER_SCORED + (1 - _NEVER_SCORED) * np.arange(count) / count
    firsts = 1 + np.abs(starts - wanted[:, np.newaxis]).argmin(axis=1)
    firsts = np.minimum(firsts, len(starts) + 1 - np.arange(count, 0, -1))
    return [range(*ends) for ends in pairwise([*np.unique(firsts[firsts > 0]), len(starts) + 1])]
