"""Validation and final fits suit the size of the data and the time. The clock here is a fake."""

import itertools

import numpy as np
import pytest

from metaopt import Coreference, Problem, Table, get_learner
from metaopt._utils import clock
from tests.searching import quietly


def rows(count, share=0.5):
    rng = np.random.default_rng(count)
    X = rng.normal(size=(count, 3))
    noisy = X[:, 0] + rng.normal(size=count)
    return X, (noisy > np.quantile(noisy, 1 - share)).astype(int)


@pytest.mark.parametrize(
    ("count", "share", "validation"),
    [
        (150, 0.5, "5 folds, 3 times"),
        (800, 0.5, "5 folds"),
        (5000, 0.5, "3 folds"),
        (12_000, 0.5, "1 of 6 folds"),
        (40_000, 0.5, "1 of 10 folds"),
        (40_000, 0.01, "3 folds"),
    ],
)
def test_the_folds_follow_from_the_rows_and_the_rarer_class(count, share, validation):
    task = Table(*rows(count, share))
    assert Problem(task).validation == validation
    assert Problem(task, folds=4).validation == "4 folds"


def test_a_published_method_keeps_three_folds_unless_the_user_names_others():
    for folds, count in ((None, 3), (4, 4)):
        problem = Problem(Table(*rows(150)), "c45", folds=folds)
        assert len(quietly(problem, "genetic-2005", max_trials=1).best.on) == count


def test_one_fold_scores_a_trial_and_the_model_learns_from_all_rows():
    result = quietly(problem := Problem(Table(*rows(12_000)), "logistic"), "default")
    (split,) = result.best.on
    assert len(split.train) == 5 * len(split.test) and result.best.scored_on == "folds"
    whole = quietly(Problem(problem.task, "logistic", folds=2), "default").model
    assert np.array_equal(result.model.predict_proba(rows(9)[0]), whole.predict_proba(rows(9)[0]))


@pytest.fixture
def slow_machine(monkeypatch):
    """Each look at the clock takes a second."""
    monkeypatch.setattr(clock, "monotonic", itertools.count().__next__)


def long_fit(seconds, **options):
    learner = get_learner("boosting", n_estimators=200, early_stopping=False, num_leaves=4)
    problem = Problem(Table(*rows(12_000)), learner, "auc")
    return quietly(problem, "default", max_seconds=seconds, jobs=1, test=rows(500), **options)


@pytest.mark.parametrize(
    ("seconds", "is_refitted", "is_cut_short"),
    [(30, False, True), (80, False, False), (500, True, False)],
)
def test_a_short_budget_keeps_the_folds_model_or_cuts_it_short(
    slow_machine, seconds, is_refitted, is_cut_short
):
    result = long_fit(seconds)
    assert result.best.is_cut_short == result.model.fitted.is_cut_short == is_cut_short
    assert ("ended its training early" in result.division) == is_cut_short
    assert ("not fitted again" not in result.division) == is_refitted
    assert result.test.score > 0.78


def test_a_fit_that_was_cut_short_runs_again_under_a_larger_budget(slow_machine, tmp_path):
    first, again = long_fit(30, out=tmp_path), long_fit(30, out=tmp_path)
    assert again.best.is_cut_short and again.best.seconds == first.best.seconds
    assert not long_fit(500, out=tmp_path).best.is_cut_short


def test_compiling_takes_nothing_from_a_budget(monkeypatch):
    ticks = iter([10, 50, 57])
    monkeypatch.setattr(clock, "monotonic", ticks.__next__)
    time = clock.WorkingTime()
    time.pause(), time.pause(), time.resume()
    assert time.now() == 10
    time.resume()
    assert time.now() == 17


def test_the_training_score_of_large_data_is_that_of_a_sample(sample, monkeypatch):
    problem = Problem(Coreference(sample[0][:6]), "c45")
    monkeypatch.setattr("metaopt.search.run._TRAINING_SCORE_ROWS", problem.task.n_rows // 2 + 1)
    result = quietly(problem, "threshold", assess=True)
    scores = result.model.evaluate(sample[0][:6:2])
    assert result.scores["train"] == pytest.approx(scores["conll"]["f1"])
