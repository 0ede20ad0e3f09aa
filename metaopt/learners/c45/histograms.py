"""The weight of each class at each value of each column, among a node's rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.jit import kernel
from metaopt.learners.c45.rows import Counts, Rows, Table

WIDEST = 256  # a column of more values is tallied when needed, at a cost that follows the rows


class Layout(NamedTuple):
    """A histogram has a line for each class, in which the narrow columns stand side by side."""

    narrow: NDArray[np.uint32]
    starts: NDArray[np.uint32]  # of each narrow column's cells, the last being for missing values
    cells: int


class Tally(NamedTuple):
    """Room for the values of one column that occur at a node."""

    codes: NDArray[np.int64]
    weights: NDArray[np.float64]  # a line for each of `codes`, a column for each class
    scattered: Counts  # the same by code, for a wide column; zero between uses


def lay_out(sizes: NDArray[np.int64]) -> Layout:
    cells = np.where(sizes <= WIDEST, sizes + 1, 0)
    starts = np.cumsum(cells) - cells
    return Layout(
        np.flatnonzero(cells).astype(np.uint32), starts.astype(np.uint32), int(cells.sum())
    )


def empty_tally(sizes: NDArray[np.int64], classes: int) -> Tally:
    shape = sizes.max() + 1, classes
    return Tally(np.empty(shape[0], np.int64), np.empty(shape), np.zeros(shape, np.int64))


@kernel
def histogram_of(table: Table, layout: Layout, rows: Rows, classes: int) -> Counts:
    codes, narrow, starts = table.codes, layout.narrow, layout.starts
    histogram = np.zeros((classes, layout.cells), np.int64)
    for i in range(len(rows)):
        index, label, weight = rows[i].index, rows[i].label, rows[i].weight
        for k in range(len(narrow)):
            column = narrow[k]
            histogram[label, starts[column] + codes[index, column]] += weight
    return histogram


@kernel
def subtract(histogram: Counts, part: Counts) -> None:
    for label in range(histogram.shape[0]):
        for cell in range(histogram.shape[1]):
            histogram[label, cell] -= part[label, cell]


@kernel
def tally_narrow(histogram: Counts, start: int, size: int, unit: float, tally: Tally) -> int:
    """Fill `tally` with the known values that occur, in order, and return their number."""
    codes, weights = tally.codes, tally.weights
    found = 0
    for code in range(size):
        occurs = 0
        for label in range(len(histogram)):
            count = histogram[label, start + code]
            weights[found, label] = count * unit
            occurs |= count
        codes[found] = code
        found += occurs != 0
    return found


@kernel
def tally_wide(table: Table, column: int, rows: Rows, tally: Tally) -> int:
    """As `tally_narrow`, from the rows themselves."""
    codes, weights, scattered = tally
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


@kernel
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
