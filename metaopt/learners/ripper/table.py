"""The training rows, indexed as sparse rows for counting and as bitsets for applying tests."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt._utils.jit import kernel
from metaopt.learners.arrays import starts_of
from metaopt.learners.base import Training
from metaopt.learners.encoding import Codes, Encoding

Integers = NDArray[np.int64]
Bits = NDArray[np.uint64]  # a set of rows, with one bit for each row

_CHUNK = 4096  # rows indexed at a time; a multiple of 64
ONE = np.uint64(1)


class Bins(NamedTuple):
    """Each row as a list of bins. Code `c` of column `j` is bin `starts[j] + c`.

    A row omits each column's most frequent bin, `modal`, whose count is derived from the others.
    """

    starts: Integers
    modal: Integers
    nominal: NDArray[np.bool_]
    row_starts: NDArray[np.uint64]
    entries: NDArray[np.unsignedinteger[Any]]


class BitPlanes(NamedTuple):
    """Row `starts[j] + b` of `bits` holds the rows whose code in column `j` has bit `b` set."""

    starts: Integers
    sizes: Integers
    bits: Bits


class Weights(NamedTuple):
    values: Floats
    non_unit: Bits  # the rows whose weight is not 1; an empty array if there are none


class Table(NamedTuple):
    bins: Bins
    planes: BitPlanes
    weights: Weights
    labels: NDArray[np.int32]


def build_table(training: Training, encoding: Encoding) -> Table:
    """Index the rows with a positive weight."""
    order, modal, lengths = _order_rows(training)
    sizes, weights = encoding.sizes, training.weights[order]

    starts, row_starts = starts_of(sizes + 1), starts_of(lengths[order]).view(np.uint64)
    entries: Codes = np.empty(int(row_starts[-1]) + 1, "u2" if starts[-1] < 2**16 else "u4")
    bins = Bins(starts, starts[:-1] + modal.astype(np.int64), encoding.nominal, row_starts, entries)
    depths = starts_of(np.array([int(size).bit_length() for size in sizes]))
    planes = BitPlanes(depths, sizes, np.empty((depths[-1], -(-len(order) // 64)), np.uint64))
    for first in range(0, len(order), _CHUNK):
        chunk = training.codes.take(order[first : first + _CHUNK], axis=0)
        _fill_bins(chunk, starts, modal, entries[row_starts[first] :])
        _fill_planes(chunk, depths, planes.bits, first // 64)

    non_unit = pack(weights != 1)
    non_unit = non_unit if non_unit.any() else non_unit[:0]
    return Table(bins, planes, Weights(weights, non_unit), training.labels[order])


def _order_rows(training: Training) -> tuple[Integers, Codes, Integers]:
    """Return a row order, each column's most frequent code, and each row's count of other codes.

    The order depends only on the rows' content. Rows with equal counts are adjacent, which makes
    the counting loop predictable for the processor.
    """
    codes, labels, weights = training
    kept = np.flatnonzero(weights)
    hashes = _hashes(codes, labels, weights.view(np.uint64))[kept]
    sample = kept[np.argpartition(hashes, min(len(kept) - 1, 511))[:512]]
    modal = np.array([np.bincount(column).argmax() for column in codes[sample].T], codes.dtype)
    lengths = _lengths(codes, modal)
    keys = lengths[kept].view(np.uint64) << np.uint64(52) | hashes >> np.uint64(12)
    return kept[np.argsort(keys)], modal, lengths


@kernel
def _hashes(codes: Codes, labels: NDArray[np.int32], weight_bits: Bits) -> Bits:
    factors = np.empty(codes.shape[1], np.uint64)
    for j in range(len(factors)):
        factors[j] = splitmix64(np.uint64(j))
    hashes = np.empty(len(codes), np.uint64)
    for row in range(len(codes)):
        total = splitmix64(weight_bits[row]) + np.uint64(labels[row])
        for j in range(len(factors)):
            total += factors[j] * np.uint64(codes[row, j])
        hashes[row] = splitmix64(total)
    return hashes


@kernel
def _lengths(codes: Codes, modal: Codes) -> Integers:
    lengths = np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        length = 0
        for j in range(len(modal)):
            length += codes[row, j] != modal[j]
        lengths[row] = length
    return lengths


@kernel
def _fill_bins(codes: Codes, starts: Integers, modal: Codes, entries: Codes) -> None:
    """Every bin is written and omitted ones are overwritten, so `entries` needs a spare item."""
    used = np.uint64(0)
    for row in range(len(codes)):
        for j in range(len(modal)):
            code = codes[row, j]
            entries[used] = starts[j] + code
            used += np.uint64(code != modal[j])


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


def _population_count(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


popcount = cast(Callable[[np.uint64], np.uint64], intrinsic(_population_count))


def pack(mask: NDArray[np.bool_]) -> Bits:
    packed = np.packbits(mask, bitorder="little")
    return np.pad(packed, (0, -len(packed) % 8)).view("<u8").astype(np.uint64)


@kernel
def lowest_bit(word: np.uint64) -> np.int64:
    """The index of the lowest set bit."""
    return np.int64(popcount(~word & (word - ONE)))


@kernel
def size(rows: Bits) -> int:
    total = 0
    for w in range(len(rows)):
        total += int(np.int64(popcount(rows[w])))
    return total


@kernel
def splitmix64(state: np.uint64) -> np.uint64:
    """One step of the SplitMix64 generator, which also serves as a hash."""
    state += np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def random_third(rows: Bits, state: np.uint64) -> Bits:
    """A third of the rows, rounded down; every such subset is equally likely.

    Draws 64 rows at a time, each with chance 85/256, then adds or drops single rows.
    """
    chosen = np.empty_like(rows)
    for w in range(len(rows)):
        word = np.uint64(0)
        for step in range(4):
            draw = state + np.uint64(8 * w + 2 * step)
            word = (word | splitmix64(draw)) & splitmix64(draw + ONE)
        chosen[w] = rows[w] & word
    state += np.uint64(8 * len(rows))
    excess = size(chosen) - size(rows) // 3
    while excess:
        state += ONE
        draw = splitmix64(state)
        place = ((draw >> np.uint64(32)) * np.uint64(len(rows))) >> np.uint64(32)
        bit = ONE << (draw & np.uint64(63))
        if bit & (chosen[place] if excess > 0 else rows[place] & ~chosen[place]):
            chosen[place] ^= bit
            excess += -1 if excess > 0 else 1
    return chosen
