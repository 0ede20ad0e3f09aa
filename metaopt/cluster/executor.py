"""Run jobs on a Dask cluster, whose workers may join and leave at any time."""

import queue
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import cached_property
from itertools import product
from typing import Any

from metaopt._utils.digests import digest
from metaopt.cluster import worker
from metaopt.errors import UserError, notify
from metaopt.execution.pickling import Pickled, Pickler
from metaopt.execution.threads import POLL_SECONDS
from metaopt.search import Problem
from metaopt.search.jobs import LOST_WORKERS, Job, SplitResult
from metaopt.tasks import Units

_POLL_WORKERS_SECONDS = 0.5
_FETCH_SECONDS = 3
_DEATHS_TO_FAIL = 4
_SILENT_WAIT_SECONDS = 30


class Workers:
    """An `Executor`. It gives each worker thread one job at a time, and the task when it asks."""

    def __init__(self, client: Any, problem: Problem, seed: int, max_seconds: float) -> None:
        self._client, self._task = client, problem.task
        self._pickler, self._placement = Pickler(), Placement()
        self._spec = worker.SearchSpec(
            search_key=uuid.uuid4().hex,
            task_key=digest(sorted(problem.task.describe().items())),
            problem=self._pickler.pickle(problem.without_task()),
            seed=seed,
            max_seconds=max_seconds,
            code=worker.code_versions(),
        )
        self._count = WorkerCount(client)
        self._running: dict[Any, tuple[Job, str | None]] = {}
        self._deaths: Counter[Job] = Counter()
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(
        self, jobs: Iterable[Job], count: int, give_up: Callable[[], bool] = bool
    ) -> Iterator[tuple[Job, list[SplitResult]]]:
        waiting = iter(jobs)
        queued: list[Job] = []
        try:
            self._poll_workers(queued)
            self._fill(waiting, queued)
            while self._running and not give_up():
                ended = self._collect() + self._poll_workers(queued)
                self._fill(waiting, queued)
                yield from ended
        except (OSError, CancelledError) as error:
            raise connection_lost(error) from error
        finally:
            self._running.clear()  # Dask cancels futures that are not referenced

    def _fill(self, waiting: Iterator[Job], queued: list[Job]) -> None:
        threads = self._count.threads
        while free := threads - Counter(at for _, at in self._running.values() if at):
            # Look ahead only among jobs with cached fits, to match them to their workers.
            while len(queued) < 2 * threads.total() and all(map(self._placement.is_cached, queued)):
                if (job := next(waiting, None)) is None:
                    break
                queued.append(job)
            if not queued:
                return
            job, address = self._placement.choose(queued, [each for each, _ in free.most_common()])
            queued.remove(job)
            self._submit(job, address)
        if not self._running and (job := queued.pop(0) if queued else next(waiting, None)):
            self._submit(job, None)  # an adaptive cluster starts workers only for pending work

    def _poll_workers(self, queued: list[Job]) -> list[tuple[Job, list[SplitResult]]]:
        """Requeue the jobs of workers that are gone: Dask would not give them to a new one."""
        if not self._count.poll():
            return []
        failed = []
        for future, (job, address) in list(self._running.items()):
            if address and address not in self._count.threads:
                del self._running[future]
                self._deaths[job] += 1
                if self._deaths[job] < _DEATHS_TO_FAIL:
                    queued.insert(0, job)
                else:
                    failed.append((job, job.failed(LOST_WORKERS, 0.0)))
        return failed

    def _submit(self, job: Job, address: str | None, task: Any = None) -> None:
        where = {"workers": [address], "allow_other_workers": True} if address else {}
        pickled = self._pickler.pickle(job)
        future = self._client.submit(worker.work, self._spec, pickled, task, pure=False, **where)
        self._running[future] = job, address
        future.add_done_callback(self._done.put)

    def _collect(self) -> list[tuple[Job, list[SplitResult]]]:
        from distributed import KilledWorker

        try:
            future = self._done.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return []
        if future not in self._running:
            return []
        try:
            reply = future.result(timeout=_FETCH_SECONDS)
        except TimeoutError:  # its worker died with the result, so Dask runs it again
            future.add_done_callback(self._done.put)
            return []
        except KilledWorker:
            job, _ = self._running.pop(future)
            return [(job, job.failed(LOST_WORKERS, 0.0))]
        except Exception as cause:
            if future.status != "error":
                raise ConnectionError from cause
            raise cannot_take_part(cause) from cause
        job, _ = self._running.pop(future)
        if reply.results is None:
            self._submit(job, reply.worker, self._task_future)
            return []
        self._placement.note(job, reply.worker)
        return [(job, reply.results)]

    @cached_property
    def _task_future(self) -> Any:
        return hold(self._client, self._pickler.pickle(self._task))


class WorkerCount:
    """The number of threads of each worker, by its address."""

    def __init__(self, client: Any) -> None:
        self.threads: Counter[str] = Counter()
        self._client = client
        self._polled, self._last_had_workers = -_POLL_WORKERS_SECONDS, time.monotonic()

    def poll(self) -> bool:
        """Ask the scheduler, unless that has just been done."""
        if self._client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._polled < _POLL_WORKERS_SECONDS:
            return False
        self.threads, self._polled = Counter(self._client.nthreads()), time.monotonic()
        self._explain_waiting()
        return True

    def _explain_waiting(self) -> None:
        if self.threads:
            self._last_had_workers = self._polled
        elif self._polled - self._last_had_workers > _SILENT_WAIT_SECONDS:
            self._last_had_workers = float("inf")
            notify(
                "the cluster has no worker yet, and the search waits. If its jobs are running, see "
                "their logs: a worker on another machine needs `interface` under [cluster]."
            )


def hold(client: Any, pickled: Pickled) -> Any:
    """Upload large data, and return its future."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(worker.hold, pickled, pure=False)


def connection_lost(error: BaseException) -> UserError:
    return UserError(
        f"the connection to the Dask scheduler is lost ({type(error).__name__}). Finished "
        "trials are kept. Start it again, and resume."
    )


def cannot_take_part(cause: BaseException) -> UserError:
    return UserError(
        f"a Dask worker cannot take part in the search: {type(cause).__name__}: {cause}. "
        "Start the scheduler and the workers in the same Python environment as metaopt."
    )


class Placement:
    """A job goes where its fit or its parent's is cached, unless that would leave a worker idle."""

    def __init__(self) -> None:
        self._holders: dict[tuple[str, Units], set[str]] = defaultdict(set)

    def note(self, job: Job, worker: str) -> None:
        """To fit a candidate, a worker fits all of its ancestors."""
        for fit in _fits(job):
            self._holders[fit].add(worker)

    def is_cached(self, job: Job) -> bool:
        return any(self._holders.get(fit) for fit in _fits(job))

    def choose(self, jobs: Sequence[Job], workers: Sequence[str]) -> tuple[Job, str]:
        """The first pair of job and worker that repeats the fewest fits."""
        known = {job: [h for fit in _fits(job) if (h := self._holders.get(fit))] for job in jobs}
        return min(
            product(jobs, workers),
            key=lambda pair: sum(pair[1] not in holders for holders in known[pair[0]]),
        )


def _fits(job: Job) -> list[tuple[str, Units]]:
    candidate = job.candidates[0]
    family = [candidate, *(ancestor for ancestor, _ in candidate.lineage)]
    return [(each.fit_digest, job.split.train) for each in family]
