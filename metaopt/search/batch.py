"""Turn a batch of candidates into jobs, and pool the jobs' counts into trials."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from metaopt.metrics import Metric
from metaopt.metrics.pooling import Part, joined_counts
from metaopt.search.decoding_grid import DecodingGrid
from metaopt.search.jobs import Executor, Job, Output, SplitResult, format_error, timeout_error
from metaopt.search.objectives import Objectives
from metaopt.search.racing import DROPPED, Race
from metaopt.search.splits import Split
from metaopt.search.trial import Trial
from metaopt.space import Candidate

# Asked before each job, with whether the job's trial has already begun.
TimeIsUp = Callable[[bool], bool]


@dataclass(frozen=True)
class BatchRunner:
    executor: Executor
    metric: Metric
    max_trial_seconds: float
    objectives: Objectives | None = None

    def run(
        self,
        candidates: Sequence[Candidate],
        on: tuple[Split, ...],
        race: Race | None = None,
        time_is_up: TimeIsUp = lambda _: False,
        grid: DecodingGrid | None = None,
    ) -> Generator[Trial, None, None]:
        """Yield trials as they end. With a `grid`, each one chooses its own decoding."""
        so_far: dict[Candidate, list[SplitResult]] = {candidate: [] for candidate in candidates}
        output: Output = "grid" if grid else "counts"
        done = 0
        for end in [*(race.checks(on) if race else ()), len(on)]:
            running, so_far = so_far, {}
            stop: TimeIsUp = (lambda _: time_is_up(True)) if done else time_is_up
            for candidate, results in self.results(list(running), on[done:end], stop, output):
                results = running[candidate] + results
                trial = self._pooled(candidate, on, results, grid)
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
        time_is_up: TimeIsUp,
        output: Output,
    ) -> Iterator[tuple[Candidate, list[SplitResult]]]:
        """Yield each candidate that has ended on all the splits."""
        by_fit: dict[str, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            by_fit[candidate.fit_digest].append(candidate)

        def jobs() -> Iterator[Job]:
            for same_fit in by_fit.values():
                for place, split in enumerate(dict.fromkeys(on)):
                    if time_is_up(place > 0):
                        return
                    yield Job(tuple(same_fit), split, output)

        ended: dict[Candidate, dict[Split, SplitResult]] = defaultdict(dict)
        for job, results in self.executor.run(jobs(), len(by_fit) * len(on)):
            for candidate, result in zip(job.candidates, results, strict=True):
                so_far = ended[candidate]
                so_far[job.split] = result
                if len(so_far) == len(set(on)):
                    del ended[candidate]  # results may hold every prediction
                    yield candidate, [so_far[split] for split in on]

    def _pooled(
        self,
        candidate: Candidate,
        on: tuple[Split, ...],
        results: list[SplitResult],
        grid: DecodingGrid | None,
    ) -> Trial:
        seconds = sum(result.seconds for result in results)
        error = next((result.error for result in results if result.error), None)
        if error is None and seconds > self.max_trial_seconds:
            error = timeout_error(self.max_trial_seconds)
        if error is None:
            try:
                parts = [each.parts for each in results]
                trial = pooled(self.metric, candidate, on, parts, grid, self.objectives)
                if math.isfinite(trial.score):
                    return replace(trial, seconds=seconds)
                error = f"the metric gave {trial.score}"
            except Exception as cause:  # a user's metric may raise anything
                error = format_error(cause)
        is_tuned = grid is not None
        return Trial(candidate, on, -math.inf, np.empty((0, 0)), error, seconds, is_tuned=is_tuned)


def pooled(
    metric: Metric,
    candidate: Candidate,
    on: tuple[Split, ...],
    parts: Sequence[Sequence[Part]],
    grid: DecodingGrid | None = None,
    objectives: Objectives | None = None,
) -> Trial:
    """Make a trial of the `parts` of each split: one, or one for each decoding of the `grid`."""
    by_decoding = list(zip(*parts, strict=True))
    tables, best = [joined_counts(metric, each) for each in by_decoding], 0
    if grid is not None:
        best = grid.best(metric, np.array([counts.sum(axis=0) for counts in tables]))
        candidate = candidate.replace(grid.decodings[best])
    counts = tables[best]
    sizes = tuple(len(part.counts) for part in by_decoding[best] if part.counts is not None)
    score = float(metric.score(counts.sum(axis=0)))
    sizes = sizes if len(sizes) == len(parts) else ()
    scores = objectives.scores(candidate, score, by_decoding[best]) if objectives else {}
    is_tuned = grid is not None
    return Trial(candidate, on, score, counts, is_tuned=is_tuned, split_sizes=sizes, scores=scores)
