"""Named tuples of arrays that a kernel takes as one pointer.

numba passes a tuple field by field, and an array as seven or more numbers, so that each call within the fit would hand
over some hundreds of arguments. That is slow to run, and much slower to compile. A ``Struct`` is passed by its address
instead.

In a kernel, a struct has the fields of its tuple. Each array is a *span*, which is no more than a pointer and a shape.
A span has ``len``, indices, and slices of its first axis. Indices are not checked, and cannot be negative.
"""

import hashlib
import operator
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature, templates
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

_WORD = ir.IntType(64)
_ADDRESS = ir.IntType(8).as_pointer()


class Struct:
    """A named tuple, laid out for kernels. It holds contiguous arrays, integers, floats, and other named tuples.

    The arrays are shared with the tuple, which is kept as ``fields``. Its other values are copied.
    """

    address: int
    _numba_type_: "_StructType"  # numba looks for this name

    def __init__(self, fields: Any) -> None:
        self.fields, self._nested = fields, []
        words: list[int] = []
        kinds: list[Any] = []
        for value in fields:
            if isinstance(value, np.ndarray):
                if not value.flags.c_contiguous:
                    raise ValueError(f"an array of {type(fields).__name__} is not contiguous")
                words += value.ctypes.data, *value.shape
                kinds.append((value.dtype, value.ndim))
            elif isinstance(value, tuple):
                self._nested.append(nested := Struct(value))
                words.append(nested.address)
                kinds.append(nested._numba_type_)
            elif isinstance(value, float):
                words.append(np.float64(value).view(np.int64).item())
                kinds.append(types.float64)
            else:
                words.append(operator.index(value))
                kinds.append(types.int64)
        self._words = np.array(words, np.int64)
        self.address = self._words.ctypes.data
        self._numba_type_ = _struct_type(type(fields).__name__, fields._fields, tuple(kinds))

    def __setitem__(self, name: str, number: int) -> None:
        """Change the integer that kernels see in a field. None of them may be running on this struct."""
        self._words[self._numba_type_.offsets[name]] = number

    def type_of(self, name: str) -> Any:
        """numba's type for a field."""
        return self._numba_type_.members[name]

    def __reduce__(self) -> Any:
        raise TypeError("a Struct holds addresses, which mean nothing in another process")


class Span(types.Type):
    """numba's type for an array in a struct."""

    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"Span{ndim}_{_digest(dtype)}")


class _StructType(types.Type):
    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.members = members
        sizes = [1 + getattr(kind, "ndim", 0) for kind in members.values()]
        self.offsets = {member: sum(sizes[:place]) for place, member in enumerate(members)}
        super().__init__(f"{name}_{_digest(members)}")


def _digest(description: object) -> str:
    """numba tells types apart by their names, and writes those into the name of every function."""
    return hashlib.sha256(str(description).encode()).hexdigest()[:12]


@cache
def _struct_type(name: str, fields: tuple[str, ...], kinds: tuple[Any, ...]) -> _StructType:
    members = (Span(numba.from_dtype(kind[0]), kind[1]) if isinstance(kind, tuple) else kind for kind in kinds)
    return _StructType(name, dict(zip(fields, members, strict=True)))


@register_model(_StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _StructType) -> None:
        super().__init__(manager, numba_type, _ADDRESS)


@register_model(Span)
class _SpanModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Span) -> None:
        super().__init__(manager, numba_type, ir.LiteralStructType([_ADDRESS, *[_WORD] * numba_type.ndim]))


@unbox(_StructType)
def _unbox(numba_type: _StructType, struct: Any, unboxer: Any) -> NativeValue:
    number = unboxer.pyapi.object_getattr_string(struct, "address")
    address = unboxer.pyapi.long_as_voidptr(number)
    unboxer.pyapi.decref(number)
    return NativeValue(address)


