"""Thread limits for native libraries, which several threads can safely set at once."""

import functools
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Limit OpenMP to `threads` threads and BLAS to one."""
    pools = _pools(len(sys.modules))
    with _ONE_BLAS_THREAD.held(pools), ExitStack() as undo:
        # Not `pools.limit`, which reads all facts about each library and is slower than some fits.
        for library in pools.lib_controllers:
            wanted = threads if library.user_api == "openmp" else 1
            if (before := library.num_threads) not in (None, wanted):
                library.set_num_threads(wanted)
                undo.callback(library.set_num_threads, before)
        yield


class _SharedLimit:
    """OpenBLAS has one limit for the process, which must last until the last caller exits.

    threadpoolctl lets only the thread that set a limit restore it, so one extra thread does both.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._undo = ExitStack()

    @contextmanager
    def held(self, pools: Any) -> Iterator[None]:
        with self._lock:
            blas = (each for each in pools.lib_controllers if each.user_api == "blas")
            if not self._holders and any(each.num_threads != 1 for each in blas):
                keeper = self._undo.enter_context(ThreadPoolExecutor(1))
                limit = keeper.submit(pools.limit, limits=1, user_api="blas").result()
                self._undo.callback(keeper.submit, limit.restore_original_limits)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo.close()


_ONE_BLAS_THREAD = _SharedLimit()


@functools.lru_cache(maxsize=1)
def _pools(modules_loaded: int) -> Any:
    """Finding the thread pools is slow, so it is repeated only after a new import."""
    return ThreadpoolController()
