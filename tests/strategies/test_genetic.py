from types import SimpleNamespace

import numpy as np
import pytest

from metaopt import Candidate, Choice, Problem, Real, Space, Trial, UserError, get_strategy
from strategies import Genetic, Genetic2005
from tests.searching import best_of, quietly

SPACE = Space(
    {f"features.f{number}": Choice([True, False], default=True) for number in range(20)}
    | {
        "learner.on": Choice([True, False], default=False),
        "learner.x": Real(0, 1, default=0.5, when={"learner.on": [True]}),
        "learner.y": Real(0, 1, default=0.5),
    }
)


def generations_of(strategy, score=lambda values: values["learner.y"], space=SPACE):
    """The active values that a strategy asks for, repeats included, with no learner behind them."""
    asked = []

    def evaluate(candidates):
        asked.append([space.complete(candidate.values) for candidate in candidates])
        return [Trial(Candidate(values), (), score(values), np.empty(0)) for values in asked[-1]]

    start, rng = Candidate(space.complete({})), np.random.default_rng(0)
    run = SimpleNamespace(space=space, start=start, rng=rng, evaluate=evaluate)
    run.record = lambda table, **row: None
    strategy.search(run)
    return asked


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


@pytest.mark.parametrize(("strategy", "kept"), [(Genetic, 10), (Genetic2005, 1)])
def test_the_first_generation_keeps_the_starting_features(strategy, kept):
    (first,) = generations_of(strategy(generations=1))
    assert sum(all(values.group("features").values()) for values in first) == kept
    assert len({values["learner.y"] for values in first}) == 10


@pytest.mark.parametrize("groups", [("features",), ("learner",), ("features", "learner")])
def test_no_trial_is_asked_for_twice(groups):
    def distinct(strategy):
        return len({values for each in generations_of(strategy) for values in each})

    assert distinct(Genetic(groups=groups)) == 300 > distinct(Genetic2005(groups=groups))


@pytest.mark.parametrize(("groups", "points"), [(("features",), 3), (("sampling",), 1)])
def test_a_small_space_is_exhausted_and_the_search_ends(groups, points):
    space = Space({name: SPACE[name] for name in ("features.f0", "features.f1")})
    asked = generations_of(Genetic(generations=3, groups=groups), lambda values: 0.0, space)
    assert len({values for each in asked for values in each}) == points


def test_the_elite_outlives_worse_generations():
    scores = iter(range(1000, 0, -1))  # each trial is worse than all before it
    strategy = Genetic(elite=0.1, mutation=1.0, gene_mutation=0.05, crossover=0.0, renew=False)
    last = generations_of(strategy, lambda values: next(scores))[-1]
    switched = [sum(not used for used in values.group("features").values()) for values in last]
    assert np.mean(switched) < 2  # one mutation from the start; 29 in a row would switch half


def test_the_papers_search_keeps_its_random_stream():
    """Published figures rest on it."""
    asked = generations_of(get_strategy("genetic-2005"))
    assert len({values for each in asked for values in each}) == 258
    assert sum(values["learner.y"] for each in asked for values in each) == pytest.approx(282.55416)


@pytest.mark.parametrize("genetic", [Genetic(), Genetic2005()], ids=lambda each: each.name)
def test_the_defaults_are_the_papers(genetic):
    assert (genetic.generations, genetic.population, genetic.tournament) == (30, 10, 2)
    assert (genetic.crossover, genetic.mutation) == (0.9, 0.2)


def test_wrong_settings_are_named():
    with pytest.raises(UserError, match="Did you mean 'generations'"):
        get_strategy("genetic", generation=3)
    with pytest.raises(UserError, match=r"crossover .* is 90"):
        get_strategy("genetic", crossover=90)
