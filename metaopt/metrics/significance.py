"""Test whether two responses to the same documents differ by more than chance."""

from __future__ import annotations  # naming `np.random` would import it on every `score`

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.errors import UserError, notify
from metaopt.metrics.base import Counts, Metric, finite

_TIE = 1e-12  # differences this small are rounding errors, and count as ties
_BATCH = 2**20  # weights drawn at a time


@dataclass(frozen=True)
class Significance:
    """The result of a paired significance test.

    Attributes
    ----------
    difference : float
        The first score minus the second.
    low, high : float
        The bootstrap confidence interval of the difference.
    p : float
        The two-sided p-value of the randomisation test.
    """

    difference: float
    low: float
    high: float
    p: float


def significance(
    metric: Metric,
    first: Counts,
    second: Counts,
    *,
    rounds: int = 10_000,
    confidence: float = 0.95,
    seed: int = 0,
) -> Significance:
    """Compare two responses with a paired randomisation test and a paired bootstrap.

    Parameters
    ----------
    metric : Metric
        A metric with per-document counts.
    first, second : ndarray of shape (n_documents, k)
        The counts of the two responses, for the same documents in the same order.
    rounds : int, default 10000
        The number of random draws. The test is exact if there are no more possible swaps than this.
    confidence : float, default 0.95
        The level of the interval.
    seed : int, default 0
        The seed of the random draws.

    Returns
    -------
    Significance

    Examples
    --------
    >>> from metaopt.metrics import get_metric
    >>> first, second = np.array([[3.0, 4.0]] * 6), np.array([[2.0, 4.0]] * 6)  # correct, rows
    >>> significance(get_metric("accuracy"), first, second)
    Significance(difference=0.25, low=0.25, high=0.25, p=0.03125)
    """
    if not metric.per_document:
        raise UserError(
            f"the metric {metric.name!r} has no counts for single documents, which a significance "
            "test needs. Write it as a subclass of metaopt.Metric."
        )
    if first.shape != second.shape or len(first) == 0:
        raise ValueError("both responses need counts for the same documents, one at least")
    if rounds < 1 or not 0 < confidence < 1:
        raise UserError("rounds must be 1 or more, and confidence between 0 and 1.")
    if (least := 2.0 ** (1 - min(len(first), 64))) > 1 - confidence:
        notify(
            f"with {len(first)} document(s), p cannot fall below {least:.3g}, so no difference can "
            f"be significant at {1 - confidence:.3g} and the interval is too narrow. "
            "Score more documents."
        )
    draws = Draws(metric, [first, second], rounds, rounds, seed)
    resampled = draws.resampled[0] - draws.resampled[1]
    finite(metric, resampled.sum())
    low, high = np.quantile(resampled, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
    return Significance(draws.difference(0, 1), low, high, draws.p(0, 1))


class Draws:
    """Random swaps and bootstrap samples of documents, which any number of responses share."""

    def __init__(
        self, metric: Metric, responses: Sequence[Counts], swaps: int, samples: int, seed: int = 0
    ) -> None:
        self._metric, self._totals = metric, [each.sum(axis=0)[None] for each in responses]
        shuffling, resampling = np.random.default_rng(seed).spawn(2)
        n = len(responses[0])
        self._is_exact = n < swaps.bit_length()  # few enough documents to enumerate all swaps
        ways: Iterable[Any] = (shuffling.integers(2, size=(s, n)) for s in _batches(swaps, n))
        if self._is_exact:
            ways = [np.arange(2**n)[:, None] >> np.arange(n) & 1]
        shares = (np.array([way, 1 - way], float) for way in ways)
        sides = [[each @ own for own in responses] for each in shares]
        self._swapped = [np.hstack(own) for own in zip(*sides, strict=True)]
        times = (resampling.multinomial(n, np.full(n, 1 / n), s) for s in _batches(samples, n))
        self.resampled = np.hstack([[metric.scores(t @ own) for own in responses] for t in times])

    def difference(self, first: int, second: int) -> float:
        return float(self._differences(self._totals[first], self._totals[second])[0])

    def p(self, first: int, second: int) -> float:
        """How often swapping documents gives as large a difference (Chinchor's test)."""
        (given, kept), (taken, left) = self._swapped[first], self._swapped[second]
        gaps = np.abs(self._differences(kept + taken, left + given))
        gap = abs(self.difference(first, second))
        as_large = int(np.count_nonzero(gaps >= gap * (1 - 1e-9) - _TIE))
        return as_large / len(gaps) if self._is_exact else (as_large + 1) / (len(gaps) + 1)

    def _differences(self, first: Floats, second: Floats) -> Floats:
        """Refuse NaN, which never counts as a large difference and so would make p too small."""
        differences = self._metric.scores(first) - self._metric.scores(second)
        finite(self._metric, differences.sum())
        return differences


def lead(metric: Metric, first: Counts, second: Counts, noise: float = 0.0) -> float:
    """Return by how many standard errors the first is ahead, by a paired jackknife.

    `noise` is a further standard error, which the counts do not show.
    """
    if not metric.per_document:  # it fills one row for each split
        first, second = (each[first.any(axis=1)] for each in (first, second))
    gap = metric.score(first.sum(axis=0)) - metric.score(second.sum(axis=0))
    if len(first) < 2 or abs(gap) < _TIE:
        return 0.0 if abs(gap) < _TIE else math.copysign(math.inf, gap)
    return gap / max(math.hypot(paired_error(metric, first, second), noise), _TIE)


def paired_error(metric: Metric, first: Counts, second: Counts) -> float:
    """Return the jackknife standard error of the difference between two scores."""
    return _jackknife_error(leave_one_out(metric, first) - leave_one_out(metric, second))


def standard_error(metric: Metric, counts: Counts) -> float:
    """Return the jackknife standard error of a score on one split, or 0 if it has no parts."""
    return _jackknife_error(leave_one_out(metric, counts)) if metric.per_document else 0.0


def leave_one_out(metric: Metric, counts: Counts) -> Floats:
    """Return the score without each row in turn."""
    return metric.scores(counts.sum(axis=0) - counts)


def _jackknife_error(left_out: Floats) -> float:
    return math.sqrt((len(left_out) - 1) * np.var(left_out))


def holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's (1979) adjusted p-values, in the order given."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(np.argsort(p_values, kind="stable")):
        highest = max(highest, (len(p_values) - rank) * p_values[place])
        adjusted[place] = min(highest, 1.0)
    return adjusted


def _batches(rounds: int, documents: int) -> Iterator[int]:
    size = max(1, _BATCH // documents)
    return (min(size, rounds - done) for done in range(0, rounds, size))
