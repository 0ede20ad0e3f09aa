"""Call functions in child processes, which share large data through a memory-mapped file.

Only a process can be killed, or crash alone. A small search also holds the GIL most of the time.
"""

import _thread
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from metaopt._utils.memory import available
from metaopt.errors import Notice, UserError
from metaopt.execution.pickling import Pickled, dumps, unpickle
from metaopt.execution.threads import POLL_SECONDS, Threads, has_abandoned_jobs, in_background

Post = Callable[[Any], None]

PROCESS_BYTES = 400_000_000  # Python, the libraries and the compiled kernels
STOP_SECONDS = 8  # for a child to save its best trial and mark its MLflow run
_ALIGNMENT = 64
# Not multiprocessing: it would run the user's script again, and Dask's workers may not use it.
# Ctrl-C reaches the whole process group, but only the parent acts on it.
_START = (
    "import gc, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "sys.path[:] = sys.argv[1:]; gc.set_threshold(100_000); "  # which makes imports much quicker
    f"from {__name__} import serve; serve()"
)


class Stopped(Exception):
    """A call ended early because it was asked to."""


class Clock(Enum):
    """What a function posts to start and to pause the clock of its `max_seconds`."""

    RUNS, PAUSED = True, False


class SharedData:
    """Pickled data in a temporary file, which lasts as long as this object."""

    def __init__(self, pickled: Pickled, folder: str | None = None) -> None:
        spans = []
        try:
            descriptor, path = tempfile.mkstemp(prefix="metaopt-", dir=folder)
            weakref.finalize(self, _remove, path)
            with os.fdopen(descriptor, "wb") as file:
                for part in pickled:
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    spans.append((file.tell(), file.tell() + file.write(part)))
        except OSError as error:
            raise UserError(
                f"cannot write the data for other processes to {folder or tempfile.gettempdir()}: "
                f"{error.strerror}. Make room there, set TMPDIR, or use --jobs 1."
            ) from error
        self.location = path, tuple(spans)


@dataclass
class Call:
    """A pickled function of the shared data and of `post`, which sends the caller a message.

    The caller may change `spare_cores` and `is_stopped` while it runs. Warnings are posted too.
    """

    function: Pickled
    data: SharedData
    on_message: Post
    is_stopped: Callable[[], bool]
    max_seconds: float = math.inf
    spare_cores: int = 0


class Processes:
    """A child for each thread that is calling. Children stay for later calls."""

    def __init__(self) -> None:
        self._idle: queue.LifoQueue[_Child] = queue.LifoQueue()
        self._started: weakref.WeakSet[_Child] = weakref.WeakSet()

    def run(self, call: Call) -> Pickled:
        """Return the function's pickled result, or raise its exception.

        Raise `TimeoutError` at its time limit, and `ChildProcessError` if its process dies.
        """
        child = self._take()
        try:
            result = child.run(call)
        except BaseException:
            child.kill()
            raise
        self._idle.put(child)
        return result

    def close(self) -> None:
        for child in list(self._started):
            child.kill()

    def _take(self) -> "_Child":
        with suppress(queue.Empty):
            while not (child := self._idle.get_nowait()).is_alive:
                child.kill()
            return child
        self._started.add(child := _Child())
        return child


class MemoryRoom:
    """The memory that running calls have been promised, which they may not have taken yet."""

    def __init__(self) -> None:
        self._lock, self._total, self._promised = threading.Lock(), 0, 0

    @property
    def free(self) -> int:
        return min(self._total - self._promised, available()) if self._promised else available()

    def reserve(self, size: int) -> bool:
        """The first call is always admitted, since nothing would make room for it."""
        with self._lock:
            if not self._promised:
                self._total = available()
            elif size > self.free:
                return False
            self._promised += size
            return True

    def release(self, size: int) -> None:
        with self._lock:
            self._promised -= size


