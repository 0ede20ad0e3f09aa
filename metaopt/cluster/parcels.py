"""Objects packed for a worker, with the user's own code: no worker need find it on its path."""

import pickle
import sys
import threading
from contextlib import ExitStack
from typing import Any

import cloudpickle
import numpy as np

from metaopt.errors import UserError
from metaopt.own_code import is_own

Parcel = tuple[Any, ...]  # a pickle, then its arrays, which are not copied

_REGISTRY = threading.Lock()  # cloudpickle has one for the process


class Packer:
    def __init__(self) -> None:
        names = [name for name in list(sys.modules) if name != "__main__" and is_own(name)]
        self._own_modules = [m for name in names if (m := sys.modules[name]).__name__ == name]

    def pack(self, thing: object) -> Parcel:
        try:
            with _REGISTRY, ExitStack() as undo:
                for module in self._own_modules:
                    if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                        cloudpickle.register_pickle_by_value(module)
                        undo.callback(cloudpickle.unregister_pickle_by_value, module)
                return _packed(thing)
        except (TypeError, pickle.PicklingError, RecursionError):
            pass  # a module that holds a lock or an open file can still be imported there
        try:
            return _packed(thing)
        except (TypeError, pickle.PicklingError) as error:
            raise UserError(
                f"cannot send the search to the workers: {error}. Keep locks, open files and "
                "connections out of your learner, metric and features."
            ) from error


def unpack(parcel: Parcel) -> Any:
    # numba would compile every kernel again for read-only arrays.
    arrays = [np.require(array, requirements=["W", "A"]) for array in parcel[1:]]
    return pickle.loads(parcel[0], buffers=arrays)


def _packed(thing: object) -> Parcel:
    buffers: list[pickle.PickleBuffer] = []
    rest = cloudpickle.dumps(thing, protocol=5, buffer_callback=buffers.append)
    return rest, *(np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)
