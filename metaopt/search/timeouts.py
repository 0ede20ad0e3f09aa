"""Work that its caller can walk away from: at a time limit, or at Ctrl-C."""

import ctypes
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.2  # Python handles a signal only while its main thread is awake


class Overtime(Exception):
    def __init__(self, limit: float) -> None:
        super().__init__(f"passed its time limit of {limit:g} s")


class Errand(Future[T]):
    """A daemon thread, not a pool's: a pool can neither give up on work nor exit during it."""

    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def abandon(self) -> None:
        """End the thread at its next line of Python; a compiled call runs to its end first."""
        if not self.done() and self._thread.is_alive():
            ident = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))

    def _run(self, work: Callable[[], T]) -> None:
        try:
            result = work()
        except BaseException as cause:  # even a learner's sys.exit is for the caller to see
            self.set_exception(cause)
        else:
            self.set_result(result)


def within(seconds: float, work: Callable[[], T]) -> T:
    """The result of `work`, or `Overtime`."""
    deadline, errand = time.monotonic() + seconds, Errand(work)
    try:
        while not wait([errand], min(POLL_SECONDS, max(deadline - time.monotonic(), 0))).done:
            if time.monotonic() >= deadline:
                raise Overtime(seconds)
        return errand.result()
    finally:
        errand.abandon()


def interruptibly(work: Callable[[], T]) -> T:
    """On the main thread, a long compiled call would hold up Ctrl-C."""
    return within(math.inf, work)
