"""Numbers to predict, ordered classes and row weights."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from sklearn.linear_model import LogisticRegression, Ridge

import metaopt
from metaopt import Problem, Table, UserError
from metaopt.experiment import load_experiment, run_experiment
from tests.searching import quietly, trial_of
from tests.tasks.test_table import table

RNG = np.random.default_rng(0)


def houses(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"area": rng.normal(100, 20, rows), "age": rng.integers(80, size=rows)})
    price = 3 * frame.area - frame.age + rng.normal(0, 10, rows)
    return frame.assign(count=rng.integers(1, 900, rows), price=price.round())


@pytest.mark.parametrize(
    ("labels", "target"),
    [
        (RNG.normal(23, 3, 2000).round(1), "numbers"),
        (RNG.poisson(6, 2000), "numbers"),
        (RNG.integers(1990, 2012, 2000), "numbers"),
        (RNG.integers(0, 11, 2000) * 10, "numbers"),
        ([f"${n:,}.00" for n in RNG.integers(500, 9000, 2000)], "numbers"),
        (RNG.integers(3, 9, 2000), "classes"),
        (RNG.choice([2, 3, 4, 6, 7, 8, 9, 10, 12, 13, 14], 2000), "classes"),
        (RNG.integers(26, size=2000), "classes"),
        (pd.Categorical(RNG.poisson(6, 2000)), "classes"),
        (RNG.choice([*"123456789", "10", "11", "J", "Q"], 2000), "classes"),
    ],
)
def test_the_values_tell_what_the_label_holds(labels, target):
    assert Table(RNG.random((2000, 1)), labels).target == target


def test_the_metric_overrules_the_values_and_the_user_overrules_both():
    X, few, many = RNG.random((200, 1)), np.arange(200) % 5, 1990 + np.arange(200) % 12
    assert Problem(Table(X, few), metric="neg_mean_absolute_error").task.target == "numbers"
    assert Problem(Table(X, many), metric="f1").task.target == "classes"
    assert Problem(Table(X, many)).metric.name == "rmse"
    with pytest.raises(UserError, match="scores numbers"):
        Problem(Table(X, few, target="classes"), metric="mae")


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_a_stored_blend_of_numbers_scores_as_scikit_learn_says(tmp_path, metric):
    test, problem = houses(seed=1), Problem(Table(houses(), "price"), metric=metric)
    result = quietly(problem, max_trials=5, test=test, assess=True)
    result.model.save(tmp_path / "model")
    predicted = (model := metaopt.load_model(tmp_path / "model")).predict(test)
    own = {"rmse": oracle.root_mean_squared_error, "mae": oracle.mean_absolute_error}[metric]
    assert result.test.score == pytest.approx(own(test.price, predicted))
    assert result.expected.low < result.test.score * 1.2 < 20
    assert max(result.importances, key=result.importances.get) == "area"
    assert np.array_equal(model.resolve(test.drop(columns="price")).price, predicted)
    scores = model.evaluate(test, metrics=["mape", "neg_max_error"])
    assert scores["r2"]["score"] == pytest.approx(oracle.r2_score(test.price, predicted))
    assert abs(scores["neg_max_error"]["score"]) == oracle.max_error(test.price, predicted)


@pytest.mark.parametrize("strategy", ["mmst", "genetic", "optuna", "backward"])
def test_searches_take_numbers(strategy):
    result = quietly(Problem(Table(houses(90), "price"), "linear"), strategy, max_trials=4)
    assert len(result.trials) > 1 and not any(trial.error for trial in result.trials)


def test_each_further_objective_gets_a_test_score():
    problem = Problem(Table(houses(), "price"), "linear", objectives=["mape"])
    assert 0 < quietly(problem, "default", test=houses(seed=1)).test.scores["mape"]["score"] < 0.1


def test_weights_count_in_training_and_in_scoring():
    train, dev, names = houses(), houses(seed=1), ["area", "age"]
    own = Ridge(1e7).fit(train[names], train.price, train["count"]).predict(dev[names])
    expected = oracle.mean_absolute_error(dev.price, own, sample_weight=dev["count"])
    problem = Problem(Table(train, "price", weights="count", dev=dev), Ridge(1e7), "mae")
    assert trial_of(problem, {}).value == pytest.approx(expected)


def test_the_unit_of_the_weights_does_not_matter_to_a_built_in_learner():
    frame, weights = table(), RNG.integers(1, 5, 300)
    tasks = (Table(frame, weights=weights * unit) for unit in (1, 2**-12))
    first, second = (trial_of(Problem(task, "c45"), {}).score for task in tasks)
    assert first == second > 0.8


def test_an_order_ranks_the_classes():
    order = ["low", "middle", "high"]
    train, dev = (table(classes=order, seed=seed) for seed in (0, 1))
    ordered = train.astype({"label": pd.CategoricalDtype(order, ordered=True)})
    for task in (Table(train, order=order), Table(ordered)):
        result = quietly(Problem(task, "logistic", "kappa"), "threshold", test=dev)
        sides = dev.label, result.model.predict(dev)
        expected = oracle.cohen_kappa_score(*sides, labels=order, weights="quadratic")
        assert result.test.score == pytest.approx(expected)


def test_a_scorer_gets_the_users_own_classes():
    train, dev = (table(classes=("1", "2"), seed=seed).dropna() for seed in (0, 1))
    scorer, names = oracle.make_scorer(oracle.recall_score, pos_label="2"), ["size", "noise"]
    expected = scorer(LogisticRegression().fit(train[names], train.label), dev[names], dev.label)
    problem = Problem(Table(train, dev=dev, features=names), LogisticRegression(), scorer)
    assert trial_of(problem, {}).score == pytest.approx(expected)


def test_na_is_a_class_among_such_codes_only(tmp_path):
    for classes, count in [(("NA", "EU", "AS"), 3), (("red", "blue", "NA"), 2)]:
        table(classes=classes).to_csv(path := tmp_path / "t.csv", index=False)
        assert f"{count} classes" in repr(Table(path))


@pytest.mark.slow
def test_an_experiment_finds_the_metric_and_each_data_sets_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    houses().to_csv("a.csv", index=False)
    houses(seed=1).rename(columns={"price": "rent "}).to_csv("b.csv", index=False)
    (path := tmp_path / "e.toml").write_text(
        'learners = ["linear"]\nstrategies = ["default"]\nvalidation = {outer_folds = 2}\n'
        '[data]\ntrain = "{dataset}.csv"\ndatasets = ["a", "b"]\nlabel = ["price", "rent "]'
    )
    results = run_experiment(load_experiment(path), jobs=1)
    parts = pd.concat(pd.read_csv(each["response"]) for each in results["results"][:2])
    sides = (frame.sort_values("area").price for frame in (houses(), parts))
    assert results["metric"] == "rmse"
    expected = oracle.root_mean_squared_error(*sides)
    assert results["pooled"][0]["scores"]["test"] == pytest.approx(expected)


def test_a_metric_that_is_asked_for_replaces_the_models_own_of_that_name():
    own, asked = (metaopt.get_metric("pinball", quantile=each) for each in (0.9, 0.2))
    model = quietly(Problem(Table(houses(), "price"), "linear", own), "default").model
    new = houses(seed=1)
    for metrics, quantile in [((), 0.9), (asked, 0.2)]:
        loss = oracle.mean_pinball_loss(new.price, model.predict(new), alpha=quantile)
        assert model.evaluate(new, metrics)["pinball"]["score"] == pytest.approx(loss)
