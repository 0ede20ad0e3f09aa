"""Kernel ridge regression, on numbers or on class indicators with calibrated probabilities."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cholesky, lapack
from scipy.optimize import minimize

from metaopt._utils.arrays import Floats
from metaopt.learners.base import CategoricalFeatures
from metaopt.learners.dense import Centres, Similarity
from metaopt.learners.estimators import Classifier, Estimator, Regressor
from metaopt.learners.inputs import Inputs
from metaopt.learners.parameters import require_number
from metaopt.learners.predictor import probabilities
from metaopt.learners.threads import thread_limit
from metaopt.learners.training import HeldOut, Learned, Limits, TrainingSet

_BEND = 2.0
_SAMPLE_ROWS = 4000  # from which the inputs' gains and the calibration are estimated
_PILOT_CENTRES = 150
_MIXED_ROWS = 3  # in a centre


@dataclass(eq=False, repr=False)
class _Kernel(Estimator):
    """Ridge regression with an RBF kernel on indicators and standardised numbers.

    Parameters
    ----------
    alpha : float, default=0.3
        The ridge penalty, for weights with a mean of 1.
    gamma : float, default=1.0
        The kernel's coefficient, as a multiple of 1 / (the inputs' total variance).
    relevance : float, default=0.5
        An input is scaled by this power of how much a smaller model's output varies with it.
    n_landmarks : int, default=500
        The number of centres, if there are more than twice as many rows, and else one for each.
        A centre is a random mix of three neighbouring rows, so that none is a row.
    """

    _: KW_ONLY
    alpha: float = 0.3
    gamma: float = 1.0
    relevance: float = 0.5
    n_landmarks: int = 500
    categorical_features: CategoricalFeatures = None
    random_state: int = 0

    def check_parameters(self) -> None:
        super().check_parameters()
        require_number(self, "alpha", at_least=1e-6)
        require_number(self, "gamma", above=0, at_most=1000)
        require_number(self, "relevance", at_least=0, at_most=4)
        require_number(self, "n_landmarks", whole=True, at_least=1)
        require_number(self, "random_state", whole=True, at_least=0)

    def _learn(self, data: TrainingSet, limits: Limits) -> Learned:
        random, weights = (
            np.random.default_rng(self.random_state),
            data.weights / data.weights.mean(),
        )
        targets = np.eye(data.classes)[data.y] if data.classes else data.y[:, np.newaxis]
        bias = np.average(targets, axis=0, weights=weights)
        targets = targets - bias
        rows, stands_for = data.sample(max(_SAMPLE_ROWS, 4 * self.n_landmarks), random)
        shares = weights[rows] * stands_for
        inputs = Inputs.of(data.X, data.nominal, _BEND)
        with thread_limit(1):  # BLAS sums in another order on more
            sample = inputs.apply(data.X[rows])
            inputs = inputs._replace(
                gain=self._gains(sample, targets[rows], shares / shares.mean())
            )
            sample *= inputs.gain
            count = len(sample) if len(sample) <= 2 * self.n_landmarks else self.n_landmarks
            points = _centres(sample, count, random)
            ridge = _Ridge(points, self.alpha, targets.shape[1])
            for some in inputs.chunks(len(targets)):
                ridge.add(inputs.apply(data.X[some]), targets[some], weights[some])
            coefficients = ridge.solve()
            held_out = ridge.leave_one_out(sample, targets[rows], weights[rows])
            if not data.classes:
                held = HeldOut(rows, (held_out + bias).T, shares)
                return Learned(Centres(inputs, points, coefficients, bias), held)
            slope, bias = _calibrate(held_out, data.y[rows], shares)
        return Learned(Centres(inputs, points, slope * coefficients, bias))

    def _gains(self, sample: Floats, targets: Floats, weights: Floats) -> Floats:
        """The inputs' factors, with which the kernel is exp(-squared distance)."""
        variances, gains = sample.var(axis=0), np.ones(sample.shape[1])
        for _ in range(2 if self.relevance else 0):
            inputs = sample * gains / np.sqrt(variances @ gains**2 or 1)
            points = inputs[-_PILOT_CENTRES:]
            pilot = _Ridge(points, 0.3, targets.shape[1])
            pilot.add(inputs, targets, weights)
            some = inputs[:300]
            similarities, squares = Similarity(points)(some).T, np.zeros(len(gains))
            for coefficients in pilot.solve().T:
                terms = similarities * coefficients
                squares += np.square(terms @ points - terms.sum(axis=1)[:, None] * some).sum(axis=0)
            gains *= (squares / (squares.mean() or 1) + 0.001) ** (self.relevance / 2)
        return np.asarray(gains * np.sqrt(self.gamma / (variances @ gains**2 or 1)))


