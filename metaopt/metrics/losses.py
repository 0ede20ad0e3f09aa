"""The metrics of probabilities and of predicted numbers."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.metrics.base import ArrayMetric, Counts, ratios
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.decisions import Decisions, weights_of
from metaopt.metrics.scale import AGREEMENT, LOSS, SHARE, Scale

_TINY = float(np.finfo(np.float64).eps)


class AUC(ArrayMetric):
    """The area under the ROC curve; with more classes, the mean of each against the rest.

    A row counts its influence on the area (DeLong et al. 1988). The mean of these terms is the
    exact area, and resampling them gives its variance.
    """

    scale, reads = SHARE, "ranks"

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.classes_for(self.name)
        weights = weights_of(rows)
        present, table = np.flatnonzero(np.bincount(rows.labels, weights)), rows.probabilities
        if len(present) < 2:
            return rows.summed(np.nan, 1)
        classes = [1] if rows.has_positive else present
        terms = sum(_influence(table[:, k], rows.labels == k, weights) for k in classes)
        return rows.summed(terms / len(classes), 1)

    def scores(self, totals: Floats) -> Floats:
        return ratios(totals[:, 0], totals[:, 1]).clip(0, 1)


def _influence(scores: Floats, is_positive: NDArray[np.bool_], weights: Floats) -> Floats:
    places = np.unique(scores, return_inverse=True)[1]
    shares = [np.bincount(places, weights * side) for side in (is_positive, ~is_positive)]
    prior = shares[0].sum() / weights.sum()
    positives_below, negatives_below = ((each.cumsum() - each / 2) / each.sum() for each in shares)
    area = shares[0] @ negatives_below / shares[0].sum()
    if_positive, if_negative = negatives_below - area, 1 - positives_below - area
    gains = np.where(is_positive, if_positive[places] / prior, if_negative[places] / (1 - prior))
    return np.asarray(area + gains)


class MeanLoss(ArrayMetric):
    """The mean of a loss for each row."""

    scale = LOSS

    @abstractmethod
    def losses(self, truth: Any, predicted: Floats) -> Floats:
        """Each row's loss. `predicted` may have a further first axis, for several models."""

    def sides(self, comparison: Comparison) -> tuple[Any, Floats]:
        """The arguments of `losses`. The second is linear in the learner's scores."""
        rows = self._rows(comparison)
        return rows.labels, rows.predicted

    def counts(self, comparison: Comparison) -> Counts:
        return comparison.rows(self.name).summed(self.losses(*self.sides(comparison)), 1)

    def scores(self, totals: Floats) -> Floats:
        return -ratios(totals[:, 0], totals[:, 1])

    def _rows(self, comparison: Comparison) -> Decisions:
        if not (rows := comparison.rows(self.name)).are_numbers:
            raise UserError(
                f"{self.name!r} scores numbers, and the label holds classes. Set target = "
                '"numbers" '
                "if they are quantities, or choose a metric such as 'accuracy' or 'kappa'."
            )
        return rows


class LogLoss(MeanLoss):
    """The mean negative logarithm of the probability of the true class."""

    name, reads = "log_loss", "probabilities"

    def sides(self, comparison: Comparison) -> tuple[Any, Floats]:
        rows = comparison.classes_for(self.name)
        return None, rows.probabilities[np.arange(len(rows.labels)), rows.labels.astype(np.intp)]

    def losses(self, truth: None, predicted: Floats) -> Floats:
        return np.asarray(-np.log(predicted.clip(_TINY, 1 - _TINY)))


class Brier(MeanLoss):
    """The squared error of the positive class's probability, or the sum over more classes."""

    reads = "probabilities"

    def sides(self, comparison: Comparison) -> tuple[Any, Floats]:
        rows = comparison.classes_for(self.name)
        columns = slice(1, 2) if rows.has_positive else slice(None)
        truth = rows.labels[:, np.newaxis] == np.arange(rows.width)
        return truth[:, columns], rows.probabilities[:, columns]

    def losses(self, truth: Any, predicted: Floats) -> Floats:
        return np.asarray(np.square(predicted - truth).sum(axis=-1))


class NumericLoss(MeanLoss):
    """`loss` and `quantile` say what a learner should minimise for it."""

    reads = "numbers"
    loss: Literal["squared", "absolute", "quantile", "log", "relative"] = "squared"
    quantile: float = 0.5

    def losses(self, truth: Floats, predicted: Floats) -> Floats:
        return np.square(predicted - truth)


class RMSE(NumericLoss):
    """The root of the mean squared error."""

    def scores(self, totals: Floats) -> Floats:
        return np.asarray(-np.sqrt(ratios(totals[:, 0], totals[:, 1]).clip(0)))


class RMSLE(RMSE):
    """The root of the mean squared error of log(1 + number). A negative prediction counts as 0."""

    loss = "log"

    def losses(self, truth: Floats, predicted: Floats) -> Floats:
        if (truth < 0).any():
            raise UserError("'rmsle' needs a label without negative numbers. Choose 'rmse'.")
        return np.asarray(np.square(np.log1p(predicted.clip(0)) - np.log1p(truth)))


class R2(NumericLoss):
    """The share of the label's variance that the predictions explain."""

    scale = AGREEMENT

    def counts(self, comparison: Comparison) -> Counts:
        truth, predicted = self.sides(comparison)
        return self._rows(comparison).summed(self.losses(truth, predicted), 1, truth, truth**2)

    def scores(self, totals: Floats) -> Floats:
        errors, size, total, squares = totals.T
        spread = squares - ratios(total**2, size)
        return np.where(spread > 1e-14 * squares, 1 - ratios(errors, spread), errors == 0)


class MAE(NumericLoss):
    """The mean absolute error."""

    loss = "absolute"

    def losses(self, truth: Floats, predicted: Floats) -> Floats:
        return np.abs(predicted - truth)


class MAPE(NumericLoss):
    """The mean absolute error as a share of the true number."""

    scale, loss = Scale(sign=-1, factor=100, low=0), "relative"

    def check(self, perfect: Comparison) -> None:
        if not self._rows(perfect).labels.all():
            raise UserError("'mape' divides by the label, which is 0 in some rows. Choose 'mae'.")

    def losses(self, truth: Floats, predicted: Floats) -> Floats:
        return np.asarray(np.abs(predicted - truth) / np.maximum(np.abs(truth), _TINY))


@dataclass(frozen=True)
class Pinball(NumericLoss):
    """The loss that is least for the `quantile` of the label."""

    loss = "quantile"
    quantile: float = 0.5

    def __post_init__(self) -> None:
        if not (isinstance(self.quantile, int | float) and 0 < self.quantile < 1):
            raise UserError(f"quantile must lie between 0 and 1, not {self.quantile!r}.")

    def losses(self, truth: Floats, predicted: Floats) -> Floats:
        errors = truth - predicted
        return np.maximum(self.quantile * errors, (self.quantile - 1) * errors)
