"""The training rows, stored twice: by row to count values, and by bit to apply tests."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt.jit import kernel
from metaopt.learners.base import Training
from metaopt.learners.encoding import Codes, Encoding
from metaopt.learners.ripper.bitsets import ONE, Bits, lowest, ones, pack, scramble

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Tests = Integers  # one (column, operator, code) a line

EQUAL, NOT_EQUAL, AT_MOST, AT_LEAST = range(4)


class Bins(NamedTuple):
    """Each row as a list of bins. Code `c` of column `j` is bin `starts[j] + c`.

    A row omits the `usual` bin of each column, whose count follows from the others'.
    """

    starts: Integers
    usual: Integers
    nominal: NDArray[np.bool_]
    row_starts: NDArray[np.uint64]
    entries: NDArray[np.unsignedinteger[Any]]


class Planes(NamedTuple):
    """Line `starts[j] + b` of `bits` holds the rows whose code in column `j` has bit `b` set."""

    starts: Integers
    sizes: Integers
    bits: Bits


class Weights(NamedTuple):
    values: Floats
    uneven: Bits  # the rows that do not weigh 1; empty where there is none


class Table(NamedTuple):
    bins: Bins
    planes: Planes
    weights: Weights
    labels: NDArray[np.int32]


def build_table(training: Training, encoding: Encoding) -> Table:
    """Index the rows that have weight, in an order that depends only on their content."""
    codes, labels, weights = training
    kept = np.flatnonzero(weights)
    order = kept[np.argsort(_hashes(codes, labels, weights.view(np.uint64))[kept])]
    labels, weights, sizes = labels[order], weights[order], encoding.sizes

    starts = _starts(sizes + 1)
    usual = starts[:-1] + [np.bincount(column).argmax() for column in codes[order[:512]].T]
    entries = np.empty(len(order) * len(sizes), np.uint16 if starts[-1] < 2**16 else np.uint32)
    bins = Bins(starts, usual, encoding.nominal, np.zeros(len(order) + 1, np.uint64), entries)

    depths = _starts(np.array([int(size).bit_length() for size in sizes]))
    planes = Planes(depths, sizes, np.empty((depths[-1], -(-len(order) // 64)), np.uint64))
    _fill(codes, order, bins, planes)
    uneven = pack(weights != 1)
    return Table(bins, planes, Weights(weights, uneven if uneven.any() else uneven[:0]), labels)


def _starts(lengths: Integers) -> Integers:
    return np.concatenate([[0], np.cumsum(lengths)])


@kernel
def _hashes(codes: Codes, labels: NDArray[np.int32], weight_bits: Bits) -> Bits:
    factors = np.empty(codes.shape[1], np.uint64)
    for j in range(len(factors)):
        factors[j] = scramble(np.uint64(j))
    hashes = np.empty(len(codes), np.uint64)
    for row in range(len(codes)):
        total = scramble(weight_bits[row]) + np.uint64(labels[row])
        for j in range(len(factors)):
            total += factors[j] * np.uint64(codes[row, j])
        hashes[row] = scramble(total)
    return hashes


@kernel
def _fill(codes: Codes, order: Integers, bins: Bins, planes: Planes) -> None:
    starts, usual, _, row_starts, entries = bins
    width = codes.shape[1]
    block = np.zeros((width, 64), codes.dtype)
    used = np.uint64(0)
    for w in range(planes.bits.shape[1]):
        count = min(64, len(order) - 64 * w)
        for place in range(count):
            row = order[64 * w + place]
            for j in range(width):
                block[j, place] = codes[row, j]
        for place in range(count):
            for j in range(width):
                entry = starts[j] + block[j, place]
                entries[used] = entry
                used += np.uint64(entry != usual[j])
            row_starts[64 * w + place + 1] = used
        for j in range(width):
            for b in range(planes.starts[j + 1] - planes.starts[j]):
                word = np.uint64(0)
                for place in range(64):
                    word |= (np.uint64(block[j, place]) >> np.uint64(b) & ONE) << np.uint64(place)
                planes.bits[planes.starts[j] + b, w] = word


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
