"""Growing a C4.5 tree, and pruning it by pessimistic error estimates.

Both happen in one depth-first traversal, so a subtree is pruned while its rows are still cached.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel, subroutine
from metaopt.learners.base import Training
from metaopt.learners.c45.rows import (
    BUFFER_ROW,
    ESTIMATED,
    ROW,
    UNPRUNED,
    Extras,
    GrowingTree,
    Rows,
    Table,
    allocate_tree,
    count_classes,
    distribute,
    fill_rows,
    largest_branch,
    misclassified,
    partition,
    total,
)
from metaopt.learners.c45.splits import (
    Columns,
    SplitOptions,
    Tally,
    choose_test,
    histogram_layout,
    histogram_of,
    subtract,
)
from metaopt.learners.c45.tree import (
    BLOCK,
    TOLERANCE,
    Counts,
    Nodes,
    Tree,
    compact,
    descend,
    make_leaf,
)
from metaopt.learners.encoding import Encoding

# The actions on the stack. The first three grow a node and differ in how they get its histogram:
# the largest branch gets the parent's histogram minus those of its siblings.
GROW, GROW_AND_SUBTRACT, GROW_FROM_REST, RECOUNT, COLLAPSE_AND_PRUNE, PRUNE = range(6)

MARGIN = 0.1 + TOLERANCE  # prune unless the estimated errors rise by at least this much


class PruningOptions(NamedTuple):
    prune: bool
    raising: bool
    confidence: float
    deviations: float  # the normal quantile of 1 - confidence


def learn(
    training: Training,
    encoding: Encoding,
    classes: int,
    options: SplitOptions,
    pruning: PruningOptions,
) -> Tree:
    codes, labels, weights = training
    unit = max(math.ulp(weights.sum()) / 256, math.ulp(0))  # the sum stays below 2⁶¹ units
    rows = np.empty(len(labels), ROW)
    rows = rows[: fill_rows(rows, labels, weights, unit)]
    columns = Columns(
        encoding.nominal,
        _averaged(encoding, len(rows)),
        encoding.starts,
        encoding.values,
        np.zeros(len(encoding.values), np.bool_),
    )
    sizes, extras = encoding.sizes, None
    tally = Tally(np.empty(sizes.max() + 1, np.int64), np.empty((sizes.max() + 1, classes)))
    missing = not encoding.from_bytes and bool((codes == sizes).any())
    if missing or codes.dtype != np.uint8:
        codes = codes.astype(np.uint32)  # one dtype, so that the kernels compile only once
        extras = Extras(missing, np.zeros(tally.weights.shape, np.int64))
    table = Table(codes, sizes, histogram_layout(sizes), unit)
    buffer = np.empty(len(rows), BUFFER_ROW)
    tree = allocate_tree(len(rows) + 16 * int(sizes[encoding.nominal].max(initial=2)), classes)
    while not grow(table, extras, columns, options, pruning, tally, rows, buffer, tree):
        tree = allocate_tree(4 * len(tree.nodes), classes)
    return compact(tree.nodes, tree.counts, unit)


def _averaged(encoding: Encoding, rows: int) -> NDArray[np.bool_]:
    """The columns in the average gain. Many-valued nominal ones would inflate it by chance."""
    few_values = ~encoding.nominal | (encoding.sizes < 0.3 * rows - TOLERANCE)
    return few_values if few_values.any() else ~few_values


@kernel
def grow(
    table: Table,
    extras: Extras | None,
    columns: Columns,
    options: SplitOptions,
    pruning: PruningOptions,
    tally: Tally,
    rows: Rows,
    buffer: Rows,
    tree: GrowingTree,
) -> bool:
    """Learn a tree from `rows`. Return False if `tree` is too small to hold it.

    The stack is explicit, because recursion over a deep tree could overflow a thread's stack.
    """
    nodes, counts, errors, unit = tree.nodes, tree.counts, tree.errors, table.unit
    count_classes(rows, counts[0])
    size = 1
    no_histogram = counts[:0]
    steps = [(GROW, 0, rows, no_histogram)]
    while steps:
        action, node_id, rows, histogram = steps.pop()
        node = nodes[node_id]

        if action >= COLLAPSE_AND_PRUNE:
            first = node.first
            if action == COLLAPSE_AND_PRUNE and collapses(tree, node_id, unit):
                make_leaf(nodes, node_id)
            elif pruning.prune and prune(table, extras, pruning, tree, node_id, rows, buffer):
                steps.append((RECOUNT, node_id, rows, no_histogram))
            if action == COLLAPSE_AND_PRUNE and not node.high:
                size = first  # all nodes from there on were its descendants
            kept = -1
        elif action == RECOUNT:
            kept = largest_branch(tree, node_id, unit) if node.high else -1
        else:
            make_leaf(nodes, node_id)
            errors[node_id, UNPRUNED] = misclassified(counts[node_id]) * unit
            splittable = _splittable(counts[node_id], unit, options)
            if (action == GROW_AND_SUBTRACT and len(rows)) or (action == GROW and splittable):
                own = histogram_of(table, extras, rows, counts.shape[1])
                if action == GROW_AND_SUBTRACT:
                    subtract(histogram, own)
                histogram = own
            weight, kept = total(counts[node_id]) * unit, -1
            if splittable:
                is_root = node_id == 0
                kept = choose_test(
                    table, extras, columns, options, tally, rows, histogram, weight, node, is_root
                )
            if kept >= 0:
                node.first, tree.leading[node_id] = size, 0
                size += node.high + 1
                if size > len(nodes):
                    return False

        if not node.high:
            errors[node_id, ESTIMATED] = leaf_errors(counts[node_id], unit, pruning)
        if kept < 0:
            continue
        branches, kept, shared = distribute(table, extras, tree, node_id, rows, kept, buffer)
        if action == RECOUNT:
            small, large, closing = RECOUNT, RECOUNT, PRUNE
        elif not shared and _worth_subtracting(tree, node_id, kept, unit, options):
            small, large, closing = GROW_AND_SUBTRACT, GROW_FROM_REST, COLLAPSE_AND_PRUNE
        else:
            small, large, closing, histogram = GROW, GROW, COLLAPSE_AND_PRUNE, no_histogram
        steps.append((closing, node_id, rows, no_histogram))
        steps.append((large, node.first + kept, branches[kept], histogram))
        for branch in range(len(branches)):
            if branch != kept:
                steps.append((small, node.first + branch, branches[branch], histogram))
    return True


@subroutine
def _splittable(counts: Counts, unit: float, options: SplitOptions) -> bool:
    enough = total(counts) * unit >= 2 * options.min_weight - TOLERANCE
    return enough and misclassified(counts) * unit >= TOLERANCE


@subroutine
def _worth_subtracting(
    tree: GrowingTree, node_id: int, kept: int, unit: float, options: SplitOptions
) -> bool:
    """Subtraction saves the largest branch's histogram, but needs those of the leaves."""
    node, counts = tree.nodes[node_id], tree.counts
    saved = total(counts[node.first + kept])
    for child in range(node.first, node.first + node.high + 1):
        if not _splittable(counts[child], unit, options):
            saved -= total(counts[child])
    return saved > 0


