"""The learners that predict numbers, and the choice between them and their classifiers."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from metaopt.errors import UserError
from metaopt.learners import Column, Learner, get_learner
from metaopt.learners.choice import learner_or_choice
from metaopt.learners.targets import for_classes, for_numbers
from metaopt.space import Integer
from tests.learners.tables import COLUMNS, number_table

NAMES = ["boosting", "bagging", "kernel", "linear", "network"]
QUICK = {
    "boosting": {"num_leaves": 4},
    "bagging": {"n_estimators": 20, "min_samples_leaf": 20},
    "kernel": {"n_landmarks": 100},
    "network": {"width": 16, "epochs": 10},
}


def predictions(name, X, y, new, loss="squared", quantile=0.5, weights=None, **parameters):
    learner = for_numbers(get_learner(name, **QUICK.get(name, {})), loss, quantile)
    columns = COLUMNS if X.shape[1] > 1 else [Column("x", False)]
    return learner.fit(parameters, X, y, columns=columns, weights=weights).scores(new)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1.7e18, 1e9), (0, 1e-200)])
@pytest.mark.parametrize("name", NAMES)
def test_they_learn_a_target_of_any_size(name, offset, unit):
    (X, y), (new, truth) = number_table(1000), number_table(seed=1)
    found = predictions(name, X, offset + unit * y, new)
    assert r2_score(truth, (found - offset) / unit) > 0.7


@pytest.mark.parametrize("transform", ["none", "sqrt", "log"])
@pytest.mark.parametrize("name", NAMES)
def test_each_loss_gets_its_own_optimum_of_a_skewed_target(name, transform):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(8000, 1)) * 1.0
    y = 100 * np.exp(0.2 * X[:, 0] + rng.normal(0, 0.7, len(X)))
    optima = {  # of a lognormal, as multiples of its median
        "squared": np.exp(0.7**2 / 2),
        "absolute": 1,
        "quantile": np.exp(0.7 * 1.2816),
        "relative": np.exp(-(0.7**2)),
        "log": 1,
    }
    for loss, factor in optima.items():
        found = predictions(name, X, y, X[:99], loss, 0.9, target_transform=transform)
        np.testing.assert_allclose(found, 100 * factor * np.exp(0.2 * X[:99, 0]), rtol=0.15)


@pytest.mark.parametrize("name", ["boosting", "linear", "network"])
def test_a_quantile_follows_the_spread(name):
    rng = np.random.default_rng(0)
    X = rng.random((4000, 1))
    found = predictions(name, X, X[:, 0] * rng.normal(size=4000), X, "quantile", 0.9)
    assert np.abs(found - 1.2816 * X[:, 0]).mean() < 0.1


@pytest.mark.filterwarnings("ignore::metaopt.errors.Notice")
@pytest.mark.parametrize("spec", [*NAMES, Ridge(), KNeighborsRegressor(200)])
def test_weights_count(spec):
    X, y = np.zeros((600, 1)), np.arange(600) % 2 * 10.0
    X[:, 0] = np.random.default_rng(0).random(600)
    found = predictions(spec, X, y, X, weights=np.where(y, 4.0, 1.0))
    assert found.mean() == pytest.approx(8, abs=0.5)


@pytest.mark.parametrize("transform", ["sqrt", "log"])
def test_a_transform_takes_negative_numbers_and_never_explodes(transform):
    X = np.linspace(0, 1, 200)[:, np.newaxis]
    found = predictions("linear", X, np.exp(4 * X[:, 0]) - 9, X * 1e6, target_transform=transform)
    assert -8.01 < found.min() < -6 and found.max() < 500


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [2, 3, 9, 49])
@pytest.mark.parametrize("name", NAMES)
def test_tiny_tables_give_numbers(name, rows):
    X, y = number_table(rows)
    for loss, transform in [("squared", "log"), ("quantile", "none"), ("relative", "sqrt")]:
        found = predictions(name, X, y, X, loss, target_transform=transform)
        assert np.all(np.abs(found - y) < 3 * np.ptp(y))


@pytest.mark.parametrize("name", ["boosting", "linear", "network"])
def test_one_wild_target_does_not_move_the_median(name):
    (X, y), (new, truth) = number_table(1000), number_table(seed=1)
    y[0] = 1e9
    assert r2_score(truth, predictions(name, X, y, new, "absolute")) > 0.8


def test_a_constant_target_gives_a_constant():
    X, y = number_table()
    assert set(predictions("kernel", X, 0 * y + 0.1, X)) == {0.1}
    assert set(predictions("boosting", X, y, X, weights=np.eye(len(y))[3])) == {y[3]}


def test_a_users_pipeline_works_through_the_adapter():
    (X, y), (new, truth) = number_table(), number_table(seed=1)
    fitted = for_numbers(get_learner(make_pipeline(StandardScaler(), Ridge()))).fit(
        {}, X, y, columns=COLUMNS
    )
    assert fitted.predicts_numbers and r2_score(truth, fitted.scores(new)) > 0.7
    with pytest.raises(UserError, match="no probabilities"):
        fitted.probabilities(new)


def test_auto_becomes_regressors_and_back():
    auto = learner_or_choice("auto")
    numbers = for_numbers(auto, "quantile", 0.8)
    assert "linear" in numbers.learners and "logistic" not in numbers.learners
    for name, each in numbers.learners.items():
        assert (each.estimator.loss, each.estimator.quantile) == ("quantile", 0.8)
        assert f"learner.{name}.target_transform" in numbers.space
    assert repr(for_classes(numbers)) == repr(for_classes(auto)) == repr(auto)
    assert "learner.target_transform" not in for_numbers(get_learner("linear"), "log").space


def test_the_users_name_settings_and_space_survive():
    depth = {"learner.max_depth": Integer(2, 9, default=4)}
    mine = Learner("mine", get_learner("boosting", reg_lambda=7).estimator, depth)
    numbers = for_numbers(mine)
    assert (numbers.name, numbers.estimator.reg_lambda) == ("mine", 7)
    assert set(numbers.space) == {"learner.max_depth", "learner.target_transform"}
    assert for_numbers(get_learner("logistic", C=5)).space["learner.C"].default == 5
    logged = for_numbers(get_learner("kernel", target_transform="log"))
    assert logged.space["learner.target_transform"].default == "log"


@pytest.mark.parametrize("spec", ["c45", "ripper", "memory", SVC(), ["boosting", "c45"]])
def test_a_classifier_is_refused_for_numbers(spec):
    with pytest.raises(UserError, match="predicts classes, and the target is numbers"):
        for_numbers(learner_or_choice(spec))


def test_other_mistakes_are_named():
    with pytest.raises(UserError, match="Ridge predicts numbers, and the target is classes"):
        for_classes(get_learner(Ridge()))
    with pytest.raises(UserError, match="class_weight"):
        for_numbers(get_learner("logistic", class_weight="balanced"))
    with pytest.raises(UserError, match="loss"):
        for_numbers(get_learner("linear"), "huber")
    with pytest.raises(UserError, match="0 or more, not -1"):
        predictions("linear", np.eye(3)[:, :1], np.array([-1.0, 0, 1]), None, "log")
