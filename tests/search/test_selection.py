"""What becomes the model, and what it is expected to score."""

import time

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score

import metaopt
from metaopt import Choice, Notice, Problem, Table, UserError
from metaopt.metrics import Decisions
from metaopt.search import expected
from metaopt.search.blending import Blender
from metaopt.search.decoding_grid import DecodingGrid
from metaopt.search.task_trainer import TaskTrainer
from strategies import Genetic, OptunaSearch, RandomSearch
from tests.searching import Scripted, best_of, leaf_weights, quietly

F2 = metaopt.get_metric("fbeta", 2)


def frame(rows, seed=0, classes=2, signal=1.5):
    rng = np.random.default_rng(seed)
    shares = np.array([0.7, 0.3] if classes == 2 else [0.7, 0.2, 0.1])
    y = rng.choice(classes, rows, p=shares)
    X = rng.normal(size=(rows, 5)) + signal * np.outer(y, [1, 0.5, 0.3, 0, 0])
    return pd.DataFrame(X, columns=list("abcde")).assign(label=y)


@pytest.fixture(scope="module")
def table():
    return Table(frame(240))


@pytest.fixture
def fits(monkeypatch):
    """The candidates that a worker was asked to score."""
    asked, scores = [], TaskTrainer.scores
    monkeypatch.setattr(TaskTrainer, "scores", lambda *a: asked.append(a[1]) or scores(*a))
    return asked


def test_blend_weights_come_close_to_the_best_ones():
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.3
    scores = [labels + rng.normal(0, noise, 2000) for noise in (0.3, 0.3, 0.5, 3.0)]
    rows = Decisions(labels, labels, np.zeros(2000, int), 1)
    weights = Blender(F2, rows, scores).weights([0, 1, 2, 3], 10)

    def loss(w):
        return np.mean((w @ scores - labels) ** 2)

    total = {"type": "eq", "fun": lambda w: w.sum() - 1}
    best = minimize(loss, np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints=total)
    assert loss(weights) < 1.05 * best.fun and weights[3] == 0


@pytest.mark.parametrize("classes", [2, 3])
def test_a_blend_is_the_weighted_mean_of_its_members_and_is_saved(classes, tmp_path):
    problem = Problem(Table(frame(240, classes=classes)), ["c45", "logistic"], "f1")
    result = quietly(problem, RandomSearch(12), select="blend", max_members=3)
    new, model = frame(100, 1, classes), result.model
    assert 1 < len(result.members) <= 3 and sum(w for _, w in result.members) == pytest.approx(1)
    trainer = problem.trainer(0)
    alone = [
        w * trainer.model(trial.candidate, problem.task.training).predict_proba(new)
        for trial, w in result.members
    ]
    assert model.predict_proba(new) == pytest.approx(sum(alone))
    model.save(tmp_path / "blend")
    loaded = metaopt.load_model(tmp_path / "blend")  # without trust, so without pickle
    assert np.array_equal(loaded.predict(new), model.predict(new))
    assert loaded.describe() == model.describe() and "weighted mean" in model.describe()


@pytest.mark.slow
def test_a_blend_of_weightings_resolves_as_it_evaluates(small_task, sample):
    problem = Problem(small_task, "c45", start={"decoding.decoder": "average-link"})
    narrow = Problem(small_task, "c45", space={"decoding.decoder": Choice(["average-link"])})
    assert problem.space["decoding.decoder"].default == "average-link"
    result = quietly(narrow, metaopt.get_strategy("mmst", max_depth=2), select="blend")
    assert any(trial.candidate.steps for trial, _ in result.members)
    assert result.model.values["decoding.decoder"] == "average-link"
    assert "folds" in result.optimistic
    documents = list(sample[1][:2])
    resolved, applied = result.model.resolve(documents), result.model.apply(documents).response
    assert [each.chains for each in resolved] == [each.chains for each in applied]


