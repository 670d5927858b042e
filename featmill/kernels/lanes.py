"""A SIMD vector type for kernels: one register of float32 or float64 lanes.

Lanes never mix, except in `load_across`, so a lane's result does not depend on its neighbours or
on how many there are. Indexes count an array's elements in C order, and nothing checks them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from featmill.kernels.machine import lane_count

LANES = lane_count()  # of float32; a vector of float64 has half as many
STRIP = 4 * LANES
INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        self.count = lane_count(element.bitwidth // 8)
        scalar = ir.FloatType() if element.bitwidth == 32 else ir.DoubleType()
        self.vector = ir.VectorType(scalar, self.count)
        super().__init__(f"Lanes({element})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, kind.vector)


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int) -> Any:
    """A pointer to `count` elements of the array, as one vector."""
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def call(builder: Any, name: str, *vectors: Any) -> Any:
    """One of LLVM's element-wise functions."""
    vector = vectors[0].type
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    declared = ir.FunctionType(vector, [vector] * len(vectors))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, declared, full_name), vectors
    )


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(order))(order))


def _splat(builder: Any, vector: Any, number: Any) -> Any:
    one = builder.insert_element(vector(ir.Undefined), number, INT32(0))
    return _shuffle(builder, one, one, [0] * vector.count)


