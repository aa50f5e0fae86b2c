"""Dual numbers for numba: a value and its seven derivatives in one SIMD vector.

A SIMD vector is eight numbers, its *lanes*, on which the processor works at once. The sum or product of two duals
carries the derivatives along by the rules of calculus.

Code written with ``+``, ``-``, ``*``, ``value`` and ``chain`` compiles for plain floats and for duals. So the
probabilities are written once, and the fit gets their exact gradient for about the price of a second evaluation.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.structs import Span, first_element

LANES = 8  # the value, then the derivatives

Number = Any  # a float or a dual

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)
_FUSE = ("contract", "nsz")


def aligned(rows: int) -> Array:
    """An array of zeros with room for this many duals, placed so that each fills one line of the processor's cache."""
    memory = np.zeros((rows + 1) * LANES)
    skip = -(memory.ctypes.data // memory.itemsize) % LANES
    return memory[skip : skip + rows * LANES]


def padded(rows: int, columns: int) -> Array:
    """A matrix of zeros whose rows are padded to whole vectors. A vector may also reach over either of its ends."""
    vectors = rows * -(-columns // LANES)
    return aligned(vectors + 2)[LANES:-LANES].reshape(rows, -1)


class _DualType(types.Type):
    def __init__(self) -> None:
        super().__init__("Dual")


_DUAL = _DualType()


@register_model(_DualType)
class _DualModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _DualType) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _with_value(builder: Any, vector: Any, scalar: Any) -> Any:
    return builder.insert_element(vector, scalar, _INDEX(0))


def _value_everywhere(builder: Any, vector: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, LANES)(None))


def _as_duals(builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        argument if kind == _DUAL else _with_value(builder, _VECTOR(None), argument)
        for kind, argument in zip(signature.args, arguments, strict=True)
    ]


def _add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fadd(*_as_duals(builder, signature, arguments), flags=_FUSE)


def _subtract(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.fsub(*_as_duals(builder, signature, arguments), flags=_FUSE)


def _multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    left, right = _as_duals(builder, signature, arguments)
    if signature.args[1] != _DUAL:
        left, right = right, left
    product = builder.fmul(_value_everywhere(builder, left), right, flags=_FUSE)
    if signature.args != (_DUAL, _DUAL):
        return product
    slopes = _with_value(builder, left, ir.DoubleType()(0))
    return builder.fadd(product, builder.fmul(_value_everywhere(builder, right), slopes, flags=_FUSE), flags=_FUSE)


_OPERANDS = ((_DUAL, _DUAL), (_DUAL, types.float64), (types.float64, _DUAL))


def _arithmetic_typer(context: Any) -> Callable[[Any, Any], Any]:
    return lambda left, right: _DUAL if (left, right) in _OPERANDS else None


for _operator, _emit in ((operator.add, _add), (operator.sub, _subtract), (operator.mul, _multiply)):
    type_callable(_operator)(_arithmetic_typer)
    for _operands in _OPERANDS:
        lower_builtin(_operator, *_operands)(_emit)


@intrinsic
def _value(typing_context: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(arguments[0], _INDEX(0)) if number == _DUAL else arguments[0]

    return types.float64(number), emit


@intrinsic
def _chain(typing_context: Any, number: Any, result: Any, slope: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if number != _DUAL:
            return arguments[1]
        slopes = _value_everywhere(builder, _with_value(builder, _VECTOR(None), arguments[2]))
        return _with_value(builder, builder.fmul(slopes, arguments[0], flags=_FUSE), arguments[1])

    return number(number, types.float64, types.float64), emit


@intrinsic
def _zero(typing_context: Any) -> Any:
    return _DUAL(), lambda context, builder, signature, arguments: _VECTOR(None)


@intrinsic
def _variable(typing_context: Any, at: Any, lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slopes = builder.insert_element(_VECTOR(None), ir.DoubleType()(1), arguments[1])
        return _with_value(builder, slopes, arguments[0])

    return _DUAL(types.float64, types.intp), emit


@intrinsic
def _lanewise(typing_context: Any, left: Any, right: Any) -> Any:
    return _DUAL(_DUAL, _DUAL), lambda context, builder, signature, arguments: builder.fmul(*arguments, flags=_FUSE)


@intrinsic
def _sum_of_lanes(typing_context: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for distance in (4, 2, 1):
            partners = ir.VectorType(_INDEX, LANES)([lane ^ distance for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_DUAL), emit


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = first_element(context, builder, signature.args[0], arguments[0])
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


def _holds_duals(table: Any) -> bool:
    return table.dtype == types.float64 and (isinstance(table, Span) or table.layout == "C")


@intrinsic
def _load(typing_context: Any, table: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return (_DUAL(table, types.intp), emit) if _holds_duals(table) else None


@intrinsic
def _store(typing_context: Any, table: Any, row: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        duals = [arguments[2]] if number == _DUAL else cgutils.unpack_tuple(builder, arguments[2])
        for offset, dual in enumerate(duals):
            builder.store(dual, builder.gep(address, [_INDEX(offset)]), align=8)
        return context.get_dummy_value()

    is_dual = getattr(number, "dtype", number) == _DUAL
    return (types.none(table, types.intp, number), emit) if is_dual and _holds_duals(table) else None


def _lane_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = builder.bitcast(_address(context, builder, signature, arguments), ir.DoubleType().as_pointer())
    return builder.gep(row, [arguments[2]])


@intrinsic
def _load_lane(typing_context: Any, table: Any, row: Any, lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_lane_address(context, builder, signature, arguments), typ=ir.DoubleType())

    return (types.float64(table, types.intp, types.intp), emit) if _holds_duals(table) else None


value: Any = _value
"""The number without its derivatives."""
chain: Any = _chain
"""``chain(x, f, slope)`` is f(x), given the function's value and slope at x."""
zero: Any = _zero
"""``zero()`` is the dual 0."""
variable: Any = _variable
"""``variable(x, lane)`` is x, with a slope of 1 in that lane."""
lanewise: Any = _lanewise
"""``lanewise(a, b)`` multiplies two vectors lane by lane, and not as duals."""
sum_of_lanes: Any = _sum_of_lanes
"""``sum_of_lanes(a)`` adds up the eight numbers of a vector."""
load: Any = _load
"""``load(table, row)`` reads a dual from a contiguous array that holds ``LANES`` numbers for each row."""
store: Any = _store
"""``store(table, row, number)`` writes a dual to that row, or a tuple of them to the rows from there on."""
load_lane: Any = _load_lane
"""``load_lane(table, row, lane)`` reads one number of a dual."""
