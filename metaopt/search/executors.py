"""Run jobs on this machine's cores. The kernels release the GIL, so threads share one table."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from typing import ClassVar, TypeVar

from metaopt.search.jobs import Job, SplitResult, Worker

T = TypeVar("T")

POLL_SECONDS = 0.2  # Python handles a signal only while its main thread is awake


@dataclass(frozen=True)
class Threads:
    """An `Executor` that runs up to `cores` jobs at a time."""

    worker: Worker
    cores: int
    spare_cores: ClassVar[int] = 0  # those that the finished searches of an experiment have left

    def run(self, jobs: Iterable[Job], count: int) -> Iterator[tuple[Job, list[SplitResult]]]:
        waiting, stopped = iter(jobs), threading.Event()
        running: dict[Future[list[SplitResult]], Job] = {}

        def work(job: Job) -> list[SplitResult]:
            # A learner gets the cores that jobs leave.
            threads = max(1, (self.cores + self.spare_cores) // max(count, 1))
            return list(takewhile(lambda _: not stopped.is_set(), self.worker.run(job, threads)))

        def fill() -> None:
            for job in islice(waiting, max(0, self.cores + self.spare_cores - len(running))):
                running[in_background(partial(work, job))] = job

        try:
            fill()
            while running:
                done = wait(running, POLL_SECONDS, FIRST_COMPLETED).done
                ended = [(running.pop(each), each.result()) for each in [*running] if each in done]
                fill()  # before yielding, so that no core waits for the journal
                yield from ended
        finally:
            stopped.set()


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a daemon thread. With a thread pool, Python could not exit before it ends."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as cause:  # the caller should see a learner's sys.exit too
            future.set_exception(cause)

    threading.Thread(target=run, daemon=True).start()
    return future


def interruptibly(work: Callable[[], T]) -> T:
    """Run `work` off the main thread, where a long compiled call would delay Ctrl-C."""
    future = in_background(work)
    while not wait([future], POLL_SECONDS).done:
        pass
    return future.result()
