"""Estimate the score on unseen data, by bootstrap bias correction (Tsamardinos et al., 2018).

Each round resamples the rows of counts, chooses among the trials on that sample, and scores the
choice on the rows that were left out. Nothing is fitted again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from metaopt.metrics import Counts, Metric
from metaopt.metrics.classes import scores_of
from metaopt.metrics.overlap import Floats
from metaopt.search.splits import disjoint_runs
from metaopt.search.trial import Trial

_COVERAGE = 0.9
_ROUNDS = 200
_MIN_ROWS = 3


@dataclass(frozen=True)
class Expected:
    """The score to expect on unseen data of the same kind, corrected for the search.

    Attributes
    ----------
    score : float
    low, high : float
        The ends of a 90% interval.
    """

    score: float
    low: float
    high: float


class NoEstimate(Exception):
    """The unseen score cannot be estimated. The message says why."""


def estimate(metric: Metric, final: Trial, rivals: Sequence[Trial], chosen: int = 1) -> Expected:
    """Correct the score of `final` for having kept the `chosen` best of `rivals`.

    All were scored on the same splits. Repeats of the folds score the same data, so each is
    resampled on its own.
    """
    rivals = sorted(rivals, key=lambda trial: -trial.score)
    rng, luck, variances, ends = np.random.default_rng(0), [], [], [0.0, 1.0]
    for counts, *others in zip(*map(_counts_by_repeat, (final, *rivals)), strict=True):
        counts, *others = _used_rows(metric, [counts, *others])
        drawn = _draws(len(counts), rng)
        left_out = (drawn == 0).astype(float)
        scores = scores_of(metric, left_out @ counts)
        gaps = _luck(metric, others, drawn, left_out, chosen)
        if not (is_defined := np.isfinite(scores + gaps)).any():
            raise NoEstimate("the metric is undefined on resampled validation data")
        scores, gaps = scores[is_defined], gaps[is_defined]
        luck.append(gaps.mean())
        variances.append(scores.var() + gaps.var())
        ends += [scores.min(), scores.max()]
    score = final.score - max(float(np.mean(luck)), 0.0)
    margin = float(stdtrit(len(counts) - 1, (1 + _COVERAGE) / 2)) * math.sqrt(np.mean(variances))
    low, high = (0.0, 1.0) if (min(ends), max(ends)) == (0, 1) else (-math.inf, math.inf)
    return Expected(*(min(max(score + side * margin, low), high) for side in (0, -1, 1)))


def _counts_by_repeat(trial: Trial) -> list[Counts]:
    parts = trial.split_counts
    if len(parts) < len(trial.on):  # the splits were scored together
        return [trial.counts]
    return [np.concatenate(parts[run.start : run.stop]) for run in disjoint_runs(trial.on)]


def _used_rows(metric: Metric, tables: list[Counts]) -> list[Counts]:
    """A metric of whole splits fills only one row for each split."""
    tables = [each for each in tables if each.shape == tables[0].shape]
    if not metric.per_document:
        is_used = np.any([each.any(axis=1) for each in tables], axis=0)
        tables = [each[is_used] for each in tables]
    if (rows := len(tables[0])) < _MIN_ROWS:
        unit = "documents or groups" if metric.per_document else "separately scored folds"
        raise NoEstimate(f"it takes {_MIN_ROWS} {unit}, and the validation data has {rows}")
    return tables


def _draws(rows: int, rng: np.random.Generator) -> Floats:
    """How often each round draws each row. Rounds that leave out no row are of no use."""
    drawn = rng.multinomial(rows, np.full(rows, 1 / rows), _ROUNDS)
    return np.asarray(drawn[(drawn == 0).any(axis=1)], float)


def _luck(
    metric: Metric, ranked: list[Counts], drawn: Floats, left_out: Floats, chosen: int
) -> Floats:
    """By how much the real choice, which saw the left-out rows, beats each round's on them."""
    distinct = list({each.tobytes(): each for each in ranked}.values())
    if len(distinct) <= chosen:
        return np.zeros(len(drawn))
    seen = np.array([scores_of(metric, drawn @ counts) for counts in distinct])
    choices = np.argsort(-seen, axis=0, kind="stable")[:chosen]
    unseen = np.zeros_like(seen)
    for place, counts in enumerate(distinct):
        rounds = (choices == place).any(axis=0) | (place < chosen)
        unseen[place, rounds] = scores_of(metric, left_out[rounds] @ counts)
    return np.asarray((unseen[:chosen] - np.take_along_axis(unseen, choices, 0)).mean(axis=0))
