"""Array operations that several features share."""

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.coreference.categories import Role
from metaopt.coreference.features.pairs import Pairs, shared
from metaopt.coreference.mentions.columns import Array

_LARGEST = 4095
_STEPS = np.minimum(np.arange(_LARGEST + 1), np.round(4 * np.log2(np.arange(1, _LARGEST + 2))))
_STEPS = _STEPS.astype(np.uint8)


def scaled(counts: Array) -> Array:
    """Encode counts in one byte: exactly up to 16, and then with four codes per doubling."""
    return np.asarray(_STEPS.take(counts, mode="clip"))


def first_of(*conditions: Array) -> Array:
    """Return the number of the first true condition, counted from 1, or 0 if none is true."""
    result = np.zeros(len(conditions[0]), np.uint8)
    for number in range(len(conditions), 0, -1):
        np.putmask(result, conditions[number - 1], number)
    return result


def compared(pairs: Pairs, column: str) -> Array:
    """Compare a column between the two mentions, and return indices into COMPARED."""
    later, earlier = getattr(pairs.anaphor, column) != 0, getattr(pairs.antecedent, column) != 0
    return np.asarray(earlier + 2 * later.view(np.uint8) + pairs.same(column))


COMPARED = ("neither", "antecedent_only", "anaphor_only", "different", "same")


def overlap(pairs: Pairs, later: str, earlier: str) -> Array:
    """Count the items that a set-valued column of the anaphor shares with one of the antecedent."""
    columns = pairs.columns
    return _overlap(columns[later], columns[earlier], pairs.anaphor.index, pairs.antecedent.index)


@kernel
def _overlap(
    later: NDArray[np.int32], earlier: NDArray[np.int32], anaphors: Array, antecedents: Array
) -> NDArray[np.uint8]:
    counts = np.zeros(len(anaphors), np.uint8)
    for row in range(len(anaphors)):
        for place in range(later.shape[1]):
            word = later[anaphors[row], place]
            if word == 0:
                break
            for other in range(earlier.shape[1]):
                counts[row] += word == earlier[antecedents[row], other]
    return counts


@shared
def distinct(pairs: Pairs) -> Array:
    """Mask the antecedents to count: one span per head, excluding the anaphor's own head."""
    return np.asarray(pairs.antecedent.counted & (pairs.antecedent.rank != pairs.anaphor.rank))


@shared
def nested(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.start < pairs.antecedent.end)


@shared
def coarguments(pairs: Pairs) -> Array:
    later = pairs.anaphor
    argument = (later.governor >= 0) & (later.role != Role.POSSESSOR.value)
    return np.asarray(argument & (later.governor == pairs.antecedent.governor))


@shared
def sentences_apart(pairs: Pairs) -> Array:
    return np.asarray(pairs.anaphor.sentence - pairs.antecedent.sentence)
