"""Choosing a node's test from histograms of a sample of its rows.

A row with the number z counts as 1 - z of a first class and z of a second. So the second's share
in a node is its mean, and only the gain differs from that of classes.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import subroutine
from metaopt.learners.bagging.trees import BINS, MISSING
from metaopt.learners.bins import Bytes

Integers = NDArray[np.int64]
State = NDArray[np.uint64]  # of the random generator: one number

# `label` counts only the classes that occur in the node.
SAMPLED = np.dtype([("row", np.uint32), ("label", np.uint32), ("weight", np.float64)], align=True)

_ONE = np.uint64(1)

_lowest_bit: Any = trailing_zeros


class Features(NamedTuple):
    binned: Bytes
    starts: Integers  # see `Binning`
    nominal: NDArray[np.bool_]
    drawn: int  # at each split
    min_leaf: int
    random_cuts: bool
    numbers: Floats  # by row; empty for classes


class Scratch(NamedTuple):
    features: Integers  # all of them, in the order of the last draw
    histogram: Floats  # weight by bin and class; zero between uses
    sizes: Integers  # rows by bin; zero between uses
    order: Bytes  # the occupied bins, from left to right
    keys: Floats  # what they are sorted by
    sides: Floats  # by class: the weight on the left, and the class's terms of the entropy

    @classmethod
    def of(cls, features: int, classes: int) -> "Scratch":
        return cls(
            np.arange(features),
            np.zeros((BINS, classes)),
            np.zeros(BINS, np.int64),
            np.zeros(BINS, np.uint8),
            np.zeros(BINS),
            np.zeros((classes, 2)),
        )


@subroutine
def random_bits(state: State) -> Any:
    """The SplitMix64 generator."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@subroutine
