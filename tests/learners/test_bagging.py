import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from metaopt.errors import UserError
from metaopt.learners import Bagging, get_learner
from metaopt.learners.bagging.classifier import BaggingRegressor
from tests.learners.tables import COLUMNS, NOMINAL, byte_table, float_table

PLAIN_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": 1.0, "smoothing": 0}


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_without_randomness_it_grows_scikit_learns_tree(seed, classes):
    rng = np.random.default_rng(seed)
    X = rng.integers(30, size=(128, 4)) / 7  # few enough rows that none is left out of a sample
    y = ((X[:, 0] + X[:, 1] * X[:, 2] / 2 + rng.normal(0, 1, 128)) // 2 % classes).astype(int)
    weights = rng.uniform(0.5, 2, 128)
    limits = {"max_depth": 3, "min_samples_leaf": 5}
    peer = DecisionTreeClassifier(criterion="entropy", **limits).fit(X, y, weights)
    tree = Bagging(**PLAIN_TREE, **limits).fit(X, y, weights)
    np.testing.assert_allclose(tree.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    np.testing.assert_allclose(tree.feature_importances_, peer.feature_importances_, atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_without_randomness_the_regressor_grows_scikit_learns_tree(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(30, size=(128, 4)) / 7
    y, weights = rng.normal(X[:, 0] + X[:, 1] * X[:, 2]), rng.uniform(0.5, 2, 128)
    limits = {"max_depth": 3, "min_samples_leaf": 5}
    peer = DecisionTreeRegressor(**limits).fit(X, y, weights)
    tree = BaggingRegressor(**PLAIN_TREE | limits).fit(X, y, weights)
    np.testing.assert_allclose(tree.predict(X), peer.predict(X), atol=1e-5)
    np.testing.assert_allclose(tree.feature_importances_, peer.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_nominal_split_is_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(7, size=120)
    y = rng.random(120) < rng.random(7)[codes]
    X = np.where(codes == 6, np.nan, codes)[:, np.newaxis]

    def impurity(side):
        return sum(len(part) * entropy(np.bincount(part)) for part in (y[side], y[~side]))

    scores = Bagging(**PLAIN_TREE, max_depth=1, categorical_features=[0]).fit(X, y).predict_proba(X)
    best = min(impurity((subset >> codes) & 1 == 1) for subset in range(1, 64))
    assert impurity(scores[:, 1] == scores[0, 1]) == pytest.approx(best)


@pytest.mark.parametrize("random_cuts", [False, True])
@pytest.mark.parametrize("values", [2, 62, 63, 64, 65, 256, 310])
@pytest.mark.parametrize("nominal", [False, True])
def test_up_to_310_values_and_a_missing_one_are_told_apart(nominal, values, random_cuts):
    X = np.append(np.arange(values) * 3.0 - 9, np.nan)[:, np.newaxis]
    y = np.random.default_rng(0).permutation(len(X)) % 2
    forest = Bagging(
        60, bootstrap=False, smoothing=0, random_cuts=random_cuts, categorical_features=[nominal]
    )
    assert np.array_equal(forest.fit(X, y).predict(X), y)


def test_of_many_values_the_frequent_ones_are_kept():
    words = [f"a{i}" for i in range(900)] + ["y", "z"] * 50
    frame = pd.DataFrame({"word": words})
    forest = Bagging(20).fit(frame, frame["word"] == "z")
    assert forest.predict(pd.DataFrame({"word": ["y", "z", "new"]})).tolist() == [0, 1, 0]


def test_numbers_at_the_limits_of_floats_are_told_apart():
    X = np.array([[-1.7e308], [-1.6e308], [1 + 2**-52], [1 + 2**-51], [1.6e308], [1.7e308]])
    assert Bagging(**PLAIN_TREE).fit(X, [0, 1] * 3).predict(X).tolist() == [0, 1] * 3


def test_a_value_that_a_nodes_sample_misses_is_found():
    X, y = np.zeros((20_000, 1)), np.arange(20_000) % 2
    X[[1, 3, 5]] = 1
    assert Bagging(**PLAIN_TREE).fit(X, y).predict_proba([[1]])[0, 1] == 1


@pytest.mark.parametrize("random_cuts", [False, True])
def test_leaves_are_large_enough_and_hold_their_rows_weights(random_cuts):
    X, y = byte_table(9000, noise=0.3)
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    tree = Bagging(**PLAIN_TREE, min_samples_leaf=20, random_cuts=random_cuts)
    scores = tree.set_params(categorical_features=NOMINAL).fit(X, y, weights).predict_proba(X)
    shares, leaf, sizes = np.unique(scores[:, 1], return_inverse=True, return_counts=True)
    assert len(sizes) > 100 and sizes.min() >= 20
    expected = np.bincount(leaf, weights * y) / np.bincount(leaf, weights)
    np.testing.assert_allclose(shares, expected, atol=1e-6)


def test_smoothing_adds_rows_like_the_parents():
    tree = Bagging(**PLAIN_TREE | {"smoothing": 2}).fit([[0]] * 6 + [[1]] * 2, [0] * 6 + [1] * 2)
    added = 2 * (1 + 16 / 7**3)
    expected = [added / 4 / (6 + added), (2 + added / 4) / (2 + added)]
    assert tree.predict_proba([[0], [1]])[:, 1] == pytest.approx(expected)


def test_rare_noisy_positives_are_ranked_as_well_as_with_large_leaves():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 4))
    y = X[:, 0] + X[:, 1] + rng.logistic(size=len(X)) > 4.5
    ours, peer = (
        average_precision_score(
            y[6000:], each.fit(X[:6000], y[:6000]).predict_proba(X[6000:])[:, 1]
        )
        for each in (Bagging(30), RandomForestClassifier(30, min_samples_leaf=10, random_state=0))
    )
    assert ours > peer - 0.01


def test_max_samples_is_the_mean_number_of_draws():
    """With every row in a class of its own, a tree has a leaf for each row that was drawn."""
    X, y = np.arange(120).reshape(60, 2).repeat(2, axis=0), np.arange(60).repeat(2)
    for mean in (0.2, 1.0):
        leaves = len(Bagging(max_samples=mean).fit(X, y).predictor_.core.trees.leaves)
        assert leaves / 100 / 60 == pytest.approx(1 - np.exp(-2 * mean), abs=0.02)


def test_an_empty_bootstrap_sample_gives_the_prior():
    forest = Bagging(3, max_samples=0.001, smoothing=0).fit([[0], [1]], [0, 1], [3, 1])
    assert forest.predict_proba([[0]]).tolist() == [[0.75, 0.25]]
    assert forest.to_text() == "Trees: 3. Leaves: 3."


def test_bytes_floats_and_scaled_weights_give_the_same_forest():
    X, y = byte_table(5000, classes=3)
    weights, queries = np.arange(5000) % 3, byte_table(5000, seed=1)[0]
    forest = Bagging(5, categorical_features=NOMINAL)
    expected = forest.fit(X, y, weights).predict_proba(queries)
    assert np.array_equal(forest.predict_proba(queries.astype(float)), expected)
    forest.fit(X.astype(float), np.where(weights, y, 0), weights * 2.0**-900, threads=7)
    assert np.array_equal(forest.predict_proba(queries), expected)


def test_a_larger_forest_starts_with_the_trees_of_a_smaller_one():
    few, many = (Bagging(count).fit(*float_table()).predictor_.core.trees.words for count in (3, 5))
    assert np.array_equal(few, many[: len(few)])


def test_the_description_ranks_the_features():
    text = get_learner("bagging").fit({}, *byte_table(), columns=COLUMNS).describe().splitlines()
    assert text[0].startswith("Trees: 100.")
    assert [line.split()[1] for line in text[2:4]] == ["colour", "distance"]


@pytest.mark.parametrize(
    "wrong", [{"max_features": "log2"}, {"max_features": 3}, {"max_depth": 0}, {"max_samples": 2}]
)
def test_wrong_parameters_are_named(wrong):
    with pytest.raises(UserError, match=next(iter(wrong))):
        get_learner("bagging", **wrong)


@pytest.mark.parametrize("field", ["column", "first"])
@pytest.mark.parametrize("node", [0, -1])
def test_a_test_that_points_outside_is_refused(field, node):
    forest = Bagging(2).fit(*byte_table())
    forest.predictor_.core.trees.tests[field][node] = 10**6
    with pytest.raises(ValueError, match="inconsistent"):
        forest.check_stored()
