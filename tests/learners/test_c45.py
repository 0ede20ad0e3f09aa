"""C45 as a classifier. What needs Weka is in test_c45_parity.py."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaopt.errors import UserError
from metaopt.learners import C45
from metaopt.learners.c45 import growth
from metaopt.learners.c45.rows import allocate_tree
from tests.learners.tables import NOMINAL, byte_table, float_table


@parametrize_with_checks([C45()])
def test_estimator_checks(estimator, check):
    check(estimator)


def text(X, y, weights=None, nominal=NOMINAL, **parameters):
    return C45(categorical_features=nominal, **parameters).fit(X, y, weights).to_text()


def test_bytes_give_what_floats_give():
    X, y = byte_table(3000, classes=3, noise=0.15)
    test, _ = byte_table(1000, seed=1)
    test[::5, 0] = 77  # unseen
    trees = [C45(categorical_features=NOMINAL).fit(table, y) for table in (X, X.astype(float))]
    assert trees[0].to_text() == trees[1].to_text()
    expected = trees[0].predict_proba(test)
    for tree in trees:
        np.testing.assert_array_equal(tree.predict_proba(test.astype(float)), expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_shortcut_in_subtree_raising_changes_nothing(seed):
    """A missing value in a constant column makes pruning recount everything."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (4000, 12)).astype(np.uint8)
    y = X[:, :8].sum(axis=1) + rng.normal(0, 1.5, len(X)) > 9
    gap = np.c_[X, np.r_[np.nan, np.zeros(len(X) - 1)]]
    raised = text(X, y, nominal=[0, 3])
    assert raised == text(gap, y, nominal=[0, 3])
    assert raised != text(X, y, nominal=[0, 3], subtree_raising=False)


@pytest.mark.parametrize("make", [byte_table, float_table])
def test_row_order_and_zero_weight_rows_do_not_matter(make):
    X, y = make(2000)
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.1, 3, len(y)) * (rng.random(len(y)) < 0.7)
    order = rng.permutation(np.flatnonzero(weights))
    options = {"prune": False, "nominal": [0, 3]}
    assert text(X, y, weights, **options) == text(X[order], y[order], weights[order], **options)


def test_whole_weights_are_repeated_rows_in_nominal_columns():
    X, y = byte_table(noise=0.2)
    X, repeats = X[:, NOMINAL], np.random.default_rng(0).integers(1, 4, len(y))
    options = {"nominal": [0, 1, 2], "prune": False}
    assert text(X, y, repeats, **options) == text(
        X.repeat(repeats, 0), y.repeat(repeats), **options
    )


def test_a_tree_that_outgrows_its_allocation_is_grown_again(monkeypatch):
    X, y = byte_table(noise=0.2)
    expected, sizes = text(X, y, prune=False), []

    def tiny_at_first(size, classes):
        sizes.append(size if sizes else 3)
        return allocate_tree(sizes[-1], classes)

    monkeypatch.setattr(growth, "allocate_tree", tiny_at_first)
    assert text(X, y, prune=False) == expected
    assert len(sizes) > 2


def test_a_tree_deeper_than_pythons_stack():
    X = np.eye(1101, 1100, dtype=np.uint8)
    y = X.any(axis=1)
    tree = C45(prune=False, categorical_features=range(1100))
    tree.fit(X, y, np.where(y, 2, 9000))
    assert "|   " * 1099 in tree.to_text()
    np.testing.assert_array_equal(tree.predict(X), y)


def test_threads_do_not_disturb_each_other():
    tables = [byte_table(5000, seed, noise=0.2) for seed in range(4)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda table: text(*table), tables)) == [text(*t) for t in tables]


def test_an_unseen_value_stops_at_its_node_and_a_missing_one_takes_every_branch():
    X = [["a"]] * 6 + [["b"]] * 2
    tree = C45(laplace=True, prune=False).fit(X, [0] * 6 + [1] * 2)
    expected = [1 / 8, 3 / 4, 3 / 10, 6 / 8 * 1 / 8 + 2 / 8 * 3 / 4]
    assert tree.predict_proba([["a"], ["b"], ["c"], [None]])[:, 1] == pytest.approx(expected)


def test_one_class_makes_one_leaf():
    tree = C45().fit([[1], [2]], ["yes", "yes"])
    assert tree.to_text() == ": yes (2.0)"
    assert tree.predict_proba([[3]]).tolist() == [[1.0]]


@pytest.mark.parametrize("scale", [1e-320, 1e-9, 1e250])
def test_extreme_weights_give_probabilities(scale):
    X, y = byte_table()
    found = C45().fit(X, y, np.full(len(y), scale)).predict_proba(X)
    assert found.mean(axis=0) == pytest.approx([1 - y.mean(), y.mean()])


def test_text_uses_the_names_given():
    X = np.array([[0, 1], [0, 2], [1, 1], [1, 2]], np.uint8).repeat(9, axis=0)
    tree = C45(categorical_features=[0]).fit(X, np.repeat(["no", "no", "yes", "no"], 9))
    assert tree.to_text(["form", "distance"], [["name", "pronoun"], None]).splitlines() == [
        "form = name: no (18.0)",
        "form = pronoun",
        "|   distance <= 1: yes (9.0)",
        "|   distance > 1: no (9.0)",
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [("confidence", 0), ("confidence", "low"), ("min_leaf_weight", -1), ("prune", "no")],
)
def test_a_wrong_parameter_is_named(name, value):
    with pytest.raises(UserError, match=name):
        C45(**{name: value}).fit([[0], [1]], [0, 1])
