"""The distance between rows, as tables with a slot for each value of each feature.

One formula serves all three metrics. A value has a *profile*: its class shares under MVDM, or the
number itself in a numeric column. Two values differ by the L1 distance of their profiles over the
feature's divisor. Where either has no profile (overlap, or a rare, unseen or missing value), they
differ by 1 unless they are the same.

A value also has a *coordinate* on a grid of 16 bits. The search tree knows only those, and gets
lower bounds of the distance from them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.jit import kernel
from metaopt.learners.base import Training
from metaopt.learners.encoding import Codes, Encoding, starts_of
from metaopt.learners.memory.weighting import Counts, binned, gain_ratio

GRID = 65535


class Metric(NamedTuple):
    """The features that have weight, in the order in which their distances are summed."""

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
    """The metric and every column's weight. Nominal values rarer than `min_count` overlap."""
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
    # TiMBL's order. Another would round sums otherwise, and so change which distances are equal.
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
    trusted = seen & (totals >= min_count)
    profiles = np.full(counts.shape, np.nan)
    profiles[trusted] = counts[trusted] / totals[trusted, None]
    # The share of any one class bounds MVDM from below. Take the class that varies most.
    expected = counts.sum(axis=0) / totals.sum()
    spread = (np.abs(profiles[trusted] - expected) * totals[trusted, None]).sum(axis=0)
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
    # A constant has no range to measure by: it overlaps, as in TiMBL.
    span = high - low if high > low else np.nan
    coordinates = _coordinates((profiles[:, 0] - low) / span, seen)
    priority = gain_ratio(table) / seen.sum()
    return _Feature(weighting(table), priority, span, int(seen.argmax()), profiles, coordinates)


def _coordinates(places: NDArray[np.float64], seen: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Places between 0 and 1 on the grid. A value without one stands at its code."""
    codes = np.arange(len(places)) % GRID
    grid = np.where(np.isnan(places), codes, np.rint(places * GRID))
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
