"""Lower bounds of the distance from a query to all children of a node at once.

This is the search's inner loop. It is written in LLVM's portable vector instructions, one lane for
each child, because numba would keep the sums in memory and not in registers.

A bound is returned as a *key*: the float's bits, with the lowest replaced by the lane's number.
Keys sort like their bounds and never exceed them, so one minimum finds the nearest child.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
NO_CHILD = 0x7FFFFFFF  # the key of a lane without a child; greater than the key of infinity

_KEY = ir.IntType(32)
_KEYS = ir.VectorType(_KEY, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_COORDINATES = ir.VectorType(ir.IntType(16), LANES)


class _Lanes:
    """Emits vector instructions."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def repeat(self, number: Any) -> Any:
        empty = ir.VectorType(number.type, LANES)(None)
        first = self.builder.insert_element(empty, number, _KEY(0))
        return self.builder.shuffle_vector(first, first, _KEYS(None))

    def load(self, array: Any, at: Any, kind: Any) -> Any:
        return self.builder.load(self._pointer(array, at, kind), align=2, typ=kind)

    def store(self, array: Any, at: Any, vector: Any) -> None:
        self.builder.store(vector, self._pointer(array, at, vector.type), align=4)

    def pick(self, comparison: str, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, a, b), a, b)

    def add_to(self, variable: Any, vector: Any) -> None:
        self.builder.store(self.builder.fadd(self.builder.load(variable), vector), variable)

    def keys(self, bounds: Any, count: Any) -> Any:
        builder, numbers = self.builder, _KEYS(list(range(LANES)))
        keys = builder.or_(builder.and_(builder.bitcast(bounds, _KEYS), _KEYS(-LANES)), numbers)
        return builder.select(self.used(count), keys, _KEYS(NO_CHILD))

    def used(self, count: Any) -> Any:
        count = self.repeat(self.builder.trunc(count, _KEY))
        return self.builder.icmp_signed("<", _KEYS(list(range(LANES))), count)

    def any_within(self, bounds: Any, limit: Any) -> Any:
        builder, bits = self.builder, ir.IntType(LANES)
        within = builder.icmp_signed("<=", builder.bitcast(bounds, _KEYS), self.repeat(limit))
        return builder.icmp_unsigned("!=", builder.bitcast(within, bits), bits(0))

    def _pointer(self, array: Any, at: Any, kind: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(array, [at]), kind.as_pointer())


def _unpack(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, with each array as a pointer to its data."""
    return [
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _bounds_of(boxes: bool) -> Any:
    """Compile the bounds of a node's `count` points or boxes.

    For each of `features[first:last]`, `cells[at:]` holds the points' coordinates, or the boxes'
    lows and then their highs. `probe[feature]` is the query's coordinate, the largest gap that
    counts, and the cost of a unit of gap. `keys[out:]` gets `base` plus the costs, summed until
    every key is beyond `limit`. For boxes, `bases[out:]` gets `base` plus the costs of the
    features that are constant in a box, which that child does not store.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cells, at, count, features, first, last, probe, base, limit, keys, bases, out = _unpack(
            context, builder, signature, arguments
        )
        lanes, index, zero = _Lanes(builder), at.type, _FLOATS(None)
        start = builder.select(lanes.used(count), lanes.repeat(base), _FLOATS(math.inf))
        total, fixed = (cgutils.alloca_once_value(builder, start) for _ in range(2))
        stride = builder.mul(count, index(2 if boxes else 1))

        def coordinates(at: Any) -> Any:
            return builder.uitofp(lanes.load(cells, at, _COORDINATES), _FLOATS)

        with cgutils.for_range(builder, builder.sub(last, first)) as loop:
            feature = builder.load(builder.gep(features, [builder.add(first, loop.index)]))
            row = builder.gep(probe, [builder.mul(builder.zext(feature, index), index(3))])
            query, cap, unit = (
                lanes.repeat(builder.load(builder.gep(row, [index(i)]))) for i in range(3)
            )
            here = builder.add(at, builder.mul(loop.index, stride))
            low = coordinates(here)
            high = coordinates(builder.add(here, count)) if boxes else low
            gap = lanes.pick(">", builder.fsub(low, query), builder.fsub(query, high))
            gap = lanes.pick(">", gap, zero) if boxes else gap
            cost = builder.fmul(lanes.pick("<", gap, cap), unit)
            lanes.add_to(total, cost)
            if boxes:
                constant = builder.fcmp_ordered("==", low, high)
                lanes.add_to(fixed, builder.select(constant, cost, zero))
            with builder.if_then(builder.not_(lanes.any_within(builder.load(total), limit))):
                loop.do_break()
        lanes.store(keys, out, lanes.keys(builder.load(total), count))
        if boxes:
            lanes.store(bases, out, builder.load(fixed))

    def bounds(
        _: Any, cells: Any, at: Any, count: Any, features: Any, first: Any, last: Any,
        probe: Any, base: Any, limit: Any, keys: Any, bases: Any, out: Any,
    ) -> Any:  # fmt: skip
        whole, real, key = types.int64, types.float32, types.int32
        node = cells, whole, whole, features, whole, whole
        return types.none(*node, probe, real, key, keys, bases, whole), emit

    return intrinsic(bounds)


def _take_nearest(_: Any, keys: Any, at: Any) -> Any:
    """Return the least of the keys from `at` on, and set its lane to `NO_CHILD`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        keys, at = _unpack(context, builder, signature, arguments)
        lanes = _Lanes(builder)
        minimum = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_KEY, [_KEYS]), f"llvm.vector.reduce.smin.v{LANES}i32"
        )
        vector = lanes.load(keys, at, _KEYS)
        least = builder.call(minimum, [vector])
        taken = builder.icmp_signed("==", vector, lanes.repeat(least))
        lanes.store(keys, at, builder.select(taken, _KEYS(NO_CHILD), vector))
        return least

    return types.int32(keys, types.int64), emit


def _last_key(_: Any, bound: Any) -> Any:
    """Return the largest key that this bound can have."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.or_(builder.bitcast(arguments[0], _KEY), _KEY(LANES - 1))

    return types.int32(types.float32), emit


box_bounds = _bounds_of(boxes=True)
point_bounds = _bounds_of(boxes=False)
take_nearest: Any = intrinsic(_take_nearest)
last_key: Any = intrinsic(_last_key)
