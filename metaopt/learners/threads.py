"""Keeping native code to its share of threads, safely from several threads at once."""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders = 0
_blas_limits: list[Any] = []


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Hold OpenMP to `threads` and BLAS to one.

    OpenMP's limit belongs to the calling thread. BLAS's belongs to the process, so it is lifted
    only when the last caller leaves.
    """
    global _holders
    with _lock:
        blas, openmp = _pools(len(sys.modules))
        if any(library.num_threads != 1 for library in blas.lib_controllers):
            _blas_limits.append(blas.limit(limits=1))
        _holders += 1
    try:
        with openmp.limit(limits=threads):
            yield
    finally:
        with _lock:
            _holders -= 1
            while _blas_limits and not _holders:
                _blas_limits.pop().restore_original_limits()


@functools.lru_cache(maxsize=1)
def _pools(modules_loaded: int) -> tuple[Any, Any]:
    """Looking for the pools is slow, and only an import can bring a new one."""
    pools = ThreadpoolController()
    return pools.select(user_api="blas"), pools.select(user_api="openmp")
