"""Growing and pruning, in one walk: a subtree is pruned while its rows are still in the cache."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.jit import kernel
from metaopt.learners.c45.histograms import Layout, Tally, histogram_of, subtract
from metaopt.learners.c45.nodes import NODE, Nodes, make_leaf
from metaopt.learners.c45.pruning import MARGIN, Pruning, added_errors, errors_afresh, leaf_errors
from metaopt.learners.c45.rows import (
    TOLERANCE,
    Counts,
    Rows,
    Table,
    count_classes,
    divide,
    misclassified,
    total,
)
from metaopt.learners.c45.splits import Columns, Rules, choose_test

# What a step of the walk does at its node. The first three grow it, and differ in how they come
# by its histogram: the largest branch takes what its siblings have left of their parent's.
GROW, GROW_AND_SUBTRACT, GROW_FROM_REST, RECOUNT, COLLAPSE_AND_PRUNE, PRUNE = range(6)


class Draft(NamedTuple):
    """A growing tree, with room to spare and with the nodes that pruning has cut loose."""

    nodes: Nodes
    counts: Counts  # by node and class
    added: Counts  # scratch space for `added_errors`
    errors: NDArray[np.float64]  # of each subtree: estimated, and on its training rows as grown


@kernel
def grow(
    table: Table,
    columns: Columns,
    rules: Rules,
    pruning: Pruning,
    layout: Layout,
    tally: Tally,
    rows: Rows,
    spare: Rows,
    draft: Draft,
    complete: bool,
) -> Draft:
    """Learn a tree from `rows`. `complete` says that they miss no value."""
    classes, unit = draft.counts.shape[1], table.unit
    count_classes(rows, draft.counts[0])
    size = 1
    steps = [(GROW, np.int64(0), rows, rows, np.zeros((0, 0), np.int64))]
    while steps:
        action, place, rows, others, histogram = steps.pop()
        nodes, counts, _, errors = draft
        node = nodes[place]

        if action >= COLLAPSE_AND_PRUNE:
            first = node.first
            if action == COLLAPSE_AND_PRUNE and _collapses(draft, place, unit):
                make_leaf(nodes, place)
            elif pruning.prune and _prune(
                table, pruning, draft, place, rows, others, spare, complete
            ):
                steps.append((RECOUNT, place, rows, rows, histogram))
            if not node.high:
                errors[place, 0] = leaf_errors(counts[place], unit, pruning)
                size = first if action == COLLAPSE_AND_PRUNE else size
            continue

        if action == RECOUNT:
            kept = _largest_branch(draft, place, unit) if node.high else -1
        else:
            make_leaf(nodes, place)
            errors[place, 1] = misclassified(counts[place]) * unit
            splittable = _splittable(counts[place], unit, rules)
            if action == GROW_AND_SUBTRACT or (action == GROW and splittable):
                own = histogram_of(table, layout, rows, classes)
                if action == GROW_AND_SUBTRACT:
                    subtract(histogram, own)
                histogram = own
            weight, kept = total(counts[place]) * unit, -1
            if splittable:
                kept = choose_test(
                    table, columns, rules, layout, tally, rows, histogram, weight, node
                )
            if kept >= 0:
                node.first = size
                size += node.high + 1
                if size > len(nodes):
                    draft = _enlarged(draft, 2 * size)
                    nodes, counts, _, errors = draft
                    node = nodes[place]
        if kept < 0:
            errors[place, 0] = leaf_errors(counts[place], unit, pruning)
            continue

        branches, kept, shared = _distribute(table, draft, place, rows, kept, spare)
        light = heavy = action if action == RECOUNT else GROW
        if action != RECOUNT and not shared and _worth_subtracting(draft, place, kept, unit, rules):
            light, heavy = GROW_AND_SUBTRACT, GROW_FROM_REST
        else:
            histogram = np.zeros((0, 0), np.int64)
        closing = PRUNE if action == RECOUNT else COLLAPSE_AND_PRUNE
        steps.append((closing, place, rows, rows[len(branches[kept]) :], histogram[:0].copy()))
        steps.append((heavy, node.first + kept, branches[kept], rows, histogram))
        for branch, part in enumerate(branches):
            if branch != kept:
                own_action = GROW if light == GROW_AND_SUBTRACT and not len(part) else light
                steps.append((own_action, node.first + branch, part, rows, histogram))
    return draft


@kernel
def _splittable(counts: Counts, unit: float, rules: Rules) -> bool:
    enough = total(counts) * unit >= 2 * rules.min_weight - TOLERANCE
    return enough and misclassified(counts) * unit >= TOLERANCE


@kernel
def _distribute(
    table: Table, draft: Draft, place: int, rows: Rows, kept: int, spare: Rows
) -> tuple[list[Rows], int, bool]:
    """Divide a node's rows, with the largest branch first, and count its children's classes.

    `kept` is a guess at that branch. Returns each branch's rows, the largest branch, and
    whether any row went down several.
    """
    node, counts = draft.nodes[place], draft.counts
    while True:
        branches = divide(table, node, rows, kept, spare)
        sent = 0
        for part in branches:
            sent += len(part)
        shared = sent != len(rows)
        for label in range(counts.shape[1]):
            counts[node.first + kept, label] = counts[place, label]
        for branch, part in enumerate(branches):
            if shared or branch != kept:
                count_classes(part, counts[node.first + branch])
            if not shared and branch != kept:
                for label in range(counts.shape[1]):
                    counts[node.first + kept, label] -= counts[node.first + branch, label]
        largest = _largest_branch(draft, place, table.unit)
        if largest == kept:
            return branches, kept, shared
        kept = largest


@kernel
def _largest_branch(draft: Draft, place: int, unit: float) -> int:
    node = draft.nodes[place]
    largest, most = 0, 0.0
    for branch in range(node.high + 1):
        weight = total(draft.counts[node.first + branch]) * unit
        if weight > max(most - TOLERANCE, 0.0):
            largest, most = branch, weight
    return largest


@kernel
def _worth_subtracting(draft: Draft, place: int, kept: int, unit: float, rules: Rules) -> bool:
    """Subtraction needs the histograms of the leaves too, which have no other use."""
    node, counts = draft.nodes[place], draft.counts
    saved = total(counts[node.first + kept])
    for child in range(node.first, node.first + node.high + 1):
        if not _splittable(counts[child], unit, rules):
            saved -= total(counts[child])
    return saved > 0


@kernel
def _collapses(draft: Draft, place: int, unit: float) -> bool:
    """Whether the subtree, as grown, did no better on its training rows than a leaf."""
    node, errors = draft.nodes[place], draft.errors
    errors[place, 1] = 0.0
    for child in range(node.first, node.first + node.high + 1):
        errors[place, 1] += errors[child, 1]
    return bool(errors[place, 1] >= misclassified(draft.counts[place]) * unit - 1e-3)


@kernel
def _prune(
    table: Table,
    pruning: Pruning,
    draft: Draft,
    place: int,
    rows: Rows,
    others: Rows,
    spare: Rows,
    complete: bool,
) -> bool:
    """Keep a node, make it a leaf, or raise its largest branch, which `others` did not take.

    Returns whether it raised the branch, which then needs counting and pruning again.
    """
    nodes, counts, added, errors = draft
    node = nodes[place]
    as_tree = 0.0
    for child in range(node.first, node.first + node.high + 1):
        as_tree += errors[child, 0]
    errors[place, 0] = as_tree
    as_leaf = leaf_errors(counts[place], table.unit, pruning)
    largest = node.first + _largest_branch(draft, place, table.unit)
    if not pruning.raising:
        as_branch = np.inf
    elif not nodes[largest].high:
        as_branch = as_leaf
    elif complete:
        limit = as_tree + MARGIN - errors[largest, 0]
        rise = added_errors(table, pruning, nodes, counts, added, largest, others, limit)
        as_branch = errors[largest, 0] + rise
    else:
        as_branch = errors_afresh(table, pruning, nodes, largest, rows, counts.shape[1], spare)

    if as_leaf < min(as_tree, as_branch) + MARGIN:
        make_leaf(nodes, place)
    elif as_branch < as_tree + MARGIN:
        nodes[place] = nodes[largest]
        return True
    return False


@kernel
def _enlarged(draft: Draft, size: int) -> Draft:
    nodes, counts, _, errors = draft
    classes = counts.shape[1]
    larger = Draft(
        np.empty(size, NODE),
        np.zeros((size, classes), np.int64),
        np.zeros((size, classes + 1), np.int64),
        np.zeros((size, 2)),
    )
    for place in range(len(nodes)):
        larger.nodes[place] = nodes[place]
        larger.errors[place, 0], larger.errors[place, 1] = errors[place, 0], errors[place, 1]
        for label in range(classes):
            larger.counts[place, label] = counts[place, label]
    return larger


def empty_draft(classes: int) -> Draft:
    counts = np.zeros((1, classes), np.int64)
    return Draft(np.empty(1, NODE), counts, np.zeros((1, classes + 1), np.int64), np.zeros((1, 2)))
