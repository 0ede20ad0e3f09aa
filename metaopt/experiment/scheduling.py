"""Run an experiment's searches at once, each in a process here or on a Dask worker."""

import gc
import pickle
import queue
import threading
import warnings
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar

from metaopt.cluster.calls import RemoteCalls
from metaopt.cluster.link import DEATHS_TO_FAIL, WorkerLost
from metaopt.errors import UserError
from metaopt.execution.pickling import Pickled, Pickler, dumps, unpickle
from metaopt.execution.processes import (
    PROCESS_BYTES,
    STOP_SECONDS,
    Call,
    MemoryRoom,
    Processes,
    SharedData,
)
from metaopt.execution.threads import POLL_SECONDS, in_background
from metaopt.experiment.data import DataSplit
from metaopt.experiment.finished import forget
from metaopt.experiment.outputs import Finding
from metaopt.experiment.search import JournalLines, PlannedSearch, TaskAndTest
from metaopt.report.progress import PostedProgress, SearchProgress, StudyProgress

T = TypeVar("T")

# One search keeps about this many workers busy with its jobs, so fewer searches take turns.
_SEARCHES_FOR_WHOLE_WORKERS = 16
_OBJECT_BYTES_PER_PICKLED = 8


class Shipment:
    """A task and its test data, pickled once for all their searches."""

    def __init__(self, data: TaskAndTest, remote: RemoteCalls | None) -> None:
        pickled = dumps(data)
        self.file, self.estimate = SharedData(pickled), data.task.memory
        self.future = remote and remote.share(Pickler().pickle(data))
        self._objects = len(pickled[0]) * _OBJECT_BYTES_PER_PICKLED  # only arrays are shared

    def memory(self, cores: int) -> int:
        """The bytes that a process needs for one search."""
        return PROCESS_BYTES + self._objects + self.estimate.shared + cores * self.estimate.each_job


@dataclass(eq=False)
class _Run:
    search: PlannedSearch
    shipment: Shipment
    outcome: Future[Finding]
    call: Call | None = None
    memory: int = 0
    address: str | None = None
    deaths: int = 0  # since its last new trial
    has_crashed: bool = False
    work: Future[Any] = field(default_factory=Future)


