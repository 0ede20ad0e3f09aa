"""Run work in joblib's processes, since much of scikit-learn holds the GIL."""

import copy
import pickle
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from typing import Any, TypeVar, cast

import cloudpickle
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

T = TypeVar("T")


class Processes:
    """The workers of the joblib backend that is active now, which all threads share."""

    def __init__(self, count: int = 1) -> None:
        backend = get_active_backend()[0]
        self.count = 1 if getattr(backend, "supports_sharedmem", False) else count
        is_own = not isinstance(backend, LokyBackend | MultiprocessingBackend)
        self._backend = backend if is_own else None
        self._busy: set[Any] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Processes, ()

    def run(self, work: Callable[[], T]) -> T:
        """Wait for `work` to end on a worker. With a count of 1, do it here."""
        if self.count == 1:
            return work()
        # As a pickle, or joblib would make large arrays read-only. To turn that off would restart
        # the processes that it keeps for the user's other calls.
        call = delayed(_unpickled)(cloudpickle.dumps(work))
        self._busy.add(backend := self._fresh_backend())
        try:
            return cast(T, Parallel(self.count, backend=backend)([call])[0])
        finally:
            self._busy.discard(backend)

    def close(self) -> None:
        """End the fits that the search has given up. Python would wait for them at its exit."""
        if self._backend is None and (busy := list(self._busy)):  # all share their workers
            with suppress(AttributeError):  # its fit has just ended
                busy[0].abort_everything(ensure_ready=False)

    def _fresh_backend(self) -> Any:
        """A backend serves one call of `Parallel` at a time."""
        if self._backend is None:
            return _Waiting(nesting_level=0)
        if client := getattr(self._backend, "client", None):  # Dask's
            return type(self._backend)(client=client)
        return copy.copy(self._backend)


def _unpickled(work: bytes) -> Any:
    return pickle.loads(work)()


class _Waiting(LokyBackend):
    """`Parallel` looks for a result every 10 ms, which is longer than many fits."""

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        wait([future := super().submit(func)])
        future.add_done_callback(callback)
        return future
