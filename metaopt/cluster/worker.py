"""The code that runs on a Dask worker. It caches the last tasks and trainers that it used."""

import math
import threading
from dataclasses import dataclass

from cachetools import LRUCache

from metaopt.errors import UserError
from metaopt.execution.pickling import Pickled, unpickle
from metaopt.search.jobs import SplitResult, Worker
from metaopt.search.plan import libraries_digest, metaopt_digest
from metaopt.search.time_limit import TimeLimitedTrainer
from metaopt.tasks import Task

_LOCK = threading.Lock()
_TASKS: LRUCache[str, Task] = LRUCache(2)
_TRAINERS: LRUCache[str, Worker] = LRUCache(2)


@dataclass(frozen=True)
class SearchSpec:
    """What a worker needs to know of a search, except the task, which is large."""

    search_key: str
    task_key: str
    problem: Pickled
    seed: int
    max_seconds: float
    code: tuple[str, str]


@dataclass(frozen=True)
class Reply:
    worker: str
    results: list[SplitResult] | None  # None if the worker must first be sent the task


def code_versions() -> tuple[str, str]:
    return metaopt_digest(), libraries_digest()


def require_versions(code: tuple[str, str]) -> None:
    if code != code_versions():
        raise UserError(
            "it has another version of metaopt, NumPy, SciPy, scikit-learn or LightGBM, so its "
            "scores might differ"
        )


def hold(task: Pickled) -> Pickled:
    """Submitted as a Dask task, the data survives a worker's death. Scattered data would not."""
    return task


def work(spec: SearchSpec, job: Pickled, task: Pickled | None) -> Reply:
    from distributed import get_worker

    address = str(get_worker().address)
    with _LOCK:
        trainer = _trainer(spec, task)
    if trainer is None:
        return Reply(address, None)
    return Reply(address, list(trainer.run(unpickle(job))))


def _trainer(spec: SearchSpec, task: Pickled | None) -> Worker | None:
    if spec.search_key not in _TRAINERS:
        require_versions(spec.code)
        if spec.task_key not in _TASKS:
            if task is None:
                return None
            _TASKS[spec.task_key] = unpickle(task)
        problem = unpickle(spec.problem).with_task(_TASKS[spec.task_key])
        _TRAINERS[spec.search_key] = (
            problem.trainer(spec.seed)
            if spec.max_seconds == math.inf
            else TimeLimitedTrainer(problem, spec.seed, spec.max_seconds)
        )
    return _TRAINERS[spec.search_key]
