"""A tree while it is learned."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import subroutine
from metaopt.learners.c45.nodes import BLOCK, NODE, Nodes
from metaopt.learners.c45.rows import (
    TOLERANCE,
    Counts,
    Extras,
    Rows,
    Table,
    count_classes,
    divide,
    total,
)

ESTIMATED, AS_GROWN = 0, 1


class Draft(NamedTuple):
    """It has room to spare, and keeps the nodes that pruning has cut loose."""

    nodes: Nodes
    counts: Counts  # by node and class
    errors: NDArray[np.float64]  # by node: its subtree's ESTIMATED errors, and those AS_GROWN
    leading: NDArray[np.int64]  # by node: how many rows its largest branch has; they come first
    added: Counts  # scratch space for subtree raising; the last column is zero between uses
    scratch: NDArray[np.uint32]


def empty_draft(size: int, classes: int) -> Draft:
    """Room that is never written to takes no memory."""
    return Draft(
        np.empty(size, NODE),
        np.empty((size, classes), np.int64),
        np.empty((size, 2)),
        np.empty(size, np.int64),
        np.zeros((size, classes + 1), np.int64),
        np.empty((5, max(size, BLOCK)), np.uint32),
    )


@subroutine
def distribute(
    table: Table,
    extras: Extras | None,
    draft: Draft,
    place: int,
    rows: Rows,
    kept: int,
    spare: Rows,
) -> tuple[list[Rows], int, bool]:
    """Divide a node's rows, with the largest branch first, and count its children's classes.

    `kept` is a guess at that branch. Returns each branch's rows, the largest branch, and
    whether any row went down several. The rows that a raised subtree gains stand behind its
    own, so its leading rows need no second look.
    """
    node, counts = draft.nodes[place], draft.counts
    leading = 0 if extras is not None and extras.missing else draft.leading[place]
    while True:
        branches = divide(table, extras, node, rows, kept, leading, spare)
        sent, rest = 0, counts[node.first + kept]
        for label in range(len(rest)):
            rest[label] = counts[place, label]
        for branch in range(len(branches)):
            sent += len(branches[branch])
            if branch != kept:
                count_classes(branches[branch], counts[node.first + branch])
                for label in range(len(rest)):
                    rest[label] -= counts[node.first + branch, label]
        shared = sent != len(rows)
        if extras is not None and shared:
            count_classes(branches[kept], rest)
        largest = largest_branch(draft, place, table.unit)
        if largest == kept:
            draft.leading[place] = len(branches[kept])
            return branches, kept, shared
        kept, leading = largest, 0


@subroutine
def largest_branch(draft: Draft, place: int, unit: float) -> int:
    """The last, where they tie."""
    node = draft.nodes[place]
    largest, most = 0, 0.0
    for branch in range(node.high + 1):
        weight = total(draft.counts[node.first + branch]) * unit
        if weight > max(most - TOLERANCE, 0.0):
            largest, most = branch, weight
    return largest
