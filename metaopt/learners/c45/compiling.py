"""Two aids to the kernels of this package, which are many and wait much for memory."""

from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from metaopt.jit import Function


def subroutine(function: Function) -> Function:
    """A part of a kernel. Python must not call it: it has no way in, to compile faster."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.jit(error_model="numpy", **options)(function))


def _prefetch(typing_context: Any, table: Any, row: Any, column: Any) -> Any:
    """`prefetch(table, row, column)` starts to bring a cell into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        cell = cgutils.get_item_pointer(context, builder, table, array, arguments[1:])
        byte_pointer, int32 = cgutils.voidptr_t, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte_pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], kind)
        read, keep, data = int32(0), int32(3), int32(1)
        builder.call(function, [builder.bitcast(cell, byte_pointer), read, keep, data])

    return numba.void(table, numba.intp, numba.intp), generate


prefetch: Any = intrinsic(_prefetch)
