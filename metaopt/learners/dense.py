"""The fitted forms of the linear, neural and kernel learners, and prediction with them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel_in_place
from metaopt.learners.arrays import check_arrays, read_only
from metaopt.learners.inputs import Inputs
from metaopt.learners.predictor import Matrix
from metaopt.learners.threads import thread_limit


class Layers(NamedTuple):
    """Linear maps with rectifiers between them. A linear model has one."""

    inputs: Inputs
    weights: list[NDArray[Any]]  # each by output and input
    biases: list[NDArray[Any]]

    def outputs(self, X: Matrix) -> Floats:
        if X.dtype == np.uint8 and len(self.weights) == 1 and len(X) > 1000:
            return self._sums_of_bytes(read_only(X))
        layers = [(w.astype(float), b) for w, b in zip(self.weights, self.biases, strict=True)]

        def forward(rows: Floats) -> Floats:
            values = rows.T
            for depth, (weights, bias) in enumerate(layers):
                values = weights @ (np.maximum(values, 0, out=values) if depth else values)
                values += bias[:, np.newaxis]
            return values

        return _in_chunks(forward, self.inputs, X)

    def _sums_of_bytes(self, X: Matrix) -> Floats:
        """Look up what each byte adds to a sum, in place of writing out its indicators."""
        every_byte = self.inputs.apply(np.arange(256.0).repeat(X.shape[1]).reshape(256, -1)).T
        sums, starts = np.empty((len(self.biases[0]), len(X))), 256 * np.arange(X.shape[1])
        for own, weights in zip(sums, self.weights[0], strict=True):
            terms = np.zeros((X.shape[1], 256))
            np.add.at(terms, self.inputs.one_hot.source, weights[:, np.newaxis] * every_byte)
            sum_by_row(X, starts, terms.ravel(), own)
        return np.asarray(sums + self.biases[0][:, np.newaxis])

    def check(self, columns: int) -> int:
        width = self.inputs.check(columns)
        for weights, bias in zip(self.weights, self.biases, strict=True):
            check_arrays("coefficients", weights.shape == (len(bias), width))
            width = len(bias)
        return width


class Centres(NamedTuple):
    """A weighted sum of the similarities of a row's inputs to some points."""

    inputs: Inputs
    points: NDArray[Any]
    weights: Floats  # by point and output
    bias: Floats

    def outputs(self, X: Matrix) -> Floats:
        similarity = Similarity(self.points)
        sums = _in_chunks(lambda rows: self.weights.T @ similarity(rows), self.inputs, X)
        return np.asarray(sums + self.bias[:, np.newaxis])

    def check(self, columns: int) -> int:
        check_arrays(
            "centres",
            self.points.shape[1] == self.inputs.check(columns),
            self.weights.shape == (len(self.points), len(self.bias)),
        )
        return len(self.bias)


class Similarity:
    """exp(-squared distance) by point and row."""

    def __init__(self, points: NDArray[Any]) -> None:
        points = points.astype(np.float64)
        squares = np.einsum("ij,ij->i", points, points)
        self._terms = np.column_stack([2 * points, -squares, -np.ones(len(points))])

    def __call__(self, rows: Floats) -> Floats:
        squares = np.einsum("ij,ij->i", rows, rows)
        extended = np.vstack([rows.T, np.ones(len(rows)), squares])
        exponents = self._terms @ extended
        # Products of much smaller similarities would be subnormal numbers, which are slow.
        return np.asarray(np.exp(exponents.clip(-40, 0, out=exponents), out=exponents))


def _in_chunks(function: Callable[[Floats], Floats], inputs: Inputs, X: Matrix) -> Floats:
    """Single precision would be faster, but a row's rounding depends on its place in a batch."""
    with thread_limit(1):  # BLAS sums in another order on more
        return np.hstack([function(inputs.apply(X[rows])) for rows in inputs.chunks(len(X))])


@kernel_in_place
def sum_by_row(codes: NDArray[Any], starts: NDArray[np.int64], terms: Floats, sums: Floats) -> None:
    """For each row, write the sum over its columns j of `terms[starts[j] + code]`."""
    for row in range(len(codes)):
        total = 0.0
        for j in range(codes.shape[1]):
            total += terms[np.uint64(starts[j]) + np.uint64(codes[row, j])]
        sums[row] = total
