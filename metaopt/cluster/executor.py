"""Run jobs on a Dask cluster, whose workers may join and leave at any time."""

import queue
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

from metaopt._utils.digests import digest
from metaopt.cluster import worker
from metaopt.cluster.link import DEATHS_TO_FAIL, Address, Link, WorkerLost
from metaopt.execution.pickling import Pickler
from metaopt.execution.threads import POLL_SECONDS
from metaopt.search import Problem
from metaopt.search.jobs import LOST_WORKERS, Job, SplitResult
from metaopt.tasks import Units

Ended = list[tuple[Job, list[SplitResult]]]

_FETCH_SECONDS = 3


class Workers:
    """An `Executor`. It gives each worker thread one job at a time, and the task when it asks."""

    def __init__(
        self, client: Any, problem: Problem, seed: int, max_seconds: float, is_isolated: bool
    ) -> None:
        self._link, self._task = Link(client), problem.task
        self._pickler, self._placement = Pickler(), Placement()
        self._spec = worker.SearchSpec(
            search_key=uuid.uuid4().hex,
            task_key=digest(sorted(problem.task.describe().items())),
            problem=self._pickler.pickle(problem.without_task()),
            seed=seed,
            max_seconds=max_seconds,
            is_isolated=is_isolated,
            code=worker.code_versions(),
        )
        self._queued: list[Job] = []
        self._running: dict[Any, tuple[Job, Address]] = {}
        self._deaths: Counter[Job] = Counter()
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run(
        self, jobs: Iterable[Job], count: int, give_up: Callable[[], bool] = bool
    ) -> Iterator[tuple[Job, list[SplitResult]]]:
        waiting = iter(jobs)
        try:
            self._fill(waiting)
            while self._running and not give_up():
                ended = self._collect()
                for future, (_, address) in list(self._running.items()):
                    if self._link.has_lost(address):
                        ended += self._after_death(future)
                self._fill(waiting)
                yield from ended
        finally:
            self._queued.clear()
            while self._running:
                self._running.popitem()[0].release()

    def _fill(self, waiting: Iterator[Job]) -> None:
        queued, link = self._queued, self._link
        while free := link.free_threads([address for _, address in self._running.values()]):
            # Look ahead only among jobs with cached fits, to match them to their workers.
            while len(queued) <= 2 * link.threads.total():
                if not all(map(self._placement.is_cached, queued)):
                    break
                if (job := next(waiting, None)) is None:
                    break
                queued.append(job)
            if not queued:
                return
            job, address = self._placement.choose(queued, list(dict.fromkeys(free)))
            queued.remove(job)
            self._submit(job, address)

    def _submit(self, job: Job, address: Address, task: Any = None) -> None:
        pickled = self._pickler.pickle(job)
        future = self._link.submit(address, worker.work, self._spec, pickled, task)
        self._running[future] = job, address
        future.add_done_callback(self._done.put)

    def _collect(self) -> Ended:
        try:
            future = self._done.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return []
        if future not in self._running:
            return []
        try:
            reply = self._link.result(future, _FETCH_SECONDS)
        except TimeoutError:
            future.add_done_callback(self._done.put)
            return []
        except WorkerLost:
            return self._after_death(future)
        job, _ = self._running.pop(future)
        if reply.results is None:
            self._submit(job, reply.worker, self._task_future)
            return []
        self._placement.note(job, reply.worker)
        return [(job, reply.results)]

    def _after_death(self, future: Any) -> Ended:
        job, _ = self._running.pop(future)
        future.release()
        self._deaths[job] += 1
        if self._deaths[job] > 1:  # it is the likely cause, and can kill only a child process
            self._spec = replace(self._spec, is_isolated=True)
        if self._deaths[job] == DEATHS_TO_FAIL:
            return [(job, job.failed(LOST_WORKERS, 0.0))]
        self._queued.insert(0, job)
        return []

    @cached_property
    def _task_future(self) -> Any:
        return self._link.share(self._pickler.pickle(self._task))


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

    def choose(self, jobs: Sequence[Job], workers: Sequence[Address]) -> tuple[Job, Address]:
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
