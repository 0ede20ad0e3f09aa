"""Nominal codes as indicator columns, for classifiers that know only numbers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.jit import kernel


class OneHot(NamedTuple):
    """Output `i` is input `source[i]`, tested for equality with `code[i]` unless that is NaN."""

    source: NDArray[np.int64]
    code: NDArray[np.float64]

    @classmethod
    def of(cls, X: NDArray[Any], nominal: NDArray[np.bool_]) -> "OneHot":
        """An indicator for each code in X, but one for a pair. Other codes set no indicator."""
        codes = [
            _indicated(X[:, j]) if is_nominal else [np.nan] for j, is_nominal in enumerate(nominal)
        ]
        source = np.repeat(np.arange(len(codes), dtype=np.int64), [len(some) for some in codes])
        return cls(source, np.concatenate(codes).astype(np.float64))

    def apply(self, X: NDArray[Any], dtype: Any = np.float64) -> NDArray[Any]:
        out = np.empty((len(X), len(self.source)), dtype)
        _expand(np.ascontiguousarray(X), self.source, self.code, out)
        return out


def _indicated(column: NDArray[Any]) -> NDArray[Any]:
    if column.dtype == np.uint8:
        codes: NDArray[Any] = np.flatnonzero(np.bincount(column))
    else:
        codes = np.unique(np.nan_to_num(column, nan=-1))
    if len(codes) <= 2:
        return np.maximum(codes[-1:], 0)
    return codes[codes >= 0]


@kernel
def _expand(
    X: NDArray[Any], source: NDArray[np.int64], code: NDArray[np.float64], out: NDArray[Any]
) -> None:
    for row in range(len(X)):
        for i in range(len(source)):
            value = np.float64(X[row, source[i]])
            out[row, i] = value if np.isnan(code[i]) else np.float64(value == code[i])
