import pytest

from metaopt import Choice, Problem, UserError, get_strategy
from strategies import Genetic
from tests.searching import best_of, quietly


def test_it_starts_at_the_start_varies_three_groups_and_returns_the_best_ever(small_task):
    problem = Problem(small_task)
    result = quietly(problem, Genetic(generations=4, population=6))
    assert result.trials[0].candidate.values == problem.space.complete({})
    assert result.best == best_of(result.trials)
    varied = {
        name.partition(".")[0]
        for name in problem.space
        if len({trial.candidate.values.get(name) for trial in result.trials}) > 1
    }
    assert varied == {"features", "learner", "sampling"}
    assert [row["generation"] for row in result.tables["generations"]] == [0, 1, 2, 3]


def test_no_genome_is_left_without_features(small_task):
    names = small_task.space.names("features")
    off = {name: Choice([False], default=False) for name in names[1:]}
    strategy = Genetic(generations=4, population=4, mutation=1.0)
    result = quietly(Problem(small_task, space=off), strategy)
    assert len(result.trials) > 8
    assert all(trial.candidate.values[names[0]] for trial in result.trials)


def test_the_defaults_are_the_papers():
    genetic = Genetic()
    assert (genetic.generations, genetic.population, genetic.tournament) == (30, 10, 2)
    assert (genetic.crossover, genetic.mutation) == (0.9, 0.2)


def test_wrong_settings_are_named():
    with pytest.raises(UserError, match="Did you mean 'generations'"):
        get_strategy("genetic", generation=3)
    with pytest.raises(UserError, match=r"crossover .* is 90"):
        get_strategy("genetic", crossover=90)