def _transposing(count: int, step: int, near: int) -> tuple[list[int], list[int]]:
    """The shuffles of two rows `step` apart, each of which is one instruction.

    Squares off the diagonal are swapped, down to those of `near` lanes, whose rows are zipped.
    """
    if step >= near:
        low = [count + i - step if i & step else i for i in range(count)]
        return low, [place + step for place in low]
    low = [i - i % near + i % near // 2 + i % 2 * count for i in range(count)]
    return low, [place + near // 2 for place in low]


def _lanes_of(element: Any) -> Lanes:
    return Lanes(element if isinstance(element, types.Float) else types.float32)


def _load(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: Lanes) -> Any:
    values = builder.load(address(context, builder, kind, array, index, lanes.count), align=1)
    if isinstance(kind.dtype, types.Float):
        return builder.fpext(values, lanes.vector)  # which does nothing to its own type
    return (builder.sitofp if kind.dtype.signed else builder.uitofp)(values, lanes.vector)


def _loading(array: Any, lanes: Lanes) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return _load(context, builder, array, given[0], given[1], lanes)

    return lanes(array, types.intp), generate


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The elements from `index` on. Integers become float32."""
    return _loading(array, _lanes_of(array.dtype))


@intrinsic
def element(typing: Any, array: Any, index: Any) -> Any:
    """One number. A negative index does not count from the end."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        data = context.make_array(array)(context, builder, given[0]).data
        return builder.load(builder.gep(data, [given[1]]))

    return array.dtype(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        place = address(context, builder, array, given[0], given[1], lanes.count)
        builder.store(given[2], place, align=1)

    return types.void(array, types.intp, Lanes(array.dtype)), generate


@intrinsic
def load_across(typing: Any, array: Any, starts: Any, offset: Any) -> Any:
    """A tuple of vectors: lane `l` of the `i`th is `array[starts[l] + offset + i]`."""
    lanes = _lanes_of(array.dtype)
    count = lanes.count
    square = types.UniTuple(lanes, count)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        first = context.make_array(starts)(context, builder, given[1]).data
        places = [builder.load(builder.gep(first, [INT32(lane)])) for lane in range(count)]
        places = [builder.add(place, given[2]) for place in places]
        rows = [_load(context, builder, array, given[0], place, lanes) for place in places]
        step = count // 2
        while step:
            low, high = _transposing(count, step, 128 // lanes.element.bitwidth)
            for top in (row for row in range(count) if not row & step):
                pair = rows[top], rows[top + step]
                rows[top], rows[top + step] = (_shuffle(builder, *pair, o) for o in (low, high))
            step //= 2
        return context.make_tuple(builder, square, rows)

    return square(array, starts, types.intp), generate


@intrinsic
def weighted_rows(typing: Any, array: Any, step: Any, weights: Any, out: Any) -> Any:
    """`out[i]` is the sum of `weights[n] * array[n * step + i]`, for `i` below STRIP.

    It is taken in the weights' type, int32 or float64, from an array of float32.
    """

    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        vector = ir.VectorType(context.get_data_type(weights.dtype), STRIP)
        total = cgutils.alloca_once_value(builder, vector(None))
        factors = context.make_array(weights)(context, builder, given[2])
        with cgutils.for_range(builder, factors.nitems) as loop:
            place = builder.mul(loop.index, given[1])
            row = builder.load(address(context, builder, array, given[0], place, STRIP), align=1)
            weight = _splat(builder, vector, builder.load(builder.gep(factors.data, [loop.index])))
            before = builder.load(total)
            if isinstance(weights.dtype, types.Float):
                after = call(builder, "fmuladd", builder.fpext(row, vector), weight, before)
            else:
                after = builder.add(builder.mul(builder.fptosi(row, vector), weight), before)
            builder.store(after, total)
        first = address(context, builder, out, given[3], INT32(0), STRIP)
        builder.store(builder.load(total), first, align=1)

    return types.void(array, types.intp, weights, out), generate


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """A float in every lane."""
    lanes = Lanes(number)
    return lanes(number), lambda context, builder, _, given: _splat(builder, lanes.vector, *given)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where there is one."""
    return a(a, a, a), lambda context, builder, _, given: call(builder, "fmuladd", *given)


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return a(a), lambda context, builder, _, given: call(builder, "sqrt", *given)


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `a < b`."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *given[:2]), *given[2:])

    return a(a, a, a, a), generate


@intrinsic
def less_bits(typing: Any, a: Any, b: Any) -> Any:
    """An integer whose bit `l` is set where `a < b` in lane `l`."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *given), ir.IntType(a.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), generate


@intrinsic
def frexp(typing: Any, lanes: Any) -> Any:
    """Positive float32 lanes as `(m, e)`, with `m * 2**e` the number and `1 <= m < 2`."""
    pair = types.UniTuple(lanes, 2)
    integers = ir.VectorType(INT32, lanes.count)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        bits = builder.bitcast(given[0], integers)
        mantissa = builder.or_(builder.and_(bits, integers(0x7FFFFF)), integers(127 << 23))
        exponent = builder.sub(builder.lshr(bits, integers(23)), integers(127))
        parts = builder.bitcast(mantissa, lanes.vector), builder.sitofp(exponent, lanes.vector)
        return context.make_tuple(builder, pair, parts)

    return pair(lanes), generate


@intrinsic
def exp2(typing: Any, lanes: Any) -> Any:
    """`2**e`, for float32 lanes that hold whole numbers from -126 to 127."""
    integers = ir.VectorType(INT32, lanes.count)

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        biased = builder.add(builder.fptosi(given[0], integers), integers(127))
        return builder.bitcast(builder.shl(biased, integers(23)), lanes.vector)

    return lanes(lanes), generate


def _binary(function: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, _, given: getattr(builder, instruction)(*given)

    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Lanes) else None)


def _unary(function: Callable[..., Any], generate: Callable[[Any, Any], Any]) -> None:
    @intrinsic
    def apply(typing: Any, a: Any) -> Any:
        return a(a), lambda context, builder, _, given: generate(builder, given[0])

    overload(function)(lambda a: (lambda a: apply(a)) if isinstance(a, Lanes) else None)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _binary(getattr(operator, _name), _instruction)
    _binary(getattr(operator, f"i{_name}"), _instruction)
_unary(operator.neg, lambda builder, a: builder.fneg(a))
_unary(abs, lambda builder, a: call(builder, "fabs", a))
