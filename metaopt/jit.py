"""The one way in which the project compiles a hot loop."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, free of the GIL, and keep the result on disk where that is possible.

    No fastmath: the learners depend on exact ties and on NaN. No parallel loops: trials are what
    runs in parallel, and numba's thread pools are unsafe under threads and fork.
    """
    # numba renews a cached kernel when its own file changes, but not when one that it calls does.
    function.__qualname__ += f"_{_kernels_in(Path(function.__code__.co_filename).parent)}"
    try:
        compiled = numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:  # no folder for the cache is writable
        compiled = numba.njit(nogil=True, error_model="numpy")(function)
    return cast(Function, compiled)


@cache
def _kernels_in(folder: Path) -> str:
    """A checksum of the compiled code in a folder. A kernel calls only those beside it."""
    sources = [file.read_bytes() for file in sorted(folder.glob("*.py"))]
    compiled = [text for text in sources if b"@kernel" in text or b"@subroutine" in text]
    return f"{zlib.crc32(b''.join(compiled)):08x}"
