"""What all learners with a predictor must do, whatever the table."""

import pkgutil

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from metaopt.learners import Column, get_learner
from metaopt.learners.builtin import ESTIMATORS, REGRESSORS
from metaopt.learners.inputs import outlier_fences
from tests.learners.tables import COLUMNS, byte_table, float_table

NAMES = ["boosting", "bagging", "kernel", "logistic", "network", "forest"]
SMALL = {"n_estimators": 20, "n_landmarks": 100, "width": 16, "epochs": 15}


def small(key):
    estimator = pkgutil.resolve_name(ESTIMATORS[key])()
    return estimator.set_params(**{k: SMALL[k] for k in SMALL.keys() & estimator.get_params()})


def accuracy(name, X, y, new, truth):
    columns = [Column(str(j), False) for j in range(X.shape[1])]
    learner = get_learner(small(name))
    return np.mean((learner.fit({}, X, y, columns=columns).scores(new) > 0.5) == truth)


@pytest.mark.parametrize(
    ("offset", "unit"), [(0, 1e-12), (0, 1e-250), (0, 1e250), (1.7e9, 1), (1.7e18, 1e6)]
)
@pytest.mark.parametrize("name", [*NAMES, "ripper", "memory"])
def test_tiny_and_huge_numbers_are_learned_like_others(name, offset, unit):
    X = np.random.default_rng(0).normal(size=(600, 2))
    y, X = X[:, 0] > 0.3, X * [unit, 1] + [offset, 0]
    assert accuracy(name, X[:300], y[:300], X[300:], y[300:]) > 0.93


@pytest.mark.parametrize(("share", "value"), [(0.002, 99999), (0.1, 99999), (0.1, -9e300)])
@pytest.mark.parametrize("name", NAMES)
def test_a_code_for_unknown_does_not_spoil_the_other_rows(name, share, value):
    X = np.random.default_rng(0).normal(size=(1000, 3))
    y = X.sum(axis=1) > 0
    X[: int(500 * share)] = value
    assert accuracy(name, X[:500], y[:500], X[500:], y[500:]) > 0.85


def test_a_long_tail_or_a_mostly_constant_column_has_no_outliers():
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [rng.lognormal(0, 1.5, 3000), rng.normal(size=3000) * (np.arange(3000) < 40)]
    )
    assert np.isinf(outlier_fences(X, np.zeros(2, bool))).all()


@pytest.mark.parametrize(("low", "high"), [(2.9, 9), (-9, -2.9), (0.5, 0.505)])
@pytest.mark.parametrize("name", ["bagging", "boosting"])
def test_a_rare_class_in_a_narrow_range_is_cut_out(name, low, high):
    X = np.random.default_rng(0).normal(size=(80_000, 2))
    y = (X[:, 0] > low) & (X[:, 0] < high)
    found = small(name).set_params(n_estimators=100).fit(X[:20_000], y[:20_000]).predict(X)
    assert np.sum(found != y) < 0.2 * y.sum()


@pytest.mark.parametrize("name", NAMES)
def test_a_frame_of_names_gives_the_model_of_its_codes(name):
    X, y = float_table(300)
    words = np.array([f"w{code:02}" for code in range(40)], object)
    frame = pd.DataFrame({"word": words[np.arange(300) % 40], "distance": X[:, 1]})
    codes = np.column_stack([np.arange(300) % 40, X[:, 1]])
    expected = small(name).set_params(categorical_features=[0]).fit(codes, y).predict_proba(codes)
    model = small(name).fit(frame, y)
    np.testing.assert_allclose(model.predict_proba(frame), expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(frame[207:208]), expected[207:208], atol=1e-14)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["boosting", "bagging", "network"])
def test_a_fit_stops_at_its_deadline_with_a_model(name, threads):
    X, y = byte_table(3000)
    learner = get_learner(small(name))
    late, whole, unlimited = (
        learner.fit({}, X, y, columns=COLUMNS, threads=threads, max_seconds=seconds)
        for seconds in (0, 1e6, np.inf)
    )
    assert late.is_cut_short and not whole.is_cut_short
    assert late.scores(X)[y].mean() > late.scores(X)[~y].mean()
    assert np.array_equal(whole.scores(X), unlimited.scores(X))


@pytest.mark.parametrize(
    ("spec", "holds_rows"),
    [
        *((name, False) for name in ("kernel", "bagging", "c45")),
        ("memory", True),
        (make_pipeline(StandardScaler(), LogisticRegression()), False),
        (RandomForestClassifier(2), False),
        (LinearSVC(), False),
        (make_pipeline(StandardScaler(), SVC()), True),
        (BaggingClassifier(KNeighborsClassifier(), 2), True),
    ],
)
def test_a_model_says_whether_it_holds_rows(spec, holds_rows):
    assert get_learner(spec).fit({}, *byte_table(99), columns=COLUMNS).holds_rows is holds_rows


@pytest.mark.slow
@pytest.mark.parametrize("key", [*NAMES, *REGRESSORS.values()])
def test_scikit_learns_checks(key):
    reason = "leaf sizes, samples and standard deviations count rows, not weights"
    expected = {"check_sample_weight_equivalence_on_dense_data": reason}
    check_estimator(small(key), expected_failed_checks=expected, on_skip=None)
