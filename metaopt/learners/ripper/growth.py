"""Growing one rule by information gain, and counting the rows that its tests cover.

Updating the histograms (`_count`) takes most of the training time.
"""

import math
from typing import NamedTuple

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel, prefetch
from metaopt.learners.ripper.table import (
    ONE,
    Bins,
    BitPlanes,
    Bits,
    Integers,
    Table,
    Weights,
    lowest_bit,
    popcount,
    size,
)

Tests = Integers  # each row is (column, operator, code)

EQUAL, NOT_EQUAL, AT_MOST, AT_LEAST = range(4)

TOLERANCE = 1e-6  # weights are added and subtracted, so an empty bin may not hold exactly 0

_AHEAD = 16  # rows between a prefetch and the read


class Sample(NamedTuple):
    """A set of rows and its histograms: `counts[0]` for positives, `counts[1]` for negatives.

    Each histogram holds the weight in every bin, followed by the total.
    """

    rows: Bits
    counts: Floats


@kernel
def grow(table: Table, positive: Bits, sample: Sample, negation: bool, minimum: float) -> Tests:
    """The tests to add to a rule that covers `sample`. Each keeps at least `minimum` positives."""
    rows, counts = sample.rows, sample.counts.copy()
    tests = np.empty((0, 3), np.int64)
    while counts[1, -1] > TOLERANCE:
        test = _best_test(table.bins, counts, negation, minimum)
        kept = passing(table.planes, test, rows)
        if size(kept) == size(rows):
            break
        recount(table.bins, table.weights.values, positive, rows, kept, counts)
        rows, tests = kept, np.append(tests, test).reshape(-1, 3)
    return tests


@kernel
def _best_test(bins: Bins, counts: Floats, negation: bool, minimum: float) -> Tests:
    """The first test of highest gain, or none if no test has any."""
    best = np.zeros((1, 3), np.int64)
    best_gain = TOLERANCE
    precision = (counts[0, -1] + 1) / (counts[0, -1] + counts[1, -1] + 1)
    for column in range(len(bins.nominal)):
        start, missing = bins.starts[column], bins.starts[column + 1] - 1
        known_p, known_n = counts[0, -1] - counts[0, missing], counts[1, -1] - counts[1, missing]
        first = EQUAL if bins.nominal[column] else AT_MOST
        below_p = below_n = 0.0
        for place in range(start, missing):
            here_p, here_n = counts[0, place], counts[1, place]
            for operator in range(first, first + 2):
                if operator == NOT_EQUAL:
                    if not negation or here_n <= TOLERANCE:
                        continue
                    p, n = known_p - here_p, known_n - here_n
                elif here_p <= TOLERANCE:  # a tighter threshold would do at least as well
                    continue
                elif operator == AT_MOST:
                    p, n = below_p + here_p, below_n + here_n
                elif operator == AT_LEAST:
                    p, n = known_p - below_p, known_n - below_n
                else:
                    p, n = here_p, here_n
                lift = (p + 1) / ((p + n + 1) * precision)
                # Since log x <= x - 1, most logarithms need not be computed.
                if p >= minimum - TOLERANCE and p * (lift - 1) > best_gain:
                    gain = p * math.log(lift)
                    if gain > best_gain + TOLERANCE:
                        best_gain = gain
                        best[0, 0], best[0, 1], best[0, 2] = column, operator, place - start
            below_p += here_p
            below_n += here_n
    return best[: int(best_gain > TOLERANCE)]


@kernel
def passing(planes: BitPlanes, tests: Tests, rows: Bits) -> Bits:
    """The subset of `rows` that passes all tests. A missing value fails every test."""
    rows = rows.copy()
    for t in range(len(tests)):
        column, operator, code = tests[t, 0], tests[t, 1], tests[t, 2]
        known = planes.sizes[column]
        under = _below(planes, column, 0 if operator == AT_MOST else code)
        upto = _below(planes, column, known if operator == AT_LEAST else code + 1)
        if operator == NOT_EQUAL:
            for w in range(len(rows)):
                under[w] = upto[w] & ~under[w]
            upto = _below(planes, column, known)
        for w in range(len(rows)):
            rows[w] &= upto[w] & ~under[w]
    return rows


