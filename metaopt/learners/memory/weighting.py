"""How much a feature says about the class, from its table of values by classes.

Sums are exact or sorted, so that equally good features get the same weight to the last bit. The
search tells distances apart by that bit.
"""

from collections.abc import Callable
from math import fsum

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]  # a row for each value that occurs, a column for each class

BINS = 20


def binned(counts: Counts) -> Counts:
    """Merge ascending numeric values into bins of equally many; early bins take the remainder."""
    if len(counts) <= BINS:
        return counts
    size, remainder = divmod(len(counts), BINS)
    bins = np.arange(BINS)
    return np.add.reduceat(counts, bins * size + np.minimum(bins, remainder))


def no_weight(counts: Counts) -> float:
    return 1.0


def information_gain(counts: Counts) -> float:
    totals = counts.sum(axis=1)
    left = fsum(_entropy(counts) * totals) / totals.sum()
    return _unless_noise(float(_entropy(counts.sum(axis=0)) - left))


def gain_ratio(counts: Counts) -> float:
    gain = information_gain(counts)
    return gain and gain / float(_entropy(counts.sum(axis=1)))


def chi_squared(counts: Counts) -> float:
    if min(counts.shape) == 1:
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return fsum(((expected - counts) ** 2 / expected).flat)


def shared_variance(counts: Counts) -> float:
    statistic = chi_squared(counts)
    return statistic and statistic / float(counts.sum() * (min(counts.shape) - 1))


def _entropy(counts: Counts) -> NDArray[np.float64]:
    shares = counts / counts.sum(axis=-1, keepdims=True)
    terms = -shares * np.log2(np.where(shares > 0, shares, 1))
    return np.asarray(np.sort(terms).sum(axis=-1))


def _unless_noise(gain: float) -> float:
    """Rounding leaves a useless feature a gain just above or below zero."""
    return gain if gain > 1e-14 else 0.0


WEIGHTINGS: dict[str, Callable[[Counts], float]] = {
    "gain_ratio": gain_ratio,
    "none": no_weight,
    "information_gain": information_gain,
    "chi_squared": chi_squared,
    "shared_variance": shared_variance,
}
