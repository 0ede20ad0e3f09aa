"""Lower bounds of the distance from a query to all children of a node at once.

This is the search's inner loop. It is written in LLVM's portable vector instructions, one lane for
each child, because numba would keep the sums in memory and not in registers.

A bound is a whole number of 16 bits, which is rounded down and saturates. It is returned as a
*key*: the bound times `LANES`, plus the lane's number. So one minimum finds the nearest child.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
NO_CHILD = 0x7FFFFFFF  # the key of a lane without a child

_KEY, _WORD = ir.IntType(32), ir.IntType(16)
_KEYS, _WORDS = ir.VectorType(_KEY, LANES), ir.VectorType(_WORD, LANES)


class _Lanes:
    """Emits vector instructions."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def repeat(self, number: Any, times: int = LANES) -> Any:
        empty = ir.VectorType(number.type, times)(None)
        first = self.builder.insert_element(empty, number, _KEY(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_KEY, times)(None))

    def repeat_pair(self, pair: Any) -> Any:
        """Loading one word into all lanes takes a further instruction, and two words do not."""
        return self.builder.bitcast(self.repeat(pair, LANES // 2), _WORDS)

    def load(self, array: Any, at: Any, kind: Any) -> Any:
        return self.builder.load(self._pointer(array, at, kind), align=2, typ=kind)

    def store(self, array: Any, at: Any, vector: Any) -> None:
        self.builder.store(vector, self._pointer(array, at, vector.type), align=4)

    def call(self, name: str, a: Any, b: Any) -> Any:
        kind = ir.FunctionType(_WORDS, [_WORDS, _WORDS])
        function = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.v{LANES}i16"
        )
        return self.builder.call(function, [a, b])

    def times_share(self, words: Any, share: Any) -> Any:
        """`words * share // 65536`"""
        builder = self.builder
        product = builder.mul(builder.zext(words, _KEYS), builder.zext(share, _KEYS))
        return builder.trunc(builder.lshr(product, _KEYS(16)), _WORDS)

    def add_to(self, variable: Any, vector: Any) -> None:
        self.builder.store(self.call("uadd.sat", self.builder.load(variable), vector), variable)

    def keys(self, bounds: Any, count: Any) -> Any:
        builder, numbers = self.builder, _KEYS(list(range(LANES)))
        keys = builder.add(builder.mul(builder.zext(bounds, _KEYS), _KEYS(LANES)), numbers)
        return builder.select(self.used(count), keys, _KEYS(NO_CHILD))

    def used(self, count: Any) -> Any:
        count = self.repeat(self.builder.trunc(count, _KEY))
        return self.builder.icmp_signed("<", _KEYS(list(range(LANES))), count)

    def any_within(self, bounds: Any, limit: Any) -> Any:
        builder, bits = self.builder, ir.IntType(LANES)
        within = builder.icmp_unsigned("<=", bounds, self.repeat(limit))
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
    counts, the factor that makes this gap 65,535, and its cost, each twice in 32 bits. `keys[out:]`
    gets `base` plus the costs, summed until all are beyond `limit`. For boxes, `bases[out:]` gets
    `base` plus the costs of the features that are constant in a box, which that child does not
    store.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cells, at, count, features, first, last, probe, base, limit, keys, bases, out = _unpack(
            context, builder, signature, arguments
        )
        lanes, index, zero = _Lanes(builder), at.type, _WORDS(None)
        start = builder.select(lanes.used(count), lanes.repeat(base), _WORDS(-1))
        total, fixed = (cgutils.alloca_once_value(builder, start) for _ in range(2))
        stride = builder.mul(count, index(2 if boxes else 1))

        with cgutils.for_range(builder, builder.sub(last, first)) as loop:
            feature = builder.load(builder.gep(features, [builder.add(first, loop.index)]))
            row = builder.gep(probe, [builder.mul(builder.zext(feature, index), index(4))])
            query, cap, factor, share = (
                lanes.repeat_pair(builder.load(builder.gep(row, [index(i)]))) for i in range(4)
            )
            here = builder.add(at, builder.mul(loop.index, stride))
            low = lanes.load(cells, here, _WORDS)
            high = lanes.load(cells, builder.add(here, count), _WORDS) if boxes else low
            gap = builder.or_(
                lanes.call("usub.sat", low, query), lanes.call("usub.sat", query, high)
            )
            cost = lanes.times_share(builder.mul(lanes.call("umin", gap, cap), factor), share)
            lanes.add_to(total, cost)
            if boxes:
                constant = builder.icmp_unsigned("==", low, high)
                lanes.add_to(fixed, builder.select(constant, cost, zero))
            with builder.if_then(builder.not_(lanes.any_within(builder.load(total), limit))):
                loop.do_break()
        lanes.store(keys, out, lanes.keys(builder.load(total), count))
        if boxes:
            lanes.store(bases, out, builder.zext(builder.load(fixed), _KEYS))

    def bounds(
        _: Any, cells: Any, at: Any, count: Any, features: Any, first: Any, last: Any,
        probe: Any, base: Any, limit: Any, keys: Any, bases: Any, out: Any,
    ) -> Any:  # fmt: skip
        whole, word = types.int64, types.uint16
        node = cells, whole, whole, features, whole, whole
        return types.none(*node, probe, word, word, keys, bases, whole), emit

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


box_bounds = _bounds_of(boxes=True)
point_bounds = _bounds_of(boxes=False)
take_nearest: Any = intrinsic(_take_nearest)
