"""Pickle objects for another process, with the user's own code, which it may not have."""

import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from metaopt.errors import UserError
from metaopt.own_code import is_own

T = TypeVar("T")
Pickled = tuple[Any, ...]  # a pickle, then its arrays, which are not copied

_REGISTRY = threading.Lock()  # cloudpickle has one for the process


class Pickler:
    def __init__(self) -> None:
        names = [name for name in list(sys.modules) if name != "__main__" and is_unpackaged(name)]
        self._own_modules = [m for name in names if (m := sys.modules[name]).__name__ == name]

    def pickle(self, thing: object) -> Pickled:
        try:
            return self.with_own_code(lambda: dumps(thing))
        except (TypeError, pickle.PicklingError) as error:
            raise UserError(
                f"cannot send the search to another process: {error}. Keep locks, open files and "
                "connections out of your learner, metric and features."
            ) from error

    def with_own_code(self, write: Callable[[], T]) -> T:
        """Call `write`, in which cloudpickle includes the user's modules if it can."""
        try:
            with _REGISTRY, ExitStack() as undo:
                for module in self._own_modules:
                    if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                        cloudpickle.register_pickle_by_value(module)
                        undo.callback(cloudpickle.unregister_pickle_by_value, module)
                return write()
        except (TypeError, ValueError, pickle.PicklingError, RecursionError):
            return write()  # a module that holds a lock or an open file can still be imported there


def is_unpackaged(module_name: str) -> bool:
    """Whether a module is the user's own, and not from a folder that `pip --target` has filled."""
    top = sys.modules.get(module_name.partition(".")[0])
    if not is_own(module_name) or (file := getattr(top, "__file__", None)) is None:
        return is_own(module_name)
    return not _holds_distributions(Path(file).parents[hasattr(top, "__path__")])


@cache
def _holds_distributions(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


def unpickle(pickled: Pickled) -> Any:
    # numba would compile every kernel again for read-only arrays.
    arrays = [np.require(array, requirements=["W", "A"]) for array in pickled[1:]]
    return pickle.loads(pickled[0], buffers=arrays)


def dumps(thing: object) -> Pickled:
    """Pickle for a process that can import the user's modules."""
    buffers: list[pickle.PickleBuffer] = []
    rest = cloudpickle.dumps(thing, protocol=5, buffer_callback=buffers.append)
    return rest, *(np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)