def test_a_tuned_trial_scores_what_its_decoding_scores(table):
    problem = Problem(table, "logistic", F2)
    tuned = quietly(problem, "default", tune_decoding=True)
    threshold = tuned.best.candidate.values["decoding.threshold"]
    plain = quietly(
        Problem(table, "logistic", F2, start={"decoding.threshold": threshold}), "default"
    )
    assert threshold < 0.4 and tuned.best.score == plain.best.score
    assert tuned.optimistic == ("folds",) and tuned.expected.score < plain.expected.score


def test_class_offsets_favour_rare_classes():
    problem, new = (
        Problem(Table(frame(600, classes=3, signal=0.5)), "logistic", "f1"),
        frame(3000, 1, 3, 0.5),
    )
    tuned, plain = (quietly(problem, "default", tune_decoding=t).model for t in (True, False))
    assert 0 < tuned.values["decoding.offset_1"] < tuned.values["decoding.offset_2"]
    scores = [f1_score(new.label, each.predict(new), average="macro") for each in (tuned, plain)]
    assert scores[0] > scores[1] + 0.02


def test_the_threshold_is_the_peak_of_the_smoothed_curve(table):
    grid = DecodingGrid([[{"decoding.threshold": step / 20} for step in range(1, 20)]], 1.6, 9)
    curve = np.zeros(19)
    curve[[2, 11, 12, 13]] = 1.0, 0.8, 0.8, 0.8
    peak, flat = grid.peaks(np.column_stack([curve, np.ones(19)]))[0]
    assert grid.decodings[peak] == {"decoding.threshold": 0.65}
    assert grid.decodings[flat] == {"decoding.threshold": 0.5}


def test_robust_keeps_one_trial_and_scores_it_on_fresh_folds(table):
    result = quietly(Problem(table, "c45", metric="f1"), RandomSearch(10), select="robust")
    assert result.members == ((result.best, 1.0),) and result.best in result.trials
    start = dict(result.model.values)
    again = quietly(Problem(table, "c45", metric="f1", repeats=2, start=start), "default")
    assert result.scores["folds"] == again.best.score


@pytest.mark.parametrize("select", ["robust", "blend"])
def test_selection_follows_a_spent_budget_and_is_replayed(select, table, fits, tmp_path):
    def run():
        return quietly(Problem(table, "c45"), "random", select=select, max_trials=8, out=tmp_path)

    first = run()
    assert first.ended_by_budget and (select == "robust" or len(first.members) > 1)
    fits.clear()
    second = run()
    assert not fits and (second.members, second.expected) == (first.members, first.expected)
    assert second.model.values == first.model.values


def test_a_trial_does_not_win_because_its_splits_were_new(table):
    def script(run):
        for share, candidate in zip(
            (0.3, 0.4, 0.5, 0.6), leaf_weights(run, [8, 400, 500, 2]), strict=True
        ):
            run.evaluate([candidate], [run.holdout(share)])

    result = quietly(Problem(table, "c45", metric="f1"), Scripted(script), max_trials=3)
    assert result.best == result.trials[0] and result.best.score > result.trials[-1].score


class Slow(ClassifierMixin, BaseEstimator):
    """A fit takes a second for 1,000 rows on the clock of the test."""

    now = 0.0

    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y):
        Slow.now += len(y) / 1000
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        positive = 1 / (1 + np.exp(-X[:, 0] - np.sin(50 * self.shift * X[:, 1])))
        return np.column_stack([1 - positive, positive])


@pytest.mark.parametrize("select", ["robust", "blend"])
def test_the_time_limit_includes_selection_and_the_final_fit(select, monkeypatch, tmp_path):
    Slow.now = time.monotonic()
    monkeypatch.setattr("metaopt._utils.clock.monotonic", lambda: Slow.now)
    problem = Problem(Table(frame(1000)), Slow(), space={"learner.shift": metaopt.Real(0, 1)})

    def run():
        options = {"select": select, "max_seconds": 30, "jobs": 1, "out": tmp_path}
        return quietly(problem, RandomSearch(None, ["learner"]), **options)

    began, first = Slow.now, run()
    assert 0.75 * 30 < Slow.now - began <= 1.1 * 30
    assert run().trials == first.trials


