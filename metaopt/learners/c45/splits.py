"""The choice of a node's test by gain ratio, with J48's rules and tolerances."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from metaopt._utils.jit import subroutine
from metaopt.learners.c45.histograms import WIDEST, Tally, tally_narrow, tally_wide
from metaopt.learners.c45.nodes import Node
from metaopt.learners.c45.rows import TOLERANCE, Counts, Extras, Rows, Table

_BITS = xlogy(np.arange(4096), np.arange(4096)) / math.log(2)


class Columns(NamedTuple):
    nominal: NDArray[np.bool_]
    averaged: NDArray[np.bool_]  # whether the column's gain counts towards the average gain
    starts: NDArray[np.int64]  # of each column in `values` and `occurs`
    values: NDArray[np.float64]
    occurs: NDArray[np.bool_]  # in a row that has weight; filled at the root


class Rules(NamedTuple):
    min_weight: float
    binary: bool


class _Split(NamedTuple):
    gain: float  # negative where there is no split
    ratio: float
    code: int  # the last to go left, or the one singled out
    next_code: int  # the first to go right
    largest: int  # branch


@subroutine
def choose_test(
    table: Table,
    extras: Extras | None,
    columns: Columns,
    rules: Rules,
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
        if extras is not None and size > WIDEST:
            found = tally_wide(table, extras.scattered, column, rows, tally)
        else:
            found = tally_narrow(histogram, table.layout[column], size, table.unit, tally)
        for k in range(found if at_root else 0):
            columns.occurs[columns.starts[column] + tally.codes[k]] = True
        if found < 2:
            split = _Split(-1.0, 0.0, 0, 0, 0)
        elif not columns.nominal[column]:
            known_rows = len(rows)
            if extras is not None:
                known_rows = _count_known(table, column, rows, 2 * max(rules.min_weight, 25))
            values = columns.values[columns.starts[column] :]
            split = _cut(tally, found, values, known_rows, weight, rules.min_weight, sides)
        elif rules.binary:
            split = _single_out(tally, found, weight, rules.min_weight, sides)
        else:
            split = _by_value(tally, found, weight, rules.min_weight, sides)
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
    elif rules.binary:
        node.flip = split.code
    else:
        node.high = table.sizes[best]
    return split.largest


@subroutine
def _cut(
    tally: Tally,
    found: int,
    values: NDArray[np.float64],
    known_rows: int,
    weight: float,
    min_weight: float,
    sides: NDArray[np.float64],
) -> _Split:
    """The best split of a numeric column in two, less the bits that it takes to name the cut."""
    codes, weights = tally.codes, tally.weights
    classes = weights.shape[1]
    known, before = _pool(weights, found, sides)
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
            after = _bits(left) + _bits(known - left)
            for label in range(classes):
                after -= _bits(sides[1, label]) + _bits(sides[0, label] - sides[1, label])
            if (before - after) / weight > best_gain + TOLERANCE:
                best, best_gain, best_left = k, (before - after) / weight, left
    gain = best_gain - math.log2(max(cuts, 1)) / weight
    if gain < TOLERANCE:
        return _Split(-1.0, 0.0, 0, 0, 0)
    ratio = _ratio(gain, _bits(best_left) + _bits(known - best_left), known, weight)
    return _Split(gain, ratio, codes[best], codes[best + 1], int(2 * best_left <= known))


@subroutine
def _by_value(
    tally: Tally, found: int, weight: float, min_weight: float, sides: NDArray[np.float64]
) -> _Split:
    """The split of a nominal column with a branch for each value."""
    weights = tally.weights
    known, before = _pool(weights, found, sides)
    after = branch_bits = most = 0.0
    enough = largest = 0
    for k in range(found):
        branch = 0.0
        for label in range(weights.shape[1]):
            branch += weights[k, label]
            after -= _bits(weights[k, label])
        branch_bits += _bits(branch)
        enough += branch > min_weight - TOLERANCE
        if branch >= most:
            most, largest = branch, tally.codes[k]
    if enough < 2:
        return _Split(-1.0, 0.0, 0, 0, 0)
    gain = _gain(before - after - branch_bits, weight)
    return _Split(gain, _ratio(gain, branch_bits, known, weight), 0, 0, largest)


@subroutine
def _single_out(
    tally: Tally, found: int, weight: float, min_weight: float, sides: NDArray[np.float64]
) -> _Split:
    """The best split of a nominal column into one value and the rest."""
    weights = tally.weights
    known, before = _pool(weights, found, sides)
    best = _Split(-1.0, 0.0, 0, 0, 0)
    for k in range(found):
        equal = after = 0.0
        for label in range(weights.shape[1]):
            equal += weights[k, label]
            after -= _bits(weights[k, label]) + _bits(sides[0, label] - weights[k, label])
        if min(equal, known - equal) > min_weight - TOLERANCE:
            branch_bits = _bits(equal) + _bits(known - equal)
            gain = _gain(before - after - branch_bits, weight)
            ratio = _ratio(gain, branch_bits, known, weight)
            if tally.codes[k] == 0 or ratio > best.ratio + TOLERANCE:
                best = _Split(gain, ratio, tally.codes[k], 0, int(2 * equal <= known))
            elif best.gain < 0:  # a useless split still lowers the average gain
                best = _Split(0.0, 0.0, 0, 0, 0)
    return best


@subroutine
def _pool(
    weights: NDArray[np.float64], found: int, sides: NDArray[np.float64]
) -> tuple[float, float]:
    """Put all known rows on side 0. Return their weight, and the bits that their classes take."""
    known = bits = 0.0
    for label in range(weights.shape[1]):
        pooled = 0.0
        for k in range(found):
            pooled += weights[k, label]
        sides[0, label], sides[1, label] = pooled, 0.0
        known += pooled
        bits -= _bits(pooled)
    return known, bits + _bits(known)


@subroutine
def _gain(saved_bits: float, weight: float) -> float:
    return saved_bits / weight if saved_bits > TOLERANCE else 0.0


@subroutine
def _ratio(gain: float, branch_bits: float, known: float, weight: float) -> float:
    """Gain over split information, in which the missing values count as a branch."""
    information = _bits(weight) - branch_bits - _bits(weight - known)
    return gain * weight / information if information > TOLERANCE else 0.0


@subroutine
def _bits(weight: float) -> float:
    if weight < TOLERANCE:
        return 0.0
    if weight < len(_BITS) and weight == np.uint32(weight):
        return float(_BITS[np.uint32(weight)])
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
    """The largest value in the whole training set that is not above the middle of a cut."""
    start = columns.starts[column]
    middle = columns.values[start + left] / 2 + columns.values[start + right] / 2
    threshold = left
    for code in range(left + 1, right):
        if columns.values[start + code] > middle + TOLERANCE:
            break
        if columns.occurs[start + code]:
            threshold = code
    return threshold
