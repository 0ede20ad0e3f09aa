"""Pessimistic error estimates, by which a subtree gives way to a leaf or to its largest branch."""

import math
from typing import NamedTuple

import numpy as np

from metaopt._utils.jit import subroutine
from metaopt.learners.c45.draft import AS_GROWN, ESTIMATED, Draft, largest_branch
from metaopt.learners.c45.nodes import BLOCK, Nodes, descend, make_leaf
from metaopt.learners.c45.rows import (
    TOLERANCE,
    Counts,
    Extras,
    Rows,
    Table,
    count_classes,
    divide,
    misclassified,
    total,
)

MARGIN = 0.1 + TOLERANCE  # the smaller tree wins unless it errs this much more


class Pruning(NamedTuple):
    prune: bool
    raising: bool
    confidence: float
    deviations: float  # the normal quantile of 1 - confidence


@subroutine
def collapses(draft: Draft, place: int, unit: float) -> bool:
    """Whether the subtree, as grown, did no better on its training rows than a leaf."""
    node, errors = draft.nodes[place], draft.errors
    as_tree = 0.0
    for child in range(node.first, node.first + node.high + 1):
        as_tree += errors[child, AS_GROWN]
    errors[place, AS_GROWN] = as_tree
    return as_tree >= misclassified(draft.counts[place]) * unit - 1e-3


@subroutine
def prune(
    table: Table,
    extras: Extras | None,
    pruning: Pruning,
    draft: Draft,
    place: int,
    rows: Rows,
    spare: Rows,
) -> bool:
    """Keep a node, make it a leaf, or raise its largest branch.

    Returns whether it raised the branch, which then needs counting and pruning again.
    """
    nodes, errors = draft.nodes, draft.errors
    node = nodes[place]
    as_tree = 0.0
    for child in range(node.first, node.first + node.high + 1):
        as_tree += errors[child, ESTIMATED]
    errors[place, ESTIMATED] = as_tree
    as_leaf = leaf_errors(draft.counts[place], table.unit, pruning)
    largest = node.first + largest_branch(draft, place, table.unit)
    if not pruning.raising:
        as_branch = np.inf
    elif not nodes[largest].high:
        as_branch = as_leaf
    elif extras is not None and extras.missing:
        as_branch = _errors_afresh(table, extras, pruning, nodes, largest, rows, spare)
    else:
        as_branch = errors[largest, ESTIMATED]
        others, limit = rows[draft.leading[place] :], as_tree + MARGIN - as_branch
        as_branch += _added_errors(table, pruning, draft, largest, others, limit)

    if as_leaf < min(as_tree, as_branch) + MARGIN:
        make_leaf(nodes, place)
    elif as_branch < as_tree + MARGIN:
        nodes[place] = nodes[largest]
        draft.leading[place] = draft.leading[largest]
        return True
    return False


@subroutine
def leaf_errors(counts: Counts, unit: float, pruning: Pruning) -> float:
    """The upper confidence limit of a leaf's errors."""
    weight, errors = total(counts) * unit, misclassified(counts) * unit
    if weight < TOLERANCE or pruning.confidence > 0.5:
        return errors
    if errors >= 1:
        return _normal_limit(weight, errors, pruning.deviations)
    faultless = weight * (1 - math.pow(pruning.confidence, 1 / weight))
    return faultless + errors * (_normal_limit(weight, 1.0, pruning.deviations) - faultless)


@subroutine
def _normal_limit(n: float, errors: float, z: float) -> float:
    if errors + 0.5 >= n:
        return max(n, errors)
    f = (errors + 0.5) / n
    spread = z * math.sqrt(f / n - f * f / n + z * z / (4 * n * n))
    return n * (f + z * z / (2 * n) + spread) / (1 + z * z / n)


@subroutine
def _added_errors(
    table: Table, pruning: Pruning, draft: Draft, root: int, rows: Rows, limit: float
) -> float:
    """How far a subtree's errors rise if it gets these rows too, which miss no value.

    No row lowers them, so the count stops once it passes `limit`. The rows of the rarer classes
    raise them most, and go first.
    """
    nodes, counts, _, _, added, scratch = draft
    picked, indices, places = scratch[0], scratch[1], scratch[2]
    moving, reached = scratch[3], scratch[4]
    commonest = 0
    for label in range(counts.shape[1]):
        if counts[root, label] > counts[root, commonest]:
            commonest = label
    rise, leaves = 0.0, 0
    for common in range(2):
        seen = sent = next_look = 0
        while seen < len(rows) and rise <= limit:
            count = 0
            while seen < len(rows) and count < BLOCK:
                picked[count], indices[count] = seen, rows[seen].index
                count += (rows[seen].label == commonest) == common
                seen += 1
            descend(nodes, root, table.codes, indices[:count], places, moving)
            for i in range(count):
                leaf, row = places[i], rows[picked[i]]
                if not added[leaf, -1]:
                    added[leaf, -1], reached[leaves] = 1, leaf
                    leaves += 1
                    for label in range(counts.shape[1]):
                        added[leaf, label] = counts[leaf, label]
                added[leaf, row.label] += row.weight
            sent += count
            if sent >= next_look or seen == len(rows):
                rise, next_look = 0.0, sent + sent // 2 + leaves
                for k in range(leaves):
                    rise += leaf_errors(added[reached[k], :-1], table.unit, pruning)
                    rise -= leaf_errors(counts[reached[k]], table.unit, pruning)
    for k in range(leaves):
        added[reached[k], -1] = 0
    return rise


@subroutine
def _errors_afresh(
    table: Table, extras: Extras, pruning: Pruning, nodes: Nodes, root: int, rows: Rows, spare: Rows
) -> float:
    """A subtree's errors on these rows. More rows change the shares in which missing values
    are divided, so nothing counted before can be used."""
    counts = np.zeros(extras.scattered.shape[1], np.int64)
    errors = 0.0
    waiting = [(root, rows)]
    while waiting:
        place, rows = waiting.pop()
        node = nodes[place]
        if node.high and len(rows):
            for branch, part in enumerate(divide(table, extras, node, rows, 0, 0, spare)):
                waiting.append((node.first + branch, part))
        else:
            count_classes(rows, counts)
            errors += leaf_errors(counts, table.unit, pruning)
    return errors