@dataclass(eq=False, repr=False)
class KernelClassifier(_Kernel, Classifier):
    """Its probabilities are a softmax that is fitted to the leave-one-out predictions."""

    def _upgrade(self, state: dict[str, Any]) -> Centres:
        state |= {"relevance": 0.0, "holds_rows_": True}
        one_hot = state.pop("one_hot_")
        inputs = Inputs.plain(one_hot, state["n_features_in_"])
        inputs = inputs._replace(centre=one_hot.filler, scale=state.pop("scale_"))
        return Centres(inputs, *map(state.pop, ("landmarks_", "dual_coef_", "intercept_")))


@dataclass(eq=False, repr=False)
class KernelRegressor(_Kernel, Regressor):
    """Kernel ridge regression for numbers."""


class _Ridge:
    """Kernel ridge regression within the span of some points' similarities (Nyström's method)."""

    def __init__(self, points: NDArray[Any], alpha: float, outputs: int) -> None:
        self._similarity = Similarity(points)
        self._system = np.asfortranarray(alpha * self._similarity(points.astype(np.float64)))
        self._moments = np.zeros((len(points), outputs))

    def add(self, inputs: Floats, targets: Floats, weights: Floats) -> None:
        roots = np.sqrt(weights)[:, np.newaxis]
        design = self._similarity(inputs).T
        design *= roots
        self._system = blas.dsyrk(1.0, design, 1.0, self._system, trans=1, lower=1, overwrite_c=1)
        self._moments += design.T @ (targets * roots)

    def solve(self) -> Floats:
        """Return the coefficients by point and output."""
        system = self._system
        system[np.diag_indices(len(system))] += 1e-13 * np.trace(system)  # points may coincide
        factor = cholesky(system, lower=True, overwrite_a=True, check_finite=False)
        self._root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        return np.asarray(self._root.T @ (self._root @ self._moments))

    def leave_one_out(self, inputs: Floats, targets: Floats, weights: Floats) -> Floats:
        """After `solve`, the prediction for each of these training rows without that row."""
        similarities = self._similarity(inputs).T
        design = blas.dtrmm(
            1.0, self._root, similarities, side=1, lower=1, trans_a=1, overwrite_b=1
        )
        leverage = (weights * np.einsum("ij,ij->i", design, design))[:, np.newaxis]
        fitted = design @ (self._root @ self._moments) - leverage * targets
        return np.asarray(fitted / np.maximum(1 - leverage, 1e-9))


def _centres(sample: Floats, count: int, random: np.random.Generator) -> NDArray[np.float32]:
    """Mix each of the first distinct rows with its nearest others. `sample` is in random order."""
    firsts = np.unique(
        np.einsum("ij,j->i", sample, random.random(sample.shape[1])), return_index=True
    )[1]
    pool = sample[np.sort(firsts)[: 4 * count]]
    if len(pool) < _MIXED_ROWS:
        return np.asarray(pool.mean(axis=0) + random.normal(0, 0.3, pool.shape), np.float32)
    distances = np.einsum("ij,ij->i", pool, pool) - 2 * pool[:count] @ pool.T
    centres = np.zeros_like(pool[:count])
    for shares in random.dirichlet(np.full(_MIXED_ROWS, 4.0), len(centres)).T:
        nearest = distances.argmin(axis=1)
        centres += shares[:, np.newaxis] * pool[nearest]
        distances[np.arange(len(centres)), nearest] = np.inf
    return np.asarray(centres, np.float32)


def _calibrate(scores: Floats, labels: NDArray[Any], weights: Floats) -> tuple[float, Floats]:
    """The slope and the intercepts that minimise the log loss of the scores' softmax."""
    spread = max(scores.std(), 1e-9)
    by_class = np.ascontiguousarray(scores.T / spread)
    own = labels, np.arange(len(labels))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        errors = probabilities(parameters[0] * by_class + parameters[1:, None])
        value = -weights @ np.log(errors[own] + 1e-300)
        errors[own] -= 1
        gradient = np.append((errors * by_class).sum(axis=0) @ weights, errors @ weights)
        # A weak penalty keeps the parameters finite if the scores separate the classes.
        return value + 0.05 * parameters @ parameters, gradient + 0.1 * parameters

    start = np.append(1.0, np.zeros(len(by_class)))
    bounds = [(0, None)] + [(None, None)] * len(by_class)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[0] / spread, found[1:]
