"""The training rows and the tree under construction, and the partitioning of rows at a node."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel, prefetch, subroutine
from metaopt.learners.c45.tree import BLOCK, NODE, TOLERANCE, Counts, Node, Nodes, branch_of
from metaopt.learners.encoding import Codes

# Weights are integer multiples of a small unit, so sums and differences are exact. Row order
# therefore has no effect, and a histogram computed by subtraction has no rounding error.
ROW = np.dtype([("index", np.uint32), ("label", np.uint32), ("weight", np.int64)], align=True)
BUFFER_ROW = np.dtype([("branch", np.int64), *ROW.descr], align=True)

Rows = NDArray[np.void]

ESTIMATED, UNPRUNED = 0, 1  # columns of `GrowingTree.errors`


class Table(NamedTuple):
    codes: Codes
    sizes: NDArray[np.int64]  # a column's size is also its code for a missing value
    layout: NDArray[np.uint32]  # each column's offset in a histogram
    unit: float


class Extras(NamedTuple):
    """State that is needed only for missing values or columns with many distinct values.

    For any other table the kernels get None, and numba skips compiling the code for these cases.
    """

    missing: bool
    wide_counts: Counts  # by code and class, to tally a wide column; zero between uses


class GrowingTree(NamedTuple):
    """The tree during training. It has spare capacity, and may contain unreachable nodes."""

    nodes: Nodes
    counts: Counts  # by node and class
    errors: NDArray[np.float64]  # by node: pessimistic and unpruned training errors
    leading: NDArray[np.int64]  # by node: rows in its largest branch, which come first
    added: Counts  # scratch space for subtree raising; the last column is zero between uses
    scratch: NDArray[np.uint32]


def allocate_tree(size: int, classes: int) -> GrowingTree:
    """Allocate `size` nodes. Pages that are never written use no memory."""
    return GrowingTree(
        np.empty(size, NODE),
        np.empty((size, classes), np.int64),
        np.empty((size, 2)),
        np.empty(size, np.int64),
        np.zeros((size, classes + 1), np.int64),
        np.empty((5, max(size, BLOCK)), np.uint32),
    )


@kernel
def fill_rows(
    rows: Rows, labels: NDArray[np.int32], weights: NDArray[np.float64], unit: float
) -> int:
    """Write the rows with a positive weight to `rows`, and return their number."""
    count = 0
    for index in range(len(labels)):
        row = rows[count]
        row.index, row.label = index, labels[index]
        row.weight = np.int64(weights[index] / unit + 0.5)
        count += row.weight > 0
    return count


@subroutine
def distribute(
    table: Table,
    extras: Extras | None,
    tree: GrowingTree,
    node_id: int,
    rows: Rows,
    kept: int,
    buffer: Rows,
) -> tuple[list[Rows], int, bool]:
    """Partition a node's rows, largest branch first, and count the classes of its children.

    `kept` is a guess of the largest branch. Returns each branch's rows, the largest branch, and
    whether any row went to several branches. After subtree raising, the added rows follow the
    subtree's own, so the leading rows are not tested again.
    """
    node, counts = tree.nodes[node_id], tree.counts
    leading = 0 if extras is not None and extras.missing else tree.leading[node_id]
    while True:
        branches = partition(table, extras, node, rows, kept, leading, buffer)
        sent, rest = 0, counts[node.first + kept]
        for label in range(len(rest)):
            rest[label] = counts[node_id, label]
        for branch in range(len(branches)):
            sent += len(branches[branch])
            if branch != kept:
                count_classes(branches[branch], counts[node.first + branch])
                for label in range(len(rest)):
                    rest[label] -= counts[node.first + branch, label]
        shared = sent != len(rows)
        if extras is not None and shared:
            count_classes(branches[kept], rest)
        largest = largest_branch(tree, node_id, table.unit)
        if largest == kept:
            tree.leading[node_id] = len(branches[kept])
            return branches, kept, shared
        kept, leading = largest, 0


@subroutine
def largest_branch(tree: GrowingTree, node_id: int, unit: float) -> int:
    """The branch with the most weight; the last one in a tie."""
    node = tree.nodes[node_id]
    largest, most = 0, 0.0
    for branch in range(node.high + 1):
        weight = total(tree.counts[node.first + branch]) * unit
        if weight > max(most - TOLERANCE, 0.0):
            largest, most = branch, weight
    return largest


@subroutine
def partition(
    table: Table,
    extras: Extras | None,
    node: Node,
    rows: Rows,
    kept: int,
    leading: int,
    buffer: Rows,
) -> list[Rows]:
    """Return each branch's rows. A row with a missing value joins all, with fractional weights.

    `rows` is sorted in place, with branch `kept` first. The other branches are copied through
    `buffer`, so `kept` should be the largest. The first `leading` rows are known to belong to it.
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
        _copy(rows[i], buffer[moved])  # writing both copies is faster than an `if`
        _copy(rows[i], rows[staying])
        buffer[moved].branch = branch
        staying += np.uint64(branch == kept)
        moved += np.uint64(branch != kept)

    ends = np.zeros(high + 2, np.int64)
    for i in range(moved):
        ends[buffer[i].branch] += 1
    branches = []
    start = int(np.int64(staying))
    for branch in range(high + 2):
        stop = start + ends[branch]
        branches.append(rows[: np.int64(staying)] if branch == kept else rows[start:stop])
        ends[branch], start = start, stop
    for i in range(moved):
        _copy(buffer[i], rows[ends[buffer[i].branch]])
        ends[buffer[i].branch] += 1

    unknown = branches.pop()
    if extras is not None and len(unknown):
        known = _total_weight(rows) - _total_weight(unknown)
        for branch in range(len(branches)):
            share = _total_weight(branches[branch]) / known
            if share > TOLERANCE:
                branches[branch] = _with_share(branches[branch], unknown, share)
    return branches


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
def _total_weight(rows: Rows) -> int:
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
    """Copy field by field, because numba copies a whole record one byte at a time."""
    target.index, target.label, target.weight = source.index, source.label, source.weight
