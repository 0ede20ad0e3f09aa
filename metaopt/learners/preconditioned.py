"""Logistic regression by preconditioned L-BFGS, on a table's codes in place of its indicators."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, sparse
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel
from metaopt.learners.encoding import Codes, Encoding, starts_of
from metaopt.learners.onehot import OneHot

_STEPS = 8  # of L-BFGS with the first preconditioner; later ones last longer
_SAMPLE_ROWS = 6000  # from which the Hessian is estimated
_MAX_DENSE = 1500  # with more inputs, only the Hessian's diagonal is used


class Design:
    """The one-hot table with standardised numbers and a last column of ones, never written out.

    It is the product of two sparse matrices: which *value* of each column a row has, and the
    inputs that each value sets.
    """

    def __init__(self, codes: Codes, encoding: Encoding, one_hot: OneHot) -> None:
        self._codes, self._starts = codes, starts_of(encoding.sizes + 1)
        shares = self._totals(np.ones(len(codes))) / len(codes)
        self.centre, self.scale = np.zeros(len(one_hot.source)), np.ones(len(one_hot.source))
        values, entries = [], []
        for i, (column, code, filler) in enumerate(zip(*one_hot, strict=True)):
            first, end = self._starts[column : column + 2]
            if np.isnan(code):
                numbers, share = np.append(encoding.values_of(column), filler), shares[first:end]
                seen = numbers[share > 0]
                self.centre[i] = np.clip(share @ numbers, seen.min(), seen.max())
                self.scale[i] = np.sqrt(share @ (numbers - self.centre[i]) ** 2) or 1.0
                values.append(np.arange(first, end))
                entries.append((numbers - self.centre[i]) / self.scale[i])
            else:
                missing = code < 0 or first + code >= end - 1
                values.append(np.array([end - 1 if missing else first + int(code)]))
                entries.append(np.array([filler if missing else 1.0]))
        values.append(np.arange(self._starts[1]))  # every row has one value of the first column
        entries.append(np.ones(self._starts[1]))
        self.width = len(values)
        self._inputs = sparse.csc_array(
            (np.concatenate(entries), np.concatenate(values), starts_of(list(map(len, values)))),
            shape=(self._starts[-1], self.width),
        )

    def times(self, coefficients: Floats) -> Floats:
        """`coefficients @ table.T`"""
        by_value = [self._inputs @ row for row in coefficients]
        return np.array([sum_by_row(self._codes, self._starts, each) for each in by_value])

    def summed_with(self, weights: Floats) -> Floats:
        """`weights @ table`"""
        return np.array([self._totals(row) @ self._inputs for row in weights])

    def whitener(self, curvature: Floats, ridge: Floats) -> Any:
        """A matrix W for which `W @ hessian @ W.T` is near the identity."""
        diagonal = self._totals(curvature) @ self._inputs.power(2)
        ridge = ridge + 1e-6 * diagonal + 1e-12  # indicators are collinear
        if self.width > _MAX_DENSE:
            return sparse.diags_array((diagonal + ridge) ** -0.5)
        chance = np.minimum(1, _SAMPLE_ROWS * curvature / curvature.sum())
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chance)), prepend=0))  # systematic sample
        values = self._codes[rows] + self._starts[:-1]
        roots = np.repeat(np.sqrt(curvature[rows] / chance[rows]), values.shape[1])
        chosen = sparse.csr_array(
            (roots, values.ravel(), np.arange(len(rows) + 1) * values.shape[1]),
            shape=(len(rows), self._starts[-1]),
        )
        sample = (chosen @ self._inputs).toarray()
        hessian = sample.T @ sample
        # The sample may miss a rare value, whose coefficient would then take huge steps.
        exact = np.where(np.count_nonzero(sample, axis=0) < 10, diagonal, 0)
        np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), exact) + ridge)
        lower = linalg.cholesky(hessian, lower=True)
        return linalg.solve_triangular(lower, np.eye(self.width), lower=True)

    def _totals(self, weights: Floats) -> Floats:
        return _sum_by_value(self._codes, self._starts, weights)


class _Loss:
    """The mean log loss and the penalty. Each call keeps its gradient and probabilities."""

    def __init__(self, design: Design, labels: NDArray[Any], weights: Floats, C: float) -> None:
        self._design, self.shares = design, weights / weights.sum()
        classes = np.arange(max(2, labels.max() + 1))
        self.targets = labels == (classes[1:] if len(classes) == 2 else classes)[:, np.newaxis]
        self.ridge = np.append(np.full(design.width - 1, 1 / (C * weights.sum())), 0)

    def __call__(self, coefficients: Floats) -> float:
        sums = self._design.times(coefficients)
        if len(sums) == 1:
            small = np.exp(-np.abs(sums))
            self.probabilities = np.where(sums > 0, 1, small) / (1 + small)
            losses = np.log1p(small) + np.maximum(sums, 0) - sums * self.targets
        else:
            logs = log_softmax(sums, axis=0)
            self.probabilities, losses = np.exp(logs), -logs * self.targets
        errors = (self.probabilities - self.targets) * self.shares
        self.gradient = self._design.summed_with(errors) + self.ridge * coefficients
        return float((losses @ self.shares).sum() + (self.ridge * coefficients**2).sum() / 2)


def solve(
    design: Design, labels: NDArray[Any], weights: Floats, C: float, tol: float, max_iter: int
) -> tuple[Floats, int]:
    """Minimise scikit-learn's objective. Returns the coefficients and the number of iterations.

    Correlated and rare inputs make plain L-BFGS take hundreds of steps. Here it works on
    coefficients whitened by an estimate of the Hessian, which is renewed every few steps.
    """
    loss = _Loss(design, labels, weights, C)
    coefficients = np.zeros((len(loss.targets), design.width))
    loss(coefficients)

    def whitened(step: Floats, whitener: Any) -> tuple[float, Floats]:
        value = loss(coefficients + step.reshape(coefficients.shape) @ whitener)
        return value, (loss.gradient @ whitener.T).ravel()

    def stop_if_converged(_: Floats) -> None:
        if np.abs(loss.gradient).max() <= tol:
            raise StopIteration

    done = 0
    while np.abs(loss.gradient).max() > tol:
        if done >= max_iter:
            message = f"logistic regression did not converge in {done} steps. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
            break
        variance = (loss.probabilities * (1 - loss.probabilities)).mean(axis=0)
        whitener = design.whitener((variance + 1e-12) * loss.shares, loss.ridge)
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
        if found.nit < steps:  # converged, or rounding error allows no further progress
            break
    return coefficients, done


@kernel
def sum_by_row(codes: Codes, starts: NDArray[np.int64], by_value: Floats) -> Floats:
    """For each row, the sum over its columns j of `by_value[starts[j] + code]`."""
    sums = np.empty(len(codes))
    for row in range(len(codes)):
        total = 0.0
        for j in range(codes.shape[1]):
            total += by_value[np.uint64(starts[j]) + np.uint64(codes[row, j])]
        sums[row] = total
    return sums


@kernel
def _sum_by_value(codes: Codes, starts: NDArray[np.int64], weights: Floats) -> Floats:
    totals = np.zeros(starts[-1])
    for row in range(len(codes)):
        weight = weights[row]
        for j in range(codes.shape[1]):
            totals[np.uint64(starts[j]) + np.uint64(codes[row, j])] += weight
    return totals
