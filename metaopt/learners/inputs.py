"""A table as standardised numbers and indicators, for the learners that are not trees."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.learners.arrays import check_arrays, within
from metaopt.learners.onehot import OneHot
from metaopt.learners.predictor import Matrix

_CHUNK = 256  # rows
_GAP = 10  # an outlier is so many times as far from the median as any other value
_FARTHEST = 1e15  # in standard deviations; its square still fits in 32 bits


class Inputs(NamedTuple):
    """Input `i` is `(one_hot[i] - centre[i]) * scale[i]`, then bent, then times `gain[i]`."""

    fences: Floats  # each column's low and high; a value beyond them counts as missing
    one_hot: OneHot
    centre: Floats
    scale: Floats
    bend: float  # from about this size, a number grows only logarithmically; 0 for never
    gain: Floats

    @classmethod
    def of(cls, X: Matrix, nominal: NDArray[np.bool_], bend: float) -> "Inputs":
        fences = outlier_fences(X, nominal)
        X = without_outliers(X, fences)
        one_hot = OneHot.of(X, nominal, dense=False)
        scale = np.ones(len(one_hot.source))
        centre = np.where(np.isnan(one_hot.code), one_hot.filler, 0)
        for i in np.flatnonzero(np.isnan(one_hot.code)):
            column = X[:, one_hot.source[i]]
            known = column[column == column]
            largest = np.abs(known - centre[i]).max() if len(known) and np.ptp(known) else 0
            squares = np.square((known - centre[i]) / (largest or 1)).sum()
            spread = largest * np.sqrt(squares / len(column))
            scale[i] = 1 / spread if spread > 1e-305 else 0
        return cls(fences, one_hot, centre, scale, bend, np.ones(len(scale)))

    @classmethod
    def plain(cls, one_hot: OneHot, columns: int) -> "Inputs":
        """The outputs of `one_hot` as they are."""
        ones = np.ones(len(one_hot.source))
        return cls(_no_fences(columns), one_hot, 0 * ones, ones, 0.0, ones)

    def apply(self, X: Matrix) -> Floats:
        inputs = self.one_hot.apply(without_outliers(X, self.fences))
        inputs -= self.centre
        inputs *= self.scale
        inputs.clip(-_FARTHEST, _FARTHEST, out=inputs)
        if self.bend:
            numeric = np.flatnonzero(np.isnan(self.one_hot.code))
            inputs[:, numeric] = self.bend * np.arcsinh(inputs[:, numeric] / self.bend)
        inputs *= self.gain
        return np.asarray(inputs)

    def chunks(self, rows: int) -> list[slice]:
        """Slices of rows that are small enough for the cache."""
        return [slice(start, start + _CHUNK) for start in range(0, rows, _CHUNK)]

    def check(self, columns: int) -> int:
        """Return the number of inputs."""
        arrays = *self.one_hot, self.centre, self.gain
        check_arrays(
            "inputs",
            self.fences.shape == (2, columns),
            [array.shape == self.scale.shape for array in arrays],
            within(self.one_hot.source, columns),
        )
        return len(self.scale)


def outlier_fences(X: Matrix, nominal: NDArray[np.bool_]) -> Floats:
    """Fence off values beyond a wide gap, such as 99999 for "unknown", however many rows have them.

    A long tail has no such gap, and is left alone.
    """
    fences = _no_fences(X.shape[1])
    for j in np.flatnonzero(~nominal) if X.dtype != np.uint8 else ():
        values = np.unique(X[:, j])
        values = values[values == values] / 2  # so that differences do not overflow
        if len(values) < 4:
            continue
        middle = values[(len(values) - 1) // 2]
        outer = np.sort(np.abs(values - middle))[max(2, 4 * len(values) // 5 - 1) :]
        if len(gaps := np.flatnonzero(outer[1:] / _GAP > outer[:-1])):
            reach = 3 * outer[gaps[0]]
            fences[:, j] = 2 * (middle - reach), 2 * (middle + reach)
    return fences


def _no_fences(columns: int) -> Floats:
    return np.repeat([[-np.inf], [np.inf]], columns, axis=1)


def without_outliers(X: Matrix, fences: Floats) -> NDArray[Any]:
    low, high = fences
    return X if np.isinf(high).all() else np.where((low > X) | (high < X), np.nan, X)
