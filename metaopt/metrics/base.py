"""The interface of every metric, and the F-score that most of them are."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.overlap import Floats, Overlap, Side

Counts = Floats  # shape (documents, k)


class Metric(ABC):
    """Additive counts for each document, and a score from their sum. Higher is better.

    Folds, pooling and significance tests all add up rows of the same counts.
    """

    name: str  # the class's name in lower case, unless set
    per_document: bool = True  # False where only the sum of a split's rows means anything

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    @abstractmethod
    def counts(self, comparison: Comparison) -> Counts:
        """One row for each document, always with the same columns."""

    @abstractmethod
    def score(self, totals: Floats) -> float:
        """The score, from the column sums of any rows of counts."""

    def details(self, totals: Floats) -> dict[str, float]:
        """The figures to report. The score is among them as `score`, or else as `f1`."""
        return {"score": self.score(totals)}

    def __repr__(self) -> str:
        """The class and its public attributes: stored trials are reused where this is equal."""
        settings = [f"{k}={v!r}" for k, v in sorted(vars(self).items()) if not k.startswith("_")]
        return f"{type(self).__module__}.{type(self).__qualname__}({', '.join(settings)})"


@dataclass(frozen=True)
class FScore(Metric):
    """Fβ, from four columns: recall's numerator and denominator, then precision's."""

    beta: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.beta, int | float) and 0 < self.beta < math.inf):
            raise UserError(f"beta must be a number above 0, not {self.beta!r}. F1 has beta = 1.")
        object.__setattr__(self, "beta", float(self.beta))  # 1 and 1.0 give one repr

    def score(self, totals: Floats) -> float:
        return self._measures(totals, self.beta)[2]

    def details(self, totals: Floats) -> dict[str, float]:
        recall, precision, f1 = self._measures(totals, 1.0)
        details = {"recall": recall, "precision": precision, "f1": f1}
        return details if self.beta == 1 else details | {"score": self.score(totals)}

    def _measures(self, totals: Floats, beta: float) -> tuple[float, float, float]:
        """Recall, precision and Fβ."""
        found, wanted, right, given = map(float, totals)
        recall, precision = ratio(found, wanted), ratio(right, given)
        f = ratio((1 + beta**2) * precision * recall, beta**2 * precision + recall)
        return recall, precision, f

    def _mean_measures(self, parts: Iterable[Floats], beta: float) -> tuple[float, float, float]:
        """Their means over several F-scores, each of four columns."""
        measures = [FScore._measures(self, part, beta) for part in parts] or [(0.0, 0.0, 0.0)]
        recall, precision, f = (sum(each) / len(measures) for each in zip(*measures, strict=True))
        return recall, precision, f


class Symmetric(FScore):
    """An F-score whose precision is its recall with key and response swapped."""

    def counts(self, comparison: Comparison) -> Counts:
        table = comparison.overlap
        recall = self._recall(table, table.key, table.response)
        precision = self._recall(table, table.response, table.key)
        return np.column_stack([*recall, *precision])

    @abstractmethod
    def _recall(self, table: Overlap, side: Side, other: Side) -> tuple[Floats, Floats]:
        """Each document's numerator and denominator, taking `side` as the truth."""


class WholeSplit(Metric):
    """A value that only a whole split has. Over several splits, the mean of their values."""

    per_document = False

    def counts(self, comparison: Comparison) -> Counts:
        counts = np.zeros((comparison.n_groups, 2))
        counts[:1] = self._value(comparison), 1
        return counts

    def score(self, totals: Floats) -> float:
        return ratio(float(totals[0]), float(totals[1]))

    @abstractmethod
    def _value(self, comparison: Comparison) -> float: ...


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


def counts_of(metric: Metric, comparison: Comparison) -> Counts:
    """The metric's counts, checked: a user's mistake in them must not reach a significance test."""
    counts = np.asarray(metric.counts(comparison), float)
    if counts.ndim != 2 or (metric.per_document and len(counts) != comparison.n_groups):
        raise UserError(
            f"the metric {metric.name!r} gave counts of shape {counts.shape} for "
            f"{comparison.n_groups} document(s). Return a table with one row for each document, "
            "as np.column_stack makes it."
        )
    return counts


def finite(metric: Metric, score: float) -> float:
    if not math.isfinite(score):
        raise UserError(
            f"the metric {metric.name!r} gave the score {score}. It must be a finite number, also "
            "for documents with nothing to count: return 0 for 0/0."
        )
    return float(score)
