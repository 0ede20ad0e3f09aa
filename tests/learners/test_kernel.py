import numpy as np
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from metaopt.learners import kernel
from metaopt.learners.kernel import KernelClassifier
from tests.learners.tables import NOMINAL, float_table


@pytest.mark.parametrize("landmarks", [20, 12])
def test_fits_and_leave_one_out_predictions_are_scikit_learns(landmarks, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(50, [1, 9, 0.01], (40, 3)), rng.integers(3, size=40)
    weights = rng.dirichlet(np.ones(40)) * 40
    seen = []
    monkeypatch.setattr(kernel, "_CHUNK", 16)
    monkeypatch.setattr(kernel, "_calibrate", lambda s, *_: seen.append(s) or (1, np.zeros(3)))
    model = KernelClassifier(alpha=0.2, gamma=2, n_landmarks=landmarks).fit(X, y, 7 * weights)

    inputs, targets = scale(X), np.eye(3)[y] - np.bincount(y, weights) / 40
    peer = KernelRidge(0.2, kernel="rbf", gamma=2 / 3)
    if landmarks < 20:
        chosen = model.landmarks_ / model.scale_ / X.std(axis=0)
        inputs = (
            Nystroem(gamma=2 / chosen.var(axis=0).sum(), n_components=12)
            .fit(chosen)
            .transform(inputs)
        )
        peer = Ridge(0.2, fit_intercept=False)
    logs = np.log(model.predict_proba(X))
    expected = peer.fit(inputs, targets, weights).predict(inputs)
    np.testing.assert_allclose(logs - logs.mean(axis=1, keepdims=True), expected, atol=1e-7)
    for row in range(0, 40, 5):
        rest = np.arange(40) != row
        peer.fit(inputs[rest], targets[rest], weights[rest])
        np.testing.assert_allclose(seen[0][row], peer.predict(inputs[[row]])[0], atol=1e-7)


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


@pytest.mark.slow
def test_scikit_learns_checks():
    expected = {"check_sample_weight_equivalence_on_dense_data": "a row is left out as a whole"}
    check_estimator(KernelClassifier(), expected_failed_checks=expected, on_skip=None)
