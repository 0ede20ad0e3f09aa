"""The driver's view of a Dask cluster, for single jobs and whole searches alike."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from metaopt.cluster import worker
from metaopt.errors import UserError, notify
from metaopt.execution.pickling import Pickled

Address = str | None  # None leaves the choice of the worker to Dask

DEATHS_TO_FAIL = 4
_POLL_SECONDS = 0.5
_SILENT_WAIT_SECONDS = 30


class WorkerLost(Exception):
    """The worker left the cluster before its work ended."""


class Link:
    """Work is bound to one worker. Dask would pass on work that crashes, and kill the next."""

    def __init__(self, client: Any) -> None:
        self.threads: Counter[str] = Counter()  # of each worker, by its address
        self._client = client
        self._polled, self._last_had_workers = -_POLL_SECONDS, time.monotonic()

    def free_threads(self, busy: Sequence[Address]) -> list[Address]:
        """An address for each further piece of work that can start, with the idlest first."""
        self._poll()
        if not (self.threads or busy):
            return [None]  # an adaptive cluster starts workers only for pending work
        free = (self.threads - Counter(filter(None, busy))).most_common()
        turns = range(free[0][1] if free else 0)
        addresses: list[Address] = [at for turn in turns for at, count in free if count > turn]
        return addresses[busy.count(None) :]

    def has_lost(self, address: Address) -> bool:
        return address is not None and address not in self.threads

    def share(self, data: Pickled) -> Any:
        """Upload large data. Dask copies it once to each worker that needs it, from any holder."""
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self.submit(None, worker.hold, data)

    def submit(
        self, address: Address, function: Callable[..., Any], *arguments: Any, **options: Any
    ) -> Any:
        """Return the work's future. The worker sees its release as a cancellation."""
        where = address and [address]
        with _connection_checked():
            return self._client.submit(function, *arguments, workers=where, pure=False, **options)

    def result(self, future: Any, seconds: float) -> Any:
        """Fetch the result of ended work. A `TimeoutError` may mean that its worker has died."""
        from distributed import KilledWorker

        with _connection_checked():
            if future.status != "error":
                return future.result(timeout=seconds)
            cause = future.exception()
        if isinstance(cause, KilledWorker):
            raise WorkerLost
        raise UserError(
            f"a Dask worker cannot take part in the search: {type(cause).__name__}: {cause}. "
            "Start the scheduler and the workers in the same Python environment as metaopt."
        ) from cause

    def _poll(self) -> None:
        with _connection_checked():
            if self._client.status != "running":
                raise ConnectionError
            if time.monotonic() - self._polled < _POLL_SECONDS:
                return
            self.threads, self._polled = Counter(self._client.nthreads()), time.monotonic()
        if self.threads:
            self._last_had_workers = self._polled
        elif self._polled - self._last_had_workers > _SILENT_WAIT_SECONDS:
            self._last_had_workers = float("inf")
            notify(
                "the cluster has no worker yet, and the search waits. If its jobs are running, see "
                "their logs: a worker on another machine needs `interface` under [cluster]."
            )


@contextmanager
def _connection_checked() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise
    except (OSError, CancelledError) as error:
        raise UserError(
            f"the connection to the Dask scheduler is lost ({type(error).__name__}). Finished "
            "trials are kept. Start it again, and resume."
        ) from error
