"""Choosing a node's test by gain ratio from class histograms, with J48's rules and tolerances."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from metaopt._utils.jit import prefetch, subroutine
from metaopt.learners.arrays import starts_of
from metaopt.learners.c45.rows import Extras, Rows, Table
from metaopt.learners.c45.tree import TOLERANCE, Counts, Node

_XLOG2X = xlogy(np.arange(4096), np.arange(4096)) / math.log(2)

MAX_HISTOGRAM_VALUES = 256  # a column with more values is *wide*, and is counted from the rows


class Columns(NamedTuple):
    nominal: NDArray[np.bool_]
    averaged: NDArray[np.bool_]  # whether the column's gain counts towards the average gain
    starts: NDArray[np.int64]  # of each column in `values` and `occurs`
    values: NDArray[np.float64]
    occurs: NDArray[np.bool_]  # whether any training row has the value; filled at the root


class SplitOptions(NamedTuple):
    min_weight: float
    binary: bool


class Tally(NamedTuple):
    """A buffer for the class weights of each value of one column that occurs at a node."""

    codes: NDArray[np.int64]
    weights: NDArray[np.float64]  # a row for each of `codes`, a column for each class


class _Split(NamedTuple):
    gain: float  # negative where there is no split
    ratio: float
    code: int  # the last code to go left, or the value of a binary nominal test
    next_code: int  # the first to go right
    largest: int  # the branch with the most weight


@subroutine
def choose_test(
    table: Table,
    extras: Extras | None,
    columns: Columns,
    options: SplitOptions,
    tally: Tally,
    rows: Rows,
    histogram: Counts,
    weight: float,
    node: Node,
    at_root: bool,
) -> int:
    """Write the best test to `node` and return its largest branch, or -1 if there is no test."""
    splits = []
    gains, averaged = 0.0, 0
    sides = np.zeros((2, len(histogram)))
    for column in range(len(table.sizes)):
        size = table.sizes[column]
        if extras is not None and size > MAX_HISTOGRAM_VALUES:
            found = tally_wide(table, extras.wide_counts, column, rows, tally)
        else:
            found = tally_narrow(histogram, table.layout[column], size, table.unit, tally)
        for k in range(found if at_root else 0):
            columns.occurs[columns.starts[column] + tally.codes[k]] = True
        if found < 2:
            split = _Split(-1.0, 0.0, 0, 0, 0)
        elif not columns.nominal[column]:
            known_rows = len(rows)
            if extras is not None:
                known_rows = _count_known(table, column, rows, 2 * max(options.min_weight, 25))
            values = columns.values[columns.starts[column] :]
            split = _numeric_split(
                tally, found, values, known_rows, weight, options.min_weight, sides
            )
        elif options.binary:
            split = _binary_split(tally, found, weight, options.min_weight, sides)
        else:
            split = _multiway_split(tally, found, weight, options.min_weight, sides)
        splits.append(split)
        if split.gain >= 0 and columns.averaged[column]:
            gains += split.gain
            averaged += 1

    best, best_ratio = -1, 0.0
    for column in range(len(splits) if averaged else 0):
        split = splits[column]
        if split.gain >= gains / averaged - 1e-3 and split.ratio > best_ratio + TOLERANCE:
            best, best_ratio = column, split.ratio
    if best < 0:
        return -1
    split = splits[best]
    node.column, node.high = best, 1
    if not columns.nominal[best]:
        node.low = _threshold(columns, best, split.code, split.next_code)
    elif options.binary:
        node.flip = split.code
    else:
        node.high = table.sizes[best]
    return split.largest


@subroutine
def _numeric_split(
    tally: Tally,
    found: int,
    values: NDArray[np.float64],
    known_rows: int,
    weight: float,
    min_weight: float,
    sides: NDArray[np.float64],
) -> _Split:
    """The best threshold of a numeric column. Its gain includes C4.5's MDL penalty."""
    codes, weights = tally.codes, tally.weights
    classes = weights.shape[1]
    known, before = _class_totals(weights, found, sides)
    least = 0.1 * known / classes
    least = min_weight if least < min_weight + TOLERANCE else min(least, 25.0)
    best, best_gain, best_left, cuts, left = 0, 0.0, 0.0, 0, 0.0
    for k in range(found - 1 if known_rows > 2 * least - TOLERANCE else 0):
        for label in range(classes):
            sides[1, label] += weights[k, label]
            left += weights[k, label]
        if min(left, known - left) < least - TOLERANCE:
            continue
        if values[codes[k]] + 1e-5 < values[codes[k + 1]]:
            cuts += 1
            after = _xlog2x(left) + _xlog2x(known - left)
            for label in range(classes):
                after -= _xlog2x(sides[1, label]) + _xlog2x(sides[0, label] - sides[1, label])
            if (before - after) / weight > best_gain + TOLERANCE:
                best, best_gain, best_left = k, (before - after) / weight, left
    gain = best_gain - math.log2(max(cuts, 1)) / weight
    if gain < TOLERANCE:
        return _Split(-1.0, 0.0, 0, 0, 0)
    ratio = _ratio(gain, _xlog2x(best_left) + _xlog2x(known - best_left), known, weight)
    return _Split(gain, ratio, codes[best], codes[best + 1], int(2 * best_left <= known))


