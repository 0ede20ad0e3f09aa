"""Jobs: the units of work that an executor runs on threads, processes or a cluster."""

import builtins
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from metaopt.metrics.pooling import Part
from metaopt.search.splits import Split
from metaopt.space import Candidate
from metaopt.tasks.decoding import Decoding
from metaopt.tasks.task import Scores

# The counts at the candidate's own decoding, the rows' scores, or the counts at each decoding.
Output = Literal["counts", "scores"] | tuple[Decoding, ...]

LOST_WORKERS = "the workers that ran it kept dying"  # journals hold this text
_TRANSIENT = (MemoryError, OSError)


class Allowance(NamedTuple):
    """What one fit may use. A learner that can stops after `seconds`, with what it has."""

    threads: int = 1
    seconds: float = math.inf


UNHURRIED = Allowance()


@dataclass(frozen=True)
class SplitResult:
    """One candidate on one split: the job's output, or the error that prevented it."""

    parts: Sequence[Part] = ()  # one for each decoding
    scores: Scores | None = None
    error: str | None = None
    seconds: float = 0.0
    is_cut_short: bool = False


@dataclass(frozen=True, eq=False)
class Job:
    """Candidates that share one fit, on one split."""

    candidates: tuple[Candidate, ...]
    split: Split
    output: Output = "counts"
    seconds: float = math.inf  # for the fit

    def failed(self, error: str, seconds: float) -> list[SplitResult]:
        return [SplitResult(error=error, seconds=seconds)] * len(self.candidates)


class Worker(Protocol):
    def run(self, job: Job, threads: int = 1) -> Iterable[SplitResult]:
        """A result for each candidate. Several threads may call this at once."""


class Executor(Protocol):
    def run(
        self, jobs: Iterable[Job], count: int, give_up: Callable[[], bool]
    ) -> Iterator[tuple[Job, list[SplitResult]]]:
        """Yield jobs as they end, and take the next one only when it can start.

        `count` is an upper bound: `jobs` ends early when the time budget is spent. Once `give_up`
        is true, the running jobs are no longer waited for.
        """


def timeout_error(limit: float) -> str:
    return f"passed its time limit of {limit:g} s"


def format_error(cause: Exception) -> str:
    """The text that a journal keeps. It names a transient base class, for `is_transient`."""
    text = f"{type(cause).__name__}: {cause}"
    kind = next((each for each in _TRANSIENT if isinstance(cause, each)), None)
    return text if kind is None or is_transient(text) else f"{kind.__name__}: {text}"


def is_transient(error: str | None) -> bool:
    """Whether the machine caused the failure, so that the trial might pass if it ran again."""
    kind = getattr(builtins, (error or "").partition(":")[0], None)
    return error == LOST_WORKERS or (isinstance(kind, type) and issubclass(kind, _TRANSIENT))
