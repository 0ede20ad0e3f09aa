"""Run trials in child processes, where a crash or `max_trial_seconds` ends only that trial."""

import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from numba.core import event

from metaopt.errors import UserError, notify
from metaopt.execution.pickling import Pickler, unpickle
from metaopt.execution.processes import Call, Clock, Post, Processes, SharedData
from metaopt.execution.threads import in_background
from metaopt.learners.threads import thread_limit
from metaopt.search.jobs import LOST_WORKERS, Job, SplitResult, timeout_error
from metaopt.search.problem import Problem
from metaopt.search.trainer import Trainer


@dataclass(frozen=True)
class _Search:
    problem: Problem
    seed: int

    @cached_property
    def trainer(self) -> Trainer:
        return self.problem.trainer(self.seed)


class IsolatedTrainer:
    """A `Worker` that gives each candidate `max_seconds`, with a process for each running job."""

    def __init__(
        self, problem: Problem, seed: int, max_seconds: float, processes: Processes
    ) -> None:
        self._search, self._processes, self._pickler = _Search(problem, seed), processes, Pickler()
        self._max_seconds = max_seconds
        self._data: SharedData | None = None
        try:
            self._data = SharedData(self._pickler.pickle(self._search))
        except UserError as error:
            if max_seconds < math.inf:
                notify(
                    f"{error} Until then, a trial past its time limit runs on in the background."
                )

    def run(
        self, job: Job, threads: int = 1, is_stopped: Callable[[], bool] = bool
    ) -> Iterator[SplitResult]:
        for place, candidate in enumerate(job.candidates):
            alone = replace(job, candidates=(candidate,))
            try:
                yield self._result(alone, threads, is_stopped)
            # The last two come from the child, for a signal or a learner's sys.exit.
            except (TimeoutError, ChildProcessError, KeyboardInterrupt, SystemExit) as cause:
                is_late = isinstance(cause, TimeoutError)
                error = timeout_error(self._max_seconds) if is_late else LOST_WORKERS
                seconds = self._max_seconds if is_late else 0.0
                if place == 0:  # the others need the same fit
                    yield from job.failed(error, seconds)
                    return
                yield from alone.failed(error, seconds)

    def _result(self, job: Job, threads: int, is_stopped: Callable[[], bool]) -> SplitResult:
        if self._data is None:
            running = in_background(lambda: next(self._search.trainer.run(job, threads)))
            return running.result(min(self._max_seconds, threading.TIMEOUT_MAX / 2))
        function = self._pickler.pickle(partial(_run_in_child, job, threads))
        call = Call(function, self._data, warnings.warn, is_stopped, self._max_seconds)
        result: SplitResult = unpickle(self._processes.run(call))
        return result


def _run_in_child(job: Job, threads: int, search: _Search, post: Post) -> SplitResult:
    """Starting, compiling and `Task.prepare` do not count against the limit.

    Every new process repeats them, so under a short limit no trial would ever finish.
    """
    with suppress(Exception):  # the job then fails with the same error, and reports it
        search.trainer.get_ready(job.split.train)
    post(Clock.RUNS)
    with thread_limit(1), event.install_listener("numba:compiler_lock", _Pauses(post)):
        (result,) = search.trainer.run(job, threads)
    return result


class _Pauses(event.Listener):
    """Stops the caller's clock while numba compiles or loads a kernel."""

    def __init__(self, post: Post) -> None:
        self._post, self._depth, self._lock = post, 0, threading.Lock()

    def on_start(self, event: object) -> None:
        self._nest(1)

    def on_end(self, event: object) -> None:
        self._nest(-1)

    def _nest(self, change: int) -> None:
        with self._lock:
            self._depth += change
            if self._depth in (0, change):
                self._post(Clock.PAUSED if self._depth else Clock.RUNS)
