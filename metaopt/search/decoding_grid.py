"""Tune the decoding of scores that are already computed. It needs no new fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.metrics import Counts, Metric
from metaopt.metrics.classes import scores_of
from metaopt.space import Choice, Dimension, Space, Value
from metaopt.tasks import Task, decoding

Decoding = dict[str, Value]

_THRESHOLDS = [step / 20 for step in range(1, 20)]
_PRIOR_EXPONENTS = [step / 10 for step in range(11)]
_SMOOTHING = 1.6  # the standard deviation of the Gaussian kernel, in steps of the grid
_TIE = 1e-9


@dataclass(frozen=True)
class DecodingGrid:
    """Every decoder at every threshold or, with several classes, a range of class offsets.

    A metric is a noisy function of the threshold, so its highest point is partly luck. The grid
    chooses the peak of the smoothed curve.
    """

    curves: list[list[Decoding]]
    is_smooth: bool  # whether neighbours on a curve are evenly spaced
    start: int  # the place on a curve that wins ties

    @classmethod
    def of(cls, task: Task, space: Space) -> "DecodingGrid":
        """Dimensions that the user narrowed in `space` stay narrow."""
        if (threshold := space.get("decoding.threshold")) is None:
            return cls([_offsets(task, space)], True, 0)
        thresholds = _thresholds(threshold)
        decoders: list[Decoding] = [{}]
        if (decoder := space.get("decoding.decoder")) is not None:
            if decoder.extremes() == task.space["decoding.decoder"].extremes():
                decoder = decoding.optional_dimensions(task).get("decoding.decoder", decoder)
            decoders = [{"decoding.decoder": name} for name in decoder.extremes()]
        curves = [[each | {"decoding.threshold": t} for t in thresholds] for each in decoders]
        start = np.abs(np.array(thresholds, float) - np.array(threshold.default, float)).argmin()
        return cls(curves, not isinstance(threshold, Choice), int(start))

    @cached_property
    def decodings(self) -> list[Decoding]:
        return [each for curve in self.curves for each in curve]

    def best(self, metric: Metric, totals: Counts) -> int:
        """Return the place in `decodings` of the best one. `totals` has a row for each."""
        return int(self.peaks(scores_of(metric, totals)[:, np.newaxis])[0, 0])

    def peaks(self, scores: Floats) -> NDArray[np.intp]:
        """Like `best` for each column of `scores`, as one row."""
        is_finite = np.isfinite(scores)
        scores = np.where(is_finite, scores, scores[is_finite].min(initial=0))
        curves = scores.T.reshape(scores.shape[1], len(self.curves), -1)
        places = np.arange(curves.shape[2])
        if self.is_smooth:
            kernel = np.exp(-0.5 * (np.subtract.outer(places, places) / _SMOOTHING) ** 2)
            curves = curves @ kernel / kernel.sum(axis=0)
        is_peak = curves >= curves.max(axis=(1, 2), keepdims=True) - _TIE
        distance = np.where(is_peak, np.abs(places - self.start), np.inf)
        return np.asarray(distance.reshape(1, len(distance), -1).argmin(axis=2))


def _thresholds(allowed: Dimension) -> list[Value]:
    within: list[Value] = [each for each in _THRESHOLDS if each in allowed]
    return within if within and not isinstance(allowed, Choice) else list(allowed.extremes())


def _offsets(task: Task, space: Space) -> list[Decoding]:
    """From no offsets to those that make all classes equally likely beforehand."""
    shares = np.array(task.class_shares)
    free = [k for k in range(1, len(shares)) if decoding.offset_name(k) not in space]
    if not free:
        return [{}]
    return [
        {decoding.offset_name(k): round(e * float(np.log(shares[0] / shares[k])), 3) for k in free}
        for e in _PRIOR_EXPONENTS
    ]
