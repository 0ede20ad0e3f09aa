"""The strategies whose candidates can be listed beforehand."""

from itertools import product

import pytest

from metaopt import Choice, Problem, Real, UserError, get_strategy
from strategies import Chain, Downsample, Grid, RandomSearch
from tests.searching import best_of, quietly


def tried(result, *names):
    return [tuple(trial.candidate.values.get(name) for name in names) for trial in result.trials]


def test_threshold_tries_every_decoder_with_one_fit(small_task):
    space = {"decoding.threshold": Real(0.3, 0.6, default=0.5)}
    result = quietly(Problem(small_task, "c45", space=space), "threshold")
    decoders, thresholds = ["closure", "closest-first", "best-first"], range(30, 65, 5)
    expected = {(decoder, percent / 100) for decoder, percent in product(decoders, thresholds)}
    assert set(tried(result, "decoding.decoder", "decoding.threshold")) == expected
    assert len({trial.candidate.fit_digest for trial in result.trials}) == 1
    assert result.best == best_of(result.trials)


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
    result = quietly(Problem(small_task, "c45"), RandomSearch(trials=6))
    assert set(tried(result, "decoding.decoder", "decoding.threshold")) == {("closure", 0.5)}
    assert len(result.trials) == 6 and len(set(tried(result, "learner.min_leaf_weight"))) > 3


def test_downsampling_ends_at_balance_and_scores_all_rows(small_task):
    result = quietly(Problem(small_task, "c45", metric="pairwise"), Downsample())
    curve, labels = result.tables["downsampling"], small_task.table.labels
    assert [row["negatives"] for row in curve[:3]] == [1.0, 0.9, 0.8]
    assert curve[-1]["negatives"] * (~labels).sum() == pytest.approx(labels.sum())
    assert curve[-1]["recall"] > curve[0]["recall"]
    assert curve[-1]["precision"] < curve[0]["precision"]


@pytest.mark.slow
def test_the_loss_ratio_sweep_needs_ripper(small_task):
    curve = quietly(Problem(small_task, "ripper", "pairwise"), "loss-ratio").tables["loss_ratio"]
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
    chained = quietly(problem, Chain([first, "threshold"]), max_trials=20)
    assert chained.trials[:5] == alone.trials and len(chained.trials) == 20
    assert {t.candidate.fit_digest for t in chained.trials[5:]} == {alone.best.candidate.fit_digest}
    with pytest.raises(UserError, match="Did you mean 'threshold'"):
        get_strategy("chain", steps=["treshold"])
    assert [step.name for step in get_strategy("chain").steps] == ["genetic", "mmst-links"]
