"""Pessimistic error estimates, by which a subtree gives way to a leaf or to its largest branch."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.jit import kernel
from metaopt.learners.c45.nodes import BLOCK, Nodes, descend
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

MARGIN = 0.1 + TOLERANCE  # the smaller tree wins unless it errs this much more


class Pruning(NamedTuple):
    prune: bool
    raising: bool
    confidence: float
    deviations: float  # the normal quantile of 1 - confidence


@kernel
def leaf_errors(counts: Counts, unit: float, pruning: Pruning) -> float:
    """The upper confidence limit of a leaf's errors."""
    weight, errors = total(counts) * unit, misclassified(counts) * unit
    if weight < TOLERANCE or pruning.confidence > 0.5:
        return errors
    if errors >= 1:
        return _normal_limit(weight, errors, pruning.deviations)
    faultless = weight * (1 - math.pow(pruning.confidence, 1 / weight))
    return faultless + errors * (_normal_limit(weight, 1.0, pruning.deviations) - faultless)


@kernel
def _normal_limit(n: float, errors: float, z: float) -> float:
    if errors + 0.5 >= n:
        return max(n, errors)
    f = (errors + 0.5) / n
    spread = z * math.sqrt(f / n - f * f / n + z * z / (4 * n * n))
    return n * (f + z * z / (2 * n) + spread) / (1 + z * z / n)


@kernel
def added_errors(
    table: Table,
    pruning: Pruning,
    nodes: Nodes,
    counts: Counts,
    added: Counts,
    root: int,
    rows: Rows,
    limit: float,
) -> float:
    """How far a subtree's errors rise if it gets these rows too, which miss no value.

    No row lowers them, so the count stops once it passes `limit`. `added` is zero between uses.
    """
    scratch = np.zeros((3, min(len(rows), BLOCK)), np.uint32)
    indices, places, moving = scratch[0], scratch[1], scratch[2]
    reached = [np.uint32(0) for _ in range(0)]
    rise, done, next_look = 0.0, 0, 0
    while done < len(rows) and rise <= limit:
        block = rows[done : done + BLOCK]
        for i in range(len(block)):
            indices[i] = block[i].index
        descend(nodes, root, table.codes, indices[: len(block)], places, moving)
        for i in range(len(block)):
            leaf = places[i]
            if added[leaf, -1] == 0:
                reached.append(leaf)
                added[leaf, -1] = 1
                for label in range(counts.shape[1]):
                    added[leaf, label] = counts[leaf, label]
            added[leaf, block[i].label] += block[i].weight
        done += len(block)
        if done >= min(next_look, len(rows)):
            rise, next_look = 0.0, 2 * done
            for leaf in reached:
                rise += leaf_errors(added[leaf, :-1], table.unit, pruning)
                rise -= leaf_errors(counts[leaf], table.unit, pruning)
    for leaf in reached:
        added[leaf, -1] = 0
    return rise


@kernel
def errors_afresh(
    table: Table, pruning: Pruning, nodes: Nodes, root: int, rows: Rows, classes: int, spare: Rows
) -> float:
    """A subtree's errors on these rows. More rows change the shares in which missing values
    are divided, so nothing counted before can be used."""
    counts: NDArray[np.int64] = np.zeros(classes, np.int64)
    errors = 0.0
    waiting = [(root, rows)]
    while waiting:
        place, rows = waiting.pop()
        node = nodes[place]
        if node.high and len(rows):
            for branch, part in enumerate(divide(table, node, rows, np.int64(0), spare)):
                waiting.append((node.first + branch, part))
        else:
            count_classes(rows, counts)
            errors += leaf_errors(counts, table.unit, pruning)
    return errors
