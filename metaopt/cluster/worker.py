"""What runs in a worker's process. It keeps the last tasks and trainers that it was sent."""

import threading
from dataclasses import dataclass

from cachetools import LRUCache

from metaopt.cluster.parcels import Parcel, unpack
from metaopt.errors import UserError
from metaopt.search.jobs import Part
from metaopt.search.plan import libraries_digest, metaopt_digest
from metaopt.search.trainer import Trainer
from metaopt.tasks import Task

_LOCK = threading.Lock()
_TASKS: LRUCache[str, Task] = LRUCache(2)
_TRAINERS: LRUCache[str, Trainer] = LRUCache(2)


@dataclass(frozen=True)
class Order:
    """All that a worker needs of a search but its task, which is large."""

    search_key: str
    task_key: str
    problem: Parcel
    seed: int
    max_seconds: float
    code: tuple[str, str]


@dataclass(frozen=True)
class Report:
    worker: str
    parts: list[Part] | None  # None asks for the task


def code_here() -> tuple[str, str]:
    return metaopt_digest(), libraries_digest()


def hold(task: Parcel) -> Parcel:
    """As a Dask task, unlike scattered data, the parcel outlives every worker."""
    return task


def work(order: Order, job: Parcel, task: Parcel | None) -> Report:
    from distributed import get_worker

    address = str(get_worker().address)
    with _LOCK:
        trainer = _trainer(order, task)
    if trainer is None:
        return Report(address, None)
    return Report(address, unpack(job).run(trainer, 1, order.max_seconds))


def _trainer(order: Order, task: Parcel | None) -> Trainer | None:
    if order.search_key not in _TRAINERS:
        if order.code != code_here():
            raise UserError(
                "it has another version of metaopt, NumPy, SciPy, scikit-learn or LightGBM, so its "
                "scores might differ"
            )
        if order.task_key not in _TASKS:
            if task is None:
                return None
            _TASKS[order.task_key] = unpack(task)
        problem = unpack(order.problem)
        problem.task = _TASKS[order.task_key]
        _TRAINERS[order.search_key] = Trainer(problem, order.seed)
    return _TRAINERS[order.search_key]
