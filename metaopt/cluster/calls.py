"""Make long calls, such as whole searches, in child processes of Dask's workers.

The worker itself only relays messages. It thus stays responsive, survives a learner that crashes,
and can stop a call, which Dask cannot do with a thread.
"""

import pickle
import queue
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from cachetools import LRUCache

from metaopt.cluster import worker
from metaopt.cluster.executor import WorkerCount, cannot_take_part, connection_lost, hold
from metaopt.execution.pickling import Pickled
from metaopt.execution.processes import Call, MemoryRoom, Post, Processes, SharedData, Stopped
from metaopt.execution.threads import POLL_SECONDS

_FETCH_SECONDS = 60
_ENDED = object()

# The state of a worker.
_PROCESSES, _ROOM, _LOCK = Processes(), MemoryRoom(), threading.Lock()
_DATA: LRUCache[str, SharedData] = LRUCache(2)


class WorkerLost(Exception):
    """The worker left the cluster before its call ended."""


class RemoteCalls:
    """Gives each worker thread one call at a time. Several threads may use `run` at once."""

    def __init__(self, client: Any) -> None:
        self._client, self._count = client, WorkerCount(client)
        self._busy: Counter[str | None] = Counter()
        self._inboxes: dict[str, queue.SimpleQueue[Any]] = {}
        self._topic, self._code = f"metaopt-{uuid.uuid4().hex}", worker.code_versions()
        client.subscribe_topic(self._topic, self._deliver)

    def share(self, data: Pickled) -> Any:
        """Upload the data. Dask copies it once to each worker that needs it, from any holder."""
        return hold(self._client, data)

    def free_threads(self) -> list[str | None]:
        """A worker's address for each call that can start."""
        with _explained():
            self._count.poll()
        if not (self._count.threads or +self._busy):
            return [None]  # an adaptive cluster starts workers only for pending work
        free = self._count.threads - Counter({at: n for at, n in self._busy.items() if at})
        addresses: list[str | None] = [
            address
            for n in range(max(free.values(), default=0))
            for address in free
            if free[address] > n
        ]
        return addresses[self._busy[None] :]

    def reserve(self, address: str | None) -> None:
        self._busy[address] += 1

    def release(self, address: str | None) -> None:
        self._busy[address] -= 1

    def run(
        self,
        address: str | None,
        function: Pickled,
        data: Any,
        memory: int,
        on_message: Post,
        is_stopped: Callable[[], bool],
    ) -> Pickled:
        """Return the function's pickled result, or raise its exception."""
        from distributed import KilledWorker

        key = f"search-{uuid.uuid4().hex}"
        inbox = self._inboxes[key] = queue.SimpleQueue()
        name = f"of {data.key}"  # Dask would replace the bare key with the data
        arguments = function, data, name, memory, self._topic, self._code
        with _explained():
            future = self._client.submit(_call, *arguments, key=key, workers=address and [address])
        future.add_done_callback(lambda _: inbox.put(_ENDED))
        try:
            while not is_stopped():
                with suppress(queue.Empty):
                    if (message := inbox.get(timeout=5 * POLL_SECONDS)) is _ENDED:
                        return self._result(future)
                    on_message(pickle.loads(message))
                if address and address not in self._count.threads:
                    raise WorkerLost
            raise Stopped
        except (KilledWorker, TimeoutError):
            raise WorkerLost from None
        finally:
            del self._inboxes[key]
            future.release()  # which the worker sees as a cancellation

    def _result(self, future: Any) -> Pickled:
        from distributed import KilledWorker

        if future.status == "error" and not isinstance(cause := future.exception(), KilledWorker):
            raise cannot_take_part(cause) from cause
        with _explained():
            result = future.result(timeout=_FETCH_SECONDS)
        if isinstance(result, KeyboardInterrupt | Stopped):  # as when a batch job's time is up
            raise WorkerLost
        if isinstance(result, BaseException):
            raise result
        return tuple(result)

    def _deliver(self, event: tuple[float, dict[str, Any]]) -> None:
        if inbox := self._inboxes.get(event[1]["key"]):
            inbox.put(event[1]["message"])


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise
    except (OSError, CancelledError) as error:
        raise connection_lost(error) from error


def _call(
    function: Pickled, data: Pickled, name: str, memory: int, topic: str, code: tuple[str, str]
) -> Pickled | BaseException:
    """On a worker. The function's exception is returned, to tell it from the worker's own."""
    from distributed import get_worker

    worker.require_versions(code)
    host = get_worker()
    key = host.get_current_task()

    def is_stopped() -> bool:
        return getattr(host.state.tasks.get(key), "state", "cancelled") == "cancelled"

    def post(message: object) -> None:
        host.log_event(topic, {"key": key, "message": pickle.dumps(message)})

    with _LOCK:
        shared = _DATA[name] = _DATA.get(name) or SharedData(data, host.local_directory)
    while not _ROOM.reserve(memory):
        if is_stopped():
            return Stopped()
        time.sleep(POLL_SECONDS)
    try:
        return _PROCESSES.run(Call(function, shared, post, is_stopped))
    except BaseException as cause:
        return cause
    finally:
        _ROOM.release(memory)
