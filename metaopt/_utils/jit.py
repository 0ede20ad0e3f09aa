"""Decorators that compile hot loops with numba."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic

from metaopt._utils.clock import WORKING_TIME

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNEL_MARKERS = (b"@kernel", b"@subroutine", b"numba.extending")


class _Compiling(event.Listener):
    def on_start(self, event: object) -> None:
        WORKING_TIME.pause()

    def on_end(self, event: object) -> None:
        WORKING_TIME.resume()


event.register("numba:compile", _Compiling())


def kernel(function: Function, *, allocates: bool = True) -> Function:
    """Compile on first use, release the GIL when running, and cache on disk if possible.

    `fastmath` is off, because the learners depend on exact ties and on NaN. `parallel` is off,
    because trials already run in parallel, and numba's thread pools are not thread- or fork-safe.
    """
    # numba recompiles a cached kernel when its own file changes, but not when a callee's file does.
    # A checksum in the name, which is part of the cache key, covers that case.
    function.__qualname__ += f"_{_kernel_checksum(Path(function.__code__.co_filename).parent)}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    options["_nrt"] = allocates
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder for the cache is writable
        compiled = numba.njit(**options)(function)
    return cast(Function, compiled)


def kernel_in_place(function: Function) -> Function:
    """A kernel that neither creates nor returns arrays, and nor do its subroutines.

    Without reference counts, it compiles much faster.
    """
    return kernel(function, allocates=False)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels may call. Having no Python wrapper, it builds faster."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.jit(error_model="numpy", **options)(function))


def _prefetch(typing_context: Any, table: Any, index: Any) -> Any:
    """In a kernel, `prefetch(table, (row, column))` starts loading a cell into the CPU cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        indices = cgutils.unpack_tuple(builder, arguments[1])
        cell = cgutils.get_item_pointer(context, builder, table, array, indices)
        byte_pointer, int32 = cgutils.voidptr_t, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte_pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], kind)
        read, keep, data = int32(0), int32(3), int32(1)
        builder.call(function, [builder.bitcast(cell, byte_pointer), read, keep, data])

    return numba.void(table, numba.types.UniTuple(numba.intp, table.ndim)), generate


prefetch: Any = intrinsic(_prefetch)


@cache
def _kernel_checksum(folder: Path) -> str:
    """A checksum of the folder's files with kernels. A kernel may call only those in its folder."""
    sources = [file.read_bytes() for file in sorted(folder.glob("*.py"))]
    compiled = [text for text in sources if any(marker in text for marker in _KERNEL_MARKERS)]
    return f"{zlib.crc32(b''.join(compiled)):08x}"
