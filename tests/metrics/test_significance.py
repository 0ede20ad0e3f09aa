from itertools import product

import numpy as np
import pytest
from scipy import stats

from metaopt.errors import Notice, UserError
from metaopt.metrics import Metric, get_metric, significance

MUC = get_metric("muc")


def system(rng, links, skill):
    """Counts of a system that finds each document's links with the given chance."""
    right = rng.binomial(links, skill)
    return np.column_stack([right, links, right, right + rng.binomial(links, 0.2)]).astype(float)


def two_systems(rng, documents, lead=0.0):
    links, ease = rng.integers(5, 80, documents), rng.uniform(0.3, 0.8, documents)
    return system(rng, links, ease + lead), system(rng, links, ease)


@pytest.mark.slow
def test_under_the_null_hypothesis_it_rejects_at_its_stated_rate():
    rng, runs = np.random.default_rng(0), 1000
    tests = [significance(MUC, *two_systems(rng, 30), rounds=199, seed=i) for i in range(runs)]
    for level in (0.01, 0.05, 0.2, 0.5):
        low, high = stats.binom.interval(0.999, runs, level)
        assert low <= sum(test.p <= level for test in tests) <= high, level
    assert 0.90 < np.mean([test.low <= 0 <= test.high for test in tests]) < 0.97


def test_a_real_difference_is_found():
    test = significance(MUC, *two_systems(np.random.default_rng(1), 40, lead=0.15), rounds=999)
    assert test.p == 0.001
    assert 0 < test.low < test.difference < test.high


def test_few_documents_get_the_exact_p_and_many_rounds_approach_it():
    first, second = two_systems(np.random.default_rng(2), 12, lead=0.02)
    gaps = []
    for swaps in product([False, True], repeat=12):
        swapped = np.array(swaps)[:, None]
        sides = np.where(swapped, second, first), np.where(swapped, first, second)
        gaps.append(abs(MUC.score(sides[0].sum(0)) - MUC.score(sides[1].sum(0))))
    exact = np.mean(np.array(gaps) >= gaps[0] - 1e-12)
    assert significance(MUC, first, second, rounds=4096).p == exact
    assert significance(MUC, first, second, rounds=4000).p == pytest.approx(exact, abs=0.03)


def test_the_interval_equals_scipys():
    first, second = two_systems(np.random.default_rng(3), 25)
    expected = stats.bootstrap(
        (np.arange(25),),
        lambda rows: MUC.score(first[rows].sum(0)) - MUC.score(second[rows].sum(0)),
        method="percentile",
        random_state=0,
    ).confidence_interval
    test = significance(MUC, first, second)
    assert (test.low, test.high) == pytest.approx(expected, abs=0.002)


def test_equal_responses_do_not_differ():
    counts = np.random.default_rng(4).random((20, 4))
    test = significance(MUC, counts, counts, rounds=200)
    assert (test.difference, test.low, test.high, test.p) == (0, 0, 0, 1)


def test_the_seed_alone_decides():
    pair = two_systems(np.random.default_rng(5), 20)
    tests = [significance(MUC, *pair, rounds=200, seed=seed) for seed in (0, 0, 1)]
    assert tests[0] == tests[1] != tests[2]


@pytest.mark.filterwarnings("error")
def test_five_documents_are_too_few_and_six_are_not():
    better, worse = np.tile([9.0, 10, 9, 10], (6, 1)), np.tile([1.0, 10, 1, 10], (6, 1))
    with pytest.warns(Notice, match="p cannot fall below 0.0625"):
        assert significance(MUC, better[:5], worse[:5], rounds=99).p == 0.0625
    assert significance(MUC, better, worse, rounds=99).p < 0.05


def test_a_function_of_the_whole_corpus_cannot_be_tested():
    with pytest.raises(UserError, match="no counts for single documents"):
        significance(get_metric(lambda key, response: 1), np.ones((9, 2)), np.ones((9, 2)))


def test_a_score_of_nan_is_refused_and_never_significant():
    class Undefined(Metric):
        def counts(self, comparison):
            raise NotImplementedError

        def score(self, totals):
            return totals[0] / totals[1] if totals[1] else np.nan

    first = np.array([[1.0, 1.0]] + [[0.0, 0.0]] * 7)
    with pytest.raises(UserError, match="gave the score nan"):
        significance(Undefined(), first, first[::-1])
