"""Many arrays as one kernel argument.

Numba passes a named tuple by value: seven words for each array, at every call between kernels.
That is most of a one-event step, and much of the time to compile it. A `Packed` is laid out once,
and is one word whatever it holds. In a kernel, a packed named tuple has the same attributes.
"""

import functools
import zlib
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing import signature
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

_WORD = ir.IntType(64)


class Packed(int):
    """The address of a table of arrays' addresses and shapes. It keeps the arrays alive."""

    kind: Any
    _held: tuple[Any, ...]


def pack(*values: Any) -> Packed:
    """Contiguous arrays, ints, floats and tuples of them, for a kernel that calls `unpacked`."""
    return by_address(values)


def by_address(values: tuple[Any, ...]) -> Packed:
    """A named tuple, in the form in which `unpacked` gives one."""
    table = np.array(list(_words(values)), np.int64)
    packed = Packed(table.ctypes.data)
    packed.kind, packed._held = _PackedType(numba.typeof(values)), (table, values)
    return packed


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for part in value:
            yield from _words(part)
    elif isinstance(value, np.ndarray) and value.flags.c_contiguous:
        yield from (value.ctypes.data, *value.shape)
    elif type(value) in (int, float):
        yield int(np.array(value).view(np.int64))
    else:
        raise TypeError(f"cannot pack {value!r}")


@functools.cache
def _size(kind: Any) -> int:
    """In words."""
    if isinstance(kind, types.BaseTuple):
        return sum(map(_size, kind))
    return 1 + kind.ndim if isinstance(kind, types.Array) else 1


class _PackedType(types.Type):  # type: ignore[misc]
    def __init__(self, contents: Any) -> None:
        self.contents = contents
        described = f"{contents} {getattr(contents, 'fields', '')}"
        super().__init__(f"Packed({zlib.crc32(described.encode()):x})")

    @property
    def key(self) -> Any:
        return self.contents


@register_model(_PackedType)
class _PackedModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _WORD.as_pointer())


def _seen_as(kind: Any) -> Any:
    """The type that a kernel sees: named tuples stay where they are."""
    if isinstance(kind, types.BaseNamedTuple):
        return _PackedType(kind)
    if isinstance(kind, types.BaseTuple):
        return types.Tuple(list(map(_seen_as, kind)))
    return kind


def _read(context: Any, builder: Any, kind: Any, table: Any, place: int) -> Any:
    """The value of type `kind` that starts at a place in the table."""

    def word(at: int) -> Any:
        loaded = builder.load(builder.gep(table, [_WORD(at)]))
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))  # so loops hoist it
        return loaded

    if isinstance(kind, types.BaseNamedTuple):
        return builder.gep(table, [_WORD(place)])
    if isinstance(kind, types.BaseTuple):
        starts = np.cumsum([place, *map(_size, kind)]).tolist()
        parts = [_read(context, builder, part, table, starts[k]) for k, part in enumerate(kind)]
        return context.make_tuple(builder, _seen_as(kind), parts)
    if not isinstance(kind, types.Array):
        return builder.bitcast(word(place), context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(word(place), array.data.type)
    shape = [word(place + 1 + axis) for axis in range(kind.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    layout = {"shape": shape, "strides": strides, "itemsize": strides[-1]}
    context.populate_array(array, data=data, **layout, meminfo=None)
    return array._getvalue()


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _PackedType

    def generic_resolve(self, packed: Any, name: str) -> Any:
        fields = getattr(packed.contents, "fields", ())
        return _seen_as(packed.contents[fields.index(name)]) if name in fields else None


def _field(context: Any, builder: Any, packed: Any, table: Any, name: str) -> Any:
    kinds, number = list(packed.contents), packed.contents.fields.index(name)
    return _read(context, builder, kinds[number], table, sum(map(_size, kinds[:number])))


def _receive(_: Any, packed: Any, c: Any) -> Any:
    return NativeValue(c.builder.bitcast(c.pyapi.long_as_voidptr(packed), _WORD.as_pointer()))


def _unpacked(_: Any, packed: Any) -> Any:
    """The values that `pack` was given, as a tuple."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _read(context, builder, packed.contents, arguments[0], 0)

    return signature(_seen_as(packed.contents), packed), build


typeof_impl.register(Packed)(lambda packed, _: packed.kind)
unbox(_PackedType)(_receive)
lower_getattr_generic(_PackedType)(_field)
unpacked = intrinsic(_unpacked)
