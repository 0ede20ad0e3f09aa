"""Weighted means of metrics."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from metaopt.errors import UserError
from metaopt.metrics.base import Counts, FScore, Metric, counts_of
from metaopt.metrics.clusters import B3, MUC, CEAFe
from metaopt.metrics.comparison import Comparison
from metaopt.metrics.overlap import Floats


class WeightedMean(Metric):
    """The weighted mean of several metrics' scores."""

    def __init__(self, parts: Sequence[tuple[Metric, float]]) -> None:
        if not parts:
            raise UserError("a mean of metrics is empty. Write it as {muc = 1, b3 = 2}.")
        for metric, weight in parts:
            if not (isinstance(weight, int | float) and 0 < weight < math.inf):
                raise UserError(f"the weight of {metric.name!r} must be above 0, not {weight!r}.")
        total = math.fsum(weight for _, weight in parts)
        shares = [(metric, weight / total) for metric, weight in parts]
        self.parts = tuple(sorted(shares, key=lambda part: part[0].name))
        self.name = "_".join(["mean", *(metric.name for metric, _ in self.parts)])
        self.per_document = all(metric.per_document for metric, _ in parts)

    def counts(self, comparison: Comparison) -> Counts:
        """The parts' columns, then ones, then each part's width: sums must be told apart again."""
        blocks = [counts_of(metric, comparison) for metric, _ in self.parts]
        widths = [1, *(block.shape[1] for block in blocks)]
        return np.hstack([*blocks, np.tile(widths, (comparison.n_groups, 1))])

    def score(self, totals: Floats) -> float:
        return math.fsum(share * metric.score(own) for metric, share, own in self._split(totals))

    def _split(self, totals: Floats) -> Iterator[tuple[Metric, float, Floats]]:
        rows, *widths = totals[-len(self.parts) - 1 :].tolist()
        start = 0
        for (metric, share), width in zip(self.parts, widths, strict=True):
            if rows:
                end = start + round(width / rows)
                yield metric, share, totals[start:end]
                start = end

    def __repr__(self) -> str:
        return f"WeightedMean({self.parts!r})"


class CoNLL(FScore):
    """The mean of the F-scores of MUC, B³ and CEAF-e."""

    def counts(self, comparison: Comparison) -> Counts:
        return np.hstack([metric.counts(comparison) for metric in (MUC(), B3(), CEAFe())])

    def details(self, totals: Floats) -> dict[str, float]:
        details = super().details(totals)
        return {name: details[name] for name in ("f1", "score") if name in details}

    def _measures(self, totals: Floats, beta: float) -> tuple[float, float, float]:
        return self._mean_measures(totals.reshape(3, 4), beta)
