"""The rows at a node, and their division among its branches."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel, prefetch, subroutine
from metaopt.learners.c45.nodes import Node, branch_of
from metaopt.learners.encoding import Codes

# Weights are whole multiples of a tiny unit. Their sums and differences are then exact, so the
# order of the rows cannot matter, and a histogram got by subtraction holds no rounding dust.
ROW = np.dtype([("index", np.uint32), ("label", np.uint32), ("weight", np.int64)], align=True)
SPARE = np.dtype([("branch", np.int64), *ROW.descr], align=True)

Rows = NDArray[np.void]
Counts = NDArray[np.int64]  # weights, in units

TOLERANCE = 1e-6  # J48 takes numbers this close for equal


class Table(NamedTuple):
    codes: Codes
    sizes: NDArray[np.int64]  # a column's size is also its code for a missing value
    layout: NDArray[np.uint32]  # of a histogram
    unit: float


class Extras(NamedTuple):
    """For a table with missing values or wide columns.

    Kernels get None for any other table, and numba then does not compile what serves these.
    """

    missing: bool
    scattered: Counts  # by code and class, to tally a wide column; zero between uses


@kernel
def fill_rows(
    rows: Rows, labels: NDArray[np.int32], weights: NDArray[np.float64], unit: float
) -> int:
    """Write the rows that have weight, and return their number."""
    count = 0
    for index in range(len(labels)):
        row = rows[count]
        row.index, row.label = index, labels[index]
        row.weight = np.int64(weights[index] / unit + 0.5)
        count += row.weight > 0
    return count


@subroutine
def count_classes(rows: Rows, counts: Counts) -> None:
    for label in range(len(counts)):
        counts[label] = 0
    for i in range(len(rows)):
        counts[rows[i].label] += rows[i].weight


@subroutine
def total(counts: Counts) -> int:
    result = 0
    for label in range(len(counts)):
        result += counts[label]
    return result


@subroutine
def misclassified(counts: Counts) -> int:
    most = 0
    for label in range(len(counts)):
        most = max(most, counts[label])
    return total(counts) - most


@subroutine
def divide(
    table: Table,
    extras: Extras | None,
    node: Node,
    rows: Rows,
    kept: int,
    leading: int,
    spare: Rows,
) -> list[Rows]:
    """The rows of each branch. A row that misses the value goes down all, with a share of weight.

    `rows` is sorted in place, with branch `kept` first. Only the other branches use `spare`, and
    they cost more, so `kept` should be the largest. The `leading` rows are known to take it.
    """
    codes, column, high = table.codes, np.uint32(node.column), int(np.int64(node.high))
    missing, last = table.sizes[column], np.uint64(len(rows) - 1)
    staying, moved = np.uint64(leading), np.uint64(0)
    for i in range(np.uint64(leading), np.uint64(len(rows))):
        prefetch(codes, (rows[min(i + np.uint64(48), last)].index, column))
        code = codes[rows[i].index, column]
        branch = branch_of(node, code)
        if extras is not None and code == missing:
            branch = high + 1
        _copy(rows[i], spare[moved])  # to both places, which is faster than a jump
        _copy(rows[i], rows[staying])
        spare[moved].branch = branch
        staying += np.uint64(branch == kept)
        moved += np.uint64(branch != kept)

    ends = np.zeros(high + 2, np.int64)
    for i in range(moved):
        ends[spare[i].branch] += 1
    branches = []
    start = int(np.int64(staying))
    for branch in range(high + 2):
        stop = start + ends[branch]
        branches.append(rows[: np.int64(staying)] if branch == kept else rows[start:stop])
        ends[branch], start = start, stop
    for i in range(moved):
        _copy(spare[i], rows[ends[spare[i].branch]])
        ends[spare[i].branch] += 1

    unknown = branches.pop()
    if extras is not None and len(unknown):
        known = _weigh(rows) - _weigh(unknown)
        for branch in range(len(branches)):
            share = _weigh(branches[branch]) / known
            if share > TOLERANCE:
                branches[branch] = _with_share(branches[branch], unknown, share)
    return branches


@subroutine
def _weigh(rows: Rows) -> int:
    weight = 0
    for i in range(len(rows)):
        weight += rows[i].weight
    return weight


@subroutine
def _with_share(whole: Rows, shared: Rows, share: float) -> Rows:
    rows = np.empty(len(whole) + len(shared), ROW)
    for i in range(len(whole)):
        _copy(whole[i], rows[i])
    for i in range(len(shared)):
        _copy(shared[i], rows[len(whole) + i])
        rows[len(whole) + i].weight = np.int64(np.ceil(shared[i].weight * share))
    return rows


@subroutine
def _copy(source: Any, target: Any) -> None:
    """By field: numba copies a whole record a byte at a time."""
    target.index, target.label, target.weight = source.index, source.label, source.weight
