"""TF-IDF vectors of a text's words, of its character n-grams, and of the text as a whole.

Tokens are hashed, so a model holds none of the texts. scikit-learn's vectorizers are not used:
they are many times slower, and importing them would double the time of a prediction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from metaopt._utils.jit import kernel_in_place, subroutine

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Singles = NDArray[np.float32]
Slots = NDArray[np.int32]

MAX_CHARACTERS = 5000  # of a text; the rest is not read
_BITS = 19  # of a token's slot within its family
_WHOLE, _WORDS, _NGRAMS = _FAMILIES = 0, 1, 2
_SLOTS = len(_FAMILIES) << _BITS
_MAX_TOKENS = 30_000
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Vocabulary:
    slots: Slots  # of the tokens that occur in several rows, ascending
    weights: Singles  # their inverse document frequencies

    @classmethod
    def of(cls, texts: Sequence[str], sizes: NDArray[Any], *, has_words: bool) -> "Vocabulary":
        """`sizes` is the number of rows that have each text."""
        every = np.arange(_SLOTS if has_words else 1 << _BITS, dtype=np.int32)
        rows = np.zeros(len(every))
        for part, chunk in cls(every, np.ones(len(every), np.float32))._chunks(texts):
            rows += np.bincount(chunk.indices, sizes[part].repeat(np.diff(chunk.indptr)), len(rows))
        slots = np.flatnonzero(rows > 1)
        slots = np.sort(slots[np.argsort(-rows[slots], kind="stable")[:_MAX_TOKENS]])
        weights = 1 + np.log((1 + sizes.sum()) / (1 + rows[slots]))
        return cls(slots.astype(np.int32), weights.astype(np.float32))

    def vectors(self, texts: Sequence[str]) -> "csr_array":
        """A row for each text. Each family of tokens has the length 1."""
        from scipy.sparse import vstack

        return vstack([chunk for _, chunk in self._chunks(texts)], format="csr")

    def project(self, texts: Sequence[str], onto: Singles) -> Singles:
        """Multiply the vectors by a matrix, without holding them all."""
        products = np.empty((len(texts), onto.shape[1]), np.float32)
        for part, chunk in self._chunks(texts):
            products[part] = chunk @ onto
        return products

    def check(self) -> None:
        """Compiled code uses the arrays of a stored vocabulary without checks of bounds."""
        if self.slots.ndim != 1 or self.slots.shape != self.weights.shape:
            raise ValueError("the tokens of a text do not match their weights")

    @cached_property
    def _places(self) -> Slots:
        places = np.full(_SLOTS, -1, np.int32)
        places[self.slots] = np.arange(len(self.slots))
        return places

    def _chunks(self, texts: Sequence[str]) -> Iterator[tuple[slice, "csr_array"]]:
        from scipy.sparse import csr_array

        cells = pa.array([text[:MAX_CHARACTERS] for text in texts], pa.large_string())
        _, ends, content = pc.utf8_lower(cells).buffers()
        ends = np.frombuffer(ends, np.int64, len(texts) + 1).copy()
        content = np.frombuffer(content or b"", np.uint8).copy()
        counts, start = np.zeros(len(self.slots), np.float32), 0
        while start < len(texts):
            stop = min(int(np.searchsorted(ends, ends[start] + _CHUNK_BYTES)), len(texts))
            room = 5 * (ends[stop] - ends[start] + stop - start)
            starts = np.zeros(stop - start + 1, np.int32)
            indices, values = np.empty(room, np.int32), np.empty(room, np.float32)
            known = self._places, self.slots, self.weights, counts
            _vectorize(content, ends[start : stop + 1], *known, starts, indices, values)
            arrays = values[: starts[-1]], indices[: starts[-1]], starts
            yield slice(start, stop), csr_array(arrays, shape=(stop - start, len(self.slots)))
            start = stop


@kernel_in_place
def _vectorize(
    content: NDArray[np.uint8],
    ends: NDArray[np.int64],
    places: Slots,
    slots: Slots,
    weights: Singles,
    counts: Singles,
    starts: Slots,
    indices: Slots,
    values: Singles,
) -> None:
    """Fill a sparse matrix. `counts` is scratch space, which is all 0 before and after."""
    for row in range(len(ends) - 1):
        first = starts[row]
        last = _hash_tokens(content[ends[row] : ends[row + 1]], indices, first)
        size = first
        for k in range(first, last):
            place = places[indices[k]]
            if place >= 0:
                indices[size] = place
                size += counts[place] == 0
                counts[place] += 1
        words = ngrams = 0.0
        for k in range(first, size):
            place = indices[k]
            values[k] = weights[place] * (1 if counts[place] == 1 else 1 + np.log(counts[place]))
            counts[place] = 0
            words += values[k] ** 2 * (slots[place] >> _BITS == _WORDS)
            ngrams += values[k] ** 2 * (slots[place] >> _BITS == _NGRAMS)
        words, ngrams = np.sqrt(words), np.sqrt(ngrams)
        for k in range(first, size):
            family = slots[indices[k]] >> _BITS
            values[k] /= words if family == _WORDS else ngrams if family == _NGRAMS else values[k]
        starts[row + 1] = size


@subroutine
def _hash_tokens(text: NDArray[np.uint8], out: Slots, size: int) -> int:
    """Append the slots of the whole text, its words and their pairs, and each word's n-grams.

    A word is a run of digits, letters and characters beyond ASCII. Its n-grams have three or four
    characters, of which the first or last may be its boundary.
    """
    whole = word = earlier = character = 0
    one = two = three = 0  # the last characters of the word; 32 is its boundary
    for at in range(len(text) + 1):
        byte = int(text[at]) if at < len(text) else 32
        character = character << 8 | byte
        if at + 1 < len(text) and text[at + 1] >> 6 == 2:  # UTF-8 continues
            continue
        is_letter = character > 127 or 97 <= character <= 122 or 48 <= character <= 57
        whole = _mixed(whole, character)
        if is_letter or word:
            if not word:
                one, two, three = 32, 0, 0
            now = character if is_letter else 32
            if two:
                out[size] = _slot(_mixed(_mixed(two, one), now), _NGRAMS)
                size += 1
            if three:
                out[size] = _slot(_mixed(_mixed(_mixed(three, two), one), now), _NGRAMS)
                size += 1
            one, two, three = now, one, two
        if is_letter:
            word = _mixed(word, character) | 1
        elif word:
            out[size] = _slot(word, _WORDS)
            out[size + 1] = _slot(_mixed(earlier, word), _WORDS)
            size += 2 if earlier else 1
            earlier, word = word, 0
        character = 0
    out[size] = _slot(whole, _WHOLE)
    return size + 1


@subroutine
def _mixed(state: int, more: int) -> int:
    mixed = (state * 1_000_003 + more) * 0x2545F4914F6CDD1D
    return mixed ^ (mixed >> 29)


@subroutine
def _slot(state: int, family: int) -> int:
    return family << _BITS | (state >> 20) & ((1 << _BITS) - 1)
