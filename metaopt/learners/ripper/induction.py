"""Learning the rules for one class, guided by description length under a loss ratio.

Rules are added one by one. Each optimisation pass then revises them and deletes the useless ones.
"""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel
from metaopt.learners.ripper.growth import (
    TOLERANCE,
    Sample,
    Tests,
    grow,
    narrow,
    passing,
    sample_of,
    weigh,
)
from metaopt.learners.ripper.table import Bits, Table, Weights, random_third

SURPLUS_BITS = 64  # how far the description length may rise above its minimum


class Options(NamedTuple):
    negative_tests: bool
    simplification: float
    min_coverage: float
    loss_ratio: float
    possible_tests: int


class Costs(NamedTuple):
    false_positive: float  # the two costs average 1
    false_negative: float
    positives: float  # the total weight of the positive rows
    negatives: float
    share: float  # of this class, among it and the classes after it


class Rule(NamedTuple):
    tests: Tests
    cover: Bits
    bits: float


PruningMetric = Callable[[Costs, Floats, Floats], Floats]


class Induction:
    """Learns rules that separate the `positive` rows from the others among `rows`."""

    def __init__(
        self,
        table: Table,
        rows: Bits,
        positive: Bits,
        share: float,
        options: Options,
        rng: np.random.Generator,
    ) -> None:
        self.table, self.rows, self.positive = table, rows, positive
        self.options, self.rng = options, rng
        self.full_sample = sample_of(table, positive, rows)
        self.costs = Costs(*error_costs(options.loss_ratio), *self._weigh(rows), share)

    def learn(self, passes: int) -> list[Rule]:
        rules = self._extended([], self.full_sample)
        for _ in range(passes):
            rules = self._after_deletions(self._optimised(rules))
        return rules

    def length(self, rules: list[Rule]) -> float:
        """The description length of the rules and their errors."""
        return self._length(rules, self._unions(rules)[-1])

    def _length(self, rules: list[Rule], covered: Bits) -> float:
        return sum(rule.bits for rule in rules) + error_bits(self.costs, *self._weigh(covered))

    def _extended(self, rules: list[Rule], rest: Sample) -> list[Rule]:
        """Append rules for the positives in `rest`, the rows that are not yet covered."""
        rules = list(rules)
        shortest = self.length(rules)
        while (rest.rows & self.positive).any():
            growing, pruning = self._split(rest)
            rule = self._pruned(self._grow(growing), pruning, purity)
            length = self._length([*rules, rule], self.rows ^ rest.rows | rule.cover)
            shortest = min(shortest, length)
            harmful = is_harmful(self.costs, *self._weigh(rule.cover & rest.rows))
            if harmful or length > shortest + SURPLUS_BITS:
                break
            rules.append(rule)
            rest = self._narrow(rest, ~rule.cover)
        return rules

    def _optimised(self, rules: list[Rule]) -> list[Rule]:
        """Keep, revise or replace each rule, whichever minimises the description length."""
        chosen, rest = [], self.full_sample
        covers = np.array([rule.cover for rule in rules])
        bits = np.array([rule.bits for rule in rules])
        covered_from = self._unions(rules[::-1])[::-1]
        for k, rule in enumerate(rules, 1):
            if (rule.cover & rest.rows).any():
                variants = self._variants(rule, rest, covered_from[k])
                lengths = [self._length_with(v, rest, covers[k:], bits[k:]) for v in variants]
                rule = variants[np.argmin(lengths)]
                rest = self._narrow(rest, ~rule.cover)
            chosen.append(rule)
        return self._extended(chosen, rest)

    def _variants(self, rule: Rule, rest: Sample, covered_later: Bits) -> list[Rule]:
        growing, pruning = self._split(rest)
        pruning &= ~covered_later
        revision = np.vstack([rule.tests, self._grow(self._narrow(growing, rule.cover))])
        replacement = self._grow(growing)
        others = (self._pruned(tests, pruning, loss_avoided) for tests in (revision, replacement))
        return [rule, *(other for other in others if not np.array_equal(other.tests, rule.tests))]

    def _length_with(self, rule: Rule, rest: Sample, covers: Bits, bits: Floats) -> float:
        """The description length with `rule` and the later rules, without earlier rules' bits."""
        left = rest.rows & ~rule.cover
        later = _first_covered(self.table.weights, self.positive, left, covers, bits)
        return rule.bits + bits_after_deletion(self.costs, *self._weigh(self.rows ^ left), later)

    def _after_deletions(self, rules: list[Rule]) -> list[Rule]:
        """Delete, from last to first, the rules that are harmful or save no bits.

        A deletion passes rows on to later rules, so this repeats until no rule is deleted.
        """
        while rules:
            unions = self._unions(rules)
            kept, later = [], unions[0]
            for rule, earlier in zip(rules[::-1], unions[-2::-1], strict=True):
                first = rule.cover & ~earlier
                covered = self._weigh(earlier | first | later)
                harmful = is_harmful(self.costs, *self._weigh(first))
                only = self._weigh(first & ~later)
                if not (harmful or is_deletable(self.costs, *covered, *only, rule.bits)):
                    kept.append(rule)
                    later = later | rule.cover
            if len(kept) == len(rules):
                break
            rules = kept[::-1]
        return rules

    def _split(self, sample: Sample) -> tuple[Sample, Bits]:
        """Two thirds of the positives and of the negatives to grow on, and a third to prune on."""
        seeds = self.rng.bit_generator.random_raw(2)
        pruning = random_third(sample.rows & self.positive, seeds[0])
        pruning |= random_third(sample.rows & ~self.positive, seeds[1])
        return self._narrow(sample, ~pruning), pruning

    def _grow(self, sample: Sample) -> Tests:
        negation, minimum = self.options.negative_tests, self.options.min_coverage
        return grow(self.table, self.positive, sample, negation, minimum)

    def _pruned(self, tests: Tests, pruning: Bits, metric: PruningMetric) -> Rule:
        """The shortest prefix with the best value on the pruning rows; all tests if none."""
        if pruning.any():
            scores = metric(self.costs, *_prefix_weights(self.table, self.positive, tests, pruning))
            tests = tests[: np.argmax(scores >= scores.max() - 1e-9)]
        bits = self.options.simplification * rule_bits(len(tests), self.options.possible_tests)
        return Rule(tests, passing(self.table.planes, tests, self.rows), bits)

    def _unions(self, rules: list[Rule]) -> list[Bits]:
        """Item `k` holds the rows that the first `k` rules cover."""
        covers = (rule.cover for rule in rules)
        return list(accumulate(covers, np.bitwise_or, initial=np.zeros_like(self.rows)))

    def _narrow(self, sample: Sample, rows: Bits) -> Sample:
        return narrow(self.table, self.positive, sample, rows)

    def _weigh(self, rows: Bits) -> tuple[float, float]:
        return weigh(self.table.weights, rows, self.positive)