@subroutine
def collapses(tree: GrowingTree, node_id: int, unit: float) -> bool:
    """Whether the unpruned subtree makes as many training errors as a leaf would."""
    node, errors = tree.nodes[node_id], tree.errors
    as_tree = 0.0
    for child in range(node.first, node.first + node.high + 1):
        as_tree += errors[child, UNPRUNED]
    errors[node_id, UNPRUNED] = as_tree
    return as_tree >= misclassified(tree.counts[node_id]) * unit - 1e-3


@subroutine
def prune(
    table: Table,
    extras: Extras | None,
    pruning: PruningOptions,
    tree: GrowingTree,
    node_id: int,
    rows: Rows,
    buffer: Rows,
) -> bool:
    """Keep a node, make it a leaf, or raise its largest branch.

    Returns whether it raised the branch, which then needs counting and pruning again.
    """
    nodes, errors = tree.nodes, tree.errors
    node = nodes[node_id]
    as_tree = 0.0
    for child in range(node.first, node.first + node.high + 1):
        as_tree += errors[child, ESTIMATED]
    errors[node_id, ESTIMATED] = as_tree
    as_leaf = leaf_errors(tree.counts[node_id], table.unit, pruning)
    largest = node.first + largest_branch(tree, node_id, table.unit)
    if not pruning.raising:
        as_branch = np.inf
    elif not nodes[largest].high:
        as_branch = as_leaf
    elif extras is not None and extras.missing:
        as_branch = _recounted_errors(table, extras, pruning, nodes, largest, rows, buffer)
    else:
        as_branch = errors[largest, ESTIMATED]
        others, limit = rows[tree.leading[node_id] :], as_tree + MARGIN - as_branch
        as_branch += _added_errors(table, pruning, tree, largest, others, limit)

    if as_leaf < min(as_tree, as_branch) + MARGIN:
        make_leaf(nodes, node_id)
    elif as_branch < as_tree + MARGIN:
        nodes[node_id] = nodes[largest]
        tree.leading[node_id] = tree.leading[largest]
        return True
    return False


