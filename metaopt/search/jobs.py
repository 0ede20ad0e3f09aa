"""The unit of work that threads and clusters are handed."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from metaopt.metrics import Counts
from metaopt.search.failures import in_words
from metaopt.search.patience import Overtime, within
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

    def run(self, trainer: Trainer, threads: int = 1, max_seconds: float = math.inf) -> list[Part]:
        """The time limit is for each candidate."""
        parts: list[Part] = []
        for candidate in self.candidates:
            began, counts, error = time.perf_counter(), None, None
            count = partial(trainer.counts, candidate, self.split, threads)
            try:
                counts = count() if max_seconds == math.inf else within(max_seconds, count)
            except Overtime as cause:
                if not parts:  # the others would wait for the same fit
                    return self.failed(str(cause), max_seconds)
                error = str(cause)
            except Exception as cause:  # a learner or a metric may raise anything
                error = in_words(cause)
            parts.append(Part(counts, error, time.perf_counter() - began))
        return parts

    def failed(self, error: str, seconds: float) -> list[Part]:
        return [Part(None, error, seconds)] * len(self.candidates)


class Executor(Protocol):
    def run(self, jobs: Iterable[Job], count: int) -> Iterator[tuple[Job, list[Part]]]:
        """Yield jobs as they end, taking the next only when there is room for it.

        There are at most `count`: the jobs dry up early when the search's time is over.
        """
