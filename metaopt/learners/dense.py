"""The fitted forms of the linear, neural and kernel learners, and prediction with them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel_in_place
from metaopt.learners.arrays import check_arrays, read_only
from metaopt.learners.inputs import Inputs
from metaopt.learners.predictor import Matrix
from metaopt.learners.threads import thread_limit

_BLOCK = 128  # rows


class Layers(NamedTuple):
    """Linear maps with rectifiers between them. A linear model has one."""

    inputs: Inputs
    weights: list[NDArray[Any]]  # each by output and input
    biases: list[NDArray[Any]]

    def outputs(self, X: Matrix) -> Floats:
        if X.dtype == np.uint8 and len(self.weights) == 1 and len(X) > 1000:
            return self._sums_of_bytes(read_only(X))
        return _in_blocks(self._forward, self.inputs, X, self.weights[0].dtype)

    def _forward(self, values: NDArray[Any]) -> NDArray[Any]:
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = (np.maximum(values, 0, out=values) if depth else values) @ weights.T
            values += bias
        return values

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
    weights: NDArray[Any]  # by point and output; similarities are computed in their precision
    bias: Floats

    def outputs(self, X: Matrix) -> Floats:
        similarity = Similarity(self.points, self.weights.dtype)
        sums = _in_blocks(lambda rows: similarity(rows) @ self.weights, self.inputs, X, np.float64)
        return np.asarray(sums + self.bias[:, np.newaxis])

    def check(self, columns: int) -> int:
        check_arrays(
            "centres",
            self.points.shape[1] == self.inputs.check(columns),
            self.weights.shape == (len(self.points), len(self.bias)),
        )
        return len(self.bias)


class Similarity:
    """exp(-squared distance) of each row to each of the points."""

    def __init__(self, points: NDArray[Any], dtype: DTypeLike = np.float64) -> None:
        points = points.astype(np.float64)
        squares = np.einsum("ij,ij->i", points, points)
        self._terms = np.vstack([2 * points.T, -squares, np.full(len(points), -1.0)], dtype=dtype)

    def __call__(self, rows: Floats) -> Floats:
        squares = np.einsum("ij,ij->i", rows, rows)
        extended = np.column_stack([rows, np.ones(len(rows)), squares])
        exponents = extended.astype(self._terms.dtype, copy=False) @ self._terms
        # Products of much smaller similarities would be subnormal numbers, which are slow.
        return np.asarray(np.exp(exponents.clip(-40, 0, out=exponents), out=exponents))


def _in_blocks(
    function: Callable[[NDArray[Any]], NDArray[Any]], inputs: Inputs, X: Matrix, dtype: DTypeLike
) -> Floats:
    """All blocks have one shape, so that rounding does not depend on the other rows in a batch."""
    block, parts = np.zeros((_BLOCK, len(inputs.scale)), dtype), []
    with thread_limit(1):  # BLAS sums in another order on more
        for rows in inputs.chunks(len(X)):
            values = inputs.apply(X[rows])
            for start in range(0, len(values), _BLOCK):
                size = min(_BLOCK, len(values) - start)
                block[:size] = values[start : start + size]
                parts.append(function(block)[:size])
    return np.concatenate(parts, dtype=np.float64).T


@kernel_in_place
def sum_by_row(codes: NDArray[Any], starts: NDArray[np.int64], terms: Floats, sums: Floats) -> None:
    """For each row, write the sum over its columns j of `terms[starts[j] + code]`."""
    for row in range(len(codes)):
        total = 0.0
        for j in range(codes.shape[1]):
            total += terms[np.uint64(starts[j]) + np.uint64(codes[row, j])]
        sums[row] = total
