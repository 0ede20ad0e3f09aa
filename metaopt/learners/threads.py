"""Keeping other people's native code to one thread, safely from several threads at once."""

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
def one_thread() -> Iterator[None]:
    """OpenMP's limit belongs to a thread. BLAS's belongs to the process: the last out lifts it."""
    global _holders
    with _lock:
        blas, openmp = _pools(len(sys.modules))
        if any(library.num_threads != 1 for library in blas.lib_controllers):
            _blas_limits.append(blas.limit(limits=1))
        _holders += 1
    try:
        with openmp.limit(limits=1):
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
