"""Arrays that come from a file. Compiled loops check no bounds, so these are checked first."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from foldin.numerics.arrays import Array


def checked(
    arrays: Mapping[str, Array],
    name: str,
    dtype: DTypeLike,
    *shape: int | None,
    within: tuple[float, float] | None = None,
) -> Array:
    """`arrays[name]`, or a ValueError. A size of None allows any; `within` excludes its end."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    if array.dtype != np.dtype(dtype) or not fits:
        raise ValueError(f"the array {name} has the wrong type or shape")
    if within and array.size and not within[0] <= array.min() <= array.max() < within[1]:
        raise ValueError(f"the array {name} holds a value out of range")
    return array
