"""Sets of rows with their histograms. Counting these takes most of a fit's time."""

from typing import NamedTuple

import numpy as np

from metaopt._utils.jit import kernel, prefetch
from metaopt.learners.ripper.bitsets import ONE, Bits, lowest, size
from metaopt.learners.ripper.table import Bins, Floats, Table

TOLERANCE = 1e-6  # weights are added and subtracted, so an empty bin may not hold exactly 0

_AHEAD = 16  # rows between asking memory for a thing and reading it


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
    starts, usual, _, row_starts, entries = bins
    listed = np.empty(size(rows) + 2 * _AHEAD, np.uint64)
    for side in range(2):
        count = 0
        for w in range(len(rows)):
            word = rows[w] & (~positive[w] if side else positive[w])
            while word:
                listed[count] = 64 * w + lowest(word)
                count += 1
                word &= word - ONE
        listed[count : count + 2 * _AHEAD].fill(0)
        line, total = counts[side], 0.0
        for i in range(count):
            # The rows are scattered: fetch a far one's start, and a nearer one's entries.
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
        for j in range(len(usual)):
            rest = line[-1] + line[usual[j]]
            for place in range(starts[j], starts[j + 1]):
                rest -= line[place]
            line[usual[j]] = rest
