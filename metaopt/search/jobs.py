"""The unit of work that threads and clusters are handed."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from metaopt.metrics import Counts
from metaopt.search.splits import Split
from metaopt.search.trainer import Trainer
from metaopt.space import Candidate


@dataclass(frozen=True)
class Part:
    """One candidate on one split: its counts, or why there are none."""

    counts: Counts | None
    error: str | None
    seconds: float


@dataclass(frozen=True, eq=False)
class Job:
    """Candidates that share one fit, on one split."""

    candidates: tuple[Candidate, ...]
    split: Split

    def run(self, trainer: Trainer, threads: int = 1) -> list[Part]:
        parts = []
        for candidate in self.candidates:
            began, counts, error = time.perf_counter(), None, None
            try:
                counts = trainer.counts(candidate, self.split, threads)
            except Exception as cause:  # a learner or a metric may raise anything
                error = f"{type(cause).__name__}: {cause}"
            parts.append(Part(counts, error, time.perf_counter() - began))
        return parts

    def failed(self, error: str, seconds: float) -> list[Part]:
        return [Part(None, error, seconds)] * len(self.candidates)


class Executor(Protocol):
    def run(self, jobs: Iterable[Job], count: int) -> Iterator[tuple[Job, list[Part]]]:
        """Yield jobs as they end, taking the next only when there is room for it.

        There are at most `count`: the jobs dry up early when the search's time is over.
        """


def overtime(limit: float) -> str:
    return f"passed its time limit of {limit:g} s"