@subroutine
def _multiway_split(
    tally: Tally, found: int, weight: float, min_weight: float, sides: NDArray[np.float64]
) -> _Split:
    """The split of a nominal column with a branch for each value."""
    weights = tally.weights
    known, before = _class_totals(weights, found, sides)
    after = branch_bits = most = 0.0
    enough = largest = 0
    for k in range(found):
        branch = 0.0
        for label in range(weights.shape[1]):
            branch += weights[k, label]
            after -= _xlog2x(weights[k, label])
        branch_bits += _xlog2x(branch)
        enough += branch > min_weight - TOLERANCE
        if branch >= most:
            most, largest = branch, tally.codes[k]
    if enough < 2:
        return _Split(-1.0, 0.0, 0, 0, 0)
    gain = _gain(before - after - branch_bits, weight)
    return _Split(gain, _ratio(gain, branch_bits, known, weight), 0, 0, largest)


@subroutine
def _binary_split(
    tally: Tally, found: int, weight: float, min_weight: float, sides: NDArray[np.float64]
) -> _Split:
    """The best split of a nominal column into one value and the rest."""
    weights = tally.weights
    known, before = _class_totals(weights, found, sides)
    best = _Split(-1.0, 0.0, 0, 0, 0)
    for k in range(found):
        equal = after = 0.0
        for label in range(weights.shape[1]):
            equal += weights[k, label]
            after -= _xlog2x(weights[k, label]) + _xlog2x(sides[0, label] - weights[k, label])
        if min(equal, known - equal) > min_weight - TOLERANCE:
            branch_bits = _xlog2x(equal) + _xlog2x(known - equal)
            gain = _gain(before - after - branch_bits, weight)
            ratio = _ratio(gain, branch_bits, known, weight)
            if tally.codes[k] == 0 or ratio > best.ratio + TOLERANCE:
                best = _Split(gain, ratio, tally.codes[k], 0, int(2 * equal <= known))
            elif best.gain < 0:  # a useless split still lowers the average gain
                best = _Split(0.0, 0.0, 0, 0, 0)
    return best


@subroutine
def _class_totals(
    weights: NDArray[np.float64], found: int, sides: NDArray[np.float64]
) -> tuple[float, float]:
    """Write the class totals of the known values to `sides[0]`; return their weight and bits."""
    known = bits = 0.0
    for label in range(weights.shape[1]):
        pooled = 0.0
        for k in range(found):
            pooled += weights[k, label]
        sides[0, label], sides[1, label] = pooled, 0.0
        known += pooled
        bits -= _xlog2x(pooled)
    return known, bits + _xlog2x(known)


@subroutine
def _gain(saved_bits: float, weight: float) -> float:
    return saved_bits / weight if saved_bits > TOLERANCE else 0.0


@subroutine
def _ratio(gain: float, branch_bits: float, known: float, weight: float) -> float:
    """Gain over split information, in which the missing values count as a branch."""
    information = _xlog2x(weight) - branch_bits - _xlog2x(weight - known)
    return gain * weight / information if information > TOLERANCE else 0.0


@subroutine
def _xlog2x(weight: float) -> float:
    if weight < TOLERANCE:
        return 0.0
    if weight < len(_XLOG2X) and weight == np.uint32(weight):
        return float(_XLOG2X[np.uint32(weight)])
    return weight * math.log2(weight)


@subroutine
def _count_known(table: Table, column: int, rows: Rows, enough: float) -> int:
    count = 0
    for i in range(len(rows)):
        count += table.codes[rows[i].index, column] != table.sizes[column]
        if count >= enough:
            break
    return count


@subroutine
def _threshold(columns: Columns, column: int, left: int, right: int) -> int:
    """The largest value in the training set that is not above the midpoint of two values."""
    start = columns.starts[column]
    middle = columns.values[start + left] / 2 + columns.values[start + right] / 2
    threshold = left
    for code in range(left + 1, right):
        if columns.values[start + code] > middle + TOLERANCE:
            break
        if columns.occurs[start + code]:
            threshold = code
    return threshold


def histogram_layout(sizes: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Each column's offset in a histogram, followed by the histogram's width.

    A histogram has a row for each class. Each column that is not wide has a cell for each code,
    including the code for a missing value.
    """
    return starts_of(np.where(sizes <= MAX_HISTOGRAM_VALUES, sizes + 1, 0)).astype(np.uint32)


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
            if extras is None or sizes[column] <= MAX_HISTOGRAM_VALUES:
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
def tally_wide(table: Table, wide_counts: Counts, column: int, rows: Rows, tally: Tally) -> int:
    """Like `tally_narrow`, but count from the rows instead of a histogram."""
    codes, weights = tally
    size, classes = table.sizes[column], wide_counts.shape[1]
    found = 0
    for i in range(len(rows)):
        code = table.codes[rows[i].index, column]
        if code != size:
            occurs = 0
            for label in range(classes):
                occurs |= wide_counts[code, label]
            codes[found] = code
            found += occurs == 0
            wide_counts[code, rows[i].label] += rows[i].weight
    _sort(codes[:found])
    for k in range(found):
        for label in range(classes):
            weights[k, label] = wide_counts[codes[k], label] * table.unit
            wide_counts[codes[k], label] = 0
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
