"""What rules and their errors cost: description lengths in bits, under a loss ratio."""

import math
from typing import NamedTuple

from metaopt._utils.jit import kernel
from metaopt.learners.ripper.samples import TOLERANCE
from metaopt.learners.ripper.table import Floats


class Costs(NamedTuple):
    false_positive: float  # the two average 1
    false_negative: float
    positives: float  # the weight of all rows to learn from
    negatives: float
    share: float  # of this class, among it and the classes after it


def error_costs(loss_ratio: float) -> tuple[float, float]:
    """The costs of a false positive and of a false negative."""
    return 2 * loss_ratio / (loss_ratio + 1), 2 / (loss_ratio + 1)


def purity(costs: Costs, p: Floats, n: Floats) -> Floats:
    """What a new rule is pruned for. At equal costs it ranks as (p + 1) / (p + n + 2) does."""
    hits, errors = costs.false_negative * p, costs.false_positive * (n + 1)
    return (hits + costs.false_negative - errors) / (hits + errors + 1)


def loss_avoided(costs: Costs, p: Floats, n: Floats) -> Floats:
    """What a revision or a replacement is pruned for. At equal costs it ranks as accuracy does."""
    return costs.false_negative * p - costs.false_positive * n


@kernel
def subset_bits(total: float, chosen: float, chance: float) -> float:
    """The bits that name `chosen` of `total` things, to a receiver who expects `chance` of them."""
    chance = min(max(chance, 1e-12), 1 - 1e-12)
    return -chosen * math.log2(chance) - max(total - chosen, 0.0) * math.log2(1 - chance)


def rule_bits(tests: int, possible_tests: int) -> float:
    """Halved, as Cohen does, because many tests say the same."""
    if tests == 0:
        return 0.0
    length = math.log2(tests) + (2 * math.log2(math.log2(tests)) if tests > 1 else 0.0)
    return (length + subset_bits(float(possible_tests), float(tests), tests / possible_tests)) / 2


@kernel
def error_bits(costs: Costs, p: float, n: float) -> float:
    """The bits that name the errors of rules that cover `p` positives and `n` negatives."""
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
    """Whether rules that cover `p` and `n` are better off without one of them."""
    saved = error_bits(costs, p - rule_p, n - rule_n) - error_bits(costs, p, n)
    return saved <= bits or is_harmful(costs, rule_p, rule_n)


@kernel
def bits_after_deletion(costs: Costs, p: float, n: float, later: Floats) -> float:
    """The length of the errors and of the `later` rules, once the deletable ones are gone.

    Earlier rules cover `p` and `n`. Each line of `later` is a rule's own p, n and bits.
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