@templates.infer_getattr
class _StructFields(templates.AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:  # type: ignore[override]
        return struct.members.get(name)


@lower_getattr_generic(_StructType)
def _read_field(context: Any, builder: Any, struct: _StructType, address: Any, name: str) -> Any:
    kind, offset = context.get_value_type(struct.members[name]), _WORD(8 * struct.offsets[name])
    field = builder.load(builder.bitcast(builder.gep(address, [offset]), kind.as_pointer()))
    # No kernel writes to a field. The compiler, once it knows that, reads it before a loop and not in every round.
    field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return field


def first_element(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """For the code of an intrinsic: the pointer to the data of a span, or of one of numba's own arrays."""
    if not isinstance(kind, Span):
        return context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.extract_value(array, 0), context.get_data_type(kind.dtype).as_pointer())


def _shape(builder: Any, kind: Span, span: Any) -> list[Any]:
    return [builder.extract_value(span, 1 + axis) for axis in range(kind.ndim)]


def _size(builder: Any, kind: Span, span: Any) -> Any:
    size, *others = _shape(builder, kind, span)
    for length in others:
        size = builder.mul(size, length)
    return size


def _pointer_to(context: Any, builder: Any, kind: Span, span: Any, indices: list[Any]) -> Any:
    """Where the element or the row with these first indices begins."""
    offset = indices[0]
    for axis in range(1, kind.ndim):
        offset = builder.mul(offset, builder.extract_value(span, 1 + axis))
        offset = builder.add(offset, indices[axis]) if axis < len(indices) else offset
    return builder.gep(first_element(context, builder, kind, span), [offset], inbounds=True)


def _indexed(kind: Any, index: Any) -> tuple[Any, Any] | None:
    """The type that the index is cast to, and the type of what it selects."""
    if not isinstance(kind, Span):
        return None
    if isinstance(index, types.SliceType):
        return types.slice2_type, kind
    is_tuple = isinstance(index, types.BaseTuple)
    rest = kind.ndim - (len(index) if is_tuple else 1)
    cast = types.UniTuple(types.int64, len(index)) if is_tuple else types.int64
    return cast, Span(kind.dtype, rest) if rest else kind.dtype


@templates.infer_global(operator.getitem)
class _GetItem(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        found = _indexed(*arguments)
        return found and signature(found[1], arguments[0], found[0])


@templates.infer_global(operator.setitem)
class _SetItem(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        found = _indexed(*arguments[:2])
        return found and signature(types.none, arguments[0], *found)


@templates.infer_global(len)
class _Length(templates.AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        return signature(types.int64, *arguments) if isinstance(arguments[0], Span) else None


def _indices(builder: Any, kind: Any, index: Any) -> list[Any]:
    return cgutils.unpack_tuple(builder, index) if isinstance(kind, types.UniTuple) else [index]


def _span_of(builder: Any, pointer: Any, shape: list[Any]) -> Any:
    return cgutils.make_anonymous_struct(builder, [builder.bitcast(pointer, _ADDRESS), *shape])


@lower_builtin(operator.getitem, Span, types.Integer)
@lower_builtin(operator.getitem, Span, types.UniTuple)
def _get_item(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
    kind, indices = typed.args[0], _indices(builder, typed.args[1], arguments[1])
    pointer = _pointer_to(context, builder, kind, arguments[0], indices)
    if len(indices) == kind.ndim:
        return context.unpack_value(builder, kind.dtype, pointer)
    return _span_of(builder, pointer, _shape(builder, kind, arguments[0])[len(indices) :])


@lower_builtin(operator.getitem, Span, types.SliceType)
def _get_slice(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
    length, *others = _shape(builder, typed.args[0], arguments[0])
    start, stop = (builder.extract_value(arguments[1], place) for place in range(2))
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    pointer = _pointer_to(context, builder, typed.args[0], arguments[0], [start])
    return _span_of(builder, pointer, [builder.sub(stop, start), *others])


@lower_builtin(operator.setitem, Span, types.Integer, types.Any)
@lower_builtin(operator.setitem, Span, types.UniTuple, types.Any)
def _set_item(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
    kind, indices = typed.args[0], _indices(builder, typed.args[1], arguments[1])
    context.pack_value(builder, kind.dtype, arguments[2], _pointer_to(context, builder, kind, arguments[0], indices))
    return context.get_dummy_value()


@lower_builtin(len, Span)
def _length(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


def _bytes(context: Any, builder: Any, kind: Span, span: Any) -> Any:
    return builder.mul(_size(builder, kind, span), _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype))))


@intrinsic
def _copy(typing_context: Any, source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
        origin, destination = (builder.extract_value(span, 0) for span in arguments)
        cgutils.raw_memcpy(builder, destination, origin, _bytes(context, builder, source, arguments[0]), 1)
        return context.get_dummy_value()

    return (types.none(source, target), emit) if isinstance(source, Span) and source == target else None


@intrinsic
def _clear(typing_context: Any, span: Any) -> Any:
    def emit(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
        size = _bytes(context, builder, span, arguments[0])
        cgutils.memset(builder, builder.extract_value(arguments[0], 0), size, 0)
        return context.get_dummy_value()

    return (types.none(span), emit) if isinstance(span, Span) else None


copy: Any = _copy
"""In a kernel, ``copy(source, target)`` writes all of one span to the start of another."""
clear: Any = _clear
"""In a kernel, ``clear(span)`` fills a span with zeros."""
