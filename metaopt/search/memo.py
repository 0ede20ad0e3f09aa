"""Caches that threads share, bounded in bytes or in time."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from cachetools import LRUCache

T = TypeVar("T")
_MISSING = object()


class _KeyLocks:
    """A lock for each key, for as long as some thread wants it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def of(self, key: Hashable) -> threading.Lock:
        with self._lock:
            return self._locks.setdefault(key, threading.Lock())


class Memo:
    """Computes each value once, however many threads ask. A miss costs only time."""

    def __init__(self, max_bytes: int) -> None:
        self._values: LRUCache[Hashable, Any] = LRUCache(max_bytes, getsizeof=_size)
        self._lock = threading.Lock()  # even a read reorders the cache
        self._computing = _KeyLocks()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._computing.of(key):
            with self._lock:
                value = self._values.get(key, _MISSING)
            if value is _MISSING:
                value = compute()
                if _size(value) <= self._values.maxsize:
                    with self._lock:
                        self._values[key] = value
            return cast(T, value)


class InUse:
    """Shares a value among the threads that need it at once, and keeps it no longer."""

    def __init__(self) -> None:
        self._values: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._computing = _KeyLocks()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._computing.of(key):
            if (value := self._values.get(key)) is None:
                self._values[key] = value = compute()
            return cast(T, value)


def _size(value: Any) -> int:
    parts = value if isinstance(value, tuple) else (value,)
    return 1024 + sum(int(getattr(part, "nbytes", 0)) for part in parts)
