"""The linear learners, against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge

from metaopt.errors import UserError
from metaopt.learners import get_learner, preconditioned
from metaopt.learners.logistic import Linear, Logistic
from tests.learners.tables import NOMINAL, byte_table, float_table


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
def test_it_finds_the_minimum_that_newtons_method_finds(classes, dense, monkeypatch):
    monkeypatch.setattr(preconditioned, "_MAX_DENSE", 1500 * dense)
    monkeypatch.setattr(preconditioned, "_SAMPLE_ROWS", 300)
    X, y = byte_table(1500, classes=classes)
    frame = pd.DataFrame(X.astype(float))
    frame[[1, 4]] = (frame[[1, 4]] - frame[[1, 4]].mean()) / frame[[1, 4]].std(ddof=0)
    inputs = pd.get_dummies(frame, columns=[0, 2]).to_numpy(float)
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(inputs, y, weights)
    model = Logistic(tol=1e-8, categorical_features=NOMINAL).fit(X, y, weights)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(inputs), atol=2e-5)


@pytest.mark.parametrize("settings", [{"C": 0.01}, {"C": np.inf}, {"class_weight": "balanced"}])
@pytest.mark.parametrize("classes", [2, 3])
def test_missing_values_and_odd_columns(settings, classes):
    X, y = float_table(1500, classes=classes)
    frame = pd.DataFrame({"colour": pd.Categorical(X[:, 0]), "distance": X[:, 1]})
    frame = frame.assign(constant=0.1, empty=np.nan, no_name=pd.Categorical([None] * len(X), ["a"]))
    distance = zscore(np.nan_to_num(X[:, 1], nan=np.nanmean(X[:, 1])))
    inputs = np.column_stack([pd.get_dummies(frame["colour"]), distance, np.isnan(X[:, 1])])
    expected = LogisticRegression(solver="newton-cg", tol=1e-9, **settings).fit(inputs, y)
    found = Logistic(tol=1e-7, **settings).fit(frame, y).predict_proba(frame)
    np.testing.assert_allclose(found, expected.predict_proba(inputs), atol=1e-3)


def test_the_regressor_is_ridge_or_quantile_regression():
    random = np.random.default_rng(0)
    X, weights = zscore(random.normal(size=(500, 3))), random.uniform(0.5, 2, 500)
    y = 9 + X @ [1, 2, 0] + random.exponential(size=500)
    for model, peer, tolerance in [
        (Linear(C=0.01), Ridge(100), 1e-4),
        (
            Linear(C=np.inf, loss="quantile", quantile=0.8),
            QuantileRegressor(quantile=0.8, alpha=0),
            0.1,
        ),
    ]:
        found, expected = (each.fit(X, y, weights).predict(X) for each in (model, peer))
        np.testing.assert_allclose(found, expected, atol=tolerance)


def test_a_table_that_is_never_written_out_gives_the_same_model(monkeypatch):
    X, y = float_table(classes=3)
    X[0, 4] = 99999
    model = Logistic(tol=1e-9, categorical_features=NOMINAL)
    expected = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr(preconditioned, "_Dense", preconditioned._Coded)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=1e-4)


def test_correlated_columns_take_few_steps():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 20)) @ (
        np.geomspace(1, 0.01, 20)[:, None] * random.random((20, 20))
    )
    y = X @ random.normal(size=20) + random.logistic(size=2000) > 0
    peer = LogisticRegression(C=100, tol=1e-5, max_iter=999).fit(zscore(X), y)
    assert 3 * Logistic(C=100).fit(X, y).n_iter_[0] < peer.n_iter_[0]


def test_bytes_are_scored_as_the_same_numbers_are():
    X, y = byte_table(500, classes=3)
    model = Logistic(categorical_features=NOMINAL).fit(X, y)
    new = np.random.default_rng(0).integers(0, 256, (1400, 5)).astype(np.uint8)
    new[:200] = X[:200]
    expected = model.predict_proba(new.astype(float))
    np.testing.assert_allclose(model.predict_proba(new), expected, rtol=1e-10)


def test_it_says_when_it_stops_early():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        Logistic(max_iter=1).fit(*byte_table(500))


@pytest.mark.parametrize(("name", "value"), [("class_weight", "even"), ("C", 0), ("C", "big")])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(UserError, match=name):
        get_learner("logistic", **{name: value})


def test_it_fits_a_column_whose_indicators_would_not_fit_in_memory(monkeypatch):
    monkeypatch.setenv("METAOPT_MEMORY_GB", "0.05")
    X = (np.arange(9000.0) % 3000)[:, np.newaxis]
    y = X[:, 0] % 2
    assert Logistic(categorical_features=[0]).fit(X, y).score(X[:500], y[:500]) == 1
