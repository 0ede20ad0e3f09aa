"""Make long calls, such as whole searches, in child processes of Dask's workers.

The worker itself only relays messages. It thus stays responsive, survives a learner that crashes,
and can stop a call, which Dask cannot do with a thread.
"""

import pickle
import queue
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from metaopt.cluster import worker
from metaopt.cluster.link import Address, Link, WorkerLost
from metaopt.execution.pickling import Pickled
from metaopt.execution.processes import Post, Stopped
from metaopt.execution.threads import POLL_SECONDS

_FETCH_SECONDS = 60
_ENDED = object()


class RemoteCalls(Link):
    """Several threads may use `run` at once."""

    def __init__(self, client: Any) -> None:
        super().__init__(client)
        self._inboxes: dict[str, queue.SimpleQueue[Any]] = {}
        self._topic, self._code = f"metaopt-{uuid.uuid4().hex}", worker.code_versions()
        client.subscribe_topic(self._topic, self._deliver)

    def run(
        self,
        address: Address,
        function: Pickled,
        data: Any,
        memory: int,
        on_message: Post,
        is_stopped: Callable[[], bool],
    ) -> Pickled:
        """Return the function's pickled result, or raise its exception."""
        key = f"search-{uuid.uuid4().hex}"
        inbox = self._inboxes[key] = queue.SimpleQueue()
        name = f"of {data.key}"  # Dask would replace the bare key with the data
        arguments = function, data, name, memory, self._topic, self._code
        future = self.submit(address, worker.call, *arguments, key=key)
        future.add_done_callback(lambda _: inbox.put(_ENDED))
        try:
            while not is_stopped():
                with suppress(queue.Empty):
                    if (message := inbox.get(timeout=5 * POLL_SECONDS)) is _ENDED:
                        return self._outcome(future)
                    on_message(pickle.loads(message))
                if self.has_lost(address):
                    raise WorkerLost
            raise Stopped
        finally:
            del self._inboxes[key]
            future.release()

    def _outcome(self, future: Any) -> Pickled:
        try:
            result = self.result(future, _FETCH_SECONDS)
        except TimeoutError:
            raise WorkerLost from None
        if isinstance(result, KeyboardInterrupt | Stopped):  # as when a batch job's time is up
            raise WorkerLost
        if isinstance(result, BaseException):
            raise result
        return tuple(result)

    def _deliver(self, event: tuple[float, dict[str, Any]]) -> None:
        if inbox := self._inboxes.get(event[1]["key"]):
            inbox.put(event[1]["message"])
