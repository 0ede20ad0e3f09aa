"""Connect to a Dask scheduler, or start workers through a Slurm or SGE queue."""

import copy
import importlib
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from metaopt.errors import UserError

_CONNECT_SECONDS = 15
_LOOPBACK = "127.0.0.1"
_QUEUES = {"slurm": "SLURMCluster", "sge": "SGECluster"}
_ADDRESS_KEYS = {"host", "interface"}
_SITE_KEYS = (  # those that metaopt reads or has a default for; dask-jobqueue looks up the others
    *("cores", "memory", "processes", "interface", "scheduler_options", "worker_extra_args"),
    *("log_directory", "local_directory", "shared_temp_directory", "python"),
)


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
            cluster = stack.enter_context(
                cluster_class(**_with_defaults(cluster_class, options, logs))
            )
            stack.callback(_allow_closing, cluster)
            cluster.sync(_submit, cluster, jobs)
        except UserError:
            raise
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
    """Dask cancels every job, but raises on one that the queue had refused. It leaves the keys."""
    for job in list(cluster.workers.values()):
        job.status = _import_extra("distributed").Status.closing
    for name in ("_job_ca_file", "_job_cert", "_job_key"):
        if file := getattr(cluster, name, None):
            file.close()


def _with_defaults(cluster_class: Any, options: dict[str, Any], logs: Path) -> dict[str, Any]:
    """The experiment's options go before the site's settings, and those before metaopt's defaults.

    Whoever reaches a scheduler or a worker can run code there, so both default to loopback,
    and to TLS with certificates that last as long as the cluster.
    """
    job_class = cluster_class.job_cls
    section = f"jobqueue.{options.get('config_name') or job_class.config_name}"
    configured = partial(_import_extra("dask").config.get, default=None)
    site = {key: configured(f"{section}.{key}") for key in _SITE_KEYS}
    if (name := configured(f"{section}.name")) != "dask-worker":
        site["job_name"] = name
    defaults: dict[str, Any] = {
        "cores": 1,
        "processes": 1,
        "job_name": "metaopt",
        "log_directory": logs,
        "security": True,
    }
    options = defaults | {key: value for key, value in site.items() if value} | options
    if "memory" not in options:
        raise UserError('give the memory of each job, such as memory = "16GB".')

    no_dashboard = {"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"}
    scheduler = no_dashboard | (site["scheduler_options"] or {})
    own = options.get("scheduler_options", {})
    if own.keys() & _ADDRESS_KEYS:
        scheduler = {key: value for key, value in scheduler.items() if key not in _ADDRESS_KEYS}
    scheduler |= own
    # Dask would pause a worker for memory that it cannot free, for ever. The queue sets the limit.
    worker = ["--memory-limit", "0", "--no-dashboard", "--dashboard-address", f"{_LOOPBACK}:0"]
    extra = options.get("worker_extra_args", [])
    if not (options.get("interface") or scheduler.keys() & _ADDRESS_KEYS):
        scheduler["host"] = _LOOPBACK
        if not re.search("--(interface|host|listen-address)", " ".join(map(str, extra))):
            worker += ["--host", _LOOPBACK]
    paths: dict[str, Any] = {
        key: _quoted(options[key]) for key in ("python", "local_directory") if key in options
    }
    return options | {
        "python": shlex.quote(sys.executable),
        **paths,
        "log_directory": str(options["log_directory"]),
        "scheduler_options": scheduler,
        **_with_tls(options),
        "worker_extra_args": [*worker, *extra],
        "job_cls": _with_quoted_paths(job_class),
    }


def _with_tls(options: dict[str, Any]) -> dict[str, Any]:
    """The workers read their key from a file in a shared folder, which only the user can read."""
    if options["security"] is False:
        return {"security": None}
    if options.get("protocol", "tls").removesuffix("://") != "tls":
        raise UserError(
            f"the protocol {options['protocol']!r} lets anyone on the network run code as you. "
            "Leave it out, or accept that with security = false."
        )
    given = options.get("shared_temp_directory") or options["log_directory"]
    folder = Path(os.path.expandvars(given)).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return {"shared_temp_directory": str(folder)}


def _quoted(path: str) -> str:
    """The shell must still expand $TMPDIR, and a command such as `singularity exec … python`."""
    is_one_path = path.startswith(("/", "$")) and not re.search(r"""["']| [-/$]""", path)
    is_command = Path(path.partition(" ")[0]).is_file()
    return f'"{path}"' if " " in path and is_one_path and not is_command else path


def _with_quoted_paths(job_class: Any) -> Any:
    """dask-jobqueue writes the paths of logs and certificates into its script as they are."""

    def quote(line: re.Match[str]) -> str:
        is_plain = re.fullmatch(r"[\w%./+=:,@-]+", line[2])
        return line[0] if is_plain else line[1] + shlex.quote(line[2])

    def initialise(self: Any, *arguments: Any, **options: Any) -> None:
        if options.get("security"):
            options["security"] = security = copy.copy(options["security"])
            for name in ("tls_ca_file", "tls_worker_cert", "tls_worker_key"):
                setattr(security, name, shlex.quote(getattr(security, name)))
        job_class.__init__(self, *arguments, **options)
        lines = rf"(?m)^(#\S+ -[eo] )({re.escape(self.log_directory)}/.*)"
        self.job_header = re.sub(lines, quote, self.job_header)

    return type(job_class.__name__, (job_class,), {"__init__": initialise})


def _import_extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"a cluster needs Dask, and {module} cannot be imported ({error}). Run: "
            'pip install ".[cluster]" in the checkout of metaopt'
        ) from error
