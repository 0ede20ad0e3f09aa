"""Test whether two responses to the same documents differ by more than chance."""

from __future__ import annotations  # naming `np.random` would import it on every `score`

import math
from collections.abc import Iterator
from dataclasses import dataclass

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
    shuffling, resampling = np.random.default_rng(seed).spawn(2)
    difference = float(_differences(metric, first.sum(axis=0)[None], second.sum(axis=0)[None])[0])
    p = _randomisation(metric, first, second, abs(difference), rounds, shuffling)
    resampled = _bootstrap(metric, first, second, rounds, resampling)
    low, high = np.quantile(resampled, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
    return Significance(difference, low, high, p)


def lead(metric: Metric, first: Counts, second: Counts, noise: float = 0.0) -> float:
    """Return by how many standard errors the first is ahead, by a paired jackknife.

    `noise` is a further standard error, which the counts do not show.
    """
    if not metric.per_document:  # it fills one row for each split
        first, second = (each[first.any(axis=1)] for each in (first, second))
    gap = metric.score(first.sum(axis=0)) - metric.score(second.sum(axis=0))
    if len(first) < 2 or abs(gap) < _TIE:
        return 0.0 if abs(gap) < _TIE else math.copysign(math.inf, gap)
    without_one = [metric.scores(each.sum(axis=0) - each) for each in (first, second)]
    error = math.sqrt((len(first) - 1) * np.var(without_one[0] - without_one[1]))
    return gap / max(math.hypot(error, noise), _TIE)


def _randomisation(
    metric: Metric, first: Counts, second: Counts, gap: float, rounds: int, rng: np.random.Generator
) -> float:
    """Return how often swapping documents gives a difference of `gap` or more (Chinchor's test)."""
    n = len(first)

    def as_large(swaps: Floats) -> int:
        keeps = 1 - swaps
        totals = keeps @ first + swaps @ second, keeps @ second + swaps @ first
        return int(np.count_nonzero(np.abs(_differences(metric, *totals)) >= gap - _TIE))

    if n < rounds.bit_length():  # few enough documents to enumerate all swaps
        ways = np.arange(2**n)
        return as_large((ways[:, None] >> np.arange(n) & 1).astype(float)) / len(ways)
    draws = (rng.integers(2, size=(size, n)).astype(float) for size in _batches(rounds, n))
    return (sum(map(as_large, draws)) + 1) / (rounds + 1)


def _bootstrap(
    metric: Metric, first: Counts, second: Counts, rounds: int, rng: np.random.Generator
) -> Floats:
    """Return the differences on documents drawn with replacement, the same for both responses."""
    n = len(first)
    draws = (rng.multinomial(n, np.full(n, 1 / n), size) for size in _batches(rounds, n))
    return np.concatenate([_differences(metric, times @ first, times @ second) for times in draws])


def _differences(metric: Metric, first: Floats, second: Floats) -> Floats:
    """Refuse NaN, which never counts as a large difference and so would make p too small."""
    differences = metric.scores(first) - metric.scores(second)
    finite(metric, differences.sum())
    return differences


def _batches(rounds: int, documents: int) -> Iterator[int]:
    size = max(1, _BATCH // documents)
    return (min(size, rounds - done) for done in range(0, rounds, size))
