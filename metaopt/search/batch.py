"""Turn a batch of candidates into jobs, and pool the jobs' results into trials."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from metaopt.metrics.pooling import joined_counts
from metaopt.search.jobs import Executor, Job, Output, SplitResult, format_error, timeout_error
from metaopt.search.predictions import Predictions, best_place, pooled
from metaopt.search.problem import Problem
from metaopt.search.racing import DROPPED, Race
from metaopt.search.splits import Split
from metaopt.search.trainer import Trainer
from metaopt.search.trial import Trial
from metaopt.space import Candidate


class Deadline(NamedTuple):
    """When no further job starts, when the running ones are given up, and what a fit may take."""

    is_near: Callable[[], bool] = bool
    has_passed: Callable[[], bool] = bool
    seconds_per_fit: Callable[[], float] = lambda: math.inf


_NEVER = Deadline()


@dataclass(frozen=True)
class BatchRunner:
    """The executor fits. `trainer` only decodes and counts scores that come back from it."""

    problem: Problem
    trainer: Trainer
    executor: Executor
    max_trial_seconds: float = math.inf

    def run(
        self,
        candidates: Sequence[Candidate],
        on: tuple[Split, ...],
        race: Race | None = None,
        deadline: Deadline = _NEVER,
        tunes: bool = False,
    ) -> Generator[Trial, None, None]:
        """Yield trials as they end. If it `tunes`, each one chooses its own decoding."""
        so_far: dict[Candidate, list[SplitResult]] = {candidate: [] for candidate in candidates}
        output: Output = "scores" if tunes else "counts"
        if tunes and self.problem.decodings.need_clustering:
            output = tuple(self.problem.decodings.fixed_grid.decodings)
        done = 0
        for end in [*(race.checks(on) if race else ()), len(on)]:
            running, so_far = so_far, {}
            for candidate, results in self.results(list(running), on[done:end], output, deadline):
                results = running[candidate] + results
                trial = self._trial(candidate, on[:end], results, output)
                trial = replace(trial, on=on, is_tuned=tunes)
                if race is None or end == len(on) or trial.error:
                    yield trial
                elif race.is_hopeless(trial.counts):
                    yield replace(trial, score=-math.inf, scores={}, error=DROPPED)
                else:
                    so_far[candidate] = results
            so_far, done = {each: so_far[each] for each in running if each in so_far}, end

    def results(
        self,
        candidates: Sequence[Candidate],
        on: Sequence[Split],
        output: Output,
        deadline: Deadline = _NEVER,
    ) -> Iterator[tuple[Candidate, list[SplitResult]]]:
        """Yield each candidate that has ended on all the splits."""
        by_fit: dict[str, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            by_fit[candidate.fit_digest].append(candidate)

        def jobs() -> Iterator[Job]:
            for place, same_fit in enumerate(by_fit.values()):
                seconds = deadline.seconds_per_fit()
                for split in dict.fromkeys(on):
                    if deadline.has_passed() or (place and deadline.is_near()):
                        return
                    yield Job(tuple(same_fit), split, output, seconds)

        ended: dict[Candidate, dict[Split, SplitResult]] = defaultdict(dict)
        for job, results in self.executor.run(jobs(), len(by_fit) * len(on), deadline.has_passed):
            for candidate, result in zip(job.candidates, results, strict=True):
                so_far = ended[candidate]
                so_far[job.split] = result
                if len(so_far) == len(set(on)):
                    del ended[candidate]  # results may hold every prediction
                    yield candidate, [so_far[split] for split in on]

    def _trial(
        self,
        candidate: Candidate,
        on: tuple[Split, ...],
        results: list[SplitResult],
        output: Output,
    ) -> Trial:
        seconds = sum(result.seconds for result in results)
        error = next((result.error for result in results if result.error), None)
        if error is None and seconds > self.max_trial_seconds:
            error = timeout_error(self.max_trial_seconds)
        if error is None:
            try:
                trial = self._scored(candidate, on, results, output)
                if math.isfinite(trial.score):
                    is_cut_short = any(result.is_cut_short for result in results)
                    return replace(trial, seconds=seconds, is_cut_short=is_cut_short)
                error = f"the metric gave {trial.score}"
            except Exception as cause:  # a user's metric may raise anything
                error = format_error(cause)
        return Trial(candidate, on, -math.inf, np.empty((0, 0)), error, seconds)

    def _scored(
        self,
        candidate: Candidate,
        on: tuple[Split, ...],
        results: list[SplitResult],
        output: Output,
    ) -> Trial:
        problem, metric = self.problem, self.problem.metric
        if output == "scores":
            scores = [np.asarray(result.scores) for result in results]
            return Predictions(problem, self.trainer, candidate, on, scores).tuned
        by_decoding = list(zip(*(result.parts for result in results), strict=True))
        if output == "counts":
            return pooled(problem, candidate, on, by_decoding[0])
        counts = [joined_counts(metric, parts) for parts in by_decoding]
        measured = metric.scores(np.array([each.sum(axis=0) for each in counts]))
        place = best_place(problem.decodings.fixed_grid, metric, measured, counts.__getitem__)
        return pooled(problem, candidate.with_decoding(output[place]), on, by_decoding[place])
