import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaopt.errors import UserError
from metaopt.learners import MemoryBased
from metaopt.learners.memory.search import find_neighbours

NOMINAL = [0, 1, 2]


def mixed_table(seed, rows, classes=2):
    """Three nominal columns and four numeric ones, with rare and missing values and outliers."""
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            rng.integers(2, size=rows),
            rng.geometric(0.4, rows),
            rng.integers(400, size=rows),
            rng.integers(6, size=rows),
            rng.normal(size=rows),
            rng.standard_cauchy(rows),
            np.full(rows, 3.0),
        ]
    )
    y = (X[:, 0] + (X[:, 1] > 2) + (X[:, 4] > 0.5) + (rng.random(rows) < 0.2)).astype(int) % classes
    X[:, [1, 4]] = np.where(rng.random((rows, 2)) < 0.05, np.nan, X[:, [1, 4]])
    return X, y


def scanned_distances(model, X, y, queries):
    """From each query to each training row, straight from the definition."""
    total = np.zeros((len(queries), len(X)))
    for j, weight in enumerate(model.feature_weights_):
        asked, known = queries[:, j, None], X[:, j]
        differ = ~((asked == known) | np.isnan(asked) & np.isnan(known))
        graded = np.full(total.shape, np.nan)
        if j not in NOMINAL and (span := np.nanmax(known) - np.nanmin(known)):
            graded = np.abs(asked - known) / span
        elif j in NOMINAL and model.metric == "mvdm":
            counts = pd.crosstab(np.nan_to_num(known, nan=-1), y)
            counts = counts[counts.sum(axis=1) >= model.mvdm_min_count]
            shares = counts.div(counts.sum(axis=1), axis=0)
            a, b = (
                shares.reindex(np.nan_to_num(v, nan=-1)).to_numpy() for v in (asked[:, 0], known)
            )
            graded = np.abs(a[:, None] - b).sum(axis=2) / 2
        total += weight * np.where(np.isnan(graded), differ, graded)
    return total


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighting", ["none", "gain_ratio", "chi_squared"])
@pytest.mark.parametrize(("metric", "min_count"), [("overlap", 1), ("mvdm", 1), ("mvdm", 8)])
def test_the_search_finds_what_a_scan_finds(classes, weighting, metric, min_count):
    X, y = mixed_table(classes, 3000, classes)
    queries, _ = mixed_table(99, 100)
    queries[:10, 1], queries[10:20, 3], queries[20:30, 3], queries[30:40, 6] = 77, -9, np.nan, 4
    model = MemoryBased(5, metric, weighting, "majority", 1.0, min_count, NOMINAL).fit(X, y)
    coded = np.ascontiguousarray(model._queries(queries)[:, model.store_.metric.columns])
    found = find_neighbours(coded, 5, model.store_)

    distances = scanned_distances(model, X, y, queries)
    nearest = np.argsort(distances, axis=1)[:, :5]
    assert found.distances == pytest.approx(np.take_along_axis(distances, nearest, 1), rel=1e-12)
    assert (found.counts == np.eye(classes)[y[nearest]]).all()


def test_all_rows_at_a_distance_vote():
    rng = np.random.default_rng(0)
    X, queries = (rng.integers(3, size=(rows, 9), dtype=np.uint8) for rows in (5000, 200))
    y = rng.integers(2, size=5000)
    model = MemoryBased(2, weighting="none", categorical_features=range(9)).fit(X, y)
    checked = 0
    for query, share in zip(queries, model.predict_proba(queries)[:, 1], strict=True):
        distances = (query != X).sum(axis=1)
        expected = y[distances <= np.unique(distances)[1]].mean()
        checked += expected != 0.5
        assert expected == 0.5 or share == pytest.approx(expected)
    assert checked > 150


@pytest.mark.parametrize(
    ("voting", "votes"),
    [
        ("majority", [1, 1, 1]),
        ("inverse_distance", [10, 10 / 3, 2]),
        ("inverse_linear", [1, 0.5, 0]),
        ("exponential", np.exp([-0.2, -0.6, -1.0])),
    ],
)
def test_votes_fall_with_distance(voting, votes):
    model = MemoryBased(3, weighting="none", voting=voting, decay=2.0)
    shares = model.fit([[0], [4], [6], [10]], [0, 1, 1, 0]).predict_proba([[1]])
    assert shares[0, 0] == pytest.approx(votes[0] / sum(votes))


@pytest.mark.parametrize(
    ("X", "y", "winner", "share"),
    [
        ([0, 0, 1, 9, 9], [0, 1, 1, 0, 0], 1, 2 / 3),  # the next distance decides
        ([0, 0, 1, 1, 9], [0, 1, 0, 1, 1], 1, 0.5),  # then the commoner class
        ([0, 0, 1, 1, 9], [1, 0, 0, 1, 0], 0, 0.5),
        ([0, 0, 1, 1], [1, 0, 0, 1], 1, 0.5),  # then the class seen first
        ([0, 0, 1, 1], [0, 1, 0, 1], 0, 0.5),
    ],
)
def test_a_threshold_of_a_half_breaks_ties_as_predict_does(X, y, winner, share):
    model = MemoryBased(weighting="none").fit(np.c_[X], y)
    shares = model.predict_proba([[0]])[0]
    assert model.predict([[0]]) == winner
    assert shares[winner] == pytest.approx(share, abs=1e-6)
    assert (shares.astype(np.float32)[1] > 0.5) == winner


