"""Enforce `max_trial_seconds`. Only a process can be stopped safely, so such trials run in one."""

import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

from numba.core import event

from metaopt.errors import UserError, notify
from metaopt.execution.pickling import Pickler, receive, send, unpickle
from metaopt.execution.threads import in_background
from metaopt.learners.threads import thread_limit
from metaopt.search.jobs import LOST_WORKERS, Job, SplitResult, timeout_error
from metaopt.search.problem import Problem
from metaopt.search.trainer import Trainer

# Not multiprocessing: it would run the user's script again, and Dask's workers may not use it.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class TimeLimitedTrainer:
    """A `Worker` that gives each candidate `max_seconds`, with a process for each running job."""

    def __init__(self, problem: Problem, seed: int, max_seconds: float) -> None:
        self._idle: queue.LifoQueue[_Process] = queue.LifoQueue()
        self._started: list[_Process] = []
        self._in_process: Trainer | None = None
        self._max_seconds, self._pickler = min(max_seconds, threading.TIMEOUT_MAX / 2), Pickler()
        try:
            self._search = self._pickler.pickle((problem, seed))
        except UserError as error:
            notify(f"{error} Until then, a trial past its time limit runs on in the background.")
            self._in_process = problem.trainer(seed)

    def run(self, job: Job, threads: int = 1) -> Iterator[SplitResult]:
        process = None
        for place, candidate in enumerate(job.candidates):
            alone = Job((candidate,), job.split, job.output)
            try:
                if trainer := self._in_process:
                    yield from _result_within(self._max_seconds, trainer, alone, threads)
                else:
                    process = process or self._take_process()
                    yield process.run(self._pickler.pickle((alone, threads)), self._max_seconds)
            except (TimeoutError, EOFError) as cause:
                is_late, process = isinstance(cause, TimeoutError), None
                error = timeout_error(self._max_seconds) if is_late else LOST_WORKERS
                seconds = self._max_seconds if is_late else 0.0
                if place == 0:  # the others need the same fit
                    yield from job.failed(error, seconds)
                    return
                yield from alone.failed(error, seconds)
        if process:
            self._idle.put(process)

    def close(self) -> None:
        for process in self._started:
            process.kill()

    __del__ = close  # a Dask worker only drops it from a cache

    def _take_process(self) -> "_Process":
        with suppress(queue.Empty):
            return self._idle.get_nowait()
        self._started.append(process := _Process())
        process.send(self._search)
        return process


def _result_within(seconds: float, trainer: Trainer, job: Job, threads: int) -> list[SplitResult]:
    return in_background(lambda: list(trainer.run(job, threads))).result(seconds)


class _Process:
    """A child that runs `serve`. It answers a job with clock messages, and then the result."""

    def __init__(self) -> None:
        pipe, command = subprocess.PIPE, [sys.executable, "-c", _START, *map(str, sys.path)]
        # In its own session, Ctrl-C reaches only the parent, which then kills it.
        self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        in_background(lambda: receive(self._child.stdout, self._answers))

    def send(self, message: object) -> None:
        with suppress(OSError, ValueError):  # `run` notices that the child has died
            send(self._child.stdin, message)

    def run(self, job: object, max_seconds: float) -> SplitResult:
        self.send(job)
        used, clock_runs = 0.0, False
        while True:
            began = time.monotonic()
            try:
                answer = self._answers.get(
                    timeout=max(max_seconds - used, 0) if clock_runs else None
                )
            except queue.Empty:
                self.kill()
                raise TimeoutError from None
            used += clock_runs * (time.monotonic() - began)
            match answer:
                case bool():
                    clock_runs = answer
                case SplitResult():
                    return replace(answer, seconds=used)
                case _:
                    self.kill()
                    raise EOFError

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()
        with suppress(OSError):
            self._child.stdin.close()  # type: ignore[union-attr]


def serve() -> None:
    """The child's loop. Starting, compiling and `Task.prepare` do not count against the limit.

    Every new process repeats them, so under a short limit no trial would ever finish.
    """
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a learner may print
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    listening = in_background(lambda: receive(os.fdopen(os.dup(0), "rb"), requests))
    listening.add_done_callback(lambda _: os._exit(0))  # the parent has died
    problem, seed = unpickle(requests.get())
    trainer = problem.trainer(seed)
    while request := requests.get():
        job, threads = unpickle(request)
        with suppress(Exception):  # the job then fails with the same error, and reports it
            trainer.get_ready(job.split.train)
        send(answers, True)
        with thread_limit(1), event.install_listener("numba:compiler_lock", _Pauses(answers)):
            (result,) = trainer.run(job, threads)
        send(answers, result)


class _Pauses(event.Listener):
    """Stops the parent's clock while numba compiles or loads a kernel."""

    def __init__(self, answers: IO[bytes]) -> None:
        self._answers, self._depth, self._lock = answers, 0, threading.Lock()

    def on_start(self, event: object) -> None:
        self._nest(1)

    def on_end(self, event: object) -> None:
        self._nest(-1)

    def _nest(self, change: int) -> None:
        with self._lock:
            self._depth += change
            if self._depth in (0, change):
                send(self._answers, self._depth == 0)
