"""Run jobs on this machine's cores. The kernels release the GIL, so threads share one table."""

import atexit
import ctypes
import platform
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass
from itertools import islice, takewhile
from queue import Empty, SimpleQueue
from typing import ClassVar, Generic, TypeVar

T = TypeVar("T")
Job = TypeVar("Job")

POLL_SECONDS = 0.2  # Python handles a signal only while its main thread is awake
_NAME, _BACKGROUND = "metaopt job", "metaopt background"


@dataclass(frozen=True)
class Threads(Generic[Job, T]):
    """Runs up to `cores` jobs at a time."""

    work: Callable[[Job, int], Iterable[T]]  # takes the number of threads that it may use
    cores: int
    spare_cores: ClassVar[int] = 0  # those that the finished searches of an experiment have left

    def run(
        self, jobs: Iterable[Job], count: int, give_up: Callable[[], bool] = bool
    ) -> Iterator[tuple[Job, list[T]]]:
        waiting, stopped = iter(jobs), threading.Event()
        ready: SimpleQueue[Job | None] = SimpleQueue()  # None ends a thread
        ended: SimpleQueue[tuple[Job, list[T]] | BaseException] = SimpleQueue()
        running = started = 0

        def serve() -> None:
            while (job := ready.get()) is not None:
                # A learner gets the cores that jobs leave.
                threads = max(1, (self.cores + self.spare_cores) // max(count, 1))
                try:
                    results = self.work(job, threads)
                    ended.put((job, list(takewhile(lambda _: not stopped.is_set(), results))))
                except BaseException as cause:  # the caller should see a learner's sys.exit too
                    ended.put(cause)

        def fill() -> None:
            nonlocal running, started
            for job in islice(waiting, max(0, self.cores + self.spare_cores - running)):
                ready.put(job)
                running += 1
                if running > started:
                    started += 1
                    threading.Thread(target=serve, name=_NAME, daemon=True).start()

        try:
            fill()
            while running:
                try:
                    outcome = ended.get(timeout=POLL_SECONDS)
                except Empty:
                    if give_up():
                        return
                    fill()  # a core may have become spare
                    continue
                if isinstance(outcome, BaseException):
                    raise outcome
                running -= 1
                fill()  # before yielding, so that no core waits for the journal
                yield outcome
        finally:
            stopped.set()
            for _ in range(started):
                ready.put(None)


def has_abandoned_jobs() -> bool:
    """Whether a job still runs that no search waits for. Ask only between searches."""
    threads = [thread for thread in threading.enumerate() if thread.name == _NAME]
    for thread in threads:
        thread.join(POLL_SECONDS)
    return any(thread.is_alive() for thread in threads)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a daemon thread. With a thread pool, Python could not exit before it ends."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as cause:  # the caller should see a learner's sys.exit too
            future.set_exception(cause)

    threading.Thread(target=run, name=_BACKGROUND, daemon=True).start()
    return future


def interruptibly(work: Callable[[], T]) -> T:
    """Run `work` off the main thread, where a long compiled call would delay Ctrl-C."""
    future = in_background(work)
    while not wait([future], POLL_SECONDS).done:
        pass
    return future.result()


@atexit.register
def _protect_running_threads() -> None:
    """Skip the exit handlers of C libraries if one of our threads may still be inside them.

    OpenBLAS unmaps its buffers at exit, which crashes a job that was left running. glibc calls
    the newest handler first, with the exit status, after Python's own shutdown.
    """
    is_running = any(thread.name in (_NAME, _BACKGROUND) for thread in threading.enumerate())
    if is_running and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.on_exit(libc._exit, None)
