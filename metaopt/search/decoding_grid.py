"""The decodings that are worth trying on a fit's scores, and the peak among them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.metrics import Decisions, Metric
from metaopt.metrics.classes import Cost, Kappa
from metaopt.search.calibration import Calibration
from metaopt.space import Choice, Dimension, Space
from metaopt.tasks.decoding import THRESHOLD, Decoding, numbered

_DECODER = "decoding.decoder"
# Thresholds are evenly spaced in calibrated log odds: the lowest, the highest and the step.
_FINE, _COARSE, _FOR_CLUSTERS = (-12, 12, 0.2), (-9, 7, 0.4), (-4, 3, 0.5)
_SMOOTHING = 0.35  # the standard deviation of the Gaussian kernel, in log odds
_CLASS_SMOOTHING = 1.6  # the same for offsets and cut points, in steps
_PRIOR_EXPONENTS = np.arange(11) / 10
_STRETCHES = np.exp(np.arange(-2, 12) / 10)
_MAX_CALIBRATED_CLASSES = 300
_TIE = 1e-9


@dataclass(frozen=True)
class DecodingGrid:
    """Curves of decodings, such as one for each decoder along its thresholds.

    A metric is a noisy function of the decoding, so its highest point is partly luck. The grid
    chooses the peak of the smoothed curves.
    """

    curves: list[list[Decoding]]
    width: float = 0.0  # of the smoothing kernel, in steps
    start: int = 0  # the place on a curve that wins ties
    margin: float = 0.0  # the standard errors by which it must beat the grids before it
    calibration: Calibration | None = None  # that spaced the thresholds
    risky: range = range(0)  # the decodings that must beat the others clearly

    @cached_property
    def decodings(self) -> list[Decoding]:
        return [each for curve in self.curves for each in curve]

    def peaks(self, scores: Floats, narrowing: float = 1.0) -> NDArray[np.intp]:
        """For each column of `scores`, which has a row for each decoding, the best row."""
        is_finite = np.isfinite(scores)
        scores = np.where(is_finite, scores, scores[is_finite].min(initial=0))
        curves = scores.T.reshape(scores.shape[1], len(self.curves), -1)
        places = np.arange(curves.shape[2])
        if width := self.width * narrowing:
            kernel = np.exp(-0.5 * (np.subtract.outer(places, places) / width) ** 2)
            curves = curves @ kernel / kernel.sum(axis=0)
        is_peak = curves >= curves.max(axis=(1, 2), keepdims=True) - _TIE
        distance = np.where(is_peak, np.abs(places - self.start), np.inf)
        return np.asarray(distance.reshape(1, len(distance), -1).argmin(axis=2))


@dataclass(frozen=True)
class Decodings:
    """Proposes grids for a problem. Dimensions that the user gave in `narrowed` stay narrow."""

    metric: Metric
    space: Space
    narrowed: frozenset[str]

    @property
    def need_clustering(self) -> bool:
        """Whether each one takes so long that the workers should try a fixed grid."""
        return _DECODER in self.space and self.metric.reads == "anything"

    @cached_property
    def start(self) -> Decoding:
        return {name: self.space[name].default for name in self.space.names("decoding")}

    @cached_property
    def fixed_grid(self) -> DecodingGrid:
        """For scores that are not known yet, and are taken to be probabilities."""
        return self._thresholds(None)

    def grids(self, rows: Decisions | None) -> Iterator[DecodingGrid]:
        """`rows` has the out-of-fold scores of one fit, unless it predicts numbers."""
        reads = self.metric.reads
        if rows is None or reads == "ranks" or len(rows.absent) > rows.width - 2:
            yield DecodingGrid([[self.start]])
        elif reads == "probabilities":
            yield DecodingGrid([[self.start, self.start | _calibration(rows)]])
        elif THRESHOLD in self.space:
            yield self._thresholds(rows)
        elif isinstance(self.metric, Cost):
            costs = enumerate(self.metric.matrix(rows))
            least = {k: v for true, own in costs for k, v in numbered(f"cost_{true}", own).items()}
            yield DecodingGrid([[least | _calibration(rows), least]])
        elif isinstance(self.metric, Kappa):
            yield _cut_points(rows)
        else:
            yield self._offsets(rows)
            # Numbers for names may be mere codes, and only the user's own metric can show a rank.
            if rows.order or (rows.ranks is not None and reads == "anything"):
                yield _cut_points(rows, margin=0 if rows.order else 2)

    def _thresholds(self, rows: Decisions | None) -> DecodingGrid:
        allowed, decoders = self.space[THRESHOLD], [self.start]
        if self.need_clustering:
            names = sorted(self.space[_DECODER].extremes(), key=lambda name: name != "closure")
            names.sort(key=lambda name: name == "consistent")
            decoders = [self.start | {_DECODER: name} for name in names]
        calibration, width, start = None, 0.0, _number(allowed.default)
        if isinstance(allowed, Choice):
            thresholds = list(map(_number, allowed.options))
        else:
            spacing = _FINE if self.metric.reads == "confusion" else _COARSE
            spacing = _FOR_CLUSTERS if self.need_clustering else spacing
            calibration = None if rows is None else Calibration.of(rows)
            thresholds = _spaced(rows, calibration, start, *spacing)
            width = _SMOOTHING / spacing[2]
            if THRESHOLD in self.narrowed:
                thresholds = _within(thresholds, allowed)
        curves = [[each | {THRESHOLD: t} for t in thresholds] for each in decoders]
        place = int(np.abs(np.array(thresholds) - start).argmin())
        # Under closure one wrong link merges two chains, which few documents may not show.
        risky = int(len(curves) > 1 and decoders[0][_DECODER] == "closure" != self.start[_DECODER])
        if self.start.get(_DECODER) == "consistent":  # the others allow chains that are impossible
            risky = len(curves) - 1
        return DecodingGrid(curves, width, place, 0, calibration, range(len(thresholds) * risky))

    def _offsets(self, rows: Decisions) -> DecodingGrid:
        """From no offsets to those that make all classes equally likely beforehand."""
        sizes = rows.sizes(rows.labels).sum(axis=0)
        logs = np.log(np.maximum(sizes, sizes[sizes > 0].min()))
        every = (numbered("offset", e * (logs[0] - logs[1:]), 1) for e in _PRIOR_EXPONENTS)
        return DecodingGrid([[each | self.start for each in every]], _CLASS_SMOOTHING)


def _spaced(
    rows: Decisions | None, fit: Calibration | None, start: float, low: int, high: int, step: float
) -> list[float]:
    """Thresholds that include `start`, and go at most one step beyond the scores."""
    slope, bias, floor, ends = 1.0, 0.0, 1e-12, (-math.inf, math.inf)

    def log_odds(scores: Floats | float) -> Floats:
        return np.asarray(np.log(scores + floor) - np.log(1 - scores + floor))

    if rows is not None and fit is not None:
        slope, bias, floor = fit.slope, fit.biases[1] - fit.biases[0], fit.floor
        seen = log_odds(rows.probabilities[:, 1])
        if slope < (least := 0.3 / max(seen.std(), 1e-9)):  # the scores tell next to nothing
            slope, bias = least, bias + (slope - least) * seen.mean()
        ends = slope * seen.min() + bias - step, slope * seen.max() + bias + step
    origin = float(slope * log_odds(start) + bias)
    steps = np.arange(
        math.ceil((np.clip(ends[0], low, high - step) - origin) / step),
        math.floor((np.clip(ends[1], low + step, high) - origin) / step) + 1,
    )
    odds = ((origin + step * steps - bias) / slope).clip(-50, 50)
    exact = (1 + 2 * floor) / (1 + np.exp(-odds)) - floor
    gaps = np.abs(np.gradient(exact)) if len(exact) > 1 else np.ones(len(exact))
    digits = np.ceil(1 - np.log10(gaps + 1e-15)).clip(2).astype(int)
    rounded = map(round, exact.tolist(), digits.tolist())
    return [t if k else start for k, t in zip(steps, rounded, strict=True)] or [start]


def _within(thresholds: list[float], allowed: Dimension) -> list[float]:
    low, high = map(_number, allowed.extremes())
    return list(dict.fromkeys([low, *(t for t in thresholds if low < t < high), high]))


def _cut_points(rows: Decisions, margin: float = 0.0) -> DecodingGrid:
    """Round the expected rank, after stretching it away from the mean, to which it shrinks."""
    ranks = np.asarray(rows.ranks)
    mean, ordered = np.average(ranks[rows.labels], weights=rows.weights), np.sort(ranks)
    halfway = (ordered[1:] + ordered[:-1]) / 2
    cuts = (numbered("cut", mean + (halfway - mean) / each, 1) for each in _STRETCHES)
    curve = [numbered("rank", ranks) | each for each in cuts]
    return DecodingGrid([curve], _CLASS_SMOOTHING, int(np.abs(_STRETCHES - 1).argmin()), margin)


def _calibration(rows: Decisions) -> Decoding:
    return Calibration.of(rows).decoding if rows.width <= _MAX_CALIBRATED_CLASSES else {}


def _number(value: object) -> float:
    assert isinstance(value, int | float)
    return value