@kernel
def _prefix_weights(table: Table, positive: Bits, tests: Tests, rows: Bits) -> Floats:
    """The positives and the negatives that each prefix covers, from the empty one on."""
    covered = np.empty((2, len(tests) + 1))
    for k in range(len(tests) + 1):
        covered[0, k], covered[1, k] = weigh(table.weights, rows, positive)
        rows = passing(table.planes, tests[k : k + 1], rows)
    return covered


@kernel
def _first_covered(
    weights: Weights, positive: Bits, rows: Bits, covers: Bits, bits: Floats
) -> Floats:
    """For each rule, the positives and negatives that it is the first to cover, and its bits."""
    covered = np.empty((len(covers), 3))
    left, first = rows.copy(), np.empty_like(rows)
    for k in range(len(covers)):
        for w in range(len(left)):
            first[w] = left[w] & covers[k, w]
            left[w] ^= first[w]
        covered[k, 0], covered[k, 1] = weigh(weights, first, positive)
        covered[k, 2] = bits[k]
    return covered


def error_costs(loss_ratio: float) -> tuple[float, float]:
    """The costs of a false positive and of a false negative."""
    return 2 * loss_ratio / (loss_ratio + 1), 2 / (loss_ratio + 1)


def purity(costs: Costs, p: Floats, n: Floats) -> Floats:
    """The pruning metric of a new rule. At equal costs it ranks like (p + 1) / (p + n + 2)."""
    hits, errors = costs.false_negative * p, costs.false_positive * (n + 1)
    return (hits + costs.false_negative - errors) / (hits + errors + 1)


