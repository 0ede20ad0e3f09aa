"""The metrics of predicted classes. Each is a function of the confusion matrix."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt._utils.formatting import canonical_text
from metaopt.errors import UserError, unknown_name
from metaopt.metrics.base import ArrayMetric, Counts, FScore, by_kind, ratios
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.decisions import Decisions
from metaopt.metrics.scale import AGREEMENT, SHARE, Scale


class Accuracy(ArrayMetric):
    """The share of rows whose class is predicted correctly."""

    scale, reads = SHARE, "confusion"

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.classes_for(self.name)
        return rows.summed(rows.labels == rows.predicted, 1)

    def scores(self, totals: Floats) -> Floats:
        return ratios(totals[:, 0], totals[:, 1])


class BalancedAccuracy(ArrayMetric):
    """The mean over the classes of the share of each one's rows that is found."""

    name, scale, reads = "balanced_accuracy", SHARE, "confusion"

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.classes_for(self.name)
        return _by_name(rows, _correct(rows), rows.sizes(rows.labels))

    def scores(self, totals: Floats) -> Floats:
        correct, actual = by_kind(totals, 2)
        return ratios(ratios(correct, actual).sum(axis=1), (actual > 0).sum(axis=1))


class MCC(ArrayMetric):
    """Matthews' correlation between the true and the predicted classes."""

    scale, reads = AGREEMENT, "confusion"

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.classes_for(self.name)
        return _by_name(rows, _correct(rows), rows.sizes(rows.labels), rows.sizes(rows.predicted))

    def scores(self, totals: Floats) -> Floats:
        correct, actual, predicted = by_kind(totals, 3)
        size = actual.sum(axis=1)
        spreads = [size**2 - (each**2).sum(axis=1) for each in (actual, predicted)]
        covariance = size * correct.sum(axis=1) - (actual * predicted).sum(axis=1)
        return ratios(covariance, np.sqrt(np.prod(np.maximum(spreads, 0), axis=0)))


class Kappa(ArrayMetric):
    """Cohen's kappa for ordered classes, in which an error costs its distance squared."""

    scale, reads = AGREEMENT, "confusion"

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.classes_for(self.name)
        if (ranks := rows.ranks) is None:
            raise UserError(
                "'kappa' needs the order of the classes. List them from lowest to highest, as in "
                f"order = {sorted(rows.classes)}."
            )
        true, predicted = (ranks[each.astype(np.intp)] for each in (rows.labels, rows.predicted))
        return rows.summed(1, true, predicted, true**2 + predicted**2, (true - predicted) ** 2)

    def scores(self, totals: Floats) -> Floats:
        size, true, predicted, squares, errors = totals.T
        by_chance = squares - 2 * ratios(true * predicted, size)
        return ratios(by_chance - errors, by_chance)


class Cost(ArrayMetric):
    """The mean cost of a row. `costs` maps each true class to the cost of each prediction."""

    scale, reads = Scale(sign=-1), "confusion"  # a gain is a negative cost

    def __init__(self, costs: Mapping[Any, Mapping[Any, float]]) -> None:
        try:
            self.costs = {
                canonical_text(true): {canonical_text(k): float(v) for k, v in own.items()}
                for true, own in costs.items()
            }
        except (AttributeError, TypeError, ValueError) as error:
            raise UserError(
                f"costs is {costs!r:.60}. Map each true class to a mapping from predicted classes "
                "to numbers, as in {'fraud': {'ok': 100}, 'ok': {'fraud': 1}}."
            ) from error

    def matrix(self, rows: Decisions) -> Floats:
        """The costs by true and predicted class. A right prediction is free unless it is listed."""
        names = rows.classes or ("0", "1")
        matrix = np.zeros((len(names), len(names)))
        for (row, column), _ in np.ndenumerate(matrix):
            own = self.costs.get(names[row], {})
            if row != column and names[column] not in own:
                raise UserError(
                    f"costs does not say what it costs to predict {names[column]!r} for a row of "
                    f"the class {names[row]!r}. Give every kind of error a cost, even if it is 0."
                )
            matrix[row, column] = own.get(names[column], 0)
        return matrix

    def check(self, perfect: Comparison) -> None:
        classes = perfect.classes_for(self.name).classes
        for name in sorted(set(self.costs).union(*self.costs.values()) - set(classes)):
            raise unknown_name("class in costs", name, classes)
        super().check(perfect)

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.classes_for(self.name)
        cells = rows.labels.astype(np.intp), rows.predicted.astype(np.intp)
        return rows.summed(self.matrix(rows)[cells], 1)

    def scores(self, totals: Floats) -> Floats:
        return -ratios(totals[:, 0], totals[:, 1])


