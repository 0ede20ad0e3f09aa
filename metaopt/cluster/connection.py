"""Connect to a Dask scheduler, or start workers through a Slurm or SGE queue."""

import importlib
import shutil
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from metaopt.errors import UserError

_CONNECT_SECONDS = 15
_LOOPBACK = "127.0.0.1"
_QUEUES = {"slurm": "SLURMCluster", "sge": "SGECluster"}


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """Yield a client, given one or a scheduler's address. The caller's client stays open."""
    distributed = _import_extra("distributed")
    if isinstance(client, distributed.Client):
        yield client
        return
    if not isinstance(client, str):
        raise UserError(f"client must be a dask Client or a scheduler's address, not {client!r}.")
    try:
        opened = distributed.Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"no Dask scheduler answers at {client!r}: {error}. Start one with `dask scheduler "
            f"--host {_LOOPBACK}`, and give the address that it prints."
        ) from error
    with opened:
        yield opened


@contextmanager
def queued(kind: str, jobs: int, logs: Path, **options: Any) -> Iterator[Any]:
    """Keep `jobs` jobs of workers in the queue, and cancel them afterwards."""
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    cluster_class = getattr(_import_extra("dask_jobqueue"), _QUEUES[kind])
    if signal.getsignal(signal.SIGINT) != on_ctrl_c:  # its import makes Ctrl-C exit with status 0
        signal.signal(signal.SIGINT, on_ctrl_c)
    if not shutil.which(command := cluster_class.job_cls.submit_command):
        raise UserError(
            f"the command {command} is not on the PATH. Run metaopt on a machine that may submit "
            "jobs, or remove [cluster]."
        )
    with ExitStack() as stack:
        try:
            cluster = stack.enter_context(cluster_class(**_with_defaults(options, logs)))
            stack.callback(_allow_closing, cluster)
            cluster.sync(_submit, cluster, jobs)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(f"cannot start the workers: {error}") from error
        cluster.adapt(minimum_jobs=jobs, maximum_jobs=jobs)  # replaces those whose time runs out
        yield stack.enter_context(
            _import_extra("distributed").Client(cluster, set_as_default=False)
        )


async def _submit(cluster: Any, jobs: int) -> None:
    """`scale` would submit in the background, where a refusal is only logged."""
    for _ in range(jobs):
        cluster.worker_spec.update(cluster.new_worker_spec())
    await cluster


def _allow_closing(cluster: Any) -> None:
    """Dask cancels every job, but raises on one that the queue had refused."""
    for job in list(cluster.workers.values()):
        job.status = _import_extra("distributed").Status.closing


def _with_defaults(options: dict[str, Any], logs: Path) -> dict[str, Any]:
    """Whoever reaches a scheduler or a worker can run code there, so both default to loopback."""
    no_dashboard = {"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"}
    scheduler = no_dashboard | options.get("scheduler_options", {})
    # Dask would pause a worker for memory that it cannot free, for ever. The queue sets the limit.
    worker = ["--memory-limit", "0", "--no-dashboard", "--dashboard-address", f"{_LOOPBACK}:0"]
    if not (options.get("interface") or scheduler.keys() & {"host", "interface"}):
        scheduler["host"] = _LOOPBACK
        worker += ["--host", _LOOPBACK]
    defaults = {"processes": 1, "job_name": "metaopt", "log_directory": str(logs)}
    worker += options.get("worker_extra_args", [])
    return defaults | options | {"scheduler_options": scheduler, "worker_extra_args": worker}


def _import_extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"a cluster needs Dask, and {module} cannot be imported ({error}). Run: "
            'pip install ".[cluster]" in the checkout of metaopt'
        ) from error
