"""Lower bounds of the distance from a query to all children of a node at once.

This is the search's inner loop. It is written in LLVM's portable vector instructions, one lane for
each child, because numba would keep the sums in memory and not in registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_COORDINATES = ir.VectorType(ir.IntType(16), LANES)


class _Lanes:
    """Emits the arithmetic on vectors of floats."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def repeat(self, number: Any) -> Any:
        first = self.builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    def load(self, array: Any, at: Any) -> Any:
        pointer = self.builder.bitcast(self.builder.gep(array, [at]), _COORDINATES.as_pointer())
        return self.builder.uitofp(self.builder.load(pointer, align=2, typ=_COORDINATES), _FLOATS)

    def store(self, vector: Any, array: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(array, _FLOATS.as_pointer()), align=4)

    def pick(self, comparison: str, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, a, b), a, b)

    def add_to(self, variable: Any, vector: Any) -> None:
        self.builder.store(self.builder.fadd(self.builder.load(variable), vector), variable)


def _bounds_of(boxes: bool) -> Any:
    """Compile `bounds(cells, at, count, features, first, last, probe, base, limit, out, settled)`.

    For each of `features[first:last]`, `cells[at:]` holds the coordinates of `count` points, or
    the lows and then the highs of `count` boxes. `probe[feature]` is the query's coordinate, the
    largest gap that counts, and the cost of a unit of gap. `out` gets `base` plus the costs, and
    for boxes `settled` gets `base` plus the costs where low equals high. The result has a bit set
    for each child whose bound is within `limit`.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells, at, count, features, first, last, probe, base, limit, out, settled = (
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        lanes, index, zero = _Lanes(builder), at.type, _FLOATS(None)
        total, fixed = (cgutils.alloca_once_value(builder, lanes.repeat(base)) for _ in range(2))
        stride = builder.mul(count, index(2 if boxes else 1))
        with cgutils.for_range(builder, builder.sub(last, first)) as loop:
            feature = builder.load(builder.gep(features, [builder.add(first, loop.index)]))
            row = builder.gep(probe, [builder.mul(builder.zext(feature, index), index(3))])
            query, cap, unit = (
                lanes.repeat(builder.load(builder.gep(row, [index(i)]))) for i in range(3)
            )
            here = builder.add(at, builder.mul(loop.index, stride))
            low = lanes.load(cells, here)
            high = lanes.load(cells, builder.add(here, count)) if boxes else low
            gap = lanes.pick(">", builder.fsub(low, query), builder.fsub(query, high))
            gap = lanes.pick(">", gap, zero) if boxes else gap
            cost = builder.fmul(lanes.pick("<", gap, cap), unit)
            lanes.add_to(total, cost)
            if boxes:
                lanes.add_to(
                    fixed, builder.select(builder.fcmp_ordered("==", low, high), cost, zero)
                )
        lanes.store(builder.load(total), out)
        if boxes:
            lanes.store(builder.load(fixed), settled)
        near = builder.fcmp_ordered("<=", builder.load(total), lanes.repeat(limit))
        bits = builder.zext(builder.bitcast(near, ir.IntType(LANES)), index)
        return builder.and_(bits, builder.sub(builder.shl(index(1), count), index(1)))

    def bounds(
        _: Any, cells: Any, at: Any, count: Any, features: Any, first: Any, last: Any,
        probe: Any, base: Any, limit: Any, out: Any, settled: Any,
    ) -> Any:  # fmt: skip
        whole, real = types.int64, types.float32
        kinds = cells, whole, whole, features, whole, whole, probe, real, real, out, settled
        return whole(*kinds), emit

    return intrinsic(bounds)


def _first_lane(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), emit


box_bounds = _bounds_of(boxes=True)
point_bounds = _bounds_of(boxes=False)
first_lane: Any = intrinsic(_first_lane)
