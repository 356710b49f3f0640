"""Many arrays as one kernel argument.

Numba takes some 15 ns to receive each array, which adds up to most of a one-rating step. A
`Packed` is laid out once, and costs the same to pass whatever it holds.
"""

import zlib
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing import signature
from numba.extending import NativeValue, intrinsic, models, register_model, typeof_impl, unbox

_WORD = ir.IntType(64)


class Packed(int):
    """The address of a table of arrays' addresses and shapes. It keeps the arrays alive."""

    kind: Any
    _held: tuple[Any, ...]


def pack(*values: Any) -> Packed:
    """Contiguous arrays, ints, floats and tuples of them. Pass it to a kernel by `bind`."""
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


class _PackedType(types.Type):  # type: ignore[misc]
    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(f"Packed({zlib.crc32(str(contents).encode()):x})")

    @property
    def key(self) -> Any:
        return self.contents


@register_model(_PackedType)
class _PackedModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _WORD.as_pointer())


def _receive(_: Any, packed: Any, c: Any) -> Any:
    return NativeValue(c.builder.bitcast(c.pyapi.long_as_voidptr(packed), _WORD.as_pointer()))


def _unpacked(_: Any, packed: Any) -> Any:
    """The values that were packed, as a tuple."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        words = (builder.load(builder.gep(arguments[0], [_WORD(k)])) for k in count())

        def rebuilt(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [rebuilt(part) for part in kind])
            if not isinstance(kind, types.Array):
                return builder.bitcast(next(words), context.get_value_type(kind))
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(next(words), array.data.type)
            shape = list(islice(words, kind.ndim))
            strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
            for length in shape[:0:-1]:
                strides.insert(0, builder.mul(strides[0], length))
            layout = {"shape": shape, "strides": strides, "itemsize": strides[-1]}
            context.populate_array(array, data=data, **layout, meminfo=None)
            return array._getvalue()

        return rebuilt(packed.contents)

    return signature(packed.contents, packed), build


typeof_impl.register(Packed)(lambda packed, _: packed.kind)
unbox(_PackedType)(_receive)
unpacked = intrinsic(_unpacked)
