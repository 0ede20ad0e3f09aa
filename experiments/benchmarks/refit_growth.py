"""The refit that `refit.py` times: C4.5's walk, following the trace of its parent's.

The rows start in the order in which the parent's growth left them, so a node that keeps its test
finds its branches' rows in place. If none of its rows changed weight, it takes the parent's test.
Otherwise it adds the changes to the parent's histogram, and chooses again. Weights are whole
units, so this gives exactly a fresh fit's tree. It serves tables of bytes with no weightless row.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numba
import numpy as np

from metaopt.jit import subroutine
from metaopt.learners import C45
from metaopt.learners.c45 import growth, learning
from metaopt.learners.c45.draft import AS_GROWN, ESTIMATED, distribute, empty_draft, largest_branch
from metaopt.learners.c45.growth import (
    COLLAPSE_AND_PRUNE,
    GROW,
    GROW_AND_SUBTRACT,
    GROW_FROM_REST,
    PRUNE,
    RECOUNT,
)
from metaopt.learners.c45.histograms import Tally, histogram_of, lay_out, subtract
from metaopt.learners.c45.nodes import make_leaf
from metaopt.learners.c45.pruning import Pruning, collapses, leaf_errors, prune
from metaopt.learners.c45.rows import ROW, SPARE, Table, count_classes, misclassified, total
from metaopt.learners.c45.splits import Columns, Rules, choose_test
from metaopt.learners.c45.tree import Tree, compact

HEAVY = 512  # rows from which a node's histogram is kept

# A node as grown: the node with the same rows in the parent's trace, its test, its first child and
# largest branch, its rows' range, and its histogram's place. -1 is none.
_FIELDS = "was", "column", "flip", "low", "high", "first", "kept", "start", "stop", "slot"
NOTE = np.dtype([(field, np.int32) for field in _FIELDS])


class Trace(NamedTuple):
    notes: np.ndarray
    order: np.ndarray  # of the rows
    histograms: np.ndarray
    weights: np.ndarray
    unit: float


def refit(model: C45, X, y, sample_weight, parent: Trace | None) -> tuple[Tree, Trace]:
    codes, labels, weights = model._training(X, y, sample_weight)
    assert model.encoding_.from_bytes and weights.all()
    sizes, nominal, starts, values, *_ = model.encoding_
    count, classes = len(labels), len(model.classes_)
    unit = math.ulp(weights.sum()) / 256
    table = Table(codes, sizes, lay_out(sizes), unit)
    histograms = np.empty((count // 128, classes, table.layout[-1]), np.int64)
    new = Trace(np.empty(count, NOTE), np.empty(count, np.uint32), histograms, weights, unit)
    if parent is None or parent.unit != unit:
        parent = new._replace(notes=new.notes[:0], order=np.arange(count, dtype=np.uint32))
    rows, changes, places = np.empty(count, ROW), np.empty(count, ROW), np.empty(count, np.int64)
    changed = _fill(rows, changes, places, labels, weights, parent)

    averaged = learning._averaged(model.encoding_, count)
    columns = Columns(nominal, averaged, starts, values, np.zeros(len(values), np.bool_))
    rules = Rules(float(model.min_leaf_weight), model.binary_splits)
    deviations = -NormalDist().inv_cdf(model.confidence)
    pruning = Pruning(model.prune, model.subtree_raising, model.confidence, deviations)
    tally = Tally(np.empty(sizes.max() + 1, np.int64), np.empty((sizes.max() + 1, classes)))
    spare, draft = np.empty(count, SPARE), empty_draft(count, classes)
    notes, slots = _grow(
        table, None, columns, rules, pruning, tally, rows, spare, draft,
        parent, new, changes[:changed], places[:changed],
    )  # fmt: skip
    trace = new._replace(notes=new.notes[:notes], histograms=histograms[:slots])
    return compact(draft.nodes, draft.counts, unit), trace


@numba.njit(error_model="numpy")
def _fill(rows, changes, places, labels, weights, old):
    """Write the rows, and the changes of weight with their places. Return how many changed."""
    changed = 0
    for place, index in enumerate(old.order):
        row, change = rows[place], changes[changed]
        row.index, row.label = index, labels[index]
        row.weight = np.int64(weights[index] / old.unit + 0.5)
        if weights[index] != old.weights[index]:
            change.index, change.label = index, row.label
            change.weight = row.weight - np.int64(old.weights[index] / old.unit + 0.5)
            places[changed] = place
            changed += 1
    return changed


@numba.njit(error_model="numpy")
def _grow(
    table, extras, columns, rules, pruning, tally, rows, spare, draft, old, new, changes, places
):
    """`growth.grow`, which also writes `new`. Returns how many notes and histograms that got."""
    nodes, counts, errors, unit = draft.nodes, draft.counts, draft.errors, table.unit
    count_classes(rows, counts[0])
    size, noted, slots = 1, 1, 0
    nothing = counts[:0]
    new.notes[0].start, new.notes[0].was = 0, 0 if len(old.notes) else -1
    steps = [(GROW, 0, rows, nothing, 0)]
    while steps:
        action, place, rows, histogram, number = steps.pop()
        node, note, follows = nodes[place], new.notes[number], False

        if action >= COLLAPSE_AND_PRUNE:
            first = node.first
            if action == COLLAPSE_AND_PRUNE and collapses(draft, place, unit):
                make_leaf(nodes, place)
            elif pruning.prune and prune(table, extras, pruning, draft, place, rows, spare):
                steps.append((RECOUNT, place, rows, nothing, 0))
            if action == COLLAPSE_AND_PRUNE and not node.high:
                size = first
            kept = -1
        elif action == RECOUNT:
            kept = largest_branch(draft, place, unit) if node.high else -1
        else:
            make_leaf(nodes, place)
            errors[place, AS_GROWN] = misclassified(counts[place]) * unit
            splittable = growth._splittable(counts[place], unit, rules)
            note.stop, note.slot = note.start + len(rows), -1
            own, slot = changes[:0], -1
            if note.was >= 0:
                own = changes[
                    np.searchsorted(places, note.start) : np.searchsorted(places, note.stop)
                ]
                slot = old.notes[note.was].slot
            unchanged = note.was > 0 and not len(own)
            if slot >= 0:
                histogram = histogram_of(table, extras, own, counts.shape[1])
                _add(old.histograms[slot], histogram, 1)
            elif not unchanged and (
                (action == GROW_AND_SUBTRACT and len(rows)) or (action == GROW and splittable)
            ):
                counted = histogram_of(table, extras, rows, counts.shape[1])
                if action == GROW_AND_SUBTRACT:
                    subtract(histogram, counted)
                histogram = counted
            if splittable and len(rows) >= HEAVY and len(histogram) and slots < len(new.histograms):
                _add(histogram, new.histograms[slots], 0)
                note.slot, slots = slots, slots + 1

            weight, kept = total(counts[place]) * unit, -1
            if unchanged:
                _copy_test(old.notes[note.was], node)
                kept = old.notes[note.was].kept
            elif splittable:
                kept = choose_test(
                    table, extras, columns, rules, tally, rows, histogram, weight, node, place == 0
                )
            _copy_test(node, note)
            note.kept = kept
            if kept >= 0:
                node.first, draft.leading[place] = size, 0
                size += node.high + 1
                follows = note.was >= 0 and _same_test(node, old.notes[note.was])
            else:
                order = new.order[note.start :]
                for i in range(len(rows)):
                    order[i] = rows[i].index

        if not node.high:
            errors[place, ESTIMATED] = leaf_errors(counts[place], unit, pruning)
        if kept < 0:
            continue
        if follows:
            branches, kept = _as_divided(draft, place, rows, old, note), old.notes[note.was].kept
            follows = kept == largest_branch(draft, place, unit)
        if follows:
            draft.leading[place] = len(branches[kept])
        else:
            branches, kept, _ = distribute(table, extras, draft, place, rows, kept, spare)
        first = 0
        if action != RECOUNT:
            first, noted = noted, noted + len(branches)
            note.first, note.kept, start = first, kept, note.start + len(branches[kept])
            for branch in range(len(branches)):
                child = new.notes[first + branch]
                child.was = old.notes[note.was].first + branch if follows else -1
                child.start = note.start if branch == kept else start
                start += 0 if branch == kept else len(branches[branch])
        if action == RECOUNT:
            small, large, closing = RECOUNT, RECOUNT, PRUNE
        elif not follows and growth._worth_subtracting(draft, place, kept, unit, rules):
            small, large, closing = GROW_AND_SUBTRACT, GROW_FROM_REST, COLLAPSE_AND_PRUNE
        else:
            small, large, closing, histogram = GROW, GROW, COLLAPSE_AND_PRUNE, nothing
        steps.append((closing, place, rows, nothing, 0))
        steps.append((large, node.first + kept, branches[kept], histogram, first + kept))
        for branch in range(len(branches)):
            if branch != kept:
                steps.append(
                    (small, node.first + branch, branches[branch], histogram, first + branch)
                )
    return noted, slots


@subroutine
def _as_divided(draft, place, rows, old, note):
    """Each branch's rows, where the parent's growth left them. Counts their classes."""
    was, counts, first = old.notes[note.was], draft.counts, draft.nodes[place].first
    rest, branches = counts[first + was.kept], []
    for label in range(len(rest)):
        rest[label] = counts[place, label]
    for branch in range(was.high + 1):
        child = old.notes[was.first + branch]
        branches.append(rows[child.start - was.start : child.stop - was.start])
        if branch != was.kept:
            count_classes(branches[branch], counts[first + branch])
            for label in range(len(rest)):
                rest[label] -= counts[first + branch, label]
    return branches


@subroutine
def _add(source, target, times_own):
    for label in range(source.shape[0]):
        for cell in range(source.shape[1]):
            target[label, cell] = source[label, cell] + times_own * target[label, cell]


@subroutine
def _copy_test(source, target):
    target.column, target.flip = source.column, source.flip
    target.low, target.high = source.low, source.high


@subroutine
def _same_test(a, b):
    return a.column == b.column and a.flip == b.flip and a.low == b.low and a.high == b.high
