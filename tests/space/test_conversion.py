"""Lists and distributions as dimensions."""

import pickle

import numpy as np
import pytest
from optuna import distributions
from scipy import stats

from metaopt import Choice, Integer, Real, Space, UserError
from metaopt.space import as_dimension

SHAPES = [
    stats.expon(scale=10),
    stats.norm(-3, 2),
    stats.beta(2, 5),
    stats.uniform(0, 4),
    stats.loguniform(1e-3, 10),
    stats.loguniform(1, 10, loc=5),
    stats.randint(2, 9),
    stats.poisson(4),
    stats.binom(10, 0.3),
    stats.rv_discrete(values=([0.1, 0.5, 0.7], [0.2, 0.5, 0.3])),
]


@pytest.mark.parametrize("distribution", SHAPES)
def test_a_distribution_keeps_its_shape(distribution):
    dimension = pickle.loads(pickle.dumps(as_dimension(distribution)))
    for position in (0.03, 0.25, 0.6, 0.93):
        value = dimension.at(position)
        assert value == pytest.approx(distribution.ppf(position), rel=1e-4)
        assert dimension.at(dimension.position(value)) == pytest.approx(value)
    assert all(value in dimension for value in (*dimension.extremes(), dimension.default))
    assert "0x" not in repr(dimension)


def test_whole_numbers_stay_whole_and_an_open_end_is_not_drawn():
    assert type(as_dimension(stats.poisson(4)).at(0.3)) is int
    assert as_dimension(stats.randint(2, 9)) == Integer(2, 8)
    assert as_dimension(stats.uniform(1, 2)) == Real(1, 3)
    assert as_dimension(stats.uniform(0, 4)).at(0) > 0
    assert as_dimension(stats.expon()).at(0) > 0


def test_distributions_with_the_same_ends_have_different_reprs():
    one, other = (as_dimension(stats.binom(10, p)) for p in (0.3, 0.4))
    assert repr(one) != repr(other)
    assert repr(one) == repr(as_dimension(stats.binom(n=10, p=0.3)))


def test_optuna_distributions():
    assert as_dimension(distributions.FloatDistribution(1, 9, log=True)) == Real(1, 9, log=True)
    assert as_dimension(distributions.IntDistribution(1, 9)) == Integer(1, 9)
    assert as_dimension(distributions.CategoricalDistribution([None, 1])) == Choice([None, 1])
    for stepped, expected in [
        (distributions.IntDistribution(10, 30, step=10), [10, 20, 30]),
        (distributions.FloatDistribution(0.1, 0.3, step=0.1), [0.1, 0.2, 0.3]),
    ]:
        dimension = as_dimension(stepped)
        assert [dimension.at(p) for p in np.linspace(0, 1, 9)] == np.repeat(expected, 3).tolist()
        assert [dimension.at(dimension.position(value)) for value in expected] == expected


def test_lists_arrays_and_ranges_are_choices():
    for values in ([1, 2], (1, 2), np.array([1, 2]), range(1, 3)):
        assert repr(as_dimension(values)) == "Choice(default=1, when={}, options=(1, 2))"


def test_a_missing_default_is_the_usual_value_or_else_the_first_or_middle():
    assert Choice([1, None], default=None).default is None
    assert (Integer(1, 9).default, Real(0, 1).default) == (5, 0.5)
    usual = Space({"learner.k": Integer(1, 9, default=3)})
    for given, start in [([1, 3], 3), ([5, 7], 5), (Choice([1, 3], default=1), 1)]:
        assert (usual | {"learner.k": given})["learner.k"].default == start


@pytest.mark.parametrize("values", ["ab", 3, {1, 2}, [], stats.norm(0, -1), stats.uniform(0, -1)])
def test_what_is_no_dimension_is_refused_by_name(values):
    with pytest.raises(UserError, match=r"learner\.k"):
        Space({"learner.k": values})
