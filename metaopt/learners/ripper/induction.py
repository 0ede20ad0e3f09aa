"""The rules for one class: built one by one, optimised in passes, then thinned."""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from metaopt._utils.jit import kernel
from metaopt.learners.ripper.bitsets import Bits, random_third
from metaopt.learners.ripper.costs import (
    Costs,
    bits_after_deletion,
    error_bits,
    error_costs,
    is_deletable,
    is_harmful,
    loss_avoided,
    purity,
    rule_bits,
)
from metaopt.learners.ripper.coverage import Tests, passing, weigh
from metaopt.learners.ripper.growth import grow
from metaopt.learners.ripper.samples import Sample, narrow, sample_of
from metaopt.learners.ripper.table import Floats, Table, Weights

SURPLUS_BITS = 64  # how far the description length may rise above its minimum

Worth = Callable[[Costs, Floats, Floats], Floats]


class Options(NamedTuple):
    negative_tests: bool
    simplification: float
    min_coverage: float
    loss_ratio: float
    possible_tests: int


class Rule(NamedTuple):
    tests: Tests
    cover: Bits
    bits: float


class Induction:
    """Learns rules that tell the `positive` rows from the others among `rows`."""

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
        self.everything = sample_of(table, positive, rows)
        self.costs = Costs(*error_costs(options.loss_ratio), *self._weigh(rows), share)

    def learn(self, passes: int) -> list[Rule]:
        rules = self._extended([], self.everything)
        for _ in range(passes):
            rules = self._thinned(self._optimised(rules))
        return rules

    def length(self, rules: list[Rule]) -> float:
        """The description length of the rules and their errors."""
        return self._length(rules, self._unions(rules)[-1])

    def _length(self, rules: list[Rule], covered: Bits) -> float:
        return sum(rule.bits for rule in rules) + error_bits(self.costs, *self._weigh(covered))

    def _extended(self, rules: list[Rule], rest: Sample) -> list[Rule]:
        """The rules, then new ones for the positives in `rest`, which they leave uncovered."""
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
        """Each rule, its revision or its replacement, whichever makes the whole shortest."""
        chosen, rest = [], self.everything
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
        rivals = (self._pruned(tests, pruning, loss_avoided) for tests in (revision, replacement))
        return [rule, *(rival for rival in rivals if not np.array_equal(rival.tests, rule.tests))]

    def _length_with(self, rule: Rule, rest: Sample, covers: Bits, bits: Floats) -> float:
        """The description length with `rule` next and these after it, less the earlier rules."""
        left = rest.rows & ~rule.cover
        later = _claims(self.table.weights, self.positive, left, covers, bits)
        return rule.bits + bits_after_deletion(self.costs, *self._weigh(self.rows ^ left), later)

    def _thinned(self, rules: list[Rule]) -> list[Rule]:
        """Delete, going backwards, the rules that save no bits or do harm.

        A deletion hands rows to later rules, so repeat until every rule earns its place.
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
        negation, least = self.options.negative_tests, self.options.min_coverage
        return grow(self.table, self.positive, sample, negation, least)

    def _pruned(self, tests: Tests, pruning: Bits, worth: Worth) -> Rule:
        """The prefix of most worth on the pruning rows, if there are any; on ties the shortest."""
        if pruning.any():
            worths = worth(self.costs, *_prefix_weights(self.table, self.positive, tests, pruning))
            tests = tests[: np.argmax(worths >= worths.max() - 1e-9)]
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
def _claims(weights: Weights, positive: Bits, rows: Bits, covers: Bits, bits: Floats) -> Floats:
    """For each rule, the positives and negatives that it is the first to cover, and its bits."""
    claims = np.empty((len(covers), 3))
    left, claimed = rows.copy(), np.empty_like(rows)
    for k in range(len(covers)):
        for w in range(len(left)):
            claimed[w] = left[w] & covers[k, w]
            left[w] ^= claimed[w]
        claims[k, 0], claims[k, 1] = weigh(weights, claimed, positive)
        claims[k, 2] = bits[k]
    return claims
