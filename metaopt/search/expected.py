"""Estimate the score on unseen data, by bootstrap bias correction (Tsamardinos et al., 2018).

Each round resamples the rows of counts, chooses among the trials on that sample, and scores the
choice on the rows that were left out. Nothing is fitted again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from metaopt._utils.arrays import Floats
from metaopt.metrics import Counts, Metric
from metaopt.metrics.classes import Constraint
from metaopt.metrics.scale import SHARE, Scale
from metaopt.metrics.significance import leave_one_out, paired_error
from metaopt.search.splits import disjoint_runs
from metaopt.search.trial import Trial

# From scores with a row for each trial and a column for each round, to each round's chosen rows.
Choose = Callable[[Floats], NDArray[np.intp]]

_COVERAGE = 0.9
_ROUNDS = 200
_MIN_ROWS = 3
_SEEN = 1 - 1 / math.e  # the share of the rows that a round draws
# These were fitted on other draws than those that experiments/auto reports for `expected`.
_OPENING, _LUCK_PER_RECORD = 10, 0.12
_FOLDS_VARIANCE = 2.0  # over that of resampling their rows, since the folds' models vary too
DECODING_LUCK = 0.6


@dataclass(frozen=True)
class Expected:
    """The score to expect on unseen data of the same kind, corrected for the search.

    Attributes
    ----------
    score : float
        A loss or a cost is positive.
    low, high : float
        The ends of a 90% interval.
    chance : float or None
        For a metric with a required precision or recall: the probability that it is reached on as
        much new data as the search validated on.
    """

    score: float
    low: float
    high: float
    chance: float | None = None


class NoEstimate(Exception):
    """The unseen score cannot be estimated. The message says why."""


class Choices(NamedTuple):
    """A choice that was made on the validation data, among trials on the same splits."""

    among: Sequence[Trial]
    choose: Choose
    weight: float = 1.0  # of the luck that resampling finds

    @property
    def scores(self) -> Floats:
        return np.array([trial.score for trial in self.among])

    @property
    def real(self) -> NDArray[np.intp]:
        """The positions of the trials that were chosen."""
        return self.choose(self.scores[:, np.newaxis])[:, 0]


def best_of(trials: Sequence[Trial], count: int = 1) -> Choices:
    distinct = list({trial.counts.tobytes(): trial for trial in trials}.values())
    so_far = np.maximum.accumulate([trial.score for trial in trials])
    # Later trials build on each record and share its luck, which resampling them cannot show.
    weight = 1 + _LUCK_PER_RECORD * np.count_nonzero(np.diff(so_far[_OPENING - 1 :]))
    return Choices(distinct, lambda s: np.argsort(-s, axis=0, kind="stable")[:count], weight)


class Setting(NamedTuple):
    """What the counts do not show."""

    growth: float = 1.0  # the final model's training data over that of a trial's
    test_variance: float = 0.0  # of a score on the new data, over that on the validation data
    inherited: float = 0.0  # the part of the score that earlier searches may owe to luck
    lost: float = 0.0  # the part of the luck that fresh folds have already taken from the score


def estimate(
    metric: Metric, final: Trial, choices: Sequence[Choices], setting: Setting
) -> Expected:
    """Correct the score of `final` for the luck in the choices that led to it."""
    rng = np.random.default_rng(0)
    repeats = [_used_rows(metric, [counts])[0] for counts in _counts_by_repeat(final)]
    resampled = [_defined(metric.scores(_draws(len(each), rng)[0] @ each)) for each in repeats]
    scores, error = (
        np.concatenate(resampled),
        math.sqrt(np.mean([each.var() for each in resampled])),
    )
    made = (each for each in choices if len(each.among) > 1)
    luck = sum(_correction(each, _defined(_luck(metric, each, rng))) for each in made)
    luck = max(luck + setting.inherited - setting.lost, 0.0)
    # What more training data gains shrinks with the data's size as the standard error does.
    learnable = error * np.mean([_without_outlier(metric, each) for each in repeats])
    score = final.score - luck + math.log(setting.growth) * float(learnable)
    deviation = math.hypot(error * math.sqrt(_FOLDS_VARIANCE + setting.test_variance), luck / 2)
    margin = float(stdtrit(len(repeats[0]) - 1, (1 + _COVERAGE) / 2)) * deviation
    scale = metric.scale
    if scale == Scale() and scores.min() >= 0 and scores.max() <= 1:  # a user's own share
        scale = SHARE
    low, value, high = sorted(scale.clip(scale.value(score + s * margin)) for s in (-1, 0, 1))
    chance = metric.chance(repeats[0].sum(axis=0)) if isinstance(metric, Constraint) else None
    return Expected(value, low, high, chance)


def lead_error(metric: Metric, model: Counts, baseline: Counts, expected: Expected) -> float | None:
    """The standard error of `expected` less a baseline's score on the same validation data.

    It is widened for few documents, so that a z test acts as a t test.
    """
    if not metric.per_document:
        return None
    added = metric.scale.value(expected.score) - metric.score(model.sum(axis=0))
    doubt = max(added, -added / 2)  # more training data may gain nothing, and luck is estimated
    error = paired_error(metric, model, baseline) * math.sqrt(_FOLDS_VARIANCE)
    widening = float(stdtrit(len(model) - 1, 0.975) / ndtri(0.975))
    return widening * math.hypot(error, doubt) if 0 < error < math.inf else None


def _without_outlier(metric: Metric, counts: Counts) -> float:
    """The share of the standard error that stays if no row outweighs all others together.

    One mistyped label can make most of the error, and more training data would not mend it.
    """
    left_out = _defined(leave_one_out(metric, counts))
    squares = (left_out - left_out.mean()) ** 2
    others = squares.sum() - squares.max()
    return math.sqrt(2 * others / squares.sum()) if squares.max() > others else 1.0


def _luck(metric: Metric, choices: Choices, rng: np.random.Generator) -> Floats:
    """By how much the real choice, which saw the left-out rows, beats each round's on them.

    Repeats of the folds score the same data, so each is resampled on its own.
    """
    trials, real = choices.among, choices.real
    gaps = []
    for repeat in zip(*map(_counts_by_repeat, trials), strict=True):
        tables = _used_rows(metric, repeat)
        drawn, left_out = _draws(len(tables[0]), rng)
        chosen = choices.choose(np.array([metric.scores(drawn @ each) for each in tables]))
        unseen = np.zeros((len(tables), len(drawn)))
        for place in {*real, *chosen.flat}:
            rounds = (chosen == place).any(axis=0) | (place in real)
            unseen[place, rounds] = metric.scores(left_out[rounds] @ tables[place])
        gaps.append(unseen[real].mean(axis=0) - np.take_along_axis(unseen, chosen, 0).mean(axis=0))
    return np.concatenate(gaps)


def _correction(choices: Choices, luck: Floats) -> float:
    """The .632+ rule of Efron and Tibshirani (1997).

    A round sees less data than the real choice did, so it chooses worse, and `luck` is too high.
    That is not so if luck explains the choice's whole lead over the median trial.
    """
    if (mean := float(luck.mean())) <= 0:
        return 0.0
    scores, chosen = choices.scores, float(choices.scores[choices.real].mean())
    lead, gain = chosen - float(np.median(scores)), chosen - float(np.median(scores[:_OPENING]))
    found = mean * _SEEN / (1 - (1 - _SEEN) * mean / max(lead, mean))
    return min(choices.weight * found, max(found, gain))


def _defined(values: Floats) -> Floats:
    if not np.isfinite(values).any():
        raise NoEstimate("the metric is undefined on resampled validation data")
    return np.asarray(values[np.isfinite(values)])


def _counts_by_repeat(trial: Trial) -> list[Counts]:
    parts, runs = trial.split_counts, disjoint_runs(trial.on)
    is_whole = len(parts) < len(trial.on)  # the splits were scored together
    if is_whole:
        return [trial.counts]
    return [np.concatenate(parts[run.start : run.stop]) for run in runs]


def _used_rows(metric: Metric, tables: Sequence[Counts]) -> Sequence[Counts]:
    """A metric of whole splits fills only one row for each split."""
    if len({each.shape for each in tables}) > 1:
        raise NoEstimate("the trials' counts differ in shape")
    if not metric.per_document:
        is_used = np.any([each.any(axis=1) for each in tables], axis=0)
        tables = [each[is_used] for each in tables]
    if (rows := len(tables[0])) < _MIN_ROWS:
        unit = "documents or groups" if metric.per_document else "separately scored folds"
        raise NoEstimate(f"it takes {_MIN_ROWS} {unit}, and the validation data has {rows}")
    return tables


def _draws(rows: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """How often each round draws each row, and which rows it leaves out: at least one."""
    cells = rng.integers(rows, size=(_ROUNDS, rows)) + rows * np.arange(_ROUNDS)[:, np.newaxis]
    drawn = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)
    drawn = drawn[(drawn == 0).any(axis=1)]
    return drawn.astype(float), (drawn == 0).astype(float)
