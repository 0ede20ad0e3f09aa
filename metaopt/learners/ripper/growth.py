"""Growing one rule, by adding the test of highest information gain until none helps."""

import math
from typing import NamedTuple

import numpy as np

from metaopt.jit import kernel
from metaopt.learners.ripper.bitsets import ONE, Bits, lowest, size
from metaopt.learners.ripper.table import (
    AT_LEAST,
    AT_MOST,
    EQUAL,
    NOT_EQUAL,
    Bins,
    Floats,
    Table,
    Tests,
    passing,
)

TOLERANCE = 1e-6  # weights are added and subtracted, so an empty bin may not hold exactly 0


class Sample(NamedTuple):
    """Some rows with their histogram. `counts[0]` is for positives, and `counts[1]` for negatives.

    Each line holds the weight in every bin, then the total.
    """

    rows: Bits
    counts: Floats


def sample_of(table: Table, positive: Bits, rows: Bits) -> Sample:
    counts = np.zeros((2, table.bins.starts[-1] + 1))
    _count(table.bins, table.weights.values, positive, rows, 1.0, counts)
    return Sample(rows, counts)


def narrow(table: Table, positive: Bits, sample: Sample, rows: Bits) -> Sample:
    """The sample of those of its rows that are also in `rows`."""
    kept, counts = sample.rows & rows, sample.counts.copy()
    _recount(table.bins, table.weights.values, positive, sample.rows, kept, counts)
    return Sample(kept, counts)


@kernel
def grow(table: Table, positive: Bits, sample: Sample, negation: bool, least: float) -> Tests:
    """The tests to add to a rule that covers `sample`. Each keeps `least` positives or more."""
    rows, counts = sample.rows, sample.counts.copy()
    tests = np.empty((0, 3), np.int64)
    while counts[1, -1] > TOLERANCE:
        test = _best_test(table.bins, counts, negation, least)
        kept = passing(table.planes, test, rows)
        if size(kept) == size(rows):
            break
        _recount(table.bins, table.weights.values, positive, rows, kept, counts)
        rows, tests = kept, np.append(tests, test).reshape(-1, 3)
    return tests


@kernel
def _recount(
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
    starts, usual, _, row_starts, entries = bins
    for side in range(2):
        line, total = counts[side], 0.0
        for w in range(len(rows)):
            word = rows[w] & (~positive[w] if side else positive[w])
            while word:
                row = np.uint64(64 * w + lowest(word))
                weight = sign * weights[row]
                total += weight
                for entry in range(row_starts[row], row_starts[row + ONE]):
                    line[entries[entry]] += weight
                word &= word - ONE
        line[-1] += total
        for j in range(len(usual)):
            rest = line[-1] + line[usual[j]]
            for place in range(starts[j], starts[j + 1]):
                rest -= line[place]
            line[usual[j]] = rest


@kernel
def _best_test(bins: Bins, counts: Floats, negation: bool, least: float) -> Tests:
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
                # log x <= x - 1 spares most logarithms.
                if p >= least - TOLERANCE and p * (lift - 1) > best_gain:
                    gain = p * math.log(lift)
                    if gain > best_gain + TOLERANCE:
                        best_gain = gain
                        best[0, 0], best[0, 1], best[0, 2] = column, operator, place - start
            below_p += here_p
            below_n += here_n
    return best[: int(best_gain > TOLERANCE)]
