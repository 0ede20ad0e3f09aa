"""From one class to the next: their order, and the list of all their rules."""

import numpy as np

from metaopt.learners.ripper.bitsets import pack
from metaopt.learners.ripper.coverage import Tests, weigh
from metaopt.learners.ripper.induction import Induction, Options
from metaopt.learners.ripper.samples import TOLERANCE, sample_of
from metaopt.learners.ripper.table import Integers, Table

CLASS_ORDERS = ("+freq", "-freq", "mdl")


def possible_tests(table: Table) -> int:
    """One for each nominal value that occurs, and two for each numeric value."""
    rows = pack(np.ones(len(table.labels), np.bool_))
    occurs = sample_of(table, rows, rows).counts[0, :-1] > TOLERANCE
    starts = table.bins.starts
    occurs[starts[1:] - 1] = False  # the bins of missing values
    values = np.add.reduceat(occurs, starts[:-1], dtype=np.int64)
    return max(int(values @ np.where(table.bins.nominal, 1, 2)), 1)


def order_classes(table: Table, how: str, options: Options, rng: np.random.Generator) -> Integers:
    """The classes that have rows, in the order of learning. The last is the default."""
    totals = np.bincount(table.labels, table.weights.values)
    classes = np.flatnonzero(totals)
    keys = -totals[classes] if how == "-freq" else totals[classes]
    if how == "mdl":
        rows = pack(np.ones(len(table.labels), np.bool_))
        for k, label in enumerate(classes):
            share = float(totals[label] / totals.sum())
            trial = Induction(table, rows, pack(table.labels == label), share, options, rng)
            keys[k] = trial.length(trial.learn(passes=0))
    return classes[np.argsort(keys, kind="stable")]


def learn_rules(
    table: Table, order: Integers, passes: int, options: Options, rng: np.random.Generator
) -> list[tuple[int, Tests, list[float]]]:
    """Each rule's class, its tests, and the weight that it decides of each class in `order`.

    The last rule is the default, and has no tests.
    """
    totals = np.bincount(table.labels, table.weights.values)[order]
    members = [pack(table.labels == label) for label in order]
    rows = np.bitwise_or.reduce(members)
    rules = []
    for k, label in enumerate(order[:-1]):
        share = float(totals[k] / totals[k:].sum())
        for rule in Induction(table, rows, members[k], share, options, rng).learn(passes):
            decided, rows = rows & rule.cover, rows & ~rule.cover
            rules.append(
                (label, rule.tests, [weigh(table.weights, decided, m)[0] for m in members])
            )
    left = [weigh(table.weights, rows, m)[0] for m in members]
    return [*rules, (order[-1], np.empty((0, 3), np.int64), left)]
