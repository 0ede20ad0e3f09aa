import lightgbm
import numpy as np
import pytest
from sklearn.metrics import log_loss

from metaopt.learners.ensembles import thinning
from metaopt.learners.ensembles.boosting import Boosting, BoostingRegressor
from metaopt.learners.training import TrainingSet
from tests.learners.tables import NOMINAL, byte_table, float_table

PLAIN = {"early_stopping": False, "colsample_bytree": 1, "colsample_bynode": 1}


def count_trees(model):
    return len(model.predictor_.core.leaf_starts) - 1


@pytest.mark.parametrize("is_regressor", [False, True])
@pytest.mark.parametrize("shape", [{"num_leaves": 6}, {"num_leaves": 50, "max_depth": 3}])
def test_without_randomness_it_grows_lightgbms_trees(shape, is_regressor):
    rng = np.random.default_rng(0)
    X = rng.integers(25, size=(1500, 4)) / 7
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 3 + rng.normal(0, 0.5, len(X))
    X[rng.random(len(X)) < 0.1, 1] = np.nan
    y, weights = y if is_regressor else y > 1, rng.uniform(0.5, 2, len(X))
    settings = shape | {"n_estimators": 6, "min_child_samples": 1, "reg_lambda": 20}
    ours = (BoostingRegressor if is_regressor else Boosting)(**settings, **PLAIN)
    peer = (lightgbm.LGBMRegressor if is_regressor else lightgbm.LGBMClassifier)(
        **settings, verbosity=-1, n_jobs=1
    )
    method = "predict" if is_regressor else "predict_proba"
    found, expected = (getattr(each.fit(X, y, weights), method)(X) for each in (ours, peer))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_nominal_split_is_the_best_of_all_subsets():
    rng = np.random.default_rng(0)
    codes = rng.integers(7, size=3000)
    y = rng.normal(rng.normal(size=7)[codes])
    X = np.where(codes == 6, np.nan, codes)[:, np.newaxis]
    stump = BoostingRegressor(n_estimators=1, num_leaves=2, categorical_features=[0], **PLAIN)
    found = stump.fit(X, y).predict(X)

    def error(side):
        return sum(len(part) * part.var() for part in (y[side], y[~side]))

    best = min(error((subset >> codes) & 1 == 1) for subset in range(1, 64))
    assert error(found == found[0]) == pytest.approx(best)
    assert stump.predict([[99]]) == np.median(found)  # an unseen value joins the larger side


@pytest.mark.parametrize(("rows", "values"), [(40, 4), (120, 6), (9000, 400)])
def test_a_nominal_column_is_used_at_any_size(rows, values):
    rng = np.random.default_rng(0)
    X = rng.integers(values, size=(rows, 2)) * 1.0
    y = rng.permutation(values)[X[:, 0].astype(int)] % 2
    assert Boosting(n_estimators=60, categorical_features=[0, 1]).fit(X, y).score(X, y) == 1


def test_a_tree_can_have_more_leaves_than_a_byte_can_number():
    X = np.indices((30, 30)).reshape(2, -1).T.repeat(3, axis=0) * 1.0
    y = X @ [30, 1]
    settings = {"learning_rate": 1, "reg_lambda": 0, "min_child_samples": 1}
    model = BoostingRegressor(n_estimators=1, num_leaves=900, **settings, **PLAIN)
    np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=0.01)


def test_many_classes_share_their_trees():
    rng = np.random.default_rng(0)
    y = rng.integers(20, size=3000)
    X = rng.normal(size=(20, 6))[y] + rng.normal(0, 0.2, (3000, 6))
    model = Boosting(n_estimators=30).fit(X[:2000], y[:2000])
    assert count_trees(model) == 30 and model.score(X[2000:], y[2000:]) > 0.95


def test_it_stops_early_on_noise_and_goes_on_while_it_learns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    assert count_trees(BoostingRegressor().fit(X, rng.normal(size=2000))) < 20
    assert count_trees(BoostingRegressor(n_estimators=120).fit(X, X[:, 0] * X[:, 1])) > 100


def test_rows_that_give_each_other_away_are_held_out_together():
    rng = np.random.default_rng(0)
    groups = np.arange(200).repeat(10)
    X, y = rng.normal(size=(200, 3))[groups], rng.normal(size=200)[groups]
    model = BoostingRegressor(n_estimators=100)
    assert count_trees(model.fit(X, y)) == 100 and count_trees(model.fit(X, y, groups=groups)) < 20


@pytest.mark.parametrize("seed", range(10))
def test_holding_out_leaves_every_class_most_of_its_rows(seed):
    groups = np.arange(100) // 20
    y = np.where(groups == 0, 1, 0)
    y[-1] = 2
    data = TrainingSet(np.zeros((100, 1)), np.array([False]), y, np.ones(100), groups, classes=3)
    kept, held = data.divided(0.2, np.random.default_rng(seed))
    assert sorted([*kept, *held]) == list(range(100)) and 15 <= len(held) <= 25
    assert np.all(np.bincount(y[kept], minlength=3) >= np.bincount(y) / 2)


def test_too_few_rows_to_split_give_the_prior():
    X, y = byte_table(10)
    found = Boosting(n_estimators=9).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(found, y.mean(), rtol=1e-5)


def test_leaves_do_not_explode_on_skewed_data():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 30, (9000, 4)).astype(np.uint8)
    y = (X[:, 0] == 0) & (X[:, 1] < 2) | (rng.random(len(X)) < 0.001)

    def largest_step(**settings):
        model = Boosting(n_estimators=20, learning_rate=0.3, **PLAIN, **settings)
        return np.abs(model.fit(X, y).predictor_.core.values).max()

    assert largest_step() < 1.501 and largest_step(reg_lambda=0, max_delta_step=0) > 50


def test_thinning_adds_little_variance_and_spares_only_easy_rows():
    rng = np.random.default_rng(0)
    importance = np.where(rng.random(50_000) < 0.05, 1, 0.02) * rng.uniform(0.5, 1, 50_000)
    chances = thinning.chances(importance, 1000)
    assert chances.mean() < 0.12 and np.all(chances[importance > 0.95] == 1)
    assert importance**2 @ (1 / chances - 1) < 0.35 * importance @ importance
    assert thinning.chances(importance, 20_000).sum() == pytest.approx(20_000, rel=0.05)
    assert thinning.chances(rng.uniform(0.9, 1, 50_000), 1000) is None


@pytest.mark.parametrize(("table", "classes"), [(byte_table, 2), (float_table, 3)])
def test_a_thinned_model_is_as_good_as_a_whole_one(table, classes, monkeypatch):
    monkeypatch.setattr(thinning, "MIN_ROWS", 100)
    (X, y), (new, labels) = table(6000, classes=classes), table(3000, classes=classes, seed=1)
    weights = np.where(y == 1, 3.0, 1.0)
    settings = {"n_estimators": 32, "num_leaves": 8, "learning_rate": 0.3, **PLAIN}
    whole, thinned = (
        Boosting(**settings, thinning=share, categorical_features=NOMINAL)
        .fit(X, y, weights)
        .predict_proba(new)
        for share in (0, 0.9)
    )
    assert not np.array_equal(thinned, whole)
    assert log_loss(labels, thinned) < 1.05 * log_loss(labels, whole)
    np.testing.assert_allclose(thinned.mean(axis=0), whole.mean(axis=0), atol=0.01)
