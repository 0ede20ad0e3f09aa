from collections import Counter

import pytest

from metaopt import Coreference, Problem, UserError, get_strategy
from metaopt.learners import C45
from strategies import MMST, MMST2010
from strategies.trials import AS_PUBLISHED
from tests.searching import quietly

TUNED = MMST2010(tune=True, beam_sizes=(1, 2, 4), deltas=(0.5, 1.0, 2.0), max_depth=3)


@pytest.fixture(scope="module")
def problem(small_task):
    return Problem(small_task, C45(min_leaf_weight=8), "b3", start=AS_PUBLISHED)


@pytest.fixture(scope="module")
def tuned(problem):
    return quietly(problem, TUNED)


def test_the_default_grids_are_the_papers():
    assert MMST2010().beam_sizes == (2, 4, 6, 8, 10, 12, 14, 16, 18, 20)
    assert MMST2010().deltas == pytest.approx([0.1 * tenths for tenths in range(1, 21)])


@pytest.mark.slow
def test_each_point_of_the_curves_is_a_search_of_two_thirds_scored_on_the_rest(problem, tuned):
    (third,) = {t.on[0] for t in tuned.trials if t.scored_on == "holdout"}
    assert (len(third.train), len(third.test)) == (4, 2)
    train, test = ([problem.task.documents[d] for d in part] for part in (third.train, third.test))
    apart = Problem(Coreference(train), C45(min_leaf_weight=8), "b3", start=AS_PUBLISHED)

    def score(strategy):
        return pytest.approx(quietly(apart, strategy, test=test).test.score)

    for row in tuned.tables["mmst_tuning"]:
        assert row["score"] == score(MMST2010(row["beam_size"], row["delta"], max_depth=3))
    baselines = {row["baseline"]: row["score"] for row in tuned.tables["mmst_baselines"]}
    assert baselines == {"All pairs": score("default"), "Soon-style": score("soon")}


def test_tuning_takes_the_best_beam_then_the_best_delta_and_retrains(problem, tuned):
    sizes, deltas = tuned.tables["mmst_tuning"][:3], tuned.tables["mmst_tuning"][3:]
    (chosen,) = tuned.tables["mmst_tuned"]
    assert [(row["beam_size"], row["delta"]) for row in sizes] == [(1, 1), (2, 1), (4, 1)]
    assert chosen["beam_size"] == max(sizes, key=lambda row: row["score"])["beam_size"]
    assert {row["beam_size"] for row in deltas} == {chosen["beam_size"]}
    assert chosen["delta"] == max(deltas, key=lambda row: row["score"])["delta"]
    assert tuned.best == quietly(problem, MMST2010(**chosen, max_depth=3)).best


def test_each_state_is_fitted_once_across_beam_sizes(problem, monkeypatch):
    fits, fit = Counter(), C45.fit

    def counted(self, X, y, sample_weight=None):
        fits[len(y)] += 1
        return fit(self, X, y, sample_weight=sample_weight)

    monkeypatch.setattr(C45, "fit", counted)
    result = quietly(problem, TUNED, jobs=1)
    states = {(t.candidate.fit_digest, t.on[0].train) for t in result.trials}
    for_expected = problem.folds * (len(result.best.candidate.steps) + 1)
    assert fits.total() - for_expected == len(states) > 20


def test_a_budget_that_ends_at_the_baselines_keeps_the_winner(problem, tuned):
    assert quietly(problem, TUNED, max_trials=len(tuned.trials) - 1).best == tuned.best


def test_held_out_ranking_chooses_by_the_folds(problem):
    result = quietly(problem, MMST2010(beam_size=2, ranking="held-out", max_depth=2))
    assert {trial.scored_on for trial in result.trials} == {"folds"}
    assert result.best.score == max(trial.score for trial in result.trials)
    assert max(len(trial.candidate.steps) for trial in result.trials) == 2


def test_held_out_ranking_tunes_on_the_folds_too(problem):
    strategy = MMST2010(ranking="held-out", tune=True, beam_sizes=(1,), deltas=(1, 2), max_depth=1)
    result = quietly(problem, strategy)
    assert {trial.scored_on for trial in result.trials} == {"folds"}
    assert result.best.score == max(row["score"] for row in result.tables["mmst_tuning"])


@pytest.mark.parametrize(
    ("settings", "fix"),
    [({"tune": True, "beam_size": 4}, "Remove beam_size"), ({"deltas": [1]}, "Add tune")],
)
def test_a_setting_that_would_be_ignored_is_refused(settings, fix):
    with pytest.raises(UserError, match=fix):
        get_strategy("mmst", **settings)


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["c45", "ripper", "memory", "boosting", "logistic", "forest"])
def test_it_runs_with_every_named_learner(sample, learner):
    problem = Problem(Coreference(sample[0][:2]), learner, "muc")
    result = quietly(problem, MMST2010(max_depth=1), jobs=1)
    assert [trial.error for trial in result.trials] == [None] * 3


def test_mmst_ranks_on_the_folds_and_uses_its_budget(small_task):
    short = quietly(Problem(small_task, "c45"), MMST(beam_size=1))
    budget = len(short.trials) + 6
    long = quietly(Problem(small_task, "c45"), MMST(beam_size=1), max_trials=budget)
    assert len(long.trials) == budget and long.trials[: len(short.trials)] == short.trials
    assert {trial.scored_on for trial in long.trials} == {"folds"}