def test_expected_removes_the_luck_of_a_search_on_noise():
    found, estimates, covered = [], [], []
    for seed in range(12):
        noise = frame(200, seed, signal=0).assign(label=np.arange(200) % 2)
        problem = Problem(Table(noise), "bagging", space={"learner.n_estimators": [1]})
        result = quietly(problem, RandomSearch(25), seed=seed, jobs=1)
        found.append(best_of(result.trials).score)
        estimates.append(result.expected.score)
        covered.append(result.expected.low <= 0.5 <= result.expected.high)
    assert np.mean(found) > 0.54 and abs(np.mean(estimates) - 0.5) < 0.025 and sum(covered) >= 10


def test_luck_that_fresh_folds_removed_is_not_removed_twice():
    problem = Problem(Table(frame(200, signal=0)), "bagging", space={"learner.n_estimators": [1]})
    result = quietly(problem, RandomSearch(25), jobs=1, tune_decoding=False)
    choice, best = expected.best_of(result.trials), best_of(result.trials)

    def correction(lost):
        estimate = expected.estimate(problem.metric, best, [choice], expected.Setting(lost=lost))
        return best.score - estimate.score

    whole = correction(0)
    assert whole > 0.005
    assert correction(whole / 4) == pytest.approx(0.75 * whole)
    assert correction(2 * whole) == 0


def test_without_a_choice_expected_adds_only_the_further_training_and_repeats_do_not_narrow_it(
    table,
):
    once, thrice = (
        quietly(Problem(table, "logistic", folds=3, repeats=n), "default") for n in (1, 3)
    )
    assert 0 < once.expected.score - once.best.score < 0.015
    widths = [each.expected.high - each.expected.low for each in (once, thrice)]
    binomial = 2 * 1.645 * np.sqrt(once.best.score * (1 - once.best.score) / 240)
    assert binomial < widths[0] < 1.6 * binomial and widths[1] > 0.85 * widths[0]
    assert len(thrice.best.split_counts) == len(set(thrice.best.on)) == 9


def test_one_mistyped_label_does_not_improve_expected():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    y = np.append(0, 80 + X[1:, 0] + rng.normal(size=1199))
    result = quietly(Problem(Table(X, y), "linear", "rmse"), "default")
    assert result.expected.score == pytest.approx(result.scores["folds"], rel=0.03)


def test_it_says_why_there_is_no_estimate(sample):
    task = metaopt.Coreference(sample[0][:2], dev=sample[0][2:4])
    result = quietly(Problem(task, "c45"), "default")
    assert result.expected is None and "3 documents" in result.why_no_expected


def test_a_strategy_may_ask_for_racing(table):
    def script(run):
        good = run.evaluate(leaf_weights(run, range(4, 10)))
        run.evaluate(leaf_weights(run, [500]), racing=True)
        return best_of(good)

    dropped = quietly(Problem(table, "c45", metric="f1", folds=6), Scripted(script)).trials[-1]
    assert dropped.error == "dropped by racing" and 1 <= len(dropped.split_counts) < 6
    assert dropped.counts.sum() > 0


@pytest.mark.parametrize(
    ("short", "long"),
    [(OptunaSearch(6), OptunaSearch(10)), (Genetic(1, 5), Genetic(2, 5))],
)
def test_more_trials_continue_a_search(short, long, table, fits, tmp_path):
    before = quietly(Problem(table, "c45"), short, out=tmp_path, tune_decoding=False)
    fits.clear()
    with pytest.warns(Notice, match="continues after"):
        after = quietly(Problem(table, "c45"), long, out=tmp_path, tune_decoding=False)
    assert set(fits).isdisjoint(trial.candidate for trial in before.trials)
    assert after.trials == quietly(Problem(table, "c45"), long, tune_decoding=False).trials


def test_a_strategy_without_a_length_needs_a_budget_and_ends_in_a_small_space(table):
    endless = RandomSearch(None, ["decoding"])
    problem = Problem(table, "c45", space={"decoding.threshold": [0.3, 0.5]})
    with pytest.raises(UserError, match="max_seconds"):
        quietly(problem, Scripted(lambda run: next(run.rounds(None))))
    assert len(quietly(problem, endless, max_trials=99).trials) == 2


