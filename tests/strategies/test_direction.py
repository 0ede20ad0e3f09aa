"""Strategies seek the highest score, and of equal candidates they keep the simpler one."""

import numpy as np
import pytest

from metaopt import Coreference, Problem, Real, Space
from strategies import Backward, Chain, Downsample, Genetic2005, Grid, OptunaSearch, RandomSearch
from tests.known_errors import errors_of, problem_with
from tests.searching import quietly
from tests.strategies.landscapes import batches_of


def by_name(strategy):
    return strategy.name


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("strategy", [OptunaSearch(trials=60), Genetic2005()], ids=by_name)
def test_late_trials_gather_at_a_known_optimum(strategy, seed):
    def distance(values):
        return abs(values["learner.x"] - 0.7)

    space = Space({"learner.x": Real(0, 1, default=0.1)})
    batches = batches_of(strategy, space, lambda values: -distance(values), seed)
    distances = [distance(values) for batch in batches for values in batch]
    assert np.median(distances[-20:]) < 0.15  # uniform draws give 0.25


@pytest.mark.parametrize(
    "strategy", [Grid(), RandomSearch(trials=20, groups=("learner",))], ids=by_name
)
def test_a_sweep_returns_the_known_optimum(strategy):
    assert errors_of(quietly(problem_with("5", "7", "1", "3"), strategy).best) == "1"


def test_each_step_of_a_chain_starts_at_the_winner_before_it():
    assert errors_of(quietly(problem_with("5", "1", "3"), Chain(["grid", "default"])).best) == "1"


def test_downsampling_returns_the_peak_of_its_curve(small_task):
    result = quietly(Problem(small_task, "c45", metric="pairwise"), Downsample())
    scores = [row["score"] for row in result.tables["downsampling"]]
    assert min(scores) < max(scores) == result.best.score


def test_feature_selection_makes_no_move_that_gains_nothing(sample):
    task = Coreference(sample[0][:3], features=["head_match", "sentence_distance"])
    result = quietly(Problem(task, "c45", metric=lambda key, response: 0.5), Backward())
    assert result.best == result.trials[0] and "selection" not in result.tables


def test_tuning_leaves_a_start_that_is_beyond_all_scores():
    """The learner's scores are 0 or 1, so all thresholds score alike, except the start's."""
    problem = problem_with("1", space={"decoding.threshold": Real(0, 1, default=1.0)})
    assert 0 < quietly(problem, "threshold").best.candidate.values["decoding.threshold"] < 1
