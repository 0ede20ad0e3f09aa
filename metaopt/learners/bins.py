"""Reducing a table to columns of at most 256 bins, from which trees are grown."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel_in_place
from metaopt.learners.arrays import are_starts, check_arrays, read_only, starts_of
from metaopt.learners.predictor import Matrix
from metaopt.learners.training import TrainingSet

Bytes = NDArray[np.uint8]

_SAMPLE_ROWS = 30_000  # from which the marks are chosen
_BLUR = np.bartlett(61) / 30


class Binning(NamedTuple):
    """Feature `j` becomes the columns `starts[j]` to `starts[j + 1]` of a binned table.

    A feature's *marks* are its cut points, or its nominal codes. If one column cannot hold them
    all, they are dealt out over several. A value's bin is the number of marks below it. The last
    bin but one is for a nominal value without a mark, and the last for a missing value.
    """

    starts: NDArray[np.int64]
    marks: Floats  # by column and bin; ascending, and padded with infinity

    @classmethod
    def of(cls, data: TrainingSet, bins: int, most_cuts: int, most_codes: int) -> "Binning":
        """`bins` is a power of two."""
        marks = [
            _frequent_codes(column, most_codes) if nominal else _cuts(column, most_cuts)
            for column, nominal in zip(_sorted_sample(data), data.nominal, strict=True)
        ]
        return cls.with_marks(marks, bins)

    @classmethod
    def with_marks(cls, features: list[Floats], bins: int) -> "Binning":
        widths = [max(1, -(-len(marks) // (bins - 2))) for marks in features]
        table = np.full((sum(widths), bins), np.inf)
        starts = starts_of(widths)
        for start, width, marks in zip(starts[:-1], widths, features, strict=True):
            for k in range(width):
                table[start + k, : len(marks[k::width])] = marks[k::width]
        return cls(starts, table)

    @property
    def source(self) -> NDArray[np.intp]:
        """Each column's feature."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def apply(self, X: Matrix, nominal: NDArray[np.bool_]) -> Bytes:
        """The bins by column and row."""
        source, is_bytes = self.source, X.dtype == np.uint8
        values = np.arange(256.0).repeat(X.shape[1]).reshape(256, -1) if is_bytes else X
        found = np.empty((len(source), len(values)), np.uint8)
        _search(read_only(values.astype(float, copy=False)), source, nominal, self.marks, found)
        if not is_bytes:
            return found
        binned = np.empty((len(source), len(X)), np.uint8)
        _look_up(read_only(X), source, found, binned)
        return binned

    def check(self, nominal: NDArray[np.bool_], features: int, bins: int) -> None:
        check_arrays(
            "bins",
            self.starts.shape == (features + 1,) and nominal.shape == (features,),
            are_starts(self.starts, np.diff(self.starts)),
            self.marks.shape == (self.starts[-1], bins),
        )


def transposed(by_column: Bytes) -> Bytes:
    """Copy in blocks that fit in the cache, which is several times faster."""
    by_row = np.empty(by_column.shape[::-1], np.uint8)
    for start in range(0, len(by_row), 512):
        by_row[start : start + 512] = by_column[:, start : start + 512].T
    return by_row


def _sorted_sample(data: TrainingSet) -> list[NDArray[Any]]:
    """Each column's known values. Rare classes are repeated, so that marks surround them."""
    size = min(len(data.y), _SAMPLE_ROWS)
    steps = (np.arange(size // 2) + 0.5) / max(1, size // 2)
    rare = np.searchsorted(np.cumsum(data.rarity), steps)
    usual = np.arange(size) if size == len(data.y) else _at_random(len(data.y), size)
    columns = data.X[np.append(usual, rare)].T.copy()
    columns.sort(kind="stable" if columns.dtype == np.uint8 else None)
    known = np.count_nonzero(columns == columns, axis=1)
    return [column[:count] for column, count in zip(columns, known, strict=True)]


def _at_random(rows: int, size: int) -> NDArray[np.intp]:
    """One row from each of `size` runs. Even steps could fall in with a period of the data."""
    return ((np.arange(size) + np.random.default_rng(0).random(size)) * (rows / size)).astype(int)


def _cuts(values: NDArray[Any], count: int) -> Floats:
    """Cut points that are spread by rows, and a third of them by distinct values."""
    gaps = np.flatnonzero(values[1:] != values[:-1])
    if len(gaps) > count:
        # Blurring puts cuts on both sides of the edge of a rare class.
        rows = np.convolve(np.diff(gaps, prepend=0), _BLUR)[len(_BLUR) // 2 :][: len(gaps)]
        places = np.cumsum(rows / len(values) + 0.5 / len(gaps))
        wanted = np.linspace(places[0], places[-1], count)
        gaps = gaps[np.unique(np.searchsorted(places[1:] / 2 + places[:-1] / 2, wanted))]
    return cuts_between(values[gaps].astype(np.float64), values[gaps + 1].astype(np.float64))


def cuts_between(low: Floats, high: Floats) -> Floats:
    """Rounded midpoints. From exact ones and one value, all values could be worked out."""
    step = np.ldexp(1.0, np.frexp(high / 2 - low / 2)[1].clip(-1070) - 2)
    cuts = np.round((low / 2 + high / 2) / step) * step
    return np.where((low <= cuts) & (cuts < high), cuts, low)  # between adjacent floats


def _frequent_codes(values: NDArray[Any], count: int) -> Floats:
    firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
    if len(firsts) > count:
        sizes = np.diff(firsts, append=len(values))
        firsts = np.sort(firsts[np.argsort(-sizes, kind="stable")[:count]])
    return values[firsts].astype(np.float64)


@kernel_in_place
def _search(
    X: Floats, source: NDArray[np.intp], nominal: NDArray[np.bool_], marks: Floats, binned: Bytes
) -> None:
    bins = marks.shape[1]
    for start in range(0, len(X), 128):
        block = X[start : start + 128]
        for column in range(len(source)):
            own, feature, out = marks[column], np.uint64(source[column]), binned[column, start:]
            for row in range(len(block)):
                out[row] = 0
            for power in range(7, -1, -1):  # a binary search of all rows at once, without branches
                if 1 << power < bins and own[(1 << power) - 1] < np.inf:
                    middles = own[(1 << power) - 1 :]
                    for row in range(len(block)):
                        out[row] |= np.uint8(middles[out[row]] < block[row, feature]) << power
            for row in range(len(block)):
                value = block[row, feature]
                if value != value:
                    out[row] = bins - 1
                elif nominal[feature] and own[out[row]] != value:
                    out[row] = bins - 2


@kernel_in_place
def _look_up(X: Bytes, source: NDArray[np.intp], bin_of: Bytes, binned: Bytes) -> None:
    for start in range(0, len(X), 256):
        block = X[start : start + 256]
        for column in range(len(source)):
            own, feature, out = bin_of[column], np.uint64(source[column]), binned[column, start:]
            for row in range(len(block)):
                out[row] = own[block[row, feature]]
