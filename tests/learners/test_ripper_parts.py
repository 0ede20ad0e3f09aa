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


def bits_for(false_positives, false_negatives, loss_ratio=1.0):
    """The description length of these errors, among 200 positive and 800 negative rows."""
    costs = Costs(*error_costs(loss_ratio), positives=200.0, negatives=800.0, share=0.2)
    return error_bits(costs, 200.0 - false_negatives, float(false_positives))


@pytest.mark.parametrize("loss_ratio", [1 / 3, 1.0, 3.0])
def test_each_further_error_costs_bits(loss_ratio):
    bits = [[bits_for(fp, fn, loss_ratio) for fn in range(0, 40, 5)] for fp in range(0, 40, 5)]
    assert (np.diff(bits, axis=0) > 0).all() and (np.diff(bits, axis=1) > 0).all()


def test_a_low_loss_ratio_prefers_false_positives_and_a_high_one_false_negatives():
    assert bits_for(20, 5, 1 / 3) < bits_for(5, 20, 1 / 3)
    assert bits_for(20, 5, 3.0) > bits_for(5, 20, 3.0)


def test_the_length_of_errors_is_close_to_their_information_content():
    """Naming k of n rows takes log2 C(n, k) bits at least, and the code wastes little."""
    for fp, fn in [(10, 40), (20, 80), (30, 30)]:
        covered = 200 - fn + fp
        least = math.log2(math.comb(covered, fp) * math.comb(1000 - covered, fn))
        assert least < bits_for(fp, fn) < 1.1 * least
