"""Scorers of scikit-learn, where a fold lacks a class."""

import json
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB

from metaopt import Notice, OwnPairs, Problem, Real, Table, UserError
from metaopt.experiment import load_experiment, run_experiment
from metaopt.search.splits import Splits
from strategies import Genetic
from tests.searching import quietly

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEED = 0


def table(*sizes):
    rng, classes = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(classes, 1.0)
    return pd.DataFrame({"x": x, "site": np.arange(len(x)) // 10, "label": classes})


def splits_of(problem):
    task, folds = problem.task, Splits(problem.task, problem.folds, SEED).folds
    return [(task.rows(s.train, {}).ids, task.rows(s.test, {}).ids) for s in folds]


@pytest.mark.parametrize(("sizes", "groups"), [((56, 4), None), ((40, 20), "site")])
@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("balanced_accuracy", lambda y, p: oracle.balanced_accuracy_score(y, p > 0.5)),
        ("f1_macro", lambda y, p: oracle.f1_score(y, p > 0.5, average="macro")),
        ("roc_auc", oracle.roc_auc_score),
        ("average_precision", oracle.average_precision_score),
        ("neg_log_loss", lambda y, p: -oracle.log_loss(y, p)),
        (oracle.make_scorer(oracle.recall_score), lambda y, p: oracle.recall_score(y, p > 0.5)),
        (oracle.matthews_corrcoef, lambda y, p: oracle.matthews_corrcoef(y, p > 0.5)),
        (
            {"accuracy": 1, "roc_auc": 1},
            lambda y, p: (np.mean(y == (p > 0.5)) + oracle.roc_auc_score(y, p)) / 2,
        ),
    ],
)
def test_predictions_are_scored_together(sizes, groups, metric, expected):
    rows = table(*sizes)
    problem = Problem(Table(rows, features=["x"], groups=groups), GaussianNB(), metric, folds=6)
    options = {"cv": splits_of(problem), "method": "predict_proba"}
    scores = cross_val_predict(GaussianNB(), rows[["x"]], rows.label, **options)[:, 1]
    assert quietly(problem, "default").best.score == pytest.approx(expected(rows.label, scores))


def test_one_of_several_classes_may_be_rare():
    rows = table(30, 20, 4)
    problem = Problem(Table(rows, features=["x"]), GaussianNB(), "roc_auc_ovr", folds=5)
    options = {"cv": splits_of(problem), "method": "predict_proba"}
    scores = cross_val_predict(GaussianNB(), rows[["x"]], rows.label, **options)
    expected = oracle.roc_auc_score(rows.label, scores, multi_class="ovr")
    assert quietly(problem, "default").best.score == pytest.approx(expected)


def test_folds_that_have_every_class_are_averaged():
    rows = table(41, 20)
    problem = Problem(Table(rows, features=["x"]), GaussianNB(), "roc_auc", folds=3)
    own = cross_val_score(
        GaussianNB(), rows[["x"]], rows.label, scoring="roc_auc", cv=splits_of(problem)
    )
    assert quietly(problem, "default").best.score == pytest.approx(own.mean())


def test_pairs_are_scored_together():
    pairs = pd.DataFrame({"left": 0, "right": [1, 2] * 6, "text": np.arange(12) // 2, "x": 1.0})
    items = pd.DataFrame({"item": [0, 1, 2] * 6, "text": np.arange(18) // 3})
    items["cluster"] = np.where((items.text < 2) & (items.item == 1), 0, items.item)
    task = OwnPairs(pairs, items, groups="text")
    problem = Problem(task, DummyClassifier(), "balanced_accuracy", folds=6)
    assert quietly(problem, "default").best.score == 0.5


def test_racing_leaves_folds_that_are_scored_together_alone():
    task = Table(table(56, 3), features=["x"])
    space = {"learner.var_smoothing": Real(1e-9, 9.0, default=1.0)}
    problem = Problem(task, GaussianNB(), "roc_auc", folds=6, space=space)
    result = quietly(problem, Genetic(generations=2, population=6), racing=True)
    assert len(result.trials) > 6 and not any(trial.error for trial in result.trials)


def test_a_dev_set_of_one_class_has_a_log_loss_and_no_auc():
    rows = table(30, 20)[["x", "label"]]
    dev = rows[:9].assign(x=np.linspace(-1, 1, 9))
    scores = GaussianNB().fit(rows[["x"]], rows.label).predict_proba(dev[["x"]])
    with pytest.warns(Notice, match="no validation row has the class '1'"):
        result = quietly(Problem(Table(rows, dev=dev), GaussianNB(), "neg_log_loss"), "default")
    assert result.best.score == pytest.approx(np.log(scores[:, 0]).mean())
    with pytest.raises(UserError, match="no validation row has the class '1'"):
        quietly(Problem(Table(rows, dev=dev), GaussianNB(), "roc_auc"), "default")


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["balanced_accuracy", "roc_auc"])
def test_outer_folds_are_scored_together(tmp_path, monkeypatch, metric):
    monkeypatch.chdir(tmp_path)
    table(40, 3)[["x", "label"]].to_csv("rare.csv", index=False)
    (tmp_path / "rare.toml").write_text(f"""
        strategies = ["default"]
        learners = [{{name = "sklearn.dummy:DummyClassifier", strategy = "most_frequent"}}]
        data = {{task = "table", train = "rare.csv"}}
        metric.name = "{metric}"
        validation.outer_folds = 4
    """)
    results = run_experiment(load_experiment(tmp_path / "rare.toml"), jobs=1)
    assert results["pooled"][0]["scores"]["test"] == 0.5
    assert results["significance"][0]["scores"][0]["by_seed"] == [0.5]
    json.dumps(results, allow_nan=False)


def test_a_mean_with_a_scorer_is_resampled_by_folds_as_the_scorer_is():
    """f1_micro is accuracy, but has a score only for a whole fold."""
    task = Table(table(900, 600).drop(columns="site"))
    alone, mean = (
        quietly(Problem(task, GaussianNB(), metric), "default").expected
        for metric in ("f1_micro", {"accuracy": 1, "f1_micro": 1})
    )
    assert astuple(mean) == pytest.approx(astuple(alone))
