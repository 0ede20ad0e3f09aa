"""Run work in joblib's processes, since much of scikit-learn holds the GIL."""

import pickle
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any, TypeVar, cast

import cloudpickle
from joblib.parallel import LokyBackend
from sklearn.utils.parallel import Parallel, delayed

T = TypeVar("T")


def in_process(work: Callable[[], T], processes: int) -> T:
    """Wait for `work` to end in one of the `processes`, which all threads share. One means here."""
    if processes == 1:
        return work()
    # As a pickle, or joblib would make large arrays read-only. To turn that off would restart the
    # processes that it keeps for the user's other calls.
    call = delayed(_unpickled)(cloudpickle.dumps(work))
    return cast(T, Parallel(processes, backend=_Waiting(nesting_level=0))([call])[0])


def _unpickled(work: bytes) -> Any:
    return pickle.loads(work)()


class _Waiting(LokyBackend):
    """`Parallel` looks for a result every 10 ms, which is longer than many fits."""

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        wait([future := super().submit(func)])
        future.add_done_callback(callback)
        return future
