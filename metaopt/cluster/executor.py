"""Jobs on the workers of a Dask cluster, which may come and go."""

import copy
import queue
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from functools import cached_property
from typing import Any

from metaopt._utils.digests import digest
from metaopt.cluster import worker
from metaopt.cluster.parcels import Packer
from metaopt.cluster.placement import Placement
from metaopt.errors import UserError, notify
from metaopt.search import Problem
from metaopt.search.jobs import LOST_WORKERS, Job, Part
from metaopt.search.timeouts import POLL_SECONDS

_CENSUS_SECONDS = 0.5
_FETCH_SECONDS = 3
_DEATHS_TO_FAIL = 4
_SILENT_WAIT_SECONDS = 30


class Workers:
    """An `Executor`. It gives each worker thread one job at a time, and the task when it asks."""

    def __init__(self, client: Any, problem: Problem, seed: int, max_seconds: float) -> None:
        self._client, self._task = client, problem.task
        self._packer, self._placement = Packer(), Placement()
        bare = copy.copy(problem)
        del bare.task
        self._order = worker.Order(
            search_key=uuid.uuid4().hex,
            task_key=digest(sorted(problem.task.describe().items())),
            problem=self._packer.pack(bare),
            seed=seed,
            max_seconds=max_seconds,
            code=worker.code_here(),
        )
        self._threads: Counter[str] = Counter()
        self._counted, self._last_staffed = -_CENSUS_SECONDS, time.monotonic()
        self._running: dict[Any, tuple[Job, str | None]] = {}
        self._deaths: Counter[Job] = Counter()
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(self, jobs: Iterable[Job], count: int) -> Iterator[tuple[Job, list[Part]]]:
        waiting = iter(jobs)
        ahead: list[Job] = []
        try:
            self._take_census(ahead)
            self._fill(waiting, ahead)
            while self._running:
                ended = self._collect() + self._take_census(ahead)
                self._fill(waiting, ahead)
                yield from ended
        except (OSError, CancelledError) as error:
            raise UserError(
                f"the connection to the Dask scheduler is lost ({type(error).__name__}). Finished "
                "trials are kept. Start it again, and resume."
            ) from error
        finally:
            self._running.clear()  # Dask cancels what no one holds

    def _fill(self, waiting: Iterator[Job], ahead: list[Job]) -> None:
        threads = self._threads
        while free := threads - Counter(at for _, at in self._running.values() if at):
            # Jobs with a home are worth a choice. Any other is taken only when it can begin.
            while len(ahead) < 2 * threads.total() and all(map(self._placement.has_home, ahead)):
                if (job := next(waiting, None)) is None:
                    break
                ahead.append(job)
            if not ahead:
                return
            job, address = self._placement.choose(ahead, [each for each, _ in free.most_common()])
            ahead.remove(job)
            self._submit(job, address)
        if not self._running and (job := ahead.pop(0) if ahead else next(waiting, None)):
            self._submit(job, None)  # a cluster that scales by demand must see some

    def _take_census(self, ahead: list[Job]) -> list[tuple[Job, list[Part]]]:
        """Put back the jobs of workers that are gone: Dask would not give them to a new one."""
        if self._client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._counted < _CENSUS_SECONDS:
            return []
        self._threads, self._counted = Counter(self._client.nthreads()), time.monotonic()
        self._explain_waiting()
        failed = []
        for future, (job, address) in list(self._running.items()):
            if address and address not in self._threads:
                del self._running[future]
                self._deaths[job] += 1
                if self._deaths[job] < _DEATHS_TO_FAIL:
                    ahead.insert(0, job)
                else:
                    failed.append((job, job.failed(LOST_WORKERS, 0.0)))
        return failed

    def _explain_waiting(self) -> None:
        if self._threads:
            self._last_staffed = self._counted
        elif self._counted - self._last_staffed > _SILENT_WAIT_SECONDS:
            self._last_staffed = float("inf")
            notify(
                "the cluster has no worker yet, and the search waits. If its jobs are running, see "
                "their logs: a worker on another machine needs `interface` under [cluster]."
            )

    def _submit(self, job: Job, address: str | None, task: Any = None) -> None:
        where = {"workers": [address], "allow_other_workers": True} if address else {}
        parcel = self._packer.pack(job)
        future = self._client.submit(worker.work, self._order, parcel, task, pure=False, **where)
        self._running[future] = job, address
        future.add_done_callback(self._done.put)

    def _collect(self) -> list[tuple[Job, list[Part]]]:
        from distributed import KilledWorker

        try:
            future = self._done.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return []
        if future not in self._running:
            return []
        try:
            report = future.result(timeout=_FETCH_SECONDS)
        except TimeoutError:  # its worker died with the result, so Dask runs it again
            future.add_done_callback(self._done.put)
            return []
        except KilledWorker:
            job, _ = self._running.pop(future)
            return [(job, job.failed(LOST_WORKERS, 0.0))]
        except Exception as cause:
            if future.status != "error":
                raise ConnectionError from cause
            raise UserError(
                f"a Dask worker cannot take part in the search: {type(cause).__name__}: {cause}. "
                "Start the scheduler and the workers in the same Python environment as metaopt."
            ) from cause
        job, _ = self._running.pop(future)
        if report.parts is None:
            self._submit(job, report.worker, self._shipped_task)
            return []
        self._placement.note(job, report.worker)
        return [(job, report.parts)]

    @cached_property
    def _shipped_task(self) -> Any:
        import dask

        parcel = self._packer.pack(self._task)
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self._client.submit(worker.hold, parcel, pure=False)