@kernel
def _below(planes: BitPlanes, column: int, code: int) -> Bits:
    """The rows with a lower code, found by comparing from the lowest bit up."""
    below = np.zeros(planes.bits.shape[1], np.uint64)
    for b in range(planes.starts[column + 1] - planes.starts[column]):
        plane = planes.bits[planes.starts[column] + b]
        if code >> b & 1:
            for w in range(len(below)):
                below[w] |= ~plane[w]
        else:
            for w in range(len(below)):
                below[w] &= ~plane[w]
    return below


@kernel
def weigh(weights: Weights, rows: Bits, positive: Bits) -> tuple[float, float]:
    """The weight of the positive rows and of the other rows."""
    values, non_unit = weights
    count = hits = np.uint64(0)
    for w in range(len(rows)):
        count += popcount(rows[w])
        hits += popcount(rows[w] & positive[w])
    p = n = 0.0
    for w in range(len(non_unit)):
        word = rows[w] & non_unit[w]
        count -= popcount(word)
        hits -= popcount(word & positive[w])
        while word:
            place = lowest_bit(word)
            is_positive = positive[w] >> np.uint64(place) & ONE
            p += values[64 * w + place] * is_positive
            n += values[64 * w + place] * (ONE - is_positive)
            word &= word - ONE
    return p + float(hits), n + float(count - hits)


def sample_of(table: Table, positive: Bits, rows: Bits) -> Sample:
    counts = np.zeros((2, table.bins.starts[-1] + 1))
    _count(table.bins, table.weights.values, positive, rows, 1.0, counts)
    return Sample(rows, counts)


def narrow(table: Table, positive: Bits, sample: Sample, rows: Bits) -> Sample:
    """The intersection of `sample` and `rows`, with updated histograms."""
    kept, counts = sample.rows & rows, sample.counts.copy()
    recount(table.bins, table.weights.values, positive, sample.rows, kept, counts)
    return Sample(kept, counts)


@kernel
def recount(
    bins: Bins, weights: Floats, positive: Bits, rows: Bits, kept: Bits, counts: Floats
) -> None:
    """Count the kept rows or subtract the others, whichever are fewer."""
    if 2 * size(kept) <= size(rows):
        counts.fill(0.0)
        _count(bins, weights, positive, kept, 1.0, counts)
    else:
        _count(bins, weights, positive, rows ^ kept, -1.0, counts)


@kernel
def _count(
    bins: Bins, weights: Floats, positive: Bits, rows: Bits, sign: float, counts: Floats
) -> None:
    starts, modal, _, row_starts, entries = bins
    listed = np.empty(size(rows) + 2 * _AHEAD, np.uint64)
    for side in range(2):
        count = 0
        for w in range(len(rows)):
            word = rows[w] & (~positive[w] if side else positive[w])
            while word:
                listed[count] = 64 * w + lowest_bit(word)
                count += 1
                word &= word - ONE
        listed[count : count + 2 * _AHEAD].fill(0)
        line, total = counts[side], 0.0
        for i in range(count):
            # Prefetch in two stages: a row's offset first, and its entries later.
            far, near, row = listed[i + 2 * _AHEAD], listed[i + _AHEAD], listed[i]
            prefetch(row_starts, (far,))
            prefetch(weights, (far,))
            prefetch(entries, (row_starts[near],))
            prefetch(entries, (row_starts[near + ONE],))
            weight = sign * weights[row]
            total += weight
            for entry in range(row_starts[row], row_starts[row + ONE]):
                line[entries[entry]] += weight
        line[-1] += total
        for j in range(len(modal)):
            rest = line[-1] + line[modal[j]]
            for place in range(starts[j], starts[j + 1]):
                rest -= line[place]
            line[modal[j]] = rest
