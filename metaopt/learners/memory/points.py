"""The distinct rows of a table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel

_MIXER = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio


def distinct_rows(
    table: NDArray[Any], columns: NDArray[np.int64]
) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The distinct rows of `table[:, columns]` as they first occur, and each row's place there."""
    per_word = 8 // table.itemsize
    padded = np.resize(columns, -(-len(columns) // per_word) * per_word)
    rows = table.take(padded, axis=1)
    places, firsts = _number(rows.view(np.uint64))
    return np.ascontiguousarray(rows.take(firsts, axis=0)[:, : len(columns)]), places


@kernel
def _number(words: NDArray[np.uint64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """An open hash table, many times faster than the sort in `np.unique`."""
    bits = 1
    while 1 << bits < 2 * len(words):
        bits += 1
    table = np.zeros(1 << bits, np.int32)  # a row's number plus one
    places = np.zeros(len(words), np.int32)
    firsts = np.zeros(len(words), np.int32)
    count = 0
    for row in range(len(words)):
        digest = np.uint64(0)
        for j in range(words.shape[1]):
            digest = (digest ^ digest >> np.uint64(32) ^ words[row, j]) * np.uint64(_MIXER)
        at = np.int64(digest >> np.uint64(64 - bits))
        while table[at] and not _same(words, row, table[at] - 1):
            at = (at + 1) & (len(table) - 1)
        if table[at]:
            places[row] = places[table[at] - 1]
        else:
            table[at], places[row], firsts[count] = row + 1, count, row
            count += 1
    return places, firsts[:count]


@kernel
def _same(words: NDArray[np.uint64], a: int, b: int) -> bool:
    j = 0
    while j < words.shape[1] and words[a, j] == words[b, j]:
        j += 1
    return bool(j == words.shape[1])
