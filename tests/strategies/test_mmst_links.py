import pytest

from metaopt import Choice, Problem, UserError, get_strategy
from metaopt.learners import C45
from strategies import MMSTLinks
from tests.searching import quietly


def test_it_works_from_the_default_start_and_ranks_on_held_out_documents(small_task):
    result = quietly(Problem(small_task, C45(min_leaf_weight=8)), "mmst-links")
    assert {trial.scored_on for trial in result.trials} == {"folds"}
    assert {t.candidate.values["decoding.decoder"] for t in result.trials} == {"best-first"}
    assert result.best.score == max(trial.score for trial in result.trials)
    assert any(trial.candidate.steps for trial in result.trials)
    assert not any(trial.error for trial in result.trials)


def test_closure_is_refused(small_task):
    with pytest.raises(UserError, match="one link for each anaphor"):
        get_strategy("mmst-links", decoder="closure")
    only_closure = {"decoding.decoder": Choice(["closure"], default="closure")}
    with pytest.raises(UserError, match="best-first or closest-first"):
        quietly(Problem(small_task, space=only_closure), MMSTLinks())
