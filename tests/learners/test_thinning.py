"""Boosting on samples that favour the rows it gets wrong."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import metaopt
from metaopt.errors import UserError
from metaopt.learners import get_learner
from metaopt.learners.ensembles import boosting
from metaopt.learners.ensembles.boosting import Boosting
from metaopt.learners.ensembles.thinning import stages, thin
from tests.learners.tables import NOMINAL, byte_table, float_table

SMALL = {"n_estimators": 20, "num_leaves": 8, "learning_rate": 0.3, "categorical_features": NOMINAL}


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(boosting, "MIN_ROWS", 100)


@pytest.mark.parametrize("rounds", [1, 5, 6, 44, 300, 801])
def test_the_stages_add_up_to_the_rounds(rounds):
    assert sum(stages(rounds)) == rounds and min(stages(rounds)) > 0


def test_a_sample_has_the_size_asked_for_and_unbiased_weights():
    random = np.random.default_rng(0)
    errors, weights = random.random(2000) ** 6, random.integers(0, 4, 2000).astype(float)
    totals, sizes = np.zeros(2000), []
    for _ in range(300):
        rows, drawn = thin(errors, weights, 600, random)
        totals[rows] += drawn / 300
        sizes.append(len(rows))
    assert np.mean(sizes) == pytest.approx(600, rel=0.01)
    assert not totals[weights == 0].any()
    np.testing.assert_allclose(totals[errors > 0.9], weights[errors > 0.9])  # always drawn
    for part in (errors < 0.001, errors >= 0.001):
        assert totals[part].sum() == pytest.approx(weights[part].sum(), rel=0.05)


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize(("table", "classes"), [(byte_table, 2), (byte_table, 3), (float_table, 3)])
def test_a_thinned_model_is_nearly_as_good_as_a_whole_one(table, classes):
    (X, y), (new, labels) = table(6000, classes=classes), table(3000, classes=classes, seed=1)
    weights = np.where(y == 1, 3.0, 1.0)
    whole = Boosting(**SMALL).fit(X, y, weights).predict_proba(new)
    model = Boosting(**SMALL, thinning=0.7)
    thinned = model.fit(X, y, weights).predict_proba(new)
    assert log_loss(labels, thinned) < 1.1 * log_loss(labels, whole)
    np.testing.assert_allclose(thinned.mean(axis=0), whole.mean(axis=0), atol=0.015)
    assert np.array_equal(model.fit(X, y, weights, threads=2).predict_proba(new), thinned)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(new), thinned)


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize("classes", [2, 3])
def test_the_stages_join_into_the_sum_of_lightgbms_scores(classes):
    X, y = byte_table(3000, classes=classes)
    model = Boosting(**SMALL, thinning=0.8)
    boosters = model.grow(X, y)
    assert all(500 < booster.train_set.num_data() < 700 for booster in boosters)
    assert sum(booster.current_iteration() for booster in boosters) == 20
    expected = sum(booster.predict(X, raw_score=True, num_threads=1) for booster in boosters)
    found = model.keep(*boosters).trees_.sums(X.astype(float))
    np.testing.assert_allclose(found.squeeze(), expected, atol=1e-12)


@pytest.mark.usefixtures("small_samples")
def test_a_rare_class_and_a_table_with_nothing_to_learn_keep_their_priors():
    X, y = np.zeros((8000, 2), np.uint8), np.arange(8000) % 2
    y[:2] = 2
    found = Boosting(n_estimators=20, thinning=0.9).fit(X, y).predict_proba(X[:1])[0]
    np.testing.assert_allclose(found, np.bincount(y) / 8000, rtol=0.15)


def test_a_small_table_is_used_whole():
    X, y = byte_table(500)
    found = Boosting(**SMALL, thinning=0.9).fit(X, y).predict_proba(X)
    assert np.array_equal(found, Boosting(**SMALL).fit(X, y).predict_proba(X))


@pytest.mark.parametrize("value", [-0.1, 1, "most"])
def test_an_impossible_share_is_refused(value):
    with pytest.raises(UserError, match="thinning must be a number, at least 0 and below 1"):
        get_learner("boosting", thinning=value)


@pytest.mark.slow
@pytest.mark.usefixtures("small_samples")
def test_a_search_can_vary_it_and_its_model_is_saved(tmp_path):
    X, y = byte_table(1500)
    frame = pd.DataFrame(X, columns=[*"abcde"]).assign(label=y)
    space = {"learner.thinning": metaopt.Choice([0.0, 0.8], default=0.8)}
    learner = get_learner("boosting", n_estimators=8)
    problem = metaopt.Problem(metaopt.Table(frame, "label"), learner, space=space)
    model = metaopt.optimize(problem, "default", tracking=False, progress=False).model
    model.save(tmp_path / "model.zip")
    loaded = metaopt.load_model(tmp_path / "model.zip").fitted
    assert loaded.estimator.thinning == 0.8
    assert np.array_equal(loaded.scores(X.astype(float)), model.fitted.scores(X.astype(float)))


def test_a_model_pickled_without_it_fits_again():
    X, y = byte_table(300)
    model = Boosting(**SMALL).fit(X, y)
    expected = model.predict_proba(X)
    del model.thinning
    assert np.array_equal(pickle.loads(pickle.dumps(model)).fit(X, y).predict_proba(X), expected)
