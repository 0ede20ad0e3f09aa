"""Jobs on the cores of this machine. The kernels release the GIL, so threads share one table."""

import ctypes
import math
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from metaopt.search.jobs import Job, Part, overtime
from metaopt.search.trainer import Trainer

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Threads:
    """Daemon threads, not a pool: a pool can neither give up on a job nor exit during one."""

    trainer: Trainer
    cores: int
    max_seconds: float = math.inf

    def run(self, jobs: Iterable[Job], count: int) -> Iterator[tuple[Job, list[Part]]]:
        waiting = iter(jobs)
        running: dict[Job, tuple[threading.Thread, float]] = {}
        done: queue.SimpleQueue[tuple[Job, list[Part] | BaseException]] = queue.SimpleQueue()
        threads = max(1, self.cores // max(count, 1))  # a learner gets the cores that jobs leave

        def work(job: Job) -> None:
            try:
                done.put((job, job.run(self.trainer, threads)))
            except BaseException as stop:  # such as a learner's sys.exit
                done.put((job, stop))

        def fill() -> None:
            for job in islice(waiting, self.cores - len(running)):
                thread = threading.Thread(target=work, args=(job,), daemon=True)
                running[job] = thread, time.monotonic()
                thread.start()

        try:
            fill()
            while running:
                oldest, (thread, began) = next(iter(running.items()))
                left = began + self.max_seconds - time.monotonic()
                try:
                    job, parts = done.get(timeout=min(max(left, 0), _POLL_SECONDS))
                except queue.Empty:
                    if left > 0:
                        continue
                    _abandon(thread)
                    job, parts = oldest, oldest.failed(overtime(self.max_seconds), self.max_seconds)
                if running.pop(job, None) is None:  # abandoned earlier
                    continue
                if isinstance(parts, BaseException):
                    raise parts
                fill()
                yield job, parts
        finally:
            for thread, _ in running.values():
                _abandon(thread)


def _abandon(thread: threading.Thread) -> None:
    """End the thread at its next line of Python; a compiled call runs to its end first."""
    if thread.is_alive():
        ident = ctypes.c_ulong(thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))