@pytest.mark.parametrize("metric", ["overlap", "mvdm"])
def test_weights_count_as_repeated_rows(metric):
    X, y = mixed_table(1, 600)
    queries, _ = mixed_table(2, 200)
    repeats = np.random.default_rng(0).integers(4, size=600)
    model = MemoryBased(3, metric, mvdm_min_count=3, categorical_features=NOMINAL)
    weighted = model.fit(X, y, repeats).predict_proba(queries)
    repeated = model.fit(X.repeat(repeats, 0), y.repeat(repeats)).predict_proba(queries)
    assert weighted == pytest.approx(repeated)


def test_small_weights_do_not_switch_mvdm_off():
    X, y = mixed_table(1, 512)
    queries, _ = mixed_table(2, 200)
    model = MemoryBased(3, "mvdm", categorical_features=NOMINAL)
    light = model.fit(X, y, np.full(512, 1 / 512)).predict_proba(queries)
    assert light == pytest.approx(model.fit(X, y).predict_proba(queries))


def test_a_query_does_not_see_its_own_group():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(900, 6), dtype=np.uint8), rng.integers(2, size=900)
    groups, weights = rng.integers(-2, 3, size=900) * 1000, rng.random(900)
    settings = {"k": 2, "weighting": "none", "categorical_features": range(6)}
    model = MemoryBased(**settings).fit(X, y, weights, groups)
    before = model.predict_proba(X)
    asked = np.where(np.arange(900) % 7, groups, 5)  # 5 is not a group of training
    shares = model.predict_proba(X, asked)
    for group in np.unique(asked):
        rest, own = groups != group, asked == group
        without = MemoryBased(**settings).fit(X[rest], y[rest], weights[rest])
        assert shares[own] == pytest.approx(without.predict_proba(X[own]))
    assert (model.predict(X, asked) == (shares[:, 1] > 0.5)).all()
    assert (model.predict_proba(X) == before).all()


def test_groups_count_only_if_fit_had_them():
    X, y, groups = [[0], [1], [2], [3]], [0, 1, 0, 0], [7, 7, 7, 7]
    assert MemoryBased().fit(X, y).predict(X, groups).tolist() == y
    alone = MemoryBased().fit(X, y, groups=groups).predict_proba(X, groups)
    assert alone[:, 1] == pytest.approx(0.25)  # no neighbour is left: the class frequencies


def test_row_order_does_not_matter():
    X, y = mixed_table(3, 2000, classes=3)
    queries, _ = mixed_table(4, 300)
    order = np.random.default_rng(0).permutation(2000)
    model = MemoryBased(7, "mvdm", voting="inverse_distance", categorical_features=NOMINAL)
    shares = model.fit(X, y).predict_proba(queries)
    assert model.fit(X[order], y[order]).predict_proba(queries) == pytest.approx(shares)


def test_bytes_floats_and_strings_give_one_result():
    rng = np.random.default_rng(0)
    X, queries = rng.integers(5, size=(800, 4)), rng.integers(7, size=(200, 4))
    y = (X[:, 0] + X[:, 3] + rng.integers(3, size=800)) % 3
    model = MemoryBased(3, "mvdm", categorical_features=[0, 1])
    shares = model.fit(X.astype(np.uint8), y).predict_proba(queries.astype(np.uint8))
    assert model.predict_proba(queries.astype(float)) == pytest.approx(shares)
    assert model.fit(X.astype(float), y).predict_proba(queries) == pytest.approx(shares)
    frame, asked = (pd.DataFrame(table).astype({0: str, 1: str}) for table in (X, queries))
    assert MemoryBased(3, "mvdm").fit(frame, y).predict_proba(asked) == pytest.approx(shares)


@pytest.mark.parametrize(
    "voting", ["majority", "inverse_distance", "inverse_linear", "exponential"]
)
@pytest.mark.parametrize("column", [[1, 1, 1, 1], [np.nan] * 4, ["a"] * 4])
def test_useless_features_leave_the_class_frequencies(voting, column):
    X = pd.DataFrame({"x": column})
    model = MemoryBased(10**9, "mvdm", voting=voting).fit(X, [0, 1, 1, 1])
    assert model.predict_proba(X)[:, 1] == pytest.approx(0.75)


def test_the_fitted_state_is_plain():
    def plain(value):
        if isinstance(value, tuple):
            return all(map(plain, value))
        if isinstance(value, np.ndarray):
            return value.dtype != object
        return isinstance(value, int | float | str | list)

    X, y = mixed_table(0, 200)
    model = MemoryBased(categorical_features=NOMINAL).fit(X, y, groups=np.arange(200) // 50)
    assert all(map(plain, vars(model).values()))
    assert (pickle.loads(pickle.dumps(model)).predict(X) == y).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 0}, "k must be a whole number"),
        ({"k": 1.5}, "whole number"),
        ({"metric": "MVDM"}, "Did you mean 'mvdm'"),
        ({"weighting": "gain ratio"}, "Did you mean 'gain_ratio'"),
        ({"voting": None}, "unknown voting"),
        ({"decay": 0}, "above 0"),
        ({"decay": "1"}, "above 0"),
        ({"mvdm_min_count": 0}, "at least 1"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        MemoryBased(**settings).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("groups", [[1], ["a", "b"], [0.5, 1.5]])
def test_wrong_groups_are_refused(groups):
    with pytest.raises(UserError, match="Give 2 integers"):
        MemoryBased().fit([[0], [1]], [0, 1], groups=groups)


@parametrize_with_checks([MemoryBased(), MemoryBased(3, "mvdm", voting="inverse_distance")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
