"""How loops are compiled, cached and called.

A kernel takes arrays, numbers and named tuples of them. It returns numbers or nothing, never an
array. Unless it says `allocates`, it is compiled without reference counts, so passing it twenty
arrays costs about as much as passing one; its caller then provides any scratch space.
"""

import functools
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from foldin import progress
from foldin.numerics.compiler import Kernel

as_index = cast(Callable[[Any], int], np.int64)
"""Widens a row number inside a kernel: each integer type would compile its callee again."""

# Not `fastmath=True`: that assumes there is no NaN or infinity, and the store uses both.
_FAST_MATH = {"reassoc", "contract", "nsz"}


def kernel[**P, R](
    *,
    allocates: bool = False,
    brief: bool = False,
    exact: bool = False,
    inline: bool = False,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Compile a function on first use, and keep the machine code on disk.

    `brief` keeps the GIL: for calls of a microsecond, giving it up costs more than it frees.
    `exact` rounds as written: LLVM may else round one step of an unrolled loop unlike the next.
    """

    def compiled(function: Callable[P, R]) -> Callable[P, R]:
        options = {
            "nopython": True,
            "nogil": not brief,
            "fastmath": not exact and _FAST_MATH,
            "error_model": "numpy",
            "forceinline": inline,
            "no_cfunc_wrapper": True,
            "_nrt": allocates,
        }
        return cast(Callable[P, R], Kernel(function, options))

    return compiled


def bind(function: Any, *leading: Any, then: tuple[Any, ...] = ()) -> Callable[..., Any]:
    """Fix a kernel's leading arguments, and skip Numba's type lookup on every later call.

    `then` holds an example of each later argument. Their types are not checked again, so an
    array among them must always have the same dtype and be contiguous.
    """
    signature = tuple(numba.typeof(argument) for argument in (*leading, *then))
    return functools.partial(function.compile(signature), *leading)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        progress.report(progress.COMPILING)

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileNotice())
