"""Array types, and growth."""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
U32 = NDArray[np.uint32]
Mask = NDArray[np.bool_]
Array = NDArray[Any]
Arrays = dict[str, Array]

_CACHE_LINE = 64
_wholes: dict[int, Array] = {}  # by the id of the part that `zeros_with_room` gave out


def zeros[Scalar: np.generic](
    shape: tuple[int, ...], dtype: type[Scalar] | np.dtype[Scalar]
) -> NDArray[Scalar]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % _CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


def zeros_with_room[Scalar: np.generic](
    shape: tuple[int, ...], dtype: np.dtype[Scalar]
) -> NDArray[Scalar]:
    """Zeros that `grown` can lengthen once without a copy: for arrays that change hands."""
    if not shape:
        return zeros(shape, dtype)
    whole = zeros((roomy(shape[0]), *shape[1:]), dtype)
    part = whole[: shape[0]]
    _wholes[id(part)] = whole
    weakref.finalize(part, _wholes.pop, id(part), None)
    return part


def grown[Scalar: np.generic](
    array: NDArray[Scalar], rows: int, fill: Any = None
) -> NDArray[Scalar]:
    """`array` with at least `rows` rows. New rows hold `fill`, or zeros that use no memory yet."""
    if len(array) >= rows:
        return array
    larger = _wholes.pop(id(array), array)[:rows]
    if len(larger) < rows:
        larger = zeros((rows, *array.shape[1:]), array.dtype)
        larger[: len(array)] = array
    if fill is not None:
        larger[len(array) :] = fill
    return larger


def roomy(needed: int) -> int:
    """A capacity with room to spare, which makes appends amortised O(1)."""
    return needed + needed // 2 + 8


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    """Nest named arrays under a name."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    """Undo `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
