"""Importance sampling of training rows: boosting learns little from rows that it gets right."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MIN_ROWS = 4000  # a sample is never smaller, so small tables are used whole
_ADDED_VARIANCE = 0.3  # of a sum of gradients, relative to what the labels' noise gives it
_WORTHWHILE = 0.7  # copying a larger share of the rows would take longer than it saves
_LEVELS = np.geomspace(100, 1e-6, 300)


def chances(importance: NDArray[Any], fewest: float) -> NDArray[Any] | None:
    """Each row's chance of being drawn, or None if too few rows can be spared.

    `importance` is the size that a row's gradient may have. A chance is in proportion to it, but at
    most 1. They are as low as they can be without much noise, and add up to at least `fewest`.
    """
    sample = np.sort(importance[:: len(importance) // 4000 | 1]).astype(np.float64)
    certain = sample[-1] * _LEVELS  # the candidates for the importance from which a chance is 1
    count = np.searchsorted(sample, certain)
    below, squares = (np.append(0, np.cumsum(each))[count] for each in (sample, sample**2))
    share = 1 + (below / certain - count) / len(sample)
    added = (certain * below - squares) / (sample @ sample)
    best = np.argmax((added <= _ADDED_VARIANCE) & (share * len(importance) >= fewest))
    if not best or share[best] > _WORTHWHILE:
        return None
    return np.asarray(np.minimum(importance / float(certain[best]), 1))