def random_below(state: State, limit: int) -> Any:
    return np.int64(((random_bits(state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@subroutine
def best_split(
    table: Features, sample: NDArray[np.void], totals: Floats, scratch: Scratch, state: State
) -> tuple[float, int, int, Any]:
    """Return the information gain, the feature, its column, and the mask of bins that go right.

    The gain is -1 if no feature can split the sample. `totals` is the weight of each class.
    """
    binned, starts, nominal, drawn, min_leaf, random_cuts, numbers = table
    features, histogram, sizes, order, keys, sides = scratch
    best, best_feature, best_column, best_mask = -1.0, 0, 0, np.uint64(0)
    for draw in range(len(features)):
        if draw >= drawn and best >= 0:
            break
        other = draw + random_below(state, len(features) - draw)
        feature = features[other]
        features[other], features[draw] = features[draw], feature
        width = starts[feature + 1] - starts[feature]
        offset, gain = random_below(state, width), -1.0
        for attempt in range(offset, offset + width):
            column = starts[feature] + (attempt if attempt < width else attempt - width)
            occupied = np.uint64(0)
            for i in range(len(sample)):
                code = binned[sample[i].row, np.uint64(column)]
                histogram[code, sample[i].label] += sample[i].weight
                if len(numbers):
                    share = sample[i].weight * numbers[sample[i].row]
                    histogram[code, 0] -= share
                    histogram[code, 1] += share
                sizes[code] += 1
                occupied |= _ONE << np.uint64(code)
            count = _list_bins(
                occupied, order, not nominal[feature] and random_bits(state) < _ONE << np.uint64(63)
            )
            if count > 1:
                if nominal[feature] and count > 2:
                    _sort_bins(histogram, len(totals), order, count, keys, random_cuts, state)
                only = 1 + random_below(state, count - 1) if random_cuts else 0
                gain, cut, left = _best_cut(
                    histogram,
                    sizes,
                    order,
                    count,
                    totals,
                    sides,
                    min_leaf,
                    len(sample) - min_leaf,
                    only,
                    len(numbers) > 0,
                )
                if gain > best:
                    best, best_feature, best_column = gain, feature, column
                    best_mask = _mask(
                        order, count, cut, nominal[feature], 2 * left < len(sample), state
                    )
            for i in range(count):
                sizes[order[i]] = 0
                for label in range(len(totals)):
                    histogram[order[i], label] = 0
            if gain >= 0:  # otherwise, another column of the feature may separate the rows
                break
    return best, best_feature, best_column, best_mask


@subroutine
def _list_bins(occupied: Any, order: Bytes, missing_first: bool) -> int:
    count = 0
    if occupied >> np.uint64(MISSING) and missing_first:
        order[0], count = MISSING, 1
        occupied ^= _ONE << np.uint64(MISSING)
    while occupied:
        order[np.uint64(count)] = _lowest_bit(occupied)
        occupied &= occupied - _ONE
        count += 1
    return count


@subroutine
def _sort_bins(
    histogram: Floats,
    classes: int,
    order: Bytes,
    count: int,
    keys: Floats,
    at_random: bool,
    state: State,
) -> None:
    """Sort by the share of a random class. With two classes, the best subset is then a prefix."""
    chosen = random_below(state, classes)
    for i in range(count):
        code, total = order[i], 0.0
        for label in range(classes):
            total += histogram[code, label]
        key = np.float64(random_bits(state)) if at_random else histogram[code, chosen] / total
        while i and keys[i - 1] > key:
            order[i], keys[i] = order[i - 1], keys[i - 1]
            i -= 1
        order[i], keys[i] = code, key


@subroutine
def _best_cut(
    histogram: Floats,
    sizes: Integers,
    order: Bytes,
    count: int,
    totals: Floats,
    sides: Floats,
    fewest: int,
    most: int,
    only: int,
    by_variance: bool,
) -> tuple[float, int, int]:
    """Return the gain, and how many bins and rows go left. `only`, unless 0, is the cut to try."""
    total = 0.0
    for label in range(len(totals)):
        total += totals[label]
        sides[label, 0] = 0.0
    before = _term(total)
    for label in range(len(totals)):
        before -= _term(totals[label])
    best, best_cut, best_rows, rows, left = -1.0, 0, 0, 0, 0.0
    for cut in range(1, only + 1 if only else count):
        code = order[np.uint64(cut - 1)]
        rows += sizes[code]
        is_allowed, gain = cut >= only and fewest <= rows <= most, before
        for label in range(len(totals)):
            weight = histogram[code, label]
            sides[label, 0] += weight
            left += weight
            if is_allowed and not by_variance and (weight > 0 or best < 0):  # else, unchanged
                sides[label, 1] = _term(sides[label, 0]) + _term(totals[label] - sides[label, 0])
            gain += sides[label, 1]
        if is_allowed:
            if by_variance:
                excess = sides[1, 0] - left * totals[1] / total
                gain = excess * excess * total / (left * (total - left) + 1e-300)
            else:
                gain -= _term(left) + _term(total - left)
            gain = gain if gain > 0 else 0.0
            if gain > best:
                best, best_cut, best_rows = gain, cut, rows
    return best, best_cut, best_rows


@subroutine
def _term(weight: float) -> Any:
    """`weight * log2(weight)`, from the float's exponent and a polynomial in its mantissa."""
    bits = np.float64(weight).view(np.int64)
    m = (bits & (2**52 - 1)) * 2.0**-52
    log = m + m * (1 - m) * (0.4417403 + m * (-0.2660299 + m * (0.1463143 - m * 0.0440047)))
    return weight * (((bits >> 52) & 2047) - 1023 + log)


@subroutine
def _mask(
    order: Bytes, count: int, cut: int, nominal: bool, right_is_larger: bool, state: State
) -> Any:
    """The bins that go right. An empty bin that has no place in the order joins the larger side."""
    mask = ~np.uint64(0) if right_is_larger else np.uint64(0)
    if not nominal:
        low = -1 if order[cut - 1] == MISSING else np.int64(order[cut - 1])
        first_right = low + 1 + random_below(state, order[cut] - low)
        if low < 0 or order[cut] == MISSING:  # the test is only whether the value is missing
            first_right = 0 if low < 0 else MISSING
        missing = _ONE << np.uint64(MISSING)
        mask = (mask & missing) | (missing - (_ONE << np.uint64(first_right)))
    for i in range(count):
        bit = _ONE << np.uint64(order[i])
        mask = mask | bit if i >= cut else mask & ~bit
    return mask
