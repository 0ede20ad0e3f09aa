"""How the project compiles a hot loop."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

_SIGNS_OF_COMPILED_CODE = (b"@kernel", b"@subroutine", b"numba.extending")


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


def subroutine(function: Function) -> Function:
    """A part of a kernel. Python must not call it: it has no way in, to compile faster."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.jit(error_model="numpy", **options)(function))


def _prefetch(typing_context: Any, table: Any, place: Any) -> Any:
    """In a kernel, `prefetch(table, (row, column))` starts to bring a cell into the cache."""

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
def _kernels_in(folder: Path) -> str:
    """A checksum of the compiled code in a folder. A kernel calls only those beside it."""
    sources = [file.read_bytes() for file in sorted(folder.glob("*.py"))]
    compiled = [text for text in sources if any(sign in text for sign in _SIGNS_OF_COMPILED_CODE)]
    return f"{zlib.crc32(b''.join(compiled)):08x}"
