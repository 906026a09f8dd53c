"""Sixteen float32 values as one numba value, for the loops that the compiler will not vectorise.

Rows here are 10 to 80 numbers long. A plain loop that short spends its time on set-up and remainders,
so tables are padded to whole groups of lanes. LLVM splits a group for processors with narrower registers.
Positions are flat offsets into a C-contiguous float32 array and are not checked.
"""
# mypy: allow-untyped-defs

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from socialrec_spark.kernels.jit import Array, inlined

intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument of every call

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def zero_table(rows: int, width: int) -> Array:
    """(rows, padded(width)) float32 zeros whose rows start on cache lines."""
    size = rows * padded(width)
    memory = np.zeros(size + LANES, np.float32)
    skip = -memory.ctypes.data // 4 % LANES
    return memory[skip : skip + size].reshape(rows, padded(width))


def as_table(*columns: Array) -> Array:
    """The given (rows,) or (rows, k) arrays side by side in a `zero_table`."""
    parts = [part[:, None] if part.ndim == 1 else part for part in columns]
    width = sum(part.shape[1] for part in parts)
    table = zero_table(len(parts[0]), width)
    np.concatenate(parts, axis=1, out=table[:, :width], casting="unsafe")
    return table


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager, numba_type):
        super().__init__(manager, numba_type, _FLOATS)


def _is_floats(array) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _address(context, builder, signature, arguments):
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


def _call(builder, name, result, arguments):
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, fastmath=("reassoc",) if "reduce" in name else ())


def _spread(context, builder, value, value_type):
    if value_type == _lanes:
        return value
    scalar = context.cast(builder, value, value_type, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _lanewise(result, arguments, emit):
    """The typing and code of an operation whose scalar arguments are spread over all lanes."""

    def generate(context, builder, signature, values):
        spread = (_spread(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        return emit(builder, *spread)

    return result(*arguments), generate


@intrinsic
def load(typing, array, position):
    def generate(context, builder, *call):
        return builder.load(_address(context, builder, *call), align=4)

    return (_lanes(array, types.intp), generate) if _is_floats(array) else None


@intrinsic
def store(typing, array, position, value):
    def generate(context, builder, signature, arguments):
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, types.intp, _lanes), generate) if _is_floats(array) else None


@intrinsic
def prefetch(typing, array, position):
    def generate(context, builder, *call):
        address = builder.bitcast(_address(context, builder, *call), cgutils.voidptr_t)
        read, keep, data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, keep, data])

    return (types.void(array, types.intp), generate) if array.layout == "C" else None


@inlined
def prefetch_row(table, row):
    for lane in range(0, table.shape[1], LANES):
        prefetch(table, row * table.shape[1] + lane)


@intrinsic
def splat(typing, x):
    return _lanewise(_lanes, [x], lambda builder, x: x)


@intrinsic
def sqrt(typing, x):
    return _lanewise(_lanes, [x], lambda builder, x: _call(builder, "llvm.sqrt.v16f32", _FLOATS, [x]))


@intrinsic
def total(typing, x):
    def emit(builder, x):
        return _call(builder, "llvm.vector.reduce.fadd.v16f32", ir.FloatType(), [ir.FloatType()(-0.0), x])

    return _lanewise(types.float32, [x], emit)


@intrinsic
def if_greater(typing, x, y, then, otherwise):
    def emit(builder, x, y, then, otherwise):
        return builder.select(builder.fcmp_ordered(">", x, y), then, otherwise)

    return _lanewise(_lanes, [x, y, then, otherwise], emit)


def _any(comparison):
    @intrinsic
    def holds_in_any_lane(typing, x, y):
        def emit(builder, x, y):
            bits = builder.bitcast(builder.fcmp_ordered(comparison, x, y), ir.IntType(LANES))
            return builder.icmp_unsigned("!=", bits, bits.type(0))

        return _lanewise(types.boolean, [x, y], emit)

    return holds_in_any_lane


any_greater, any_at_least = _any(">"), _any(">=")


@intrinsic
def _floor(typing, x):
    return _lanewise(_lanes, [x], lambda builder, x: _call(builder, "llvm.floor.v16f32", _FLOATS, [x]))


@intrinsic
def _power_of_two(typing, whole):
    def emit(builder, whole):
        exponent = builder.add(builder.fptosi(whole, _INTEGERS), ir.Constant(_INTEGERS, [127] * LANES))
        return builder.bitcast(builder.shl(exponent, ir.Constant(_INTEGERS, [23] * LANES)), _FLOATS)

    return _lanewise(_lanes, [whole], emit)


def _define(symbol, instruction):
    @intrinsic
    def apply(typing, x, y):
        return _lanewise(
            _lanes, [x, y], lambda builder, *xy: getattr(builder, instruction)(*xy, flags=["contract"])
        )

    @overload(symbol)
    def resolve(x, y):
        return (lambda x, y: apply(x, y)) if _lanes in (x, y) else None


for _symbol, _instruction in [
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.isub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
]:
    _define(_symbol, _instruction)


@inlined
def larger(x, y):
    """The lanewise maximum; a NaN in x stays."""
    return if_greater(y, x, y, x)


@inlined
def exp(x):
    """e^x to float32 precision, held within e^±80: 2^n times a Taylor series in the remainder."""
    x = if_greater(x, 80.0, 80.0, larger(x, -80.0))
    whole = _floor(x * 1.4426950409 + 0.5)
    rest = x - whole * 0.693359375 + whole * 2.12194440e-4
    series = 1 / 6 + rest * (1 / 24 + rest * (1 / 120 + rest * (1 / 720)))
    return _power_of_two(whole) * (1.0 + rest * (1.0 + rest * (0.5 + rest * series)))