def loss_avoided(costs: Costs, p: Floats, n: Floats) -> Floats:
    """The pruning metric of a revision or replacement. At equal costs it ranks like accuracy."""
    return costs.false_negative * p - costs.false_positive * n


@kernel
def subset_bits(total: float, chosen: float, chance: float) -> float:
    """The bits that encode a subset of `chosen` of `total` items, each with prior `chance`."""
    chance = min(max(chance, 1e-12), 1 - 1e-12)
    return -chosen * math.log2(chance) - max(total - chosen, 0.0) * math.log2(1 - chance)


def rule_bits(tests: int, possible_tests: int) -> float:
    """A rule's description length. As in Cohen (1995), it is halved for redundancy among tests."""
    if tests == 0:
        return 0.0
    length = math.log2(tests) + (2 * math.log2(math.log2(tests)) if tests > 1 else 0.0)
    return (length + subset_bits(float(possible_tests), float(tests), tests / possible_tests)) / 2


@kernel
def error_bits(costs: Costs, p: float, n: float) -> float:
    """The description length of the errors of rules that cover `p` positives, `n` negatives."""
    p, n = max(p, 0.0), max(n, 0.0)
    missed = max(costs.positives - p, 0.0)
    covered, uncovered = p + n, missed + max(costs.negatives - n, 0.0)
    fp, fn = costs.false_positive * n, costs.false_negative * missed
    if covered > uncovered:
        expected_fp, expected_fn = costs.share * (fp + fn), missed
    else:
        expected_fp, expected_fn = n, (1 - costs.share) * (fp + fn)
    return (
        math.log2(covered + uncovered + 1)
        + subset_bits(covered, fp, expected_fp / max(covered, TOLERANCE))
        + subset_bits(uncovered, fn, expected_fn / max(uncovered, TOLERANCE))
    )


@kernel
def is_harmful(costs: Costs, p: float, n: float) -> bool:
    """Whether a rule's false positives cost as much as the false negatives that it prevents."""
    return costs.false_positive * n >= costs.false_negative * p - TOLERANCE


@kernel
def is_deletable(
    costs: Costs, p: float, n: float, rule_p: float, rule_n: float, bits: float
) -> bool:
    """Whether to delete one rule from a list that covers `p` positives and `n` negatives."""
    saved = error_bits(costs, p - rule_p, n - rule_n) - error_bits(costs, p, n)
    return saved <= bits or is_harmful(costs, rule_p, rule_n)


@kernel
def bits_after_deletion(costs: Costs, p: float, n: float, later: Floats) -> float:
    """The length of the errors and of the `later` rules, once the deletable ones are gone.

    Earlier rules cover `p` and `n`. Each row of `later` is a rule's own p, n and bits.
    """
    for k in range(len(later)):
        p, n = p + later[k, 0], n + later[k, 1]
    total = 0.0
    for k in range(len(later)):
        if is_deletable(costs, p, n, later[k, 0], later[k, 1], later[k, 2]):
            p, n = p - later[k, 0], n - later[k, 1]
        else:
            total += later[k, 2]
    return total + error_bits(costs, p, n)
