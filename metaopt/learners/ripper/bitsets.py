"""Sets of rows, one bit a row."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from metaopt._utils.jit import kernel

Bits = NDArray[np.uint64]

ONE = np.uint64(1)


def _population_count(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


ones = cast(Callable[[np.uint64], np.uint64], intrinsic(_population_count))


def pack(mask: NDArray[np.bool_]) -> Bits:
    packed = np.packbits(mask, bitorder="little")
    return np.pad(packed, (0, -len(packed) % 8)).view("<u8").astype(np.uint64)


@kernel
def lowest(word: np.uint64) -> np.int64:
    """The place of the lowest bit that is set."""
    return np.int64(ones(~word & (word - ONE)))


@kernel
def size(rows: Bits) -> int:
    total = 0
    for w in range(len(rows)):
        total += int(np.int64(ones(rows[w])))
    return total


@kernel
def scramble(state: np.uint64) -> np.uint64:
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
            word = (word | scramble(draw)) & scramble(draw + ONE)
        chosen[w] = rows[w] & word
    state += np.uint64(8 * len(rows))
    excess = size(chosen) - size(rows) // 3
    while excess:
        state += ONE
        draw = scramble(state)
        place = ((draw >> np.uint64(32)) * np.uint64(len(rows))) >> np.uint64(32)
        bit = ONE << (draw & np.uint64(63))
        if bit & (chosen[place] if excess > 0 else rows[place] & ~chosen[place]):
            chosen[place] ^= bit
            excess += -1 if excess > 0 else 1
    return chosen