@subroutine
def leaf_errors(counts: Counts, unit: float, pruning: PruningOptions) -> float:
    """The upper confidence limit of a leaf's errors."""
    weight, errors = total(counts) * unit, misclassified(counts) * unit
    if weight < TOLERANCE or pruning.confidence > 0.5:
        return errors
    if errors >= 1:
        return _normal_limit(weight, errors, pruning.deviations)
    no_errors = weight * (1 - math.pow(pruning.confidence, 1 / weight))
    return no_errors + errors * (_normal_limit(weight, 1.0, pruning.deviations) - no_errors)


@subroutine
def _normal_limit(n: float, errors: float, z: float) -> float:
    if errors + 0.5 >= n:
        return max(n, errors)
    f = (errors + 0.5) / n
    spread = z * math.sqrt(f / n - f * f / n + z * z / (4 * n * n))
    return n * (f + z * z / (2 * n) + spread) / (1 + z * z / n)


@subroutine
def _added_errors(
    table: Table, pruning: PruningOptions, tree: GrowingTree, root: int, rows: Rows, limit: float
) -> float:
    """The rise in a subtree's estimated errors if it also gets `rows`.

    The rows must have no missing values. No row lowers the estimate, so counting stops once the
    rise exceeds `limit`. Rows of the rarer classes raise it most, so they are counted first.
    """
    nodes, counts, _, _, added, scratch = tree
    picked, indices, node_ids = scratch[0], scratch[1], scratch[2]
    moving, reached = scratch[3], scratch[4]
    commonest = 0
    for label in range(counts.shape[1]):
        if counts[root, label] > counts[root, commonest]:
            commonest = label
    rise, leaves = 0.0, 0
    for common in range(2):
        seen = sent = next_check = 0
        while seen < len(rows) and rise <= limit:
            count = 0
            while seen < len(rows) and count < BLOCK:
                picked[count], indices[count] = seen, rows[seen].index
                count += (rows[seen].label == commonest) == common
                seen += 1
            descend(nodes, root, table.codes, indices[:count], node_ids, moving)
            for i in range(count):
                leaf, row = node_ids[i], rows[picked[i]]
                if not added[leaf, -1]:
                    added[leaf, -1], reached[leaves] = 1, leaf
                    leaves += 1
                    for label in range(counts.shape[1]):
                        added[leaf, label] = counts[leaf, label]
                added[leaf, row.label] += row.weight
            sent += count
            if sent >= next_check or seen == len(rows):
                rise, next_check = 0.0, sent + sent // 2 + leaves
                for k in range(leaves):
                    rise += leaf_errors(added[reached[k], :-1], table.unit, pruning)
                    rise -= leaf_errors(counts[reached[k]], table.unit, pruning)
    for k in range(leaves):
        added[reached[k], -1] = 0
    return rise


@subroutine
def _recounted_errors(
    table: Table,
    extras: Extras,
    pruning: PruningOptions,
    nodes: Nodes,
    root: int,
    rows: Rows,
    buffer: Rows,
) -> float:
    """A subtree's estimated errors on `rows`, counted from scratch.

    Added rows change the fractional weights of rows with missing values, so old counts are invalid.
    """
    counts = np.zeros(extras.wide_counts.shape[1], np.int64)
    errors = 0.0
    stack = [(root, rows)]
    while stack:
        node_id, rows = stack.pop()
        node = nodes[node_id]
        if node.high and len(rows):
            for branch, part in enumerate(partition(table, extras, node, rows, 0, 0, buffer)):
                stack.append((node.first + branch, part))
        else:
            count_classes(rows, counts)
            errors += leaf_errors(counts, table.unit, pruning)
    return errors
