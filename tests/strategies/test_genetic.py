import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from metaopt import Choice, Problem, Real, Space, UserError, get_strategy
from strategies import Genetic, Genetic2005
from tests.searching import best_of, quietly
from tests.strategies.landscapes import batches_of

SPACE = Space(
    {f"features.f{number}": Choice([True, False], default=True) for number in range(20)}
    | {
        "learner.on": Choice([True, False], default=False),
        "learner.x": Real(0, 1, default=0.5, when={"learner.on": [True]}),
        "learner.y": Real(0, 1, default=0.5),
    }
)


def generations_of(strategy, score=lambda values: values["learner.y"], space=SPACE):
    return batches_of(strategy, space, score)


def test_it_starts_at_the_start_varies_three_groups(small_task):
    problem = Problem(small_task, "c45")
    result = quietly(problem, Genetic(generations=4, population=6), tune_decoding=False)
    assert result.trials[0].candidate.values == problem.space.complete({})
    assert result.best in (best_of(result.trials), result.trials[0])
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
    result = quietly(Problem(small_task, "c45", space=off), strategy)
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


def test_searches_in_threads_share_no_random_stream():
    """DEAP's operators draw from Python's global generator, unless they are given their own."""

    def search(_):
        return generations_of(Genetic2005(generations=10))

    alone, state, interval = search(0), random.getstate(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(search, range(4))) == [alone] * 4
    finally:
        sys.setswitchinterval(interval)
    assert random.getstate() == state


@pytest.mark.parametrize("genetic", [Genetic(), Genetic2005()], ids=lambda each: each.name)
def test_by_default_it_runs_the_papers_30_generations_of_10(genetic):
    assert [len(generation) for generation in generations_of(genetic)] == [10] * 30


def test_children_are_bred_at_the_papers_rates():
    """Every gene of the first generation is unique, so it names the parent of a child."""
    space = Space({f"learner.x{number}": Real(0, 1, default=0.5) for number in range(25)})
    strategy = Genetic2005(generations=2, population=1000)
    first, children = generations_of(strategy, lambda values: values["learner.x0"], space)
    first.sort(key=lambda values: values["learner.x0"])
    ranks = {gene: n / len(first) for n, values in enumerate(first) for gene in values.items()}
    origins = [{ranks.get(gene) for gene in child.items()} for child in children]
    parents = [each - {None} for each in origins]

    assert np.mean([None in each for each in origins]) == pytest.approx(0.2, abs=0.04)  # mutants
    assert np.mean([len(each) == 2 for each in parents]) == pytest.approx(0.9, abs=0.04)
    # The better of two uniform ranks is 2/3 on average; the best of three, 3/4.
    assert np.mean([np.mean([*each]) for each in parents]) == pytest.approx(2 / 3, abs=0.03)


def test_wrong_settings_are_named():
    with pytest.raises(UserError, match="Did you mean 'generations'"):
        get_strategy("genetic", generation=3)
    with pytest.raises(UserError, match=r"crossover .* is 90"):
        get_strategy("genetic", crossover=90)