@pytest.mark.parametrize("source", ["result", "folder"])
def test_history_is_scored_again_and_the_search_starts_from_its_best(source, table, tmp_path):
    earlier = quietly(
        Problem(Table(frame(240, 5)), "c45"), RandomSearch(15, ["learner"]), out=tmp_path
    )
    history = [earlier] if source == "result" else tmp_path
    result = quietly(Problem(table, ["logistic", "c45"]), "default", history=history)
    old, new = earlier.best.candidate.values, result.trials[1].candidate.values
    assert new["learner.c45.min_leaf_weight"] == old["learner.min_leaf_weight"]
    assert len(result.trials) == 7 and result.best == best_of(result.trials)


class TwoKindsOfScore(metaopt.SearchStrategy):
    def search(self, run):
        deep, shallow = (run.start.replace({"learner.min_leaf_weight": n}) for n in (1, 30))
        run.evaluate([deep], run.training)
        return run.evaluate([shallow])[0]


@pytest.mark.parametrize("source", ["result", "folder"])
def test_history_ranks_a_training_score_below_a_validation_score(source, table, tmp_path):
    earlier = quietly(Problem(table, "c45"), TwoKindsOfScore(), out=tmp_path)
    assert earlier.trials[0].score > earlier.trials[1].score
    result = quietly(
        Problem(table, "c45"), "default", history=earlier if source == "result" else tmp_path
    )
    assert [t.candidate.values["learner.min_leaf_weight"] for t in result.trials[1:]] == [30, 1]


def test_infinity_stands_for_no_limit_as_files_must_write_it():
    assert RandomSearch(float("inf")) == RandomSearch(None)


def test_a_misleading_history_does_not_move_the_start(table):
    poor = quietly(Problem(table, "c45", start={"learner.min_leaf_weight": 500}), "default")
    result = quietly(Problem(table, "c45", metric="f1"), "default", history=poor)
    assert len(result.trials) == 2 and result.best == result.trials[0]


def test_a_history_without_journals_is_refused(table, tmp_path):
    with pytest.raises(UserError, match="holds no journal"):
        quietly(Problem(table, "c45"), "default", history=tmp_path)


def noise(rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(rows, 30))
    return X, np.arange(rows) % 2


@pytest.mark.parametrize("source", ["result", "folder"])
def test_a_history_that_may_have_seen_the_test_rows_is_left_out(source, tmp_path):
    X, y = noise(150)
    first = quietly(Problem(Table(X[:100], y[:100]), "c45"), "random", max_trials=4, out=tmp_path)
    options = {"history": first if source == "result" else tmp_path}
    grown = quietly(
        Problem(Table(X[:130], y[:130]), "c45"), "default", test=(X[130:], y[130:]), **options
    )
    assert len(grown.trials) == 4
    with pytest.warns(metaopt.Notice, match="may be the test data"):
        moved = quietly(
            Problem(Table(X[20:], y[20:]), "c45"), "default", test=(X[:20], y[:20]), **options
        )
    assert len(moved.trials) == 1


@pytest.mark.slow
def test_on_noise_neither_a_long_search_nor_its_history_raises_expected():
    found = []
    for seed in range(4):
        problem = Problem(Table(*noise(80, seed)), "logistic", "accuracy", folds=4)
        first = quietly(problem, "genetic", max_trials=150)
        again = quietly(problem, "auto", history=first, max_trials=10)
        found.append(
            [max(t.score for t in first.trials), first.expected.score, again.expected.score]
        )
    best, *expected = np.mean(found, axis=0)
    assert best > 0.65 and max(expected) < 0.58


def test_a_lead_within_the_noise_wins_only_under_highest():
    problem = Problem(Table(*noise(200, seed=1)), "c45", "accuracy")
    kept, highest = (quietly(problem, "random", max_trials=6, select=s) for s in (None, "highest"))
    assert kept.best.candidate == kept.trials[0].candidate
    assert highest.best.score == max(trial.score for trial in highest.trials) > kept.best.score
