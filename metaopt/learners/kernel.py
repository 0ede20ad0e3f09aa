"""Kernel ridge regression on class indicators, with calibrated probabilities."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cholesky, lapack
from scipy.optimize import minimize
from scipy.special import softmax

from metaopt._utils.arrays import Floats
from metaopt.learners.base import CategoricalFeatures, CodedClassifier, check_arrays, within
from metaopt.learners.onehot import OneHot
from metaopt.learners.parameters import require_number
from metaopt.learners.threads import thread_limit

_CHUNK = 1024  # rows whose similarities are held at once


@dataclass(eq=False, repr=False)
class KernelClassifier(CodedClassifier):
    """Ridge regression with an RBF kernel on indicators and standardised numbers.

    Parameters
    ----------
    alpha : float, default=0.3
        The ridge penalty, for weights with a mean of 1.
    gamma : float, default=1.0
        The kernel's coefficient, as a multiple of 1 / (the encoded table's total variance).
    n_landmarks : int, default=500
        With more than twice as many rows, the kernel is approximated on this many (Nyström).
    categorical_features : mask, indices or column names, default=None
        The nominal columns. Columns of strings or categories are always nominal.
    random_state : int, default=0
        The seed for drawing the landmarks.
    """

    _: KW_ONLY
    alpha: float = 0.3
    gamma: float = 1.0
    n_landmarks: int = 500
    categorical_features: CategoricalFeatures = None
    random_state: int = 0

    def check_parameters(self) -> None:
        """Raise `UserError` if a parameter is invalid."""
        require_number(self, "alpha", at_least=1e-6)
        require_number(self, "gamma", above=0, at_most=1000)
        require_number(self, "n_landmarks", whole=True, at_least=1)
        require_number(self, "random_state", whole=True, at_least=0)

    def check_stored(self) -> None:
        """Raise `ValueError` if the arrays loaded from a model file are inconsistent."""
        super().check_stored()
        check_arrays(
            "landmarks",
            [a.shape == self.landmarks_.shape[1:] for a in (*self.one_hot_, self.scale_)],
            within(self.one_hot_.source, self.n_features_in_),
            self.dual_coef_.shape == (len(self.landmarks_), len(self.classes_)),
        )

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve the regression, and calibrate it on its leave-one-out predictions.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Only the ratios of the weights matter.

        Returns
        -------
        self
        """
        self.check_parameters()
        _, labels, weights = self._training(X, y, sample_weight)
        kept = weights > 0
        table, labels, weights = self._queries(X)[kept], labels[kept], weights[kept]
        weights = weights / weights.mean()
        is_exact = len(table) <= 2 * self.n_landmarks
        rng = np.random.default_rng(self.random_state)
        self._place(
            table, table if is_exact else rng.choice(table, self.n_landmarks, replace=False)
        )
        targets = np.eye(len(self.classes_))[labels]
        targets -= np.average(targets, axis=0, weights=weights)
        with thread_limit(1):  # BLAS sums in another order on more
            solve = self._solve_exactly if is_exact else self._solve_on_landmarks
            coefficients, held_out = solve(table, targets, weights)
            slope, self.intercept_ = _calibrate(held_out, labels, weights)
        self.dual_coef_ = slope * coefficients
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes), in the order of `classes_`
        """
        table = self._queries(X)
        with thread_limit(1):
            sums = [self._similarities(table[rows]) @ self.dual_coef_ for rows in _chunks(table)]
        return np.asarray(softmax(np.concatenate(sums) + self.intercept_, axis=1))

    def _place(self, table: NDArray[Any], landmarks: NDArray[Any]) -> None:
        """Scale the columns so that the kernel is exp(-squared distance)."""
        self.one_hot_ = one_hot = OneHot.of(table, self.encoding_.nominal)
        self.scale_ = np.ones(len(one_hot.source))
        for output in np.flatnonzero(np.isnan(one_hot.code)):
            column = np.nan_to_num(table[:, one_hot.source[output]], nan=one_hot.filler[output])
            spread = column.std()
            self.scale_[output] = 1 / spread if spread > 1e-12 * np.abs(column).max() else 0
        variance = self._points(landmarks).var(axis=0).sum()
        self.scale_ *= np.sqrt(self.gamma / (variance if variance > 1e-12 else 1))
        self.landmarks_ = self._points(landmarks)

    def _points(self, table: NDArray[Any]) -> Floats:
        return np.asarray((self.one_hot_.apply(table) - self.one_hot_.filler) * self.scale_)

    def _similarities(self, table: NDArray[Any]) -> Floats:
        return _rbf(self._points(table), self.landmarks_)

    def _solve_exactly(
        self, table: NDArray[Any], targets: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Return the coefficients and the leave-one-out predictions."""
        system = self._similarities(table)
        system[np.diag_indices(len(table))] += self.alpha / np.maximum(weights, 1e-100)
        root = _inverse_root(system)
        coefficients = root.T @ (root @ targets)
        return coefficients, targets - coefficients / np.einsum("ij,ij->j", root, root)[:, None]

    def _solve_on_landmarks(
        self, table: NDArray[Any], targets: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        system = self.alpha * _rbf(self.landmarks_, self.landmarks_)
        moments = np.zeros((len(system), targets.shape[1]))
        roots = np.sqrt(weights)[:, None]
        for rows in _chunks(table):
            design = self._similarities(table[rows]) * roots[rows]
            system += design.T @ design
            moments += design.T @ (targets[rows] * roots[rows])
        system[np.diag_indices(len(system))] += 1e-13 * np.trace(system)  # landmarks may coincide
        root = _inverse_root(system)
        projected, held_out = root @ moments, np.empty_like(targets)
        for rows in _chunks(table):
            design = self._similarities(table[rows]) @ root.T
            leverage = (weights[rows] * np.einsum("ij,ij->i", design, design))[:, None]
            fitted = design @ projected - leverage * targets[rows]
            held_out[rows] = fitted / np.maximum(1 - leverage, 1e-9)
        return root.T @ projected, held_out


def _chunks(table: NDArray[Any]) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, len(table), _CHUNK)]


def _rbf(points: Floats, landmarks: Floats) -> Floats:
    exponents = points @ (2 * landmarks.T)
    exponents -= np.square(points).sum(axis=1, keepdims=True)
    exponents -= np.square(landmarks).sum(axis=1)
    # Products of much smaller similarities would be subnormal numbers, which are slow.
    return np.asarray(np.exp(exponents.clip(-40, 0, out=exponents), out=exponents))


def _inverse_root(system: Floats) -> Floats:
    """The triangular R for which R.T @ R is the inverse of `system`, which is overwritten."""
    factor = cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def _calibrate(scores: Floats, labels: NDArray[Any], weights: Floats) -> tuple[float, Floats]:
    """The slope and the intercepts that minimise the log loss of the scores' softmax."""
    spread = max(scores.std(), 1e-9)
    by_class = np.ascontiguousarray(scores.T / spread)
    own = labels, np.arange(len(labels))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        errors = softmax(parameters[0] * by_class + parameters[1:, None], axis=0)
        value = -weights @ np.log(errors[own] + 1e-300)
        errors[own] -= 1
        gradient = np.append((errors * by_class).sum(axis=0) @ weights, errors @ weights)
        # A weak penalty keeps the parameters finite if the scores separate the classes.
        return value + 0.05 * parameters @ parameters, gradient + 0.1 * parameters

    start = np.append(1.0, np.zeros(len(by_class)))
    bounds = [(0, None)] + [(None, None)] * len(by_class)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[0] / spread, found[1:]
