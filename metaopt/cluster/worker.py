"""The code that runs on a Dask worker. It caches the last data and trainers that it used."""

import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache

from metaopt.errors import UserError
from metaopt.execution.pickling import Pickled, unpickle
from metaopt.execution.processes import Call, MemoryRoom, Processes, SharedData, Stopped
from metaopt.execution.threads import POLL_SECONDS, in_background
from metaopt.search.jobs import SplitResult, Worker
from metaopt.search.plan import libraries_digest, metaopt_digest
from metaopt.search.time_limit import IsolatedTrainer
from metaopt.tasks import Task

_LOCK, _PROCESSES, _ROOM = threading.Lock(), Processes(), MemoryRoom()
_TASKS: LRUCache[str, Task] = LRUCache(2)
_TRAINERS: LRUCache[tuple[str, bool], Worker] = LRUCache(2)
_DATA: LRUCache[str, SharedData] = LRUCache(2)


@dataclass(frozen=True)
class SearchSpec:
    """What a worker needs to know of a search, except the task, which is large."""

    search_key: str
    task_key: str
    problem: Pickled
    seed: int
    max_seconds: float
    is_isolated: bool
    code: tuple[str, str]


@dataclass(frozen=True)
class Reply:
    worker: str
    results: list[SplitResult] | None  # None if the worker must first be sent the task


def code_versions() -> tuple[str, str]:
    return metaopt_digest(), libraries_digest()


def hold(data: Pickled) -> Pickled:
    """Submitted as a Dask task, the data survives a worker's death. Scattered data would not."""
    return data


def work(spec: SearchSpec, job: Pickled, task: Pickled | None) -> Reply:
    """Run one job. If it is cancelled, its thread is left behind, so that Dask's is free again."""
    from distributed import get_worker

    address, is_cancelled = str(get_worker().address), _cancellation()
    with _LOCK:
        trainer = _trainer(spec, task)
    if trainer is None:
        return Reply(address, None)
    run = trainer.run
    if isinstance(trainer, IsolatedTrainer):
        run = partial(trainer.run, is_stopped=is_cancelled)
    running = in_background(lambda: list(run(unpickle(job))))
    while not wait([running], POLL_SECONDS).done and not is_cancelled():
        pass
    return Reply(address, None if is_cancelled() else running.result())


def call(
    function: Pickled, data: Pickled, name: str, memory: int, topic: str, code: tuple[str, str]
) -> Pickled | BaseException:
    """The function's exception is returned, to tell it from the worker's own."""
    from distributed import get_worker

    _require_versions(code)
    host, is_cancelled = get_worker(), _cancellation()
    key = host.get_current_task()

    def post(message: object) -> None:
        host.log_event(topic, {"key": key, "message": pickle.dumps(message)})

    with _LOCK:
        shared = _DATA[name] = _DATA.get(name) or SharedData(data, host.local_directory)
    while not _ROOM.reserve(memory):
        if is_cancelled():
            return Stopped()
        time.sleep(POLL_SECONDS)
    try:
        return _PROCESSES.run(Call(function, shared, post, is_cancelled))
    except BaseException as cause:
        return cause
    finally:
        _ROOM.release(memory)


def _cancellation() -> Callable[[], bool]:
    """Return a test of whether the driver has given up this thread's Dask task."""
    from distributed import get_worker

    tasks, key = get_worker().state.tasks, get_worker().get_current_task()
    return lambda: getattr(tasks.get(key), "state", "cancelled") == "cancelled"


def _require_versions(code: tuple[str, str]) -> None:
    if code != code_versions():
        raise UserError(
            "it has another version of metaopt, NumPy, SciPy or scikit-learn, so its "
            "scores might differ"
        )


def _trainer(spec: SearchSpec, task: Pickled | None) -> Worker | None:
    if (key := (spec.search_key, spec.is_isolated)) not in _TRAINERS:
        _require_versions(spec.code)
        if spec.task_key not in _TASKS:
            if task is None:
                return None
            _TASKS[spec.task_key] = unpickle(task)
        problem = unpickle(spec.problem).with_task(_TASKS[spec.task_key])
        _TRAINERS[key] = (
            IsolatedTrainer(problem, spec.seed, spec.max_seconds, _PROCESSES)
            if spec.is_isolated
            else problem.trainer(spec.seed)
        )
    return _TRAINERS[key]
