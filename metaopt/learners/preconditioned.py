"""Linear models by preconditioned L-BFGS."""

import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, sparse
from sklearn.exceptions import ConvergenceWarning

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel_in_place
from metaopt.learners.arrays import starts_of
from metaopt.learners.dense import sum_by_row
from metaopt.learners.encoding import Codes, encode
from metaopt.learners.inputs import Inputs, without_outliers
from metaopt.learners.predictor import Matrix
from metaopt.learners.training import TrainingSet

_STEPS = 8  # of L-BFGS with the first preconditioner; later ones last longer
_SAMPLE_ROWS = 6000  # from which the Hessian is estimated
_MAX_DENSE = 1500  # with more inputs, only the Hessian's diagonal is used


class Design(ABC):
    """The inputs of the training rows, and a last column of ones."""

    width: int

    @staticmethod
    def of(X: Matrix, inputs: Inputs) -> "Design":
        is_compact = X.dtype != np.uint8 and len(inputs.scale) <= 3 * X.shape[1] + 50
        return (_Dense if is_compact else _Coded)(X, inputs)

    @abstractmethod
    def times(self, coefficients: Floats) -> Floats:
        """`coefficients @ table.T`"""

    @abstractmethod
    def summed_with(self, weights: Floats) -> Floats:
        """`weights @ table`"""

    @abstractmethod
    def _squares(self, weights: Floats) -> Floats:
        """`weights @ table**2`"""

    @abstractmethod
    def _rows(self, rows: NDArray[np.intp]) -> Floats:
        """`table[rows]`"""

    def whitener(self, curvature: Floats, ridge: Floats) -> Any:
        """A matrix W for which `W @ hessian @ W.T` is near the identity."""
        diagonal = self._squares(curvature)
        ridge = ridge + 1e-6 * diagonal + 1e-12  # indicators are collinear
        if self.width > _MAX_DENSE:
            return sparse.diags_array((diagonal + ridge) ** -0.5)
        chance = np.minimum(1, _SAMPLE_ROWS * curvature / curvature.sum())
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chance)), prepend=0))  # systematic sample
        sample = self._rows(rows) * np.sqrt(curvature[rows] / chance[rows])[:, np.newaxis]
        hessian = sample.T @ sample
        # The sample may miss a rare value, whose coefficient would then take huge steps.
        exact = np.where(np.count_nonzero(sample, axis=0) < 10, diagonal, 0)
        np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), exact) + ridge)
        lower = linalg.cholesky(hessian, lower=True)
        return linalg.solve_triangular(lower, np.eye(self.width), lower=True)


class _Dense(Design):
    def __init__(self, X: Matrix, inputs: Inputs) -> None:
        self.width = len(inputs.scale) + 1
        self._table = np.ones((len(X), self.width))
        for rows in inputs.chunks(len(X)):
            self._table[rows, :-1] = inputs.apply(X[rows])

    def times(self, coefficients: Floats) -> Floats:
        return coefficients @ self._table.T

    def summed_with(self, weights: Floats) -> Floats:
        return weights @ self._table

    def _squares(self, weights: Floats) -> Floats:
        return np.asarray(np.einsum("i,ij,ij->j", weights, self._table, self._table))

    def _rows(self, rows: NDArray[np.intp]) -> Floats:
        return self._table[rows]


