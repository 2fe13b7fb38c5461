"""A SIMD vector type for Numba.

Heads and features are too few, and unknown at compile time, for LLVM to vectorise loops over them.
`Vector` is a plain LLVM vector, so one source serves every CPU. Offsets are flat and unchecked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

NARROW, WIDE = 8, 64  # lanes
REGISTER = 16  # the most that one holds
_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, simd: Vector) -> None:
        element = manager.lookup(simd.dtype).get_value_type()
        super().__init__(manager, simd, ir.VectorType(element, simd.width))


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count)


def _shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    picked = ir.Constant(ir.VectorType(_I32, len(picks)), picks)
    return builder.shuffle_vector(vector, vector, picked)


def _spread(builder: Any, value: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, _I32(0)), [0] * width)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], signature.args[1], types.intp)])


def _masked(builder: Any, verb: str, simd: Vector, count: Any, before: list, after: list) -> Any:
    """LLVM's masked load or store of the first `count` lanes."""
    steps = ir.Constant(ir.VectorType(_I32, simd.width), list(range(simd.width)))
    mask = builder.icmp_signed("<", steps, _spread(builder, builder.trunc(count, _I32), simd.width))
    arguments = [*before, _I32(simd.dtype.bitwidth // 8), mask, *after]
    kind = ir.FunctionType(after[0].type if after else ir.VoidType(), [a.type for a in arguments])
    name = f"llvm.masked.{verb}.v{simd.width}f{simd.dtype.bitwidth}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def at(_: Any, array: Any, offset: Any) -> Any:
    """One element."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values))

    return array.dtype(array, offset), emit


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, count: Any, width: Any) -> Any:
    """`width` lanes: the first `count` from the array, the rest zero."""
    simd = Vector(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(simd)
        address = builder.bitcast(_address(context, builder, signature, values), kind.as_pointer())
        return _masked(builder, "load", simd, values[2], [address], [_constant(kind, 0)])

    return simd(array, offset, types.intp, width), emit


@intrinsic(prefer_literal=True)
def zeros(_: Any, like: Any, width: Any) -> Any:
    """`width` lanes of the array's dtype."""
    simd = Vector(like.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _constant(context.get_value_type(simd), 0)

    return simd(like, width), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, count: Any, simd: Any) -> Any:
    """Write the first `count` lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        address = builder.bitcast(address, values[3].type.as_pointer())
        _masked(builder, "store", simd, values[2], [values[3], address], [])

    return types.none(array, offset, types.intp, simd), emit


@intrinsic
def add_to(_: Any, array: Any, offset: Any, count: Any, simd: Any) -> Any:
    """Add the first `count` lanes to what the array holds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind, count = values[3].type, values[2]
        address = builder.bitcast(_address(context, builder, signature, values), kind.as_pointer())
        held = _masked(builder, "load", simd, count, [address], [_constant(kind, 0)])
        _masked(builder, "store", simd, count, [builder.fadd(held, values[3]), address], [])

    return types.none(array, offset, types.intp, simd), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at an offset, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # read, keep, data

    return types.none(array, offset), emit


def _lanewise(build: Callable[..., Any], *operands: Any) -> Any:
    """Signature and code of an operation on lanes; a scalar operand fills every lane."""
    simd = next(operand for operand in operands if isinstance(operand, Vector))

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vectors = [
            value
            if isinstance(kind, Vector)
            else _spread(builder, context.cast(builder, value, kind, simd.dtype), simd.width)
            for kind, value in zip(operands, values, strict=True)
        ]
        return build(builder, *vectors)

    return simd(*operands), emit


def _define(symbol: Any, instruction: str) -> None:
    def build(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])  # allows multiply-add

    apply = intrinsic(lambda _, a, b: _lanewise(build, a, b))

    @overload(symbol, jit_options={"forceinline": True})
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba wants the lambda's exact signature
        return (lambda a, b: apply(a, b)) if Vector in (type(a), type(b)) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def if_above(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a > b, else `otherwise`."""

    def build(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _lanewise(build, a, b, then, otherwise)


@intrinsic(prefer_literal=True)
def repeat(_: Any, simd: Any, width: Any) -> Any:
    """Each lane so many times over that they fill `width` lanes."""
    wider = Vector(simd.dtype, width.literal_value)
    picks = [lane * simd.width // wider.width for lane in range(wider.width)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _shuffle(builder, values[0], picks)

    return wider(simd, width), emit


@intrinsic(prefer_literal=True)
def totals(_: Any, simd: Any, width: Any) -> Any:
    """The lanes in `width` equal runs, and the sum of each run."""
    runs = width.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (count := vector.type.count) > runs:
            # Whole registers are added first where a run spans several, which needs no shuffle.
            step = REGISTER if count // runs > REGISTER else 1
            halves = ([k for k in range(count) if k // step % 2 == half] for half in (0, 1))
            vector = builder.fadd(*(_shuffle(builder, vector, half) for half in halves))
        return vector

    return Vector(simd.dtype, runs)(simd, width), emit


def _exponential(simd: Vector, minus: float) -> Any:
    """exp(x) - minus for x <= 0, accurate to rounding: 2^k (1 + series(r)), x = k ln 2 + r."""
    bits = simd.dtype.bitwidth
    mantissa, bias, terms = {32: (23, 127, 7), 64: (52, 1023, 13)}[bits]
    ln2_high, ln2_low = 0.693359375, -2.1219444005469058277e-4  # k * ln2_high is exact

    def build(builder: Any, x: Any) -> Any:
        def number(value: float) -> Any:
            return _constant(x.type, value)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        floor = number(-bias * math.log(2))  # here 2^k is zero
        x = builder.select(builder.fcmp_ordered("<", x, floor), floor, x)
        rounder = number(1.5 * 2**mantissa + bias)  # leaves k + bias in the low bits
        rounded = multiply_add(x, number(1 / math.log(2)), rounder)
        k = builder.fsub(rounded, rounder)
        r = multiply_add(k, number(-ln2_low), multiply_add(k, number(-ln2_high), x))
        series = number(1 / math.factorial(terms))
        for term in range(terms - 1, 0, -1):
            series = multiply_add(series, r, number(1 / math.factorial(term)))
        integers = ir.VectorType(ir.IntType(bits), simd.width)
        power = builder.shl(builder.bitcast(rounded, integers), _constant(integers, mantissa))
        power = builder.bitcast(power, x.type)
        return multiply_add(power, builder.fmul(series, r), builder.fsub(power, number(minus)))

    return _lanewise(build, simd)


@intrinsic
def exp(_: Any, simd: Any) -> Any:
    return _exponential(simd, 0.0)


@intrinsic
def expm1(_: Any, simd: Any) -> Any:
    return _exponential(simd, 1.0)
