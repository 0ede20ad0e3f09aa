"""The weight of each class at each value of each column, among a node's rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import prefetch, subroutine
from metaopt.learners.c45.rows import Counts, Extras, Rows, Table
from metaopt.learners.encoding import starts_of

WIDEST = 256  # a column of more values is tallied when needed, at a cost that follows the rows


class Tally(NamedTuple):
    """Room for the values of one column that occur at a node."""

    codes: NDArray[np.int64]
    weights: NDArray[np.float64]  # a line for each of `codes`, a column for each class


def lay_out(sizes: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Where each column starts in a histogram's line, and where the line ends.

    There is a line for each class. A narrow column has a cell for each code, missing included.
    """
    return starts_of(np.where(sizes <= WIDEST, sizes + 1, 0)).astype(np.uint32)


@subroutine
def histogram_of(table: Table, extras: Extras | None, rows: Rows, classes: int) -> Counts:
    codes, sizes, layout, _ = table
    histogram = np.zeros((classes, np.int64(layout[-1])), np.int64)
    for i in range(len(rows)):
        ahead = rows[min(i + 8, len(rows) - 1)].index
        prefetch(codes, (ahead, 0))
        prefetch(codes, (ahead, len(sizes) - 1))
        index, label, weight = rows[i].index, rows[i].label, rows[i].weight
        for column in range(np.uint64(len(sizes))):
            if extras is None or sizes[column] <= WIDEST:
                histogram[label, layout[column] + codes[index, column]] += weight
    return histogram


@subroutine
def subtract(histogram: Counts, part: Counts) -> None:
    for label in range(histogram.shape[0]):
        for cell in range(histogram.shape[1]):
            histogram[label, cell] -= part[label, cell]


@subroutine
def tally_narrow(histogram: Counts, start: int, size: int, unit: float, tally: Tally) -> int:
    """Fill `tally` with the known values that occur, in order, and return their number."""
    codes, weights = tally
    found = np.uint64(0)
    for code in range(np.uint64(size)):
        occurs = 0
        for label in range(len(histogram)):
            count = histogram[label, start + code]
            weights[found, label] = count * unit
            occurs |= count
        codes[found] = code
        found += np.uint64(occurs != 0)
    return int(np.int64(found))


@subroutine
def tally_wide(table: Table, scattered: Counts, column: int, rows: Rows, tally: Tally) -> int:
    """As `tally_narrow`, from the rows themselves."""
    codes, weights = tally
    size, classes = table.sizes[column], scattered.shape[1]
    found = 0
    for i in range(len(rows)):
        code = table.codes[rows[i].index, column]
        if code != size:
            occurs = 0
            for label in range(classes):
                occurs |= scattered[code, label]
            codes[found] = code
            found += occurs == 0
            scattered[code, rows[i].label] += rows[i].weight
    _sort(codes[:found])
    for k in range(found):
        for label in range(classes):
            weights[k, label] = scattered[codes[k], label] * table.unit
            scattered[codes[k], label] = 0
    return found


@subroutine
def _sort(codes: NDArray[np.int64]) -> None:
    """Radix sort, a byte at a time. numba's own sort takes seconds to compile."""
    largest = shift = 0
    for code in codes:
        largest = max(largest, code)
    source = np.zeros(len(codes), np.int64)
    while largest >> shift:
        starts = np.zeros(257, np.int64)
        for k in range(len(codes)):
            source[k] = codes[k]
            starts[(codes[k] >> shift & 255) + 1] += 1
        for byte in range(256):
            starts[byte + 1] += starts[byte]
        for code in source:
            codes[starts[code >> shift & 255]] = code
            starts[code >> shift & 255] += 1
        shift += 8
