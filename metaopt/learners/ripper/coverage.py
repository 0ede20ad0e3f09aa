"""The rows that some tests cover, and what they weigh."""

import numpy as np

from metaopt._utils.jit import kernel
from metaopt.learners.ripper.bitsets import ONE, Bits, lowest, ones
from metaopt.learners.ripper.table import Integers, Planes, Weights

Tests = Integers  # one (column, operator, code) a line

EQUAL, NOT_EQUAL, AT_MOST, AT_LEAST = range(4)


@kernel
def _below(planes: Planes, column: int, code: int) -> Bits:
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
def passing(planes: Planes, tests: Tests, rows: Bits) -> Bits:
    """Those of the rows that pass every test. A missing value passes none."""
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
def weigh(weights: Weights, rows: Bits, positive: Bits) -> tuple[float, float]:
    """The weight of the positive rows and of the other rows."""
    values, uneven = weights
    count = hits = np.uint64(0)
    for w in range(len(rows)):
        count += ones(rows[w])
        hits += ones(rows[w] & positive[w])
    p = n = 0.0
    for w in range(len(uneven)):
        word = rows[w] & uneven[w]
        count -= ones(word)
        hits -= ones(word & positive[w])
        while word:
            place = lowest(word)
            is_positive = positive[w] >> np.uint64(place) & ONE
            p += values[64 * w + place] * is_positive
            n += values[64 * w + place] * (ONE - is_positive)
            word &= word - ONE
    return p + float(hits), n + float(count - hits)
