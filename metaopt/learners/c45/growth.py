"""Growing and pruning, in one walk: a subtree is pruned while its rows are still in the cache."""

from metaopt._utils.jit import kernel, subroutine
from metaopt.learners.c45.draft import AS_GROWN, ESTIMATED, Draft, distribute, largest_branch
from metaopt.learners.c45.histograms import Tally, histogram_of, subtract
from metaopt.learners.c45.nodes import make_leaf
from metaopt.learners.c45.pruning import Pruning, collapses, leaf_errors, prune
from metaopt.learners.c45.rows import (
    TOLERANCE,
    Counts,
    Extras,
    Rows,
    Table,
    count_classes,
    misclassified,
    total,
)
from metaopt.learners.c45.splits import Columns, Rules, choose_test

# What a step of the walk does at its node. The first three grow it, and differ in how they come
# by its histogram: the largest branch takes what its siblings have left of their parent's.
GROW, GROW_AND_SUBTRACT, GROW_FROM_REST, RECOUNT, COLLAPSE_AND_PRUNE, PRUNE = range(6)


@kernel
def grow(
    table: Table,
    extras: Extras | None,
    columns: Columns,
    rules: Rules,
    pruning: Pruning,
    tally: Tally,
    rows: Rows,
    spare: Rows,
    draft: Draft,
) -> bool:
    """Learn a tree from `rows`, and return whether `draft` had room for it.

    The walk keeps its own stack, since a tree can be too deep for a thread's.
    """
    nodes, counts, errors, unit = draft.nodes, draft.counts, draft.errors, table.unit
    count_classes(rows, counts[0])
    size = 1
    nothing = counts[:0]
    steps = [(GROW, 0, rows, nothing)]
    while steps:
        action, place, rows, histogram = steps.pop()
        node = nodes[place]

        if action >= COLLAPSE_AND_PRUNE:
            first = node.first
            if action == COLLAPSE_AND_PRUNE and collapses(draft, place, unit):
                make_leaf(nodes, place)
            elif pruning.prune and prune(table, extras, pruning, draft, place, rows, spare):
                steps.append((RECOUNT, place, rows, nothing))
            if action == COLLAPSE_AND_PRUNE and not node.high:
                size = first  # all nodes from there on were its descendants
            kept = -1
        elif action == RECOUNT:
            kept = largest_branch(draft, place, unit) if node.high else -1
        else:
            make_leaf(nodes, place)
            errors[place, AS_GROWN] = misclassified(counts[place]) * unit
            splittable = _splittable(counts[place], unit, rules)
            if (action == GROW_AND_SUBTRACT and len(rows)) or (action == GROW and splittable):
                own = histogram_of(table, extras, rows, counts.shape[1])
                if action == GROW_AND_SUBTRACT:
                    subtract(histogram, own)
                histogram = own
            weight, kept = total(counts[place]) * unit, -1
            if splittable:
                kept = choose_test(
                    table, extras, columns, rules, tally, rows, histogram, weight, node, place == 0
                )
            if kept >= 0:
                node.first, draft.leading[place] = size, 0
                size += node.high + 1
                if size > len(nodes):
                    return False

        if not node.high:
            errors[place, ESTIMATED] = leaf_errors(counts[place], unit, pruning)
        if kept < 0:
            continue
        branches, kept, shared = distribute(table, extras, draft, place, rows, kept, spare)
        if action == RECOUNT:
            small, large, closing = RECOUNT, RECOUNT, PRUNE
        elif not shared and _worth_subtracting(draft, place, kept, unit, rules):
            small, large, closing = GROW_AND_SUBTRACT, GROW_FROM_REST, COLLAPSE_AND_PRUNE
        else:
            small, large, closing, histogram = GROW, GROW, COLLAPSE_AND_PRUNE, nothing
        steps.append((closing, place, rows, nothing))
        steps.append((large, node.first + kept, branches[kept], histogram))
        for branch in range(len(branches)):
            if branch != kept:
                steps.append((small, node.first + branch, branches[branch], histogram))
    return True


@subroutine
def _splittable(counts: Counts, unit: float, rules: Rules) -> bool:
    enough = total(counts) * unit >= 2 * rules.min_weight - TOLERANCE
    return enough and misclassified(counts) * unit >= TOLERANCE


@subroutine
def _worth_subtracting(draft: Draft, place: int, kept: int, unit: float, rules: Rules) -> bool:
    """Subtraction needs the histograms of the leaves too, which have no other use."""
    node, counts = draft.nodes[place], draft.counts
    saved = total(counts[node.first + kept])
    for child in range(node.first, node.first + node.high + 1):
        if not _splittable(counts[child], unit, rules):
            saved -= total(counts[child])
    return saved > 0
