"""The base classes of metrics, and checks on what a metric returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.overlap import Overlap, Side
from metaopt.metrics.scale import SHARE, Scale

Counts = Floats  # shape (documents, k)
Reads = Literal["anything", "confusion", "ranks", "probabilities", "numbers"]


class Metric(ABC):
    """The base class of metrics. Higher scores are better.

    A metric gives additive counts for each document, and computes its score from their sum. Pooling
    over folds and significance tests work by adding up rows of these counts.

    Attributes
    ----------
    name : str
        The name in results. By default, the class name in lower case.
    per_document : bool
        False if only the sum over a whole split is meaningful, which rules out significance tests.
    scale : Scale
        Its direction, unit and bounds. By default, scores are printed as they are.
    reads : {"anything", "confusion", "ranks", "probabilities", "numbers"}
        All that the score depends on. It tells a search which decoding is worth tuning. A metric
        of the "confusion" matrix must respect the rows' weights.
    """

    name: str
    per_document: bool = True
    scale = Scale()
    reads: Reads = "anything"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    @abstractmethod
    def counts(self, comparison: Comparison) -> Counts:
        """Count what the score is computed from.

        Parameters
        ----------
        comparison : Comparison
            The key and the response.

        Returns
        -------
        ndarray of shape (n_documents, k)
            One row per document, with the same columns on every call.
        """

    @abstractmethod
    def score(self, totals: Floats) -> float:
        """Compute the score.

        Parameters
        ----------
        totals : ndarray of shape (k,)
            The column sums of any rows of counts.

        Returns
        -------
        float
            A finite number, even if there was nothing to count.
        """

    def scores(self, totals: Floats) -> Floats:
        """Compute many scores at once, as resampling does. Override it for speed.

        Parameters
        ----------
        totals : ndarray of shape (n, k)

        Returns
        -------
        ndarray of shape (n,)
        """
        return np.array([self.score(row) for row in totals], float)

    def value(self, totals: Floats) -> float:
        """Compute the number that results hold: the score or, for a loss, the positive loss.

        Parameters
        ----------
        totals : ndarray of shape (k,)

        Returns
        -------
        float
        """
        return self.scale.value(float(self.score(totals)))

    @property
    def equivalent(self) -> "Metric":
        """A built-in metric that ranks predictions alike and is quicker, or else this one."""
        return self

    def details(self, totals: Floats) -> dict[str, float]:
        """Compute the figures to report.

        Parameters
        ----------
        totals : ndarray of shape (k,)
            The column sums of any rows of counts.

        Returns
        -------
        dict of str to float
            The figures by name. The value is under `score`, or else under `f1`.
        """
        return {"score": self.value(totals)}

    def check(self, perfect: Comparison) -> None:  # noqa: B027
        """Raise `UserError` before a search, if the metric cannot score its task.

        Parameters
        ----------
        perfect : Comparison
            Some rows of a table, each with its true class or number as the prediction.
        """

    def __repr__(self) -> str:
        """Show the class and its public attributes. Stored trials are reused if this is equal."""
        settings = [f"{k}={v!r}" for k, v in sorted(vars(self).items()) if not k.startswith("_")]
        return f"{type(self).__module__}.{type(self).__qualname__}({', '.join(settings)})"


class ArrayMetric(Metric):
    """A metric whose formula is written once, for many totals at a time."""

    @abstractmethod
    def scores(self, totals: Floats) -> Floats: ...

    def score(self, totals: Floats) -> float:
        return float(self.scores(np.asarray(totals, float)[np.newaxis])[0])

    def check(self, perfect: Comparison) -> None:
        self.counts(perfect)


@dataclass(frozen=True)
class FScore(Metric):
    """Fβ from four columns: the numerator and denominator of recall, then of precision."""

    scale = SHARE

    beta: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.beta, int | float) and 0 < self.beta < math.inf):
            raise UserError(f"beta must be a number above 0, not {self.beta!r}. F1 has beta = 1.")
        object.__setattr__(self, "beta", float(self.beta))  # 1 and 1.0 must give the same repr

    def score(self, totals: Floats) -> float:
        return self._measures(totals, self.beta)[2]

    def scores(self, totals: Floats) -> Floats:
        recalled, in_key, correct, in_response = by_kind(totals, 4)
        recall, precision = ratios(recalled, in_key), ratios(correct, in_response)
        each = ratios((1 + self.beta**2) * precision * recall, self.beta**2 * precision + recall)
        return ratios(each.sum(axis=1), self._blocks_that_count(in_key, in_response))

    def _blocks_that_count(self, in_key: Floats, in_response: Floats) -> Any:
        """The number of blocks of four columns over which the score is a mean."""
        return np.full(len(in_key), in_key.shape[1])

    def details(self, totals: Floats) -> dict[str, float]:
        recall, precision, f1 = self._measures(totals, 1.0)
        details = {"recall": recall, "precision": precision, "f1": f1}
        return details if self.beta == 1 else details | {"score": self.score(totals)}

    def _measures(self, totals: Floats, beta: float) -> tuple[float, float, float]:
        """Return recall, precision and Fβ."""
        recalled, in_key, correct, in_response = map(float, totals)
        recall, precision = ratio(recalled, in_key), ratio(correct, in_response)
        f = ratio((1 + beta**2) * precision * recall, beta**2 * precision + recall)
        return recall, precision, f

    def _mean_measures(self, parts: Iterable[Floats], beta: float) -> tuple[float, float, float]:
        """Average recall, precision and Fβ over several blocks of four columns."""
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
        """Return each document's numerator and denominator, with `side` as the key."""


class WholeSplit(Metric):
    """A metric that is defined only on a whole split. `pooling` joins several splits."""

    per_document = False

    def counts(self, comparison: Comparison) -> Counts:
        counts = np.zeros((comparison.n_groups, 2))
        try:
            counts[:1] = self._whole(comparison), 1
        except ValueError:
            if not (self.scores_rows(comparison) and comparison.rows(self.name).absent.size):
                raise
            counts[:1] = math.nan, 1  # undefined, as AUC is
        return counts

    def score(self, totals: Floats) -> float:
        return ratio(float(totals[0]), float(totals[1]))

    def scores_rows(self, comparison: Comparison) -> bool:
        """Whether it reads the classes of the rows, rather than the chains."""
        return comparison.key is None and comparison.decisions is not None

    @abstractmethod
    def _whole(self, comparison: Comparison) -> float: ...


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


def ratios(numerators: Floats, denominators: Floats) -> Floats:
    return np.divide(
        numerators, denominators, out=np.zeros(np.shape(numerators)), where=denominators != 0
    )


def by_kind(totals: Floats, kinds: int) -> Floats:
    """Split totals whose columns come in blocks of `kinds`: an array for each place in a block."""
    blocks = np.asarray(totals, float).reshape(len(totals), totals.shape[1] // kinds, kinds)
    return np.moveaxis(blocks, -1, 0)


def counts_of(metric: Metric, comparison: Comparison) -> Counts:
    """Call `metric.counts`, and check the shape of its result."""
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
