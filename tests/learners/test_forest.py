"""The flat trees against scikit-learn's, from which they come."""

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier

from metaopt.learners.ensembles.forest import Forest
from metaopt.learners.onehot import OneHot
from tests.learners.tables import NOMINAL, byte_table, float_table


@pytest.mark.parametrize(
    ("table", "classes", "depth"),
    [(byte_table, 2, None), (byte_table, 3, 4), (float_table, 3, None)],
)
def test_it_gives_the_probabilities_of_scikit_learns_forest_on_ranks(table, classes, depth):
    X, y = table(4000, classes=classes)
    ranks = X.astype(float)
    ranks[:, ~NOMINAL] = rankdata(X[:, ~NOMINAL], "dense", axis=0, nan_policy="omit")
    inputs = OneHot.of(ranks, NOMINAL, keep_missing=True).apply(ranks)
    settings = {"n_estimators": 4, "max_depth": depth, "min_samples_leaf": 1, "random_state": 3}
    expected = RandomForestClassifier(**settings).fit(inputs, y).predict_proba(inputs)
    found = Forest(categorical_features=NOMINAL, **settings).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=1e-14)


def test_one_hot_marks_codes_and_missing_numbers():
    X = np.array([[0, 2, 1], [1, np.nan, 0], [3, 4, 1]])
    one_hot = OneHot.of(X, np.array([True, False, True]))
    queries = np.array([[3, -1, 1], [2, np.nan, 0], [np.nan, 7, 9]])
    expected = [[0, 0, 1, -1, 0, 1], [0, 0, 0, 3, 1, 0], [0, 0, 0, 7, 0, 0]]
    assert one_hot.apply(queries).tolist() == expected