class FBeta(FScore):
    """Fβ of the positive class or, if there is none, the macro average over the classes.

    The counts have four columns per class. A class that is neither true nor predicted is left out.
    """

    reads = "confusion"
    _is_macro = False

    def check(self, perfect: Comparison) -> None:
        self.counts(perfect)

    def counts(self, comparison: Comparison) -> Counts:
        rows = comparison.classes_for(self.name)
        correct = _correct(rows)
        columns = correct, rows.sizes(rows.labels), correct, rows.sizes(rows.predicted)
        if rows.has_positive and not self._is_macro:
            return np.column_stack([each[:, 1] for each in columns])
        return _by_name(rows, *columns)

    def _blocks_that_count(self, in_key: Floats, in_response: Floats) -> Any:
        return (in_key + in_response > 0).sum(axis=1)

    def _measures(self, totals: Floats, beta: float) -> tuple[float, float, float]:
        return self._mean_measures((each for each in totals.reshape(-1, 4) if each.any()), beta)


class MacroF1(FBeta):
    """The macro average, also of two classes."""

    _is_macro = True


class Pairwise(FScore):
    """Fβ of the positive class over pairs, before clustering, as in Hoste and Daelemans (2005)."""

    reads = "confusion"

    def counts(self, comparison: Comparison) -> Counts:
        correct, actual, predicted = _of_positives(comparison, self.name).T
        return np.column_stack([correct, actual, correct, predicted])


class Constraint(ArrayMetric):
    """One of recall and precision where the other reaches `least`, and otherwise 0."""

    scale, reads = SHARE, "confusion"
    required: str  # "precision" or "recall"

    # A threshold must pass by this many standard errors. They allow for the noise of the
    # validation data, that of as much new data, and the choice among thresholds.
    _MARGIN = 2.0

    @property
    def least(self) -> float:
        return float(getattr(self, self.required))

    def __post_init__(self) -> None:
        if not (isinstance(least := getattr(self, self.required), int | float) and 0 < least < 1):
            raise UserError(f"{self.required} must lie between 0 and 1, not {least!r}.")

    def counts(self, comparison: Comparison) -> Counts:
        return _of_positives(comparison, self.name)

    def scores(self, totals: Floats) -> Floats:
        return np.where(
            ratios(totals[:, 0], self._sizes(totals)) >= self.least, self._other(totals), 0.0
        )

    def safe_scores(self, totals: Floats) -> Floats:
        """The scores where the constraint holds beyond noise, and elsewhere the shortfall."""
        z, sizes = self._MARGIN, self._sizes(totals)
        spread = np.sqrt(ratios(totals[:, 0] * (sizes - totals[:, 0]), sizes).clip(0) + z**2 / 4)
        lowest = (totals[:, 0] + z**2 / 2 - z * spread) / (sizes + z**2)  # Wilson's bound
        return np.where(lowest >= self.least, self._other(totals), lowest - self.least)

    def chance(self, totals: Floats) -> float:
        """The probability that it holds on as much new data as the totals come from."""
        size = float(self._sizes(totals[np.newaxis])[0])
        share = (totals[0] + 1) / (size + 2)
        error = math.sqrt(2 * share * (1 - share) / (size + 2))
        return NormalDist().cdf((share - self.least) / error) if size else 0.0

    def details(self, totals: Floats) -> dict[str, float]:
        recall, precision = ratios(totals[[0, 0]], totals[1:]).tolist()
        return {"score": self.score(totals), "recall": recall, "precision": precision}

    def _sizes(self, totals: Floats) -> Floats:
        return totals[:, 1 if self.required == "recall" else 2]

    def _other(self, totals: Floats) -> Floats:
        return ratios(totals[:, 0], totals[:, 2 if self.required == "recall" else 1])


@dataclass(frozen=True)
class RecallAtPrecision(Constraint):
    """The recall of the positive class, or 0 if its precision is below `precision`."""

    name, required = "recall_at_precision", "precision"
    precision: float


@dataclass(frozen=True)
class PrecisionAtRecall(Constraint):
    """The precision of the positive class, or 0 if its recall is below `recall`."""

    name, required = "precision_at_recall", "recall"
    recall: float


def _correct(rows: Decisions) -> Floats:
    return rows.sizes(rows.labels, rows.labels == rows.predicted)


def _by_name(rows: Decisions, *tables: Floats) -> Counts:
    """Join tables of documents and classes. Sorting gives all outer folds the same columns."""
    order = np.argsort(rows.classes or ("0", "1"))
    return np.stack(tables, axis=-1)[:, order].reshape(rows.n_groups, -1)


def _of_positives(comparison: Comparison, metric: str) -> Counts:
    """The weight of the true positives, of the positive rows, and of those predicted positive."""
    rows = comparison.classes_for(metric)
    is_coded = rows.classes or all(
        each.dtype == bool or np.isin(each, (0, 1)).all() for each in (rows.labels, rows.predicted)
    )
    if not (is_coded and rows.has_positive):
        raise UserError(
            f'{metric!r} needs two classes, 0 and 1. Name one with positive = "...", or choose '
            "'fbeta' or 'accuracy'."
        )
    actual, predicted = np.flatnonzero(rows.labels == 1), np.flatnonzero(rows.predicted == 1)
    columns = [
        np.bincount(
            rows.groups[of], None if rows.weights is None else rows.weights[of], rows.n_groups
        )
        for of in (actual[rows.predicted[actual] == 1], actual, predicted)
    ]
    return np.column_stack(columns).astype(float)
