"""The rows at a node, and their division among its branches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.jit import kernel
from metaopt.learners.c45.nodes import Node, branch_of
from metaopt.learners.encoding import Codes

# Weights are whole multiples of a tiny unit. Their sums and differences are then exact, so the
# order of the rows cannot matter, and a histogram got by subtraction holds no rounding dust.
ROW = np.dtype([("index", np.uint32), ("label", np.uint32), ("weight", np.int64)])

Rows = NDArray[np.void]
Counts = NDArray[np.int64]  # weights, in units

TOLERANCE = 1e-6  # J48 takes numbers this close for equal


class Table(NamedTuple):
    codes: Codes
    sizes: NDArray[np.int64]  # a column's size is also its code for a missing value
    unit: float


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


@kernel
def count_classes(rows: Rows, counts: Counts) -> None:
    for label in range(len(counts)):
        counts[label] = 0
    for i in range(len(rows)):
        counts[rows[i].label] += rows[i].weight


@kernel
def total(counts: Counts) -> int:
    result = 0
    for label in range(len(counts)):
        result += counts[label]
    return result


@kernel
def misclassified(counts: Counts) -> int:
    most = 0
    for label in range(len(counts)):
        most = max(most, counts[label])
    return total(counts) - most


@kernel
def divide(table: Table, node: Node, rows: Rows, kept: int, spare: Rows) -> list[Rows]:
    """The rows of each branch. A row that misses the value goes down all, with a share of weight.

    `rows` is sorted in place, with branch `kept` first. Only the other branches use `spare`, and
    they cost more, so `kept` should be the largest.
    """
    moved = _set_aside(table, node, rows, kept, spare)
    codes, missing = table.codes, table.sizes[node.column]
    ends = np.zeros(node.high + 2, np.int64)
    for i in range(moved):
        code = codes[spare[i].index, node.column]
        ends[node.high + 1 if code == missing else branch_of(node, code)] += 1
    branches = []
    start = len(rows) - moved
    for branch in range(node.high + 2):
        stop = start + ends[branch]
        branches.append(rows[: len(rows) - moved] if branch == kept else rows[start:stop])
        ends[branch], start = start, stop
    for i in range(moved):
        code = codes[spare[i].index, node.column]
        branch = node.high + 1 if code == missing else branch_of(node, code)
        rows[ends[branch]] = spare[i]
        ends[branch] += 1

    unknown = branches.pop()
    if len(unknown):
        known = _weigh(rows) - _weigh(unknown)
        for branch in range(len(branches)):
            share = _weigh(branches[branch]) / known
            if share > TOLERANCE:
                branches[branch] = _with_share(branches[branch], unknown, share)
    return branches


@kernel
def _set_aside(table: Table, node: Node, rows: Rows, kept: int, spare: Rows) -> int:
    """Close up the rows of branch `kept`, move the others to `spare`, and return their number."""
    codes, column, missing = table.codes, np.uint32(node.column), table.sizes[node.column]
    staying = moved = np.uint64(0)
    for i in range(len(rows)):
        code = codes[rows[i].index, column]
        stays = (branch_of(node, code) == kept) & (code != missing)
        spare[moved] = rows[i]
        rows[staying] = spare[moved]
        staying += np.uint64(stays)
        moved += np.uint64(not stays)
    return int(np.int64(moved))


@kernel
def _weigh(rows: Rows) -> int:
    weight = 0
    for i in range(len(rows)):
        weight += rows[i].weight
    return weight


@kernel
def _with_share(whole: Rows, shared: Rows, share: float) -> Rows:
    rows = np.empty(len(whole) + len(shared), ROW)
    for i in range(len(whole)):
        rows[i] = whole[i]
    for i in range(len(shared)):
        rows[len(whole) + i] = shared[i]
        rows[len(whole) + i].weight = np.int64(np.ceil(shared[i].weight * share))
    return rows
