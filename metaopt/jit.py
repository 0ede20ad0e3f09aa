"""The one way in which the project compiles a hot loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, free of the GIL, and keep the result on disk where that is possible.

    No fastmath: the learners depend on exact ties and on NaN. No parallel loops: trials are what
    runs in parallel, and numba's thread pools are unsafe under threads and fork.
    """
    try:
        compiled = numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:  # no folder for the cache is writable
        compiled = numba.njit(nogil=True, error_model="numpy")(function)
    return cast(Function, compiled)
