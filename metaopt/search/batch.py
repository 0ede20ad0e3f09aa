"""Dropping a candidate that is hopeless after its first folds."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from metaopt.metrics import Counts, Metric
from metaopt.search.jobs import Executor, Job, Part, in_words
from metaopt.search.splits import Split
from metaopt.search.timeouts import Overtime
from metaopt.search.trial import Trial
from metaopt.space import Candidate

DROPPED = "dropped by racing"
_MIN_RIVALS = 5
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Race:
    """Rivals come from earlier batches only, so the order in which jobs end changes nothing."""

    metric: Metric
    rivals: Sequence[Trial]  # complete, and on the same splits

    def first_folds(self, on: tuple[Split, ...]) -> tuple[Split, ...]:
        return on if len(self.rivals) < _MIN_RIVALS else on[: math.ceil(len(on) / 3)]

    def is_hopeless(self, counts: Counts) -> bool:
        """Below the median rival on these documents, and behind the leader beyond chance."""
        n, totals = len(counts), counts.sum(axis=0)
        score = self.metric.score
        rivals = [score(rival.counts[:n].sum(axis=0)) for rival in self.rivals]
        if not self.metric.per_document:  # nothing measures chance: it must trail them all
            return score(totals) < min(rivals)
        if n < 2 or score(totals) >= np.median(rivals):
            return False
        leader = max(self.rivals, key=lambda rival: rival.score).counts[:n]
        leads = leader.sum(axis=0)
        gaps_without_one = [score(leads - leader[i]) - score(totals - counts[i]) for i in range(n)]
        jackknife_error = math.sqrt((n - 1) * np.var(gaps_without_one))
        return score(leads) - score(totals) > _STANDARD_ERRORS * jackknife_error


# MERGED: From a batch of new candidates to their trials, through jobs.


@dataclass(frozen=True)
class Batches:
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
        """Trials in the order in which they end. One that has begun is finished, time up or not."""
        first = race.first_folds(on) if race else on
        survivors: dict[Candidate, list[Part]] = {}
        for candidate, parts in self._parts(candidates, first, time_is_up):
            trial = self._pooled(candidate, on, parts)
            if race is None or first == on or trial.error:
                yield trial
            elif race.is_hopeless(trial.counts):
                yield _failed(candidate, on, DROPPED, trial.seconds)
            else:
                survivors[candidate] = parts
        in_order = [candidate for candidate in candidates if candidate in survivors]
        for candidate, parts in self._parts(in_order, on[len(first) :], lambda: False):
            yield self._pooled(candidate, on, survivors[candidate] + parts)

    def _parts(
        self, candidates: Sequence[Candidate], on: Sequence[Split], time_is_up: Callable[[], bool]
    ) -> Iterator[tuple[Candidate, list[Part]]]:
        by_fit: dict[str, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            by_fit[candidate.fit_digest].append(candidate)

        def jobs() -> Iterator[Job]:
            for sharing in by_fit.values():
                if time_is_up():
                    return
                yield from (Job(tuple(sharing), split) for split in dict.fromkeys(on))

        ended: dict[Candidate, dict[Split, Part]] = defaultdict(dict)
        for job, parts in self.executor.run(jobs(), len(by_fit) * len(on)):
            for candidate, part in zip(job.candidates, parts, strict=True):
                so_far = ended[candidate]
                so_far[job.split] = part
                if len(so_far) == len(set(on)):
                    yield candidate, [so_far[split] for split in on]

    def _pooled(self, candidate: Candidate, on: tuple[Split, ...], parts: list[Part]) -> Trial:
        seconds = sum(part.seconds for part in parts)
        if error := next((part.error for part in parts if part.error), None):
            return _failed(candidate, on, error, seconds)
        if seconds > self.max_trial_seconds:
            return _failed(candidate, on, str(Overtime(self.max_trial_seconds)), seconds)
        try:
            counts = np.concatenate([p.counts for p in parts if p.counts is not None], dtype=float)
            score = float(self.metric.score(counts.sum(axis=0)))
        except Exception as cause:  # a user's metric may raise anything
            return _failed(candidate, on, in_words(cause), seconds)
        if not math.isfinite(score):
            return _failed(candidate, on, f"the metric gave {score}", seconds)
        return Trial(candidate, on, score, counts, None, seconds)


def _failed(candidate: Candidate, on: tuple[Split, ...], error: str, seconds: float) -> Trial:
    return Trial(candidate, on, -math.inf, np.empty((0, 0)), error, seconds)
