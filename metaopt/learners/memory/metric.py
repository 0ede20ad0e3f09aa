"""Feature weights and the distance between rows, as tables with a slot for each feature value.

One formula covers overlap, MVDM and numeric distance. A value's *profile* is its class distribution
under MVDM, or the number itself in a numeric column. The distance of two values is the L1 distance
of their profiles, divided by the feature's divisor. If either has no profile (overlap, or a rare,
unseen or missing value), it is 0 for equal values and 1 otherwise.

A value also has a 16-bit *coordinate*, from which the search tree computes lower bounds.

The sums in feature weights are exact or sorted, so that equally informative features get identical
weights. A difference in the last bit would change which neighbours are at the same distance.
"""

from collections.abc import Callable
from math import fsum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.arrays import starts_of
from metaopt.learners.base import Training
from metaopt.learners.encoding import Codes, Encoding

Counts = NDArray[np.float64]  # a row for each value that occurs, a column for each class

GRID = 65535  # the largest coordinate
BINS = 20  # a numeric column is binned to compute its weight


class Metric(NamedTuple):
    """The features with a positive weight, in the order in which their distances are summed."""

    columns: NDArray[np.int64]
    weights: NDArray[np.float64]
    divisors: NDArray[np.float64]
    numeric: NDArray[np.bool_]
    graded: NDArray[np.bool_]  # whether any value has a profile
    lowest: NDArray[np.int64]  # the first slot that occurs
    starts: NDArray[np.int64]  # a feature's slots: its codes, then missing, then unseen
    profiles: NDArray[np.float64]  # by slot; NaN for none
    coordinates: NDArray[np.int32]  # by slot; -1 where the value does not occur


class _Feature(NamedTuple):
    weight: float
    priority: float
    divisor: float
    lowest: int
    profiles: NDArray[np.float64]
    coordinates: NDArray[np.int32]


def learn_metric(
    training: Training,
    encoding: Encoding,
    weighting: Callable[[Counts], float],
    min_count: float,
) -> tuple[Metric, NDArray[np.float64]]:
    """The metric and every column's weight. Values rarer than `min_count` use overlap."""
    starts = starts_of(encoding.sizes + 2)
    counts = np.zeros((starts[-1], training.labels.max() + 1))
    _count(training.codes, training.labels, training.weights, starts, counts)
    counts = counts[:, counts.any(axis=0)]
    features = [
        _nominal(table, weighting, min_count)
        if encoding.nominal[j]
        else _numeric(table, weighting, encoding.values_of(j))
        for j, table in enumerate(np.split(counts, starts[1:-1]))
    ]
    weights = np.array([feature.weight for feature in features])
    # Sum in TiMBL's order. Another order rounds differently, changing which distances are equal.
    order = np.argsort([-feature.priority for feature in features], kind="stable")
    columns = order[weights[order] > 0] if weights.any() else order[:1]
    kept = [features[j] for j in columns]
    width = counts.shape[1] if min_count < np.inf else 1
    metric = Metric(
        columns=columns,
        weights=weights[columns],
        divisors=np.array([feature.divisor for feature in kept]),
        numeric=~encoding.nominal[columns],
        graded=np.array([not np.isnan(feature.profiles).all() for feature in kept]),
        lowest=starts_of(encoding.sizes[columns] + 2)[:-1] + [feature.lowest for feature in kept],
        starts=starts_of(encoding.sizes[columns] + 2),
        profiles=np.concatenate([feature.profiles[:, :width] for feature in kept]),
        coordinates=np.concatenate([feature.coordinates for feature in kept]),
    )
    return metric, weights


def _nominal(counts: Counts, weighting: Callable[[Counts], float], min_count: float) -> _Feature:
    totals = counts.sum(axis=1)
    seen = totals > 0
    frequent = seen & (totals >= min_count)
    profiles = np.full(counts.shape, np.nan)
    profiles[frequent] = counts[frequent] / totals[frequent, None]
    # The share of any one class bounds MVDM from below. Take the class that varies most.
    expected = counts.sum(axis=0) / totals.sum()
    spread = (np.abs(profiles[frequent] - expected) * totals[frequent, None]).sum(axis=0)
    coordinates = _coordinates(profiles[:, spread.argmax()], seen)
    priority = gain_ratio(counts[seen]) / seen.sum()
    return _Feature(weighting(counts[seen]), priority, 2.0, 0, profiles, coordinates)


def _numeric(
    counts: Counts, weighting: Callable[[Counts], float], values: NDArray[np.float64]
) -> _Feature:
    seen = counts.sum(axis=1) > 0
    known = np.flatnonzero(seen[:-2])
    table = np.vstack([binned(counts[known]), counts[-2:][seen[-2:]]])
    profiles = np.zeros(counts.shape)
    profiles[:, 0] = np.append(values, [np.nan, np.nan])
    low, high = values[known[[0, -1]]] if len(known) else (0.0, 0.0)
    # A constant column has no range, so it is compared by overlap, as in TiMBL.
    span = high - low if high > low else np.nan
    coordinates = _coordinates((profiles[:, 0] - low) / span, seen)
    priority = gain_ratio(table) / seen.sum()
    return _Feature(weighting(table), priority, span, int(seen.argmax()), profiles, coordinates)


def _coordinates(positions: NDArray[np.float64], seen: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Map positions between 0 and 1 to the grid. A value with no position gets its code."""
    codes = np.arange(len(positions)) % GRID
    grid = np.where(np.isnan(positions), codes, np.rint(positions * GRID))
    return np.where(seen, grid, -1).astype(np.int32)


@kernel
def _count(
    codes: Codes,
    labels: NDArray[np.int32],
    weights: NDArray[np.float64],
    starts: NDArray[np.int64],
    counts: Counts,
) -> None:
    for row in range(len(codes)):
        label, weight = np.uint64(labels[row]), weights[row]
        for j in range(codes.shape[1]):
            counts[np.uint64(starts[j] + codes[row, j]), label] += weight


def binned(counts: Counts) -> Counts:
    """Merge ascending values into bins of equally many values; the first bins get any extra."""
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
    return _round_to_zero(float(_entropy(counts.sum(axis=0)) - left))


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


def _round_to_zero(gain: float) -> float:
    """Rounding leaves a useless feature a gain just above or below zero."""
    return gain if gain > 1e-14 else 0.0


WEIGHTINGS: dict[str, Callable[[Counts], float]] = {
    "gain_ratio": gain_ratio,
    "none": no_weight,
    "information_gain": information_gain,
    "chi_squared": chi_squared,
    "shared_variance": shared_variance,
}