class Scheduler:
    """Starts searches as cores or workers become free. Only the main thread may call it.

    Each running search has a thread that waits for it, and queues what the main thread must do.
    Under a time limit, every search gets the same number of cores from its start to its end.
    """

    def __init__(
        self,
        searches: int,
        cores: int,
        client: Any,
        cluster_threads: int,
        progress: StudyProgress,
        on_end: Callable[[], None],
    ) -> None:
        self._cores, self._client, self._progress, self._on_end = cores, client, progress, on_end
        is_many = searches >= max(2, min(cluster_threads, _SEARCHES_FOR_WHOLE_WORKERS))
        self._remote = RemoteCalls(client) if client is not None and is_many else None
        self._is_local = client is None and min(searches, cores) > 1
        self._share = max(1, cores // searches) if self._is_local else 1
        self._processes, self._room = Processes(), MemoryRoom()
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._for_workers: deque[_Run] = deque()
        self._for_here: deque[_Run] = deque()
        self._on_workers: list[_Run] = []
        self._here: list[_Run] = []
        self._last: tuple[TaskAndTest, Shipment] | None = None
        self._stopped = threading.Event()

    def start(self, search: PlannedSearch, split: DataSplit, is_last: bool) -> Future[Finding]:
        """Return once the search has started. If it has to run in this process, once it ends."""
        data = TaskAndTest(split.tasks[search.names.dataset], split.test)
        outcome: Future[Finding] = Future()
        is_alone = is_last and not (self._here or self._on_workers or self._for_here)
        if (self._is_local or self._remote) and (search.is_timed or not is_alone):
            if run := self._prepare(search, data, outcome):
                self._progress.show()
                waiting = self._for_workers if self._remote else self._for_here
                waiting.append(run)
                self._serve_until(lambda: not waiting)
                return outcome
            self.wait()
        cores = self._share if self._is_local and search.is_timed else self._cores
        post = partial(self._progress.update, search.names.title)
        progress = partial(PostedProgress, post) if self._progress.is_shown else SearchProgress
        outcome.set_result(search.run(data, progress, cores, self._client))
        self._progress.ended(search.names.title, outcome.result().summary)
        return outcome

    def load(self, loader: Callable[[], T]) -> T:
        """Load more data. If that fails beside running searches, try again with their memory."""
        self._last = None
        if self._here or self._on_workers:
            with suppress(UserError, MemoryError):
                return loader()
            self.wait()
            self._processes.close()
            gc.collect()
        return loader()

    def wait(self) -> None:
        runs = self._here, self._on_workers, self._for_here, self._for_workers
        self._serve_until(lambda: not any(runs))

    def close(self) -> None:
        """Stop any running search as Ctrl-C would."""
        self._stopped.set()
        try:
            wait([run.work for run in (*self._here, *self._on_workers)], STOP_SECONDS + 1)
        finally:
            self._processes.close()

    def _prepare(
        self, search: PlannedSearch, data: TaskAndTest, outcome: Future[Finding]
    ) -> _Run | None:
        """None if it cannot be pickled, or if the memory would not hold two processes."""
        if self._is_local and not self._here:
            estimate = data.task.memory
            if self._room.free < 2 * (PROCESS_BYTES + estimate.shared + estimate.each_job):
                return None
        try:
            function = dumps(partial(search.run_in_child, self._share))
            if self._last is None or self._last[0].task is not data.task:
                self._last = data, Shipment(data, self._remote)
        except (TypeError, pickle.PicklingError):
            return None
        run = _Run(search, self._last[1], outcome)
        run.call = self._call(run, function)
        return run

    def _call(self, run: _Run, function: Pickled) -> Call:
        return Call(function, run.shipment.file, partial(self._receive, run), self._stopped.is_set)

    def _serve_until(self, is_done: Callable[[], bool]) -> None:
        while True:
            self._start_on_workers()
            self._start_here()
            if is_done():
                return
            self._lend_cores(self._cores - self._share * len(self._here))
            with suppress(queue.Empty):
                self._events.get(timeout=POLL_SECONDS)()
                for _ in range(self._events.qsize()):
                    self._events.get()()
            self._progress.refresh()

    def _start_here(self) -> None:
        while self._for_here and len(self._here) < self._cores // self._share:
            run = self._for_here[0]
            run.memory = run.shipment.memory(self._share)
            if not self._room.reserve(run.memory):
                return
            assert run.call is not None
            self._here.append(self._for_here.popleft())
            self._begin(run, partial(self._processes.run, run.call), self._ended_here)
            self._lend_cores(0)

    def _lend_cores(self, idle: int) -> None:
        """Divide idle cores among the running searches, whose results do not depend on it."""
        borrowers = [run for run in self._here if run.call and not run.search.is_timed]
        each_job = max((run.shipment.estimate.each_job for run in borrowers), default=0)
        if idle and each_job:
            lent = sum(run.call.spare_cores for run in borrowers if run.call)
            idle = min(idle, max(lent, self._room.free // each_job))
        for place, run in enumerate(borrowers):
            assert run.call is not None
            run.call.spare_cores = len(range(place, idle, len(borrowers)))

    def _start_on_workers(self) -> None:
        if self._remote is None:
            return
        free = self._remote.free_threads([run.address for run in self._on_workers])
        for address in free[: len(self._for_workers)]:
            self._on_workers.append(run := self._for_workers.popleft())
            forget(run.search.folder)
            function = partial(run.search.run_on_worker, run.search.journals(), run.has_crashed)
            run.address = address
            work = partial(
                self._remote.run,
                address,
                self._pickler.pickle(function),
                run.shipment.future,
                run.shipment.memory(1),
                partial(self._receive, run),
                self._stopped.is_set,
            )
            self._begin(run, work, self._ended_on_worker)

    @cached_property
    def _pickler(self) -> Pickler:
        return Pickler()

    def _begin(self, run: _Run, work: Callable[[], Pickled], end: Callable[[_Run], None]) -> None:
        self._progress.began(run.search.names.title)
        run.work = in_background(work)
        run.work.add_done_callback(lambda _: self._events.put(partial(end, run)))

    def _receive(self, run: _Run, message: object) -> None:
        """Called on the search's own thread."""
        if isinstance(message, JournalLines):
            message.write(run.search.folder)
            run.deaths = 0  # a long search may outlast many batch jobs
        elif isinstance(message, Warning):
            self._events.put(partial(self._warn, message))
        else:
            self._events.put(partial(self._progress.update, run.search.names.title, message))

    def _warn(self, warning: Warning) -> None:
        with self._progress.cleared():
            warnings.warn(warning, stacklevel=1)

    def _ended_on_worker(self, run: _Run) -> None:
        self._on_workers.remove(run)
        try:
            report = run.work.result()
        except (WorkerLost, ChildProcessError) as error:
            run.deaths += 1
            run.has_crashed |= isinstance(error, ChildProcessError) or run.deaths > 1
            if run.deaths == DEATHS_TO_FAIL:
                raise UserError(
                    f"{run.search.names.title}: the workers that ran it kept dying. Finished "
                    "trials are kept. Give them more memory, see their logs, and resume."
                ) from error
            self._for_workers.appendleft(run)
            return
        run.call = self._call(run, dumps(partial(run.search.adopt, report)))
        self._for_here.append(run)

    def _ended_here(self, run: _Run) -> None:
        self._here.remove(run)
        self._room.release(run.memory)
        try:
            outcome = unpickle(run.work.result())
        except ChildProcessError as error:
            if not run.has_crashed:  # it resumes with its trials in processes of their own
                run.has_crashed = True
                self._for_here.appendleft(run)
                return
            raise UserError(
                f"{run.search.names.title}: {error}. It may have run out of memory, or the final "
                "fit crashed. Finished trials are kept. Resume with fewer --jobs."
            ) from error
        run.outcome.set_result(outcome)
        self._progress.ended(run.search.names.title, outcome.summary)
        self._on_end()
