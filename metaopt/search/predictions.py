"""Decode and count the validation scores of one fit or blend, and find their best decoding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from metaopt._utils.arrays import Floats
from metaopt.metrics import Counts, Decisions, Metric
from metaopt.metrics.classes import Constraint
from metaopt.metrics.confusions import at_thresholds, totals_of
from metaopt.metrics.decisions import weights_of
from metaopt.metrics.pooling import Part, joined_counts
from metaopt.metrics.significance import lead
from metaopt.search.decoding_grid import DecodingGrid
from metaopt.search.problem import Problem
from metaopt.search.splits import Split
from metaopt.search.trainer import Trainer
from metaopt.search.trial import Trial, lead_of
from metaopt.space import Candidate
from metaopt.tasks import decoding
from metaopt.tasks.decoding import THRESHOLD, Decoding
from metaopt.tasks.task import Scores

_CLEARLY = 2.0  # standard errors


def pooled(
    problem: Problem, candidate: Candidate, on: tuple[Split, ...], parts: Sequence[Part]
) -> Trial:
    """Make a trial of the part of each split."""
    counts = joined_counts(problem.metric, parts)
    sizes = tuple(len(part.counts) for part in parts if part.counts is not None)
    score = float(problem.metric.score(counts.sum(axis=0)))
    return Trial(
        candidate,
        on,
        score,
        counts,
        split_sizes=sizes if len(sizes) == len(parts) else (),
        scores=problem.objectives.values(candidate, score, parts),
        scales=problem.objectives.scales,
    )


def best_place(
    grid: DecodingGrid,
    metric: Metric,
    measured: Floats,
    counts: Callable[[int], Counts],
    guide: Floats | None = None,
    noise: Callable[[int], float] = lambda _: 0.0,
) -> int:
    """The peak of the smoothed `guide`, unless it measured clearly worse than another decoding."""
    if grid.risky:
        plain, is_safe = replace(grid, risky=range(0)), np.arange(len(measured)) >= len(grid.risky)
        safe = best_place(plain, metric, np.where(is_safe, measured, -np.inf), counts)
        best = best_place(plain, metric, measured, counts)
        return best if lead(metric, counts(best), counts(safe)) > _CLEARLY else safe
    top = int(grid.peaks(measured[:, np.newaxis], 0)[0, 0])
    for narrowing in (1, 0.5):
        place = int(grid.peaks((measured if guide is None else guide)[:, None], narrowing)[0, 0])
        if measured[place] >= measured[top]:
            return place
        if lead(metric, counts(top), counts(place), noise(top)) < _CLEARLY:
            return place
    return top


@dataclass(frozen=True, eq=False)
class Predictions:
    """`scores` has an array for each split."""

    problem: Problem
    trainer: Trainer
    candidate: Candidate
    on: tuple[Split, ...]
    scores: Sequence[Scores]
    _trials: dict[tuple[object, ...], Trial] = field(default_factory=dict, init=False)

    @property
    def tuned(self) -> Trial:
        """The trial at the best decoding."""
        return self._choice[0]

    @property
    def grid(self) -> DecodingGrid:
        """The grid that holds the best decoding."""
        return self._choice[1]

    @cached_property
    def rows(self) -> Decisions:
        """The scores of all splits beside their labels."""
        return Decisions.joined(self._sides)

    @property
    def scored_rows(self) -> Decisions:
        """Without the rows that a task adds after them, for the positives that it has lost."""
        sides = zip(self._sides, self.scores, strict=True)
        return Decisions.joined([rows.first(len(scores)) for rows, scores in sides])

    @cached_property
    def _sides(self) -> list[Decisions]:
        sides = zip(self.scores, self.on, strict=True)
        return [self.trainer.decisions(scores, self.candidate, split) for scores, split in sides]

    def trials(self, decodings: Sequence[Decoding]) -> list[Trial]:
        """A trial at each decoding. Thresholds with no score between them share their counts."""
        keys = list(map(self._effect, decodings))
        if new := {k: d for k, d in zip(keys, decodings, strict=True) if k not in self._trials}:
            by_split = [
                self.trainer.parts(scores, self.candidate, split, list(new.values()))
                for scores, split in zip(self.scores, self.on, strict=True)
            ]
            for key, parts in zip(new, zip(*by_split, strict=True), strict=True):
                self._trials[key] = pooled(self.problem, self.candidate, self.on, parts)
        return [
            replace(self._trials[key], candidate=self.candidate.with_decoding(each), is_tuned=True)
            for key, each in zip(keys, decodings, strict=True)
        ]

    def _effect(self, of: Decoding) -> tuple[object, ...]:
        if THRESHOLD not in of or "decoding.decoder" in of:  # a decoder may average the scores
            return tuple(of.items())
        positives = sum(int(decoding.classes(each, of).sum()) for each in self.scores)
        return tuple((of | {THRESHOLD: positives}).items())

    @cached_property
    def _choice(self) -> tuple[Trial, DecodingGrid]:
        rows = self.rows if self.problem.task.target == "classes" else None
        first, *others = self.problem.decodings.grids(rows)
        best = self._best_of(first), first
        for grid in others:
            trial = self._best_of(grid)
            if lead_of(trial, best[0], self.problem.metric) > grid.margin:
                best = trial, grid
        return best

    def _best_of(self, grid: DecodingGrid) -> Trial:
        metric, quick = self.problem.metric, self.problem.metric.equivalent

        @cache
        def trial(place: int) -> Trial:
            return self.trials([grid.decodings[place]])[0]

        def counts(place: int) -> Counts:
            return trial(place).counts

        if len(grid.decodings) == 1:
            return trial(0)
        if quick.reads != "confusion":
            scores = np.array([each.score for each in self.trials(grid.decodings)])
            return trial(best_place(grid, metric, scores, counts))
        matrices = _confusions(self.rows, grid.decodings)
        totals = totals_of(quick, self.rows, matrices)
        if isinstance(quick, Constraint):
            return trial(int(grid.peaks(quick.safe_scores(totals)[:, np.newaxis], 0)[0, 0]))
        if grid.calibration is None:
            return trial(best_place(grid, metric, quick.scores(totals), counts))
        # Half of each label is replaced by its probability. So the rare errors that the
        # validation data happens to lack still count.
        chances = decoding.calibrated(self.rows.probabilities[:, 1], grid.calibration.decoding)
        expected = totals_of(quick, self.rows, _confusions(self.rows, grid.decodings, chances))

        def one_more_error(place: int) -> float:
            weight = matrices[place].sum() / len(chances)
            worse = matrices[place] + weight * np.array([[[0, 1], [0, 0]], [[0, 0], [1, 0]]])
            lowest = quick.scores(totals_of(quick, self.rows, worse)).min()
            return float(quick.score(totals[place]) - lowest)

        guide = quick.scores((totals + expected) / 2)
        return trial(best_place(grid, metric, quick.scores(totals), counts, guide, one_more_error))


def _confusions(rows: Decisions, decodings: list[Decoding], truth: Floats | None = None) -> Floats:
    """Each decoding's confusion matrix. `truth` is each row's chance of being positive."""
    if THRESHOLD in decodings[0]:
        return at_thresholds(rows, np.array([each[THRESHOLD] for each in decodings], float), truth)
    table, weights, width = rows.probabilities, weights_of(rows), rows.width
    decided = (decoding.classes(decoding.calibrated(table, each), each) for each in decodings)
    cells = [np.bincount(rows.labels * width + each, weights, width**2) for each in decided]
    return np.reshape(cells, (-1, width, width))
