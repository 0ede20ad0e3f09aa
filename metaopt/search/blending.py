"""Weight the finalists of a search by their out-of-fold predictions.

The weights lower a smooth loss of the mean score: the metric itself if it is one, and otherwise
the squared error. On little data, that chooses more reliably than a count of errors does.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.metrics import Comparison, Decisions, Metric
from metaopt.metrics.decisions import weights_of
from metaopt.metrics.losses import Brier, MeanLoss, NumericLoss
from metaopt.tasks.task import Scores

_STEPS = 20
_RIDGE = 0.4  # favours even weights, which vary less with the validation data
_MAX_ROWS = 20_000  # on which a loss other than the squared error is computed


class Blender:
    """`scores` has an array for each finalist, with a row for each of `rows`."""

    def __init__(self, metric: Metric, rows: Decisions, scores: Sequence[Scores]) -> None:
        self._metric, self._rows, self._scores = metric, rows, scores

    def weights(self, among: list[int], max_members: int) -> Floats:
        """Select greedily with replacement (Caruana et al., 2004). Ties go to the first."""
        metric = self._metric
        is_squared = isinstance(metric, NumericLoss) and metric.loss == "squared"
        if isinstance(metric, MeanLoss) and not (is_squared or isinstance(metric, Brier)):
            losses_after = self._in_metric(metric, among)
        else:
            losses_after = self._squared_errors(among)
        picks = np.zeros(len(among))
        for _ in range(max(_STEPS, max_members)):
            losses = losses_after(picks)
            if np.count_nonzero(picks) == max_members:
                losses[picks == 0] = np.inf
            picks[losses.argmin()] += 1
        return np.asarray(picks / picks.sum())

    def _squared_errors(self, among: list[int]) -> Callable[[Floats], Floats]:
        products = self._products[np.ix_(among, among)]
        own = products.diagonal()
        # Among candidates that all err alike, a penalty on the whole error would admit poor ones.
        reducible = min(own.min(), np.median(own[:, np.newaxis] + own - 2 * products))
        products = products + _RIDGE * reducible * np.eye(len(own))
        return lambda picks: 2 * products @ picks + products.diagonal()

    @cached_property
    def _products(self) -> Floats:
        """The matrix P for which `w @ P @ w` is the squared error of the blend with weights w."""
        rows, first = self._rows, self._scores[0]
        truth = rows.labels if first.ndim == 1 else np.eye(rows.width, dtype=bool)[rows.labels]
        errors = np.array([(each - truth).astype(np.float32) for each in self._scores])
        if rows.weights is not None:
            errors *= np.sqrt(rows.weights).reshape(-1, *[1] * (first.ndim - 1))
        errors = errors.reshape(len(errors), -1)
        errors /= np.abs(errors).max() or 1  # so that no square overflows
        return np.asarray(errors @ errors.T, float)

    def _in_metric(self, metric: MeanLoss, among: list[int]) -> Callable[[Floats], Floats]:
        some, rows = slice(None, None, 1 + len(self._rows.labels) // _MAX_ROWS), self._rows
        sides = [
            metric.sides(Comparison.from_decisions(replace(rows, scores=each, predicted=each)))
            for each in (self._scores[place] for place in among)
        ]
        truth = None if sides[0][0] is None else sides[0][0][some]
        table = np.array([predicted[some] for _, predicted in sides])
        weights = weights_of(rows)[some]
        return lambda picks: (
            metric.losses(truth, (picks @ table + table) / (picks.sum() + 1)) @ weights
        )
