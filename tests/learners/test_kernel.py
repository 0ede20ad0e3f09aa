import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

from metaopt.learners import kernel
from metaopt.learners.kernel import KernelClassifier, KernelRegressor
from tests.learners.tables import NOMINAL, float_table


def test_fits_and_leave_one_out_predictions_are_scikit_learns():
    rng = np.random.default_rng(0)
    X, points, y = rng.normal(size=(600, 3)), rng.normal(size=(12, 3)), rng.normal(size=(600, 2))
    weights = rng.uniform(0.2, 2, 600)
    ridge = kernel._Ridge(points, 0.2, 2)
    ridge.add(X, y, weights)
    found = rbf_kernel(X, points, 1) @ ridge.solve()
    inputs = Nystroem(gamma=1, n_components=12).fit(points).transform(X)
    peer = Ridge(0.2, fit_intercept=False)
    np.testing.assert_allclose(found, peer.fit(inputs, y, weights).predict(inputs), atol=1e-7)
    for row, held_out in enumerate(ridge.leave_one_out(X[:5], y[:5], weights[:5])):
        rest = np.arange(600) != row
        peer.fit(inputs[rest], y[rest], weights[rest])
        np.testing.assert_allclose(held_out, peer.predict(inputs[[row]])[0], atol=1e-7)


@pytest.mark.parametrize(("rows", "copies"), [(200, 1), (50, 4), (2, 20)])
def test_no_centre_is_a_row(rows, copies):
    X = np.random.default_rng(0).normal(size=(rows, 4)).repeat(copies, axis=0)
    core = KernelClassifier().fit(X, X[:, 0] > np.median(X[:, 0])).predictor_.core
    distances = cdist(core.points, np.unique(core.inputs.apply(X), axis=0))
    distances.sort(axis=1)
    assert np.median(distances[:, 0] / distances[:, 1]) > 0.2 and distances.min() > 1e-3


def test_useless_columns_lose_their_say():
    X = np.random.default_rng(0).normal(size=(1000, 20))
    y = np.sin(2 * X[:, 0]) * X[:, 1]
    scores = [
        KernelRegressor(relevance=r).fit(X[:500], y[:500]).score(X[500:], y[500:]) for r in (0, 1)
    ]
    assert scores[0] < 0.3 < 0.6 < scores[1]


@pytest.mark.parametrize("landmarks", [500, 100])
def test_a_model_that_memorises_noise_predicts_about_the_prior(landmarks):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2300, 6)), rng.random(2300) < 0.2
    model = KernelClassifier(alpha=1e-3, gamma=5, n_landmarks=landmarks).fit(X[:300], y[:300])
    assert log_loss(y[300:], model.predict_proba(X[300:])) < log_loss(y, [0.2] * 2300) + 0.02


@pytest.mark.parametrize("landmarks", [500, 20])
@pytest.mark.parametrize(("alpha", "gamma"), [(1e-6, 1e-3), (1e-6, 1e3), (1e6, 1)])
def test_repeated_rows_and_extreme_values_give_probabilities(alpha, gamma, landmarks):
    X, y = float_table(10, classes=3)
    X, y = np.tile(X, (10, 1)), np.tile(y, 10)
    X[:, 1], X[:, 4] = np.nan, 0.1
    model = KernelClassifier(alpha=alpha, gamma=gamma, n_landmarks=landmarks)
    model.set_params(categorical_features=NOMINAL).fit(X, y, 1e-3 ** np.arange(100) * (y > 0))
    np.testing.assert_allclose(model.predict_proba(float_table(50, seed=1)[0]).sum(axis=1), 1)
