import threading
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakValueDictionary

import numpy as np

from metaopt.search.trainer import Memo


def test_threads_that_ask_at_once_compute_once():
    memo, calls, barrier = Memo.of_megabytes(1), [], threading.Barrier(8)

    def ask(_):
        barrier.wait()
        return memo.get("key", lambda: calls.append(1) or np.sort(np.arange(10_000)))

    with ThreadPoolExecutor(8) as pool:
        assert len({id(value) for value in pool.map(ask, range(8))}) == 1
    assert calls == [1]


def test_the_oldest_goes_when_the_bytes_are_spent():
    memo, calls = Memo.of_megabytes(1), []
    for key in ("a", "b", "c", "c", "a"):
        memo.get(key, lambda key=key: calls.append(key) or np.zeros(400_000, np.uint8))
    assert calls == ["a", "b", "c", "a"]
    assert len(memo.get("too large to keep", lambda: np.zeros(10**6))) == 10**6


def test_a_value_in_use_is_shared_and_then_let_go():
    shared = Memo(WeakValueDictionary())
    first = shared.get("key", lambda: np.zeros(3))
    assert shared.get("key", lambda: np.ones(3)) is first
    del first
    assert shared.get("key", lambda: np.ones(3)).all()
