"""Turn a batch of candidates into jobs, and pool the jobs' counts into trials."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from metaopt.metrics import Counts, Metric
from metaopt.metrics.pooling import Part, joined_counts
from metaopt.search.jobs import Executor, Job, SplitResult, format_error, timeout_error
from metaopt.search.splits import Split
from metaopt.search.trial import Trial
from metaopt.space import Candidate

DROPPED = "dropped by racing"
_MIN_RIVALS = 5
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Race:
    """Racing drops a candidate that is clearly behind after its first folds.

    Rivals come from earlier batches only, so the order in which jobs end changes nothing.
    """

    metric: Metric
    rivals: Sequence[Trial]  # complete, and on the same splits

    def first_folds(self, on: tuple[Split, ...]) -> tuple[Split, ...]:
        # Folds that were scored together have one row of counts, and no scores of their own.
        if len(self.rivals) < _MIN_RIVALS or len(self.rivals[0].counts) < len(on):
            return on
        return on[: math.ceil(len(on) / 3)]

    def is_hopeless(self, counts: Counts) -> bool:
        """Whether it is below the median rival here, and significantly behind the leader."""
        n, totals = len(counts), counts.sum(axis=0)
        score = self.metric.score
        rivals = [score(rival.counts[:n].sum(axis=0)) for rival in self.rivals]
        if not self.metric.per_document:  # no standard error, so it must trail every rival
            return score(totals) < min(rivals)
        if n < 2 or score(totals) >= np.median(rivals):
            return False
        leader = max(self.rivals, key=lambda rival: rival.score).counts[:n]
        leads = leader.sum(axis=0)
        gaps_without_one = [score(leads - leader[i]) - score(totals - counts[i]) for i in range(n)]
        jackknife_error = math.sqrt((n - 1) * np.var(gaps_without_one))
        return score(leads) - score(totals) > _STANDARD_ERRORS * jackknife_error


@dataclass(frozen=True)
class BatchRunner:
    executor: Executor
    metric: Metric
    max_trial_seconds: float

    def run(
        self,
        candidates: Sequence[Candidate],
        on: tuple[Split, ...],
        race: Race | None = None,
        time_is_up: Callable[[], bool] = lambda: False,
    ) -> Generator[Trial, None, None]:
        """Yield trials as they end. A trial that has started is finished even if time is up."""
        first = race.first_folds(on) if race else on
        survivors: dict[Candidate, list[SplitResult]] = {}
        for candidate, results in self._results(candidates, first, time_is_up):
            trial = self._pooled(candidate, on, results)
            if race is None or first == on or trial.error:
                yield trial
            elif race.is_hopeless(trial.counts):
                yield _failed(candidate, on, DROPPED, trial.seconds)
            else:
                survivors[candidate] = results
        in_order = [candidate for candidate in candidates if candidate in survivors]
        for candidate, results in self._results(in_order, on[len(first) :], lambda: False):
            yield self._pooled(candidate, on, survivors[candidate] + results)

    def _results(
        self, candidates: Sequence[Candidate], on: Sequence[Split], time_is_up: Callable[[], bool]
    ) -> Iterator[tuple[Candidate, list[SplitResult]]]:
        by_fit: dict[str, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            by_fit[candidate.fit_digest].append(candidate)

        def jobs() -> Iterator[Job]:
            for same_fit in by_fit.values():
                if time_is_up():
                    return
                yield from (Job(tuple(same_fit), split) for split in dict.fromkeys(on))

        ended: dict[Candidate, dict[Split, SplitResult]] = defaultdict(dict)
        for job, results in self.executor.run(jobs(), len(by_fit) * len(on)):
            for candidate, result in zip(job.candidates, results, strict=True):
                so_far = ended[candidate]
                so_far[job.split] = result
                if len(so_far) == len(set(on)):
                    del ended[candidate]  # results may hold every prediction
                    yield candidate, [so_far[split] for split in on]

    def _pooled(
        self, candidate: Candidate, on: tuple[Split, ...], results: list[SplitResult]
    ) -> Trial:
        seconds = sum(result.seconds for result in results)
        if error := next((result.error for result in results if result.error), None):
            return _failed(candidate, on, error, seconds)
        if seconds > self.max_trial_seconds:
            return _failed(candidate, on, timeout_error(self.max_trial_seconds), seconds)
        try:
            counts = joined_counts(self.metric, [Part(p.counts, p.comparison) for p in results])
            score = float(self.metric.score(counts.sum(axis=0)))
        except Exception as cause:  # a user's metric may raise anything
            return _failed(candidate, on, format_error(cause), seconds)
        if not math.isfinite(score):
            return _failed(candidate, on, f"the metric gave {score}", seconds)
        return Trial(candidate, on, score, counts, None, seconds)


def _failed(candidate: Candidate, on: tuple[Split, ...], error: str, seconds: float) -> Trial:
    return Trial(candidate, on, -math.inf, np.empty((0, 0)), error, seconds)
