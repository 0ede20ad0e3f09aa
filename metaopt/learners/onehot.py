"""One-hot encoding of nominal columns, for classifiers that accept only numbers."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel_in_place
from metaopt._utils.memory import fits_in_memory
from metaopt.learners.arrays import read_only

_MISSING = -1.0  # the code of a missing-value indicator
_CHUNK_CELLS = 1 << 20
_MANY_INDICATORS = 1000  # with more, check the memory before the system ends the process


class OneHot(NamedTuple):
    """Output `i` is input `source[i]`, tested for equality with `code[i]` unless that is NaN."""

    source: NDArray[np.int64]
    code: NDArray[np.float64]
    filler: NDArray[np.float64]  # the output where the input is missing

    @classmethod
    def of(
        cls,
        X: NDArray[Any],
        nominal: NDArray[np.bool_],
        keep_missing: bool = False,
        *,
        dense: bool = True,
    ) -> "OneHot":
        """Make an indicator for each code in `X`, but only one for a column with two codes.

        Unseen codes set no indicator. Unless `keep_missing` is true, a missing number is replaced
        by its column's mean and sets a missing-value indicator. If `dense` is true, the whole
        encoded table must fit in memory.
        """
        outputs: list[tuple[int, float, float]] = []
        for j, column in enumerate(X.T):
            if nominal[j]:
                outputs += [(j, code, 0.0) for code in _indicated(column)]
            elif keep_missing:
                outputs.append((j, np.nan, np.nan))
            elif column.dtype == np.float64 and not math.isnan(total := np.add.reduce(column)):
                outputs.append((j, np.nan, total / max(len(column), 1)))  # nothing is missing
            else:
                known = column[~np.isnan(column)] if column.dtype.kind == "f" else column
                outputs.append((j, np.nan, known.mean() if len(known) else 0.0))
                if len(known) < len(column):
                    outputs.append((j, _MISSING, 1.0))
        is_wide = len(outputs) > X.shape[1] + _MANY_INDICATORS
        if dense and is_wide and not fits_in_memory(8 * len(X) * len(outputs)):
            raise MemoryError(f"a table of {len(X):,} rows and {len(outputs):,} indicators")
        source, code, filler = np.array(outputs, np.float64).T.copy()
        return cls(source.astype(np.int64), code, filler)

    def apply(self, X: NDArray[Any], dtype: Any = np.float64) -> NDArray[Any]:
        out = np.empty((len(X), len(self.source)), dtype)
        _expand(read_only(X), self.source, self.code, self.filler, out)
        return out

    def chunks(self, X: NDArray[Any]) -> list[slice]:
        """Slices of the rows of `X` that are small enough to encode at once."""
        size = max(256, _CHUNK_CELLS // len(self.source))
        return [slice(start, start + size) for start in range(0, len(X), size)]


def _indicated(column: NDArray[Any]) -> NDArray[Any]:
    if column.dtype == np.uint8:
        codes: NDArray[Any] = np.flatnonzero(np.bincount(column))
    else:
        codes = np.unique(np.nan_to_num(column, nan=_MISSING))
    if len(codes) <= 2:
        codes = np.maximum(codes[-1:], 0)
    return np.extract(codes != _MISSING, codes)


@kernel_in_place
def _expand(
    X: NDArray[Any],
    source: NDArray[np.int64],
    code: NDArray[np.float64],
    filler: NDArray[np.float64],
    out: NDArray[Any],
) -> None:
    for row in range(len(X)):
        for i in range(len(source)):
            value = np.float64(X[row, source[i]])
            if np.isnan(value):
                out[row, i] = filler[i]
            elif np.isnan(code[i]):
                out[row, i] = value
            else:
                out[row, i] = (value == code[i]) & (code[i] != _MISSING)
