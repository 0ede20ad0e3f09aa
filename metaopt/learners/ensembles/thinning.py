"""Importance sampling of training rows: boosting learns little from rows that it gets right."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats

MIN_ROWS = 10_000  # a sample is never smaller, so small tables are used whole
_FIRST_STAGE, _LONGEST_STAGE = 5, 40  # in rounds of boosting


def stages(rounds: int) -> list[int]:
    """The rounds that each sample serves. The first are short, since the errors change quickly."""
    lengths: list[int] = []
    while (done := sum(lengths)) < rounds:
        lengths.append(min(max(_FIRST_STAGE, 2 * done), _LONGEST_STAGE, rounds - done))
    return lengths


def thin(
    errors: Floats, weights: Floats, size: float, random: np.random.Generator
) -> tuple[NDArray[Any], Floats]:
    """Draw about `size` rows, and weight them so that sums over them are unbiased.

    `errors` is the probability that the model gives to each row's wrong classes. Sampling by its
    square root, and not by itself, keeps the weights of easy rows moderate.
    """
    chance = _chances(weights * np.sqrt(errors + 1e-6), size)
    rows = np.flatnonzero(random.random(len(chance)) < chance)
    return rows, weights[rows] / chance[rows]


def _chances(importance: Floats, size: float) -> Floats:
    """Chances in proportion to importance, but at most 1, that add up to `size` if they can."""
    certain = np.zeros(len(importance), np.bool_)
    while rest := importance[~certain].sum():
        chance = importance * ((size - certain.sum()) / rest)
        if not (chance[~certain] > 1).any():
            return np.where(certain, 1, chance)
        certain |= chance > 1
    return certain.astype(np.float64)
