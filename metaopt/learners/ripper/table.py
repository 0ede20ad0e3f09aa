"""The training rows, stored twice: by row to count values, and by bit to apply tests."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.base import Training
from metaopt.learners.encoding import Codes, Encoding, starts_of
from metaopt.learners.ripper.bitsets import ONE, Bits, pack, scramble

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

_CHUNK = 4096  # rows put in order at a time; a multiple of 64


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
    """Index the rows that have weight."""
    order, usual, lengths = _arrange(training)
    sizes, weights = encoding.sizes, training.weights[order]

    starts, row_starts = starts_of(sizes + 1), starts_of(lengths[order]).view(np.uint64)
    entries: Codes = np.empty(int(row_starts[-1]) + 1, "u2" if starts[-1] < 2**16 else "u4")
    bins = Bins(starts, starts[:-1] + usual.astype(np.int64), encoding.nominal, row_starts, entries)
    depths = starts_of(np.array([int(size).bit_length() for size in sizes]))
    planes = Planes(depths, sizes, np.empty((depths[-1], -(-len(order) // 64)), np.uint64))
    for first in range(0, len(order), _CHUNK):
        chunk = training.codes.take(order[first : first + _CHUNK], axis=0)
        _fill_bins(chunk, starts, usual, entries[row_starts[first] :])
        _fill_planes(chunk, depths, planes.bits, first // 64)

    uneven = pack(weights != 1)
    uneven = uneven if uneven.any() else uneven[:0]
    return Table(bins, planes, Weights(weights, uneven), training.labels[order])


def _arrange(training: Training) -> tuple[Integers, Codes, Integers]:
    """An order of the rows, the usual code of each column, and each row's number of other codes.

    The order follows from the rows' content alone. Rows of one length come together, which
    lets the processor predict the loop that counts them.
    """
    codes, labels, weights = training
    kept = np.flatnonzero(weights)
    hashes = _hashes(codes, labels, weights.view(np.uint64))[kept]
    sample = kept[np.argpartition(hashes, min(len(kept) - 1, 511))[:512]]
    usual = np.array([np.bincount(column).argmax() for column in codes[sample].T], codes.dtype)
    lengths = _lengths(codes, usual)
    keys = lengths[kept].view(np.uint64) << np.uint64(52) | hashes >> np.uint64(12)
    return kept[np.argsort(keys)], usual, lengths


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
def _lengths(codes: Codes, usual: Codes) -> Integers:
    lengths = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        length = 0
        for j in range(len(usual)):
            length += codes[row, j] != usual[j]
        lengths[row] = length
    return lengths


@kernel
def _fill_bins(codes: Codes, starts: Integers, usual: Codes, entries: Codes) -> None:
    """Writes every bin and overwrites the usual ones, so `entries` needs one place to spare."""
    used = np.uint64(0)
    for row in range(len(codes)):
        for j in range(len(usual)):
            code = codes[row, j]
            entries[used] = starts[j] + code
            used += np.uint64(code != usual[j])


@kernel
def _fill_planes(codes: Codes, starts: Integers, bits: Bits, first_word: int) -> None:
    column = np.zeros(64, codes.dtype)
    for w in range((len(codes) + 63) // 64):
        block = codes[64 * w : 64 * w + 64]
        for j in range(codes.shape[1]):
            for place in range(len(block)):
                column[place] = block[place, j]
            for b in range(starts[j + 1] - starts[j]):
                word = np.uint64(0)
                for place in range(len(column)):
                    word |= (np.uint64(column[place]) >> np.uint64(b) & ONE) << np.uint64(place)
                bits[starts[j] + b, first_word + w] = word
