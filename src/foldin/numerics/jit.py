"""How loops are compiled, cached and called.

A kernel takes arrays, numbers and named tuples of them. It returns numbers or nothing, never an
array. Unless it says `allocates`, it is compiled without reference counts, so passing it twenty
arrays costs about as much as passing one; its caller then provides any scratch space.
"""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import event

from foldin import progress

_P = ParamSpec("_P")
_R = TypeVar("_R")

as_index = cast(Callable[[Any], int], np.int64)
"""Widens a row number inside a kernel: each integer type would compile its callee again."""

# Not `fastmath=True`: that assumes there is no NaN or infinity, and the store uses both.
_FAST_MATH = {"reassoc", "contract", "nsz"}
_CACHE = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("foldin", appauthor=False))


def kernel(
    *,
    allocates: bool = False,
    brief: bool = False,
    inline: bool = False,
    inner: bool = False,
    pasted: bool = False,
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Compile a function on first use, and keep the machine code on disk.

    `brief` keeps the GIL: for calls of a microsecond, giving it up costs more than it frees.
    `inner` is for one that only other kernels call: with no Python entry, it compiles sooner.
    `pasted` is for a thin one over a large callee, which each level of calls would compile again.
    """

    def compiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
        dispatcher = numba.njit(
            nogil=not brief,
            fastmath=_FAST_MATH,
            error_model="numpy",
            forceinline=inline,
            inline="always" if pasted else "never",
            no_cfunc_wrapper=True,
            no_cpython_wrapper=inner,
            _nrt=allocates,
        )(function)
        _cache_on_disk(dispatcher, _fingerprint(function.__module__))
        return cast(Callable[_P, _R], dispatcher)

    return compiled


def bind(function: Any, *leading: Any, then: tuple[Any, ...] = ()) -> Callable[..., Any]:
    """Fix a kernel's leading arguments, and skip Numba's type lookup on every later call.

    `then` holds an example of each later argument. Their types are not checked again, so an
    array among them must always have the same dtype and be contiguous.
    """
    signature = tuple(numba.typeof(argument) for argument in (*leading, *then))
    return functools.partial(function.compile(signature), *leading)


def _cache_on_disk(dispatcher: Any, fingerprint: str) -> None:
    # Numba reads the setting once, here. Where no folder is writable, each run compiles afresh.
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_CACHE / fingerprint)
    try:
        with suppress(RuntimeError):
            dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = usual


@functools.cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module and of those whose code can be compiled into its kernels.

    Numba's own cache misses an edit to a callee in another file.
    """
    module = sys.modules[module_name]
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    digest.update(str(numba.config.BOUNDSCHECK).encode())
    homes = {
        each.__name__ if inspect.ismodule(each) else getattr(each, "__module__", None)
        for each in vars(module).values()
    }
    for home in sorted(h for h in homes if isinstance(h, str) and h.startswith("foldin.")):
        if home != module_name:
            digest.update(_fingerprint(home).encode())
    return digest.hexdigest()[:16]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        progress.report(progress.COMPILING)

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileNotice())
