"""The strategies whose candidates can be listed beforehand."""

from itertools import product

import pytest

from metaopt import Choice, Problem, Real, UserError, get_strategy
from strategies import Chain, Downsample, Grid, RandomSearch
from tests.searching import best_of, quietly


def tried(result, *names):
    return [tuple(trial.candidate.values.get(name) for name in names) for trial in result.trials]


def test_threshold_is_one_trial_within_the_users_range(small_task):
    space = {"decoding.threshold": Real(0.3, 0.6), "decoding.decoder": ["closure", "best-first"]}
    result = quietly(Problem(small_task, "c45", space=space), "threshold")
    ((decoder, threshold),) = tried(result, "decoding.decoder", "decoding.threshold")
    assert decoder in ("closure", "best-first") and 0.3 <= threshold <= 0.6
    assert 0.3 <= result.model.values["decoding.threshold"] <= 0.6


def test_grid_covers_a_conditional_space_once(small_task):
    fixed = {
        f"learner.{name}": Choice([False], default=False) for name in ("binary_splits", "laplace")
    }
    fixed["learner.min_leaf_weight"] = Choice([2, 9], default=2)
    result = quietly(Problem(small_task, "c45", space=fixed), Grid(points=2))
    pruned = product([2, 9], [True], [0.25, 0.001, 0.5], [True, False])
    names = [f"learner.{n}" for n in ("min_leaf_weight", "prune", "confidence", "subtree_raising")]
    points = tried(result, *names)
    assert len(points) == 14
    assert set(points) == {*pruned, (2, False, None, None), (9, False, None, None)}


def test_a_grid_too_large_to_list_still_obeys_the_budget(small_task):
    assert (
        len(quietly(Problem(small_task, "c45"), Grid(groups=("features",)), max_trials=5).trials)
        == 5
    )


def test_random_leaves_other_groups_alone(small_task):
    result = quietly(Problem(small_task, "c45"), RandomSearch(trials=6), tune_decoding=False)
    assert set(tried(result, "decoding.decoder", "decoding.threshold")) == {("consistent", 0.2)}
    assert len(result.trials) == 6 and len(set(tried(result, "learner.min_leaf_weight"))) > 3


def test_downsampling_ends_at_balance_and_scores_all_rows(small_task):
    result = quietly(
        Problem(small_task, "c45", metric="pairwise"), Downsample(), tune_decoding=False
    )
    curve, labels = result.tables["downsampling"], small_task.table.labels
    assert [row["negatives"] for row in curve[:3]] == [1.0, 0.9, 0.8]
    assert curve[-1]["negatives"] * (~labels).sum() == pytest.approx(labels.sum())
    assert curve[-1]["recall"] > curve[0]["recall"]
    assert curve[-1]["precision"] < curve[0]["precision"]


@pytest.mark.slow
def test_the_loss_ratio_sweep_needs_ripper(small_task):
    curve = quietly(
        Problem(small_task, "ripper", "pairwise"), "loss-ratio", tune_decoding=False
    ).tables["loss_ratio"]
    assert (curve[0]["loss_ratio"], curve[-1]["loss_ratio"]) == (1.0, 0.05)
    assert curve[-1]["recall"] > curve[0]["recall"]
    with pytest.raises(UserError, match="such as ripper"):
        quietly(Problem(small_task, "c45"), "loss-ratio")


def test_a_chain_carries_its_winner_on_under_one_budget(small_task):
    problem, first = (
        Problem(small_task, "c45"),
        {"name": "random", "trials": 5, "groups": ["learner"]},
    )
    alone = quietly(problem, RandomSearch(trials=5, groups=("learner",)))
    chained = quietly(
        problem, Chain([first, {"name": "random", "groups": ["sampling"]}]), max_trials=12
    )
    assert chained.trials[:5] == alone.trials and len(chained.trials) == 12
    carried = best_of(alone.trials).candidate.values.group("learner")
    assert all(each.candidate.values.group("learner") == carried for each in chained.trials[5:])
    with pytest.raises(UserError, match="Did you mean 'threshold'"):
        get_strategy("chain", steps=["treshold"])
    assert [step.name for step in get_strategy("chain").steps] == ["genetic", "mmst"]
