"""The unit of work that threads and clusters are handed."""

import builtins
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from metaopt.metrics import Counts
from metaopt.search.splits import Split
from metaopt.search.timeouts import Overtime, within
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


# MERGED: Why a trial failed, in words, and whether it might pass if it ran again.


LOST_WORKERS = "the workers that ran it kept dying"
_OF_THE_MOMENT = (MemoryError, OSError)


def in_words(cause: Exception) -> str:
    """A journal keeps only these words, so a library's own `OSError` must say that it is one."""
    words = f"{type(cause).__name__}: {cause}"
    kind = next((each for each in _OF_THE_MOMENT if isinstance(cause, each)), None)
    return words if kind is None or is_of_the_moment(words) else f"{kind.__name__}: {words}"


def is_of_the_moment(error: str | None) -> bool:
    """Whether the fault was the machine's and not the candidate's."""
    kind = getattr(builtins, (error or "").partition(":")[0], None)
    return error == LOST_WORKERS or (isinstance(kind, type) and issubclass(kind, _OF_THE_MOMENT))
