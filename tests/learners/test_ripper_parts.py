import math

import numpy as np
import pytest

from metaopt.learners.ripper.induction import Costs, error_bits, error_costs, rule_bits
from metaopt.learners.ripper.table import pack, random_third


@pytest.mark.parametrize("members", [0, 2, 3, 100, 200])
def test_a_random_third_is_exact_and_even(members):
    rng = np.random.default_rng(members)
    mask = rng.permutation(200) < members
    draws = [random_third(pack(mask), seed) for seed in rng.bit_generator.random_raw(3000)]
    chosen = np.unpackbits(np.array(draws).view(np.uint8), axis=1, bitorder="little")
    assert (chosen.sum(axis=1) == members // 3).all()
    chances = np.pad(mask, (0, 56)) * (members // 3) / max(members, 1)
    assert chosen.mean(axis=0) == pytest.approx(chances, abs=0.04)


def test_rule_lengths():
    assert rule_bits(0, 8) == 0
    assert rule_bits(1, 2) == pytest.approx(1)
    assert rule_bits(4, 8) == pytest.approx((2 + 2 + 8) / 2)


def test_error_lengths_under_a_loss_ratio():
    costs = Costs(*error_costs(1 / 3), positives=10.0, negatives=90.0, share=0.1)
    # 16 rows are covered. The 8 false positives cost 4, and the 2 false negatives 3.
    expected = 0.9 * 7 / 84
    uncovered = -3 * math.log2(expected) - 81 * math.log2(1 - expected)
    assert error_bits(costs, 8.0, 8.0) == pytest.approx(math.log2(101) + 16 + uncovered)