class _Coded(Design):
    """A table of bytes, or one with many indicators, is never written out.

    It is the product of two sparse matrices: which *value* of each column a row has, and the
    inputs that each value sets.
    """

    def __init__(self, X: Matrix, inputs: Inputs) -> None:
        X = without_outliers(X, inputs.fences)
        codes, encoding = encode(X, np.zeros(X.shape[1], np.bool_))
        self._codes, self._starts = codes, starts_of(encoding.sizes + 1)
        values, entries = [], []
        for i, (column, code, filler) in enumerate(zip(*inputs.one_hot, strict=True)):
            first, known = self._starts[column], encoding.values_of(column)
            if np.isnan(code):
                own = (np.append(known, filler) - inputs.centre[i]) * inputs.scale[i]
            else:
                own = np.append((known == code) & (code >= 0), filler) * 1.0
            values.append(first + np.flatnonzero(own))
            entries.append(own[own != 0])
        values.append(np.arange(self._starts[1]))  # every row has one value of the first column
        entries.append(np.ones(self._starts[1]))
        self.width = len(values)
        self._inputs = sparse.csc_array(
            (np.concatenate(entries), np.concatenate(values), starts_of(list(map(len, values)))),
            shape=(self._starts[-1], self.width),
        )

    def times(self, coefficients: Floats) -> Floats:
        sums = np.empty((len(coefficients), len(self._codes)))
        for row, own in zip(coefficients, sums, strict=True):
            sum_by_row(self._codes, self._starts, self._inputs @ row, own)
        return sums

    def summed_with(self, weights: Floats) -> Floats:
        return np.array([self._totals(row) @ self._inputs for row in weights])

    def _squares(self, weights: Floats) -> Floats:
        return np.asarray(self._totals(weights) @ self._inputs.power(2))

    def _rows(self, rows: NDArray[np.intp]) -> Floats:
        values = self._codes[rows] + self._starts[:-1]
        chosen = sparse.csr_array(
            (np.ones(values.size), values.ravel(), np.arange(len(rows) + 1) * values.shape[1]),
            shape=(len(rows), self._starts[-1]),
        )
        return np.asarray((chosen @ self._inputs).toarray())

    def _totals(self, weights: Floats) -> Floats:
        totals = np.zeros(self._starts[-1])
        _sum_by_value(self._codes, self._starts, weights, totals)
        return totals


class _Objective:
    """The mean loss and the penalty. Each call keeps its gradient and curvatures."""

    def __init__(self, design: Design, data: TrainingSet, C: float) -> None:
        self._design, self._data, self.shares = design, data, data.weights / data.weights.sum()
        self.ridge = np.append(np.full(design.width - 1, 1 / (C * data.weights.sum())), 0)

    def __call__(self, coefficients: Floats) -> float:
        sums, loss, targets = self._design.times(coefficients), self._data.loss, self._data.targets
        errors, self.curvatures = loss.slopes(sums, targets)
        self.gradient = self.ridge * coefficients - self._design.summed_with(errors * self.shares)
        penalty = (self.ridge * coefficients**2).sum() / 2
        return float(loss.values(sums, targets) @ self.shares + penalty)


def solve(
    design: Design, data: TrainingSet, C: float, tol: float, max_iter: int
) -> tuple[Floats, int]:
    """Minimise scikit-learn's objective. Returns the coefficients and the number of iterations.

    Correlated and rare inputs make plain L-BFGS take hundreds of steps. Here it works on
    coefficients whitened by an estimate of the Hessian, which is renewed every few steps.
    """
    loss = _Objective(design, data, C)
    coefficients = np.zeros((len(data.targets), design.width))
    coefficients[:, -1] = data.constant
    lowest = loss(coefficients)

    def whitened(step: Floats, whitener: Any) -> tuple[float, Floats]:
        value = loss(coefficients + step.reshape(coefficients.shape) @ whitener)
        return value, (loss.gradient @ whitener.T).ravel()

    def stop_if_converged(_: Floats) -> None:
        if np.abs(loss.gradient).max() <= tol:
            raise StopIteration

    done = 0
    while np.abs(loss.gradient).max() > tol:
        if done >= max_iter:
            message = f"the linear model did not converge in {done} steps. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
            break
        whitener = design.whitener((loss.curvatures.mean(axis=0) + 1e-12) * loss.shares, loss.ridge)
        steps = min(max(_STEPS, done // 2), max_iter - done)
        found = optimize.minimize(
            whitened,
            np.zeros(coefficients.size),
            (whitener,),
            method="L-BFGS-B",
            jac=True,
            callback=stop_if_converged,
            options={"maxiter": steps, "gtol": 0, "ftol": 1e-15},
        )
        coefficients += found.x.reshape(coefficients.shape) @ whitener
        done += found.nit
        if found.nit < steps or found.fun > lowest - tol / 10:  # converged, or nearly stalled
            break
        lowest = found.fun
    return coefficients, done


@kernel_in_place
def _sum_by_value(codes: Codes, starts: NDArray[np.int64], weights: Floats, totals: Floats) -> None:
    for row in range(len(codes)):
        weight = weights[row]
        for j in range(codes.shape[1]):
            totals[np.uint64(starts[j]) + np.uint64(codes[row, j])] += weight