class _Child:
    def __init__(self) -> None:
        pipe, command = subprocess.PIPE, [sys.executable, "-c", _START, *map(str, sys.path)]
        no_bars = os.environ | {"TQDM_DISABLE": "1"}
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=no_bars)
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        in_background(lambda: _receive(self._process.stdout, self._answers))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, call: Call) -> Pickled:
        self._send("call", (call.function, call.data.location))
        spare_cores, has_begun, stop_at = None, False, math.inf
        left, clock = call.max_seconds, Clock.PAUSED
        while (now := time.monotonic()) < stop_at:
            if stop_at == math.inf and call.is_stopped():
                self._send("stop", None)
                stop_at = now + STOP_SECONDS * has_begun
            if spare_cores != call.spare_cores:
                self._send("spare", spare_cores := call.spare_cores)
            kind, content = self._answer()
            left -= clock.value * (time.monotonic() - now)
            match kind:
                case "nothing" | "message" if left <= 0:
                    raise TimeoutError
                case "nothing":
                    pass
                case "begun":
                    has_begun = True
                case "message" if isinstance(content, Clock):
                    clock = content
                case "message":
                    call.on_message(content)
                case _ if stop_at < math.inf:
                    break
                case "result":
                    return tuple(content)
                case "last result":  # a job that hangs would slow the next call
                    self.kill()
                    return tuple(content)
                case "error":
                    raise unpickle(content)
                case _:
                    raise ChildProcessError(f"its process ended with status {self._process.wait()}")
        raise Stopped

    def _answer(self) -> tuple[str, Any]:
        try:
            return self._answers.get(timeout=POLL_SECONDS) or ("died", None)
        except queue.Empty:
            return "nothing", None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()  # type: ignore[union-attr]

    def _send(self, kind: str, content: object) -> None:
        with suppress(OSError, ValueError):  # `run` notices that the child has died
            _send(self._process.stdin, (kind, content))


def serve() -> None:
    """The child's loop."""
    answers, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # a learner may print
    sys.stdout = sys.stderr
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def answer(kind: str, content: object) -> None:
        with lock:
            _send(answers, (kind, content))

    def post(message: object) -> None:
        answer("message", message)

    def post_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        kind = Notice if issubclass(category, Notice) else UserWarning  # its own may not pickle
        post(kind(str(message)))

    warnings.showwarning = post_warning
    signal.signal(signal.SIGTERM, _interrupt_once)
    in_background(lambda: _obey(calls))
    while True:
        try:
            function, location = calls.get()
            answer("begun", None)
            result = dumps(unpickle(function)(_load(location), post))
            answer("last result" if has_abandoned_jobs() else "result", result)
        except BaseException as cause:  # the caller should see a learner's sys.exit too
            answer("error", _pickled_error(cause))


def _obey(calls: queue.SimpleQueue[Any]) -> None:
    orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
    in_background(lambda: _receive(os.fdopen(os.dup(0), "rb"), orders))
    paths = set()
    while order := orders.get():
        match order:
            case "call", call:
                paths.add(call[1][0])
                calls.put(call)
            case "spare", cores:
                Threads.spare_cores = cores
            case "stop", _:
                _thread.interrupt_main(signal.SIGTERM)
    for path in paths:  # the parent has died
        _remove(path)
    os._exit(0)


def _send(stream: Any, message: object) -> None:
    pickle.dump(message, stream, protocol=5)
    stream.flush()


def _receive(stream: Any, messages: queue.SimpleQueue[Any]) -> None:
    """Queue each message, and None when the other process has ended."""
    with stream, suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(stream))
    messages.put(None)


def _interrupt_once(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


@lru_cache(maxsize=1)
def _load(location: tuple[str, tuple[tuple[int, int], ...]]) -> Any:
    path, spans = location
    content = np.asarray(np.memmap(path, mode="c"))  # copy-on-write, so that it is writable
    return unpickle(tuple(content[start:end] for start, end in spans))


def _pickled_error(cause: BaseException) -> Pickled:
    text = "".join(traceback.format_exception(cause))
    if not isinstance(cause, UserError):
        cause.add_note(f"In the child process:\n{text}")
    try:
        unpickle(pickled := dumps(cause))
    except (TypeError, AttributeError, pickle.PickleError):
        return dumps(RuntimeError(text))
    return pickled


def _remove(path: str) -> None:
    with suppress(OSError):
        Path(path).unlink()
