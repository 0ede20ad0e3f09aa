"""Growing one rule, by adding the test of highest information gain until none helps."""

import math

import numpy as np

from metaopt._utils.jit import kernel
from metaopt.learners.ripper.bitsets import Bits, size
from metaopt.learners.ripper.coverage import AT_LEAST, AT_MOST, EQUAL, NOT_EQUAL, Tests, passing
from metaopt.learners.ripper.samples import TOLERANCE, Sample, recount
from metaopt.learners.ripper.table import Bins, Floats, Table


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
        recount(table.bins, table.weights.values, positive, rows, kept, counts)
        rows, tests = kept, np.append(tests, test).reshape(-1, 3)
    return tests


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
