"""The fast solver of logistic regression, against scikit-learn's."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from metaopt.errors import UserError
from metaopt.learners import get_learner, preconditioned
from metaopt.learners.logistic import Logistic
from tests.learners.tables import NOMINAL, byte_table, float_table


def fast(**settings):
    return Logistic(solver="preconditioned", **settings)


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
def test_it_finds_the_minimum_that_newtons_method_finds(classes, dense, monkeypatch):
    monkeypatch.setattr(preconditioned, "_MAX_DENSE", 1500 * dense)
    monkeypatch.setattr(preconditioned, "_SAMPLE_ROWS", 300)
    X, y = byte_table(1500, classes=classes)
    frame = pd.DataFrame(X.astype(float))
    frame[[1, 4]] = (frame[[1, 4]] - frame[[1, 4]].mean()) / frame[[1, 4]].std(ddof=0)
    inputs = pd.get_dummies(frame, columns=[0, 2]).to_numpy(float)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(inputs, y, weights)
    model = fast(tol=1e-8, categorical_features=NOMINAL).fit(X, y, weights)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(inputs), atol=2e-5)


@pytest.mark.parametrize("settings", [{"C": 0.01}, {"C": np.inf}, {"class_weight": "balanced"}])
@pytest.mark.parametrize("classes", [2, 3])
def test_both_solvers_agree_with_missing_values_and_odd_columns(settings, classes):
    X, y = float_table(1500, classes=classes)
    frame = pd.DataFrame(X).assign(
        constant=0.1, empty=np.nan, no_name=pd.Categorical([None] * len(X), ["a"])
    )
    frame = frame.rename(columns=str)
    settings = settings | {"categorical_features": ["0", "2", "3"], "tol": 1e-7}
    expected = Logistic(**settings).fit(frame, y).predict_proba(frame)
    np.testing.assert_allclose(
        fast(**settings).fit(frame, y).predict_proba(frame), expected, atol=0.01
    )


def test_correlated_columns_take_few_steps():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 20)) @ (
        np.geomspace(1, 0.01, 20)[:, None] * random.random((20, 20))
    )
    y = X @ random.normal(size=20) + random.logistic(size=2000) > 0
    assert (
        3 * fast(C=100).fit(X, y).n_iter_[0] < Logistic(C=100, solver="lbfgs").fit(X, y).n_iter_[0]
    )


def test_bytes_are_scored_as_the_same_numbers_are():
    X, y = byte_table(500, classes=3)
    model = Logistic(categorical_features=NOMINAL).fit(X, y)
    new = np.random.default_rng(0).integers(0, 256, (400, 5)).astype(np.uint8)
    new[:200] = X[:200]
    expected = model.predict_proba(new.astype(float))
    np.testing.assert_allclose(model.predict_proba(new), expected, rtol=1e-10)


def test_it_says_when_it_stops_early():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        fast(max_iter=1).fit(*byte_table(500))


@pytest.mark.parametrize("solver", ["lbfgs", "preconditioned"])
@pytest.mark.parametrize("C", [1.0, 0.3])
def test_no_library_warns(solver, C):
    with warnings.catch_warnings(action="error"):
        Logistic(C=C, solver=solver).fit(*byte_table(300))


@pytest.mark.parametrize(("name", "value"), [("solver", "newton"), ("C", 0), ("C", "big")])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(UserError, match=name):
        get_learner("logistic", **{name: value})


def test_it_fits_a_column_whose_indicators_would_not_fit_in_memory(monkeypatch):
    monkeypatch.setenv("METAOPT_MEMORY_GB", "0.05")
    X = (np.arange(9000.0) % 3000)[:, np.newaxis]
    y = X[:, 0] % 2
    with pytest.raises(MemoryError):
        Logistic(solver="lbfgs", categorical_features=[0]).fit(X, y)
    assert fast(categorical_features=[0]).fit(X, y).score(X[:500], y[:500]) == 1
