"""The flat trees against the libraries that grew them."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from metaopt.learners.ensembles.boosting import Boosting, flatten
from metaopt.learners.ensembles.forest import Forest
from metaopt.learners.ensembles.trees import LEAF, ByteTrees
from metaopt.learners.logistic import Logistic
from metaopt.learners.onehot import OneHot
from tests.learners.tables import NOMINAL, byte_table, float_table


def any_bytes(rows):
    """Seen and unseen codes, in more than one block."""
    wild = np.random.default_rng(5).integers(0, 256, (rows, 5)).astype(np.uint8)
    return np.vstack([byte_table(rows, seed=6)[0], wild])


def raw_scores(booster, X):
    return booster.predict(X.astype(float), raw_score=True, num_threads=1).reshape(len(X), -1)


def grow(X, y, rounds=8, **settings):
    data = lightgbm.Dataset(X.astype(float), y, categorical_feature=[0, 2, 3])
    settings |= {"verbosity": -1, "num_threads": 1, "min_data_per_group": 5, "min_data_in_leaf": 2}
    return lightgbm.train(settings, data, rounds)


@pytest.mark.parametrize("leaves", [2, 31, 256, 257])
def test_sums_on_bytes_are_exactly_lightgbms(leaves):
    booster = grow(*byte_table(6000, noise=0.3), objective="binary", num_leaves=leaves)
    trees, queries = flatten(booster), any_bytes(9001)
    assert np.diff(trees.starts).max() == 2 * leaves - 1
    assert np.array_equal(ByteTrees(trees).sums(queries), raw_scores(booster, queries))
    assert np.array_equal(trees.sums(queries.astype(float)), raw_scores(booster, queries))


def test_sums_with_missing_values_and_three_classes_are_exactly_lightgbms():
    booster = grow(*float_table(2000, classes=3), objective="multiclass", num_class=3)
    queries = float_table(2000, seed=1)[0]
    queries[::7, 4] = np.nan  # never missing in training
    queries[::11, 2] = 1000
    trees, codes = flatten(booster), any_bytes(600)
    assert np.array_equal(trees.sums(queries), raw_scores(booster, queries))
    assert np.array_equal(ByteTrees(trees).sums(codes), raw_scores(booster, codes))


@pytest.mark.parametrize("classes", [2, 3])
def test_boosting_gives_lightgbms_probabilities(classes):
    X, y = byte_table(classes=classes)
    model = Boosting(n_estimators=15, categorical_features=NOMINAL)
    expected = model.grow(X, y)[0].predict(X, num_threads=1)
    found = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found[:, 1] if classes == 2 else found, expected, rtol=1e-12)


def test_boosting_with_too_few_rows_to_split_gives_the_prior():
    X, y = byte_table(10)
    np.testing.assert_allclose(Boosting().fit(X, y).predict_proba(X)[:, 1], y.mean())


def test_leaves_do_not_explode_on_skewed_data():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 30, (20_000, 4)).astype(np.uint8)
    y = (X[:, 0] == 0) & (X[:, 1] < 2) | (rng.random(len(X)) < 0.001)

    def largest_step(**settings):
        model = Boosting(n_estimators=20, learning_rate=0.3, colsample_bytree=1, **settings)
        trees = model.fit(X, y).trees_
        steps = trees.nodes.values.copy()
        steps[: trees.starts[1]] -= logit(y.mean())  # the first tree also holds the prior
        return np.abs(steps[trees.nodes.column == LEAF]).max()

    assert largest_step() < 1.501 and largest_step(reg_lambda=0, max_delta_step=0) > 50


@pytest.mark.parametrize(
    ("table", "classes", "depth"),
    [(byte_table, 2, None), (byte_table, 3, 4), (float_table, 3, None)],
)
def test_forest_gives_scikit_learns_probabilities(table, classes, depth):
    X, y = table(4000, classes=classes)
    queries = any_bytes(9001) if table is byte_table else table(3000, seed=1)[0]
    settings = {"n_estimators": 4, "max_depth": depth, "min_samples_leaf": 1, "random_state": 3}
    one_hot = OneHot.of(X, NOMINAL, keep_missing=True)
    peer = RandomForestClassifier(**settings).fit(one_hot.apply(X), y)
    if table is float_table:  # values so near a threshold that rounding to 32 bits decides
        tree = peer.estimators_[0].tree_
        cuts = np.resize(tree.threshold[one_hot.source[tree.feature] == 4], len(queries))
        queries[:, 4] = cuts * (1 + np.random.default_rng(0).normal(0, 3e-8, len(cuts)))
    found = Forest(categorical_features=NOMINAL, **settings).fit(X, y).predict_proba(queries)
    np.testing.assert_allclose(found, peer.predict_proba(one_hot.apply(queries)), atol=1e-14)


def test_logistic_gives_scikit_learns_probabilities():
    X, y = byte_table(classes=3)
    frame = pd.DataFrame(X.astype(float))
    frame[[1, 4]] = (frame[[1, 4]] - frame[[1, 4]].mean()) / frame[[1, 4]].std(ddof=0)
    dense = pd.get_dummies(frame, columns=[0, 2]).to_numpy(float)
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y))
    peer = LogisticRegression(C=0.3, tol=1e-8, max_iter=999).fit(dense, y, weights)
    model = Logistic(C=0.3, categorical_features=NOMINAL).fit(X, y, weights)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(dense), atol=5e-3)


def test_one_hot_marks_codes_and_missing_numbers():
    X = np.array([[0, 2, 1], [1, np.nan, 0], [3, 4, 1]])
    one_hot = OneHot.of(X, np.array([True, False, True]))
    queries = np.array([[3, -1, 1], [2, np.nan, 0], [np.nan, 7, 9]])
    expected = [[0, 0, 1, -1, 0, 1], [0, 0, 0, 3, 1, 0], [0, 0, 0, 7, 0, 0]]
    assert one_hot.apply(queries).tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        Boosting(n_estimators=5, min_child_samples=2),
        Forest(n_estimators=5),
        Logistic(),
        Logistic(solver="preconditioned"),
    ],
)
def test_scikit_learns_checks(estimator):
    reason = "leaf sizes and standard deviations count rows, not weights"
    expected = {"check_sample_weight_equivalence_on_dense_data": reason}
    check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
