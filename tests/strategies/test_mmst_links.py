import numpy as np
import pytest

from metaopt import Choice, Outcome, Problem, UserError, get_strategy
from metaopt.learners import C45
from strategies import MMSTLinks
from strategies.mmst_links import BestLinks, OtherPairs
from tests.searching import Scripted, quietly


def test_it_works_from_the_default_start_and_ranks_on_held_out_documents(small_task):
    result = quietly(Problem(small_task, C45(min_leaf_weight=8)), "mmst-links")
    assert {trial.scored_on for trial in result.trials} == {"folds"}
    assert any(trial.candidate.steps for trial in result.trials)
    assert not any(trial.error for trial in result.trials)


def test_a_named_decoder_is_the_only_one_that_is_tried(small_task):
    with pytest.raises(UserError, match="best-first"):
        get_strategy("mmst-links", decoder="closure")
    result = quietly(Problem(small_task, "c45"), MMSTLinks(decoder="closest-first", max_depth=1))
    assert {t.candidate.values["decoding.decoder"] for t in result.trials} == {"closest-first"}


@pytest.mark.parametrize(
    ("step", "best", "wrong"), [(BestLinks(2.0, 0.75), 2.0, 0.0), (OtherPairs(0.75, 0.5), 0, -0.5)]
)
def test_a_step_equals_a_loop_over_the_anaphors(step, best, wrong):
    rng = np.random.default_rng(0)
    for size in (0, 1, 5, 300):
        anaphors = np.sort(rng.integers(1, 40, size)).astype(np.int32)
        labels, scores = rng.random(size) < 0.3, rng.integers(4, size=size) / 3  # with ties
        expected = np.where(labels, -0.75, wrong)
        for anaphor, label in set(zip(anaphors, labels, strict=True)):
            own = [r for r in range(size) if (anaphors[r], labels[r]) == (anaphor, label)]
            expected[max(own, key=lambda row: (scores[row], row))] = best
        rows, increments = step(Outcome(labels, scores, labels, labels, anaphors))
        assert np.bincount(rows, increments, size).tolist() == expected.tolist()


def test_every_link_that_best_first_chooses_gains_weight(small_task):
    values = small_task.space.complete({"decoding.decoder": "best-first"})
    rows = small_task.prepare(small_task.training, 0).rows(small_task.training, values)
    outcome = rows.outcome(np.random.default_rng(0).integers(5, size=len(rows.ids)) / 4, values)
    chosen, increments = BestLinks(1.0, 0.75)(outcome)
    assert set() < set(np.flatnonzero(outcome.linked)) <= set(chosen[increments > 0])


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "least"), [("all", 1 / 64), ("soon", 0)])
def test_no_weight_falls_below_zero_even_in_a_chain(small_task, scheme, least):
    problem = Problem(small_task, C45(min_leaf_weight=8), start={"sampling.scheme": scheme})

    def carry_on(run):
        stepped = run.start.replace({"decoding.decoder": "best-first"}).then(BestLinks(1.0, 0.75))
        return MMSTLinks(beam_size=3, max_depth=2).search(run.starting_at(stepped))

    trials, trainer = quietly(problem, Scripted(carry_on)).trials, problem.trainer(0)
    deepest = {t.candidate.steps: t.candidate for t in trials if len(t.candidate.steps) == 3}
    weights = [trainer.weights(each, small_task.training) for each in deepest.values()]
    assert [each.min() for each in weights] == [least] * 4


def test_each_state_is_one_trial_at_its_own_best_threshold(small_task):
    start = {"decoding.threshold": 0.95, "decoding.decoder": "closest-first"}
    problem = Problem(small_task, C45(min_leaf_weight=8), start=start)
    result = quietly(problem, MMSTLinks(max_depth=1))
    assert result.best.candidate.values["decoding.threshold"] < 0.7
    assert len(result.trials) == 3


def test_the_metric_picks_the_steps(small_task):
    """Two metrics that are each other's opposite rank a state's children the other way round."""

    def first_step(sign):
        def metric(key, response):
            return sign * len(response)

        space = {"decoding.threshold": Choice([0.5], default=0.5)}
        problem = Problem(small_task, C45(min_leaf_weight=8), metric, space=space)
        trials = quietly(problem, MMSTLinks(beam_size=2, max_depth=2)).trials
        return {trial.candidate.steps[0] for trial in trials if len(trial.candidate.steps) == 2}

    assert first_step(1) != first_step(-1)
