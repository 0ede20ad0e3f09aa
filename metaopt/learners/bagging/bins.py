"""Reducing a table to columns of 64 bins."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.base import are_starts, check_arrays
from metaopt.learners.encoding import Codes, Encoding, Queries, starts_of

BINS = 64
OTHER, MISSING = 62, 63  # the bins of a nominal value without its own, and of a missing value
_MOST_MARKS = 5 * OTHER  # of one feature; enough for every value of a byte

Bytes = NDArray[np.uint8]


class Binning(NamedTuple):
    """Feature `j` becomes the columns `starts[j]` to `starts[j + 1]` of a binned table.

    A feature's *marks* are its cut points, or its nominal codes. If one column cannot hold them
    all, they are distributed over several in turn, and a split uses one of these at random.
    """

    starts: NDArray[np.int64]
    marks: NDArray[np.float64]  # by column; ascending, and padded with infinity

    @classmethod
    def of(cls, codes: Codes, encoding: Encoding) -> "Binning":
        features = [_marks(codes, encoding, j) for j in range(codes.shape[1])]
        widths = [max(1, -(-len(marks) // OTHER)) for marks in features]
        starts = starts_of(widths)
        table = np.full((starts[-1], BINS), np.inf)
        for start, width, marks in zip(starts[:-1], widths, features, strict=True):
            position, column = np.divmod(np.arange(len(marks)), width)
            table[start + column, position] = marks
        return cls(starts, table)

    def apply(self, X: Queries, nominal: NDArray[np.bool_]) -> Bytes:
        source = np.repeat(np.arange(len(nominal), dtype=np.uint32), np.diff(self.starts))
        is_bytes = X.dtype == np.uint8
        values: NDArray[Any] = (
            np.arange(256.0).repeat(X.shape[1]).reshape(256, -1) if is_bytes else X.view()
        )
        values.flags.writeable = False  # or numba would compile the kernel twice
        found = np.empty((len(values), len(source)), np.uint8)
        _search(values, source, nominal, self.marks, found)
        if not is_bytes:
            return found
        binned = np.empty((len(X), len(source)), np.uint8)
        _look_up(X, source, found, binned)
        return binned

    def check(self, features: int) -> None:
        check_arrays(
            "bins",
            self.starts.shape == (features + 1,),
            are_starts(self.starts, np.diff(self.starts)),
            self.marks.shape == (self.starts[-1], BINS),
        )


def _marks(codes: Codes, encoding: Encoding, feature: int) -> NDArray[np.float64]:
    """Evenly spaced gaps between a feature's distinct numbers, or its most frequent codes."""
    values = encoding.values_of(feature)
    if not encoding.nominal[feature]:
        gaps = values[:-1] / 2 + values[1:] / 2
        gaps = np.where(gaps < values[1:], gaps, values[:-1])  # between adjacent floats
        count = min(len(gaps), _MOST_MARKS)
        return gaps[np.arange(count) * (len(gaps) - 1) // max(count - 1, 1)]
    if len(values) <= _MOST_MARKS:
        return values
    counts = np.bincount(codes[:, feature], minlength=len(values))[: len(values)]
    return values[np.sort(np.argsort(-counts, kind="stable")[:_MOST_MARKS])]


@kernel
def _search(
    X: NDArray[np.float64],
    source: NDArray[np.uint32],
    nominal: NDArray[np.bool_],
    marks: NDArray[np.float64],
    binned: Bytes,
) -> None:
    for row in range(len(X)):
        for column in range(len(source)):
            value, below = X[row, source[column]], 0
            for power in range(6):  # a binary search without branches
                step = 32 >> power
                below += step * (marks[column, np.uint64(below + step - 1)] < value)
            if nominal[source[column]] and marks[column, below] != value:
                below = OTHER
            binned[row, column] = MISSING if np.isnan(value) else below


@kernel
def _look_up(X: Queries, source: NDArray[np.uint32], bin_of: Bytes, binned: Bytes) -> None:
    for row in range(len(X)):
        for column in range(len(source)):
            binned[row, column] = bin_of[X[row, source[column]], column]
