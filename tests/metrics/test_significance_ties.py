import numpy as np
import pytest

from metaopt.metrics import get_metric, significance


@pytest.mark.parametrize("seed", range(5))
def test_rounding_does_not_turn_a_tie_into_a_significant_difference(seed):
    """The two responses have the same fractional counts in another order, so they score alike."""
    rng = np.random.default_rng(seed)
    first = np.column_stack([rng.random(10), np.ones(10), rng.random(10), np.ones(10)])
    assert significance(get_metric("b3"), first, first[::-1]).p == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_lead_in_every_document_has_the_least_possible_p(seed):
    """Of the 2¹⁰ ways to swap documents, only none and all give so large a gap."""
    worse = np.random.default_rng(seed).random((10, 4)) / 2 + [0, 1, 0, 1]
    better = worse + np.array([0.3, 0, 0.3, 0])
    assert significance(get_metric("b3"), better, worse).p == 2 / 2**10
