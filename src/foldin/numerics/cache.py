"""Machine code on disk. A cache that is damaged or cannot be written costs only a compilation.

Numba's own cache misses an edit to a callee in another file, raises on a damaged entry, and
keeps an index that two processes can write at once. Here each compiled form is one file, named
by all that it depends on and led by its own checksum.
"""

import functools
import hashlib
import inspect
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

_DIGEST_BYTES = 32


class DiskCache(NullCache):  # type: ignore[misc]
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any], role: str) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}.{role}"
        self._fingerprint = _fingerprint(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError):
            raw = self._path(signature, context.codegen()).read_bytes()
            digest, payload = raw[:_DIGEST_BYTES], raw[_DIGEST_BYTES:]
            if hashlib.sha256(payload).digest() == digest:
                return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        payload = dumps(compiled._reduce())
        with suppress(OSError):
            path = self._path(signature, compiled.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = numba.__version__, sys.implementation.cache_tag, codegen.magic_tuple()
        key = hashlib.sha256(repr((tuple(signature), versions)).encode()).hexdigest()[:24]
        return _folder() / self._fingerprint / f"{self._name}.{key}.nbc"


def _folder() -> Path:
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR)
    try:
        folder = platformdirs.user_cache_dir("foldin", appauthor=False)
    except RuntimeError:
        folder = ""
    if not os.path.isabs(folder):  # else "~" would be a folder of whoever owns the current one
        raise FileNotFoundError("there is no home folder")
    return Path(folder)


@functools.cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module and of those whose code can be compiled into its kernels."""
    module: Any = sys.modules[module_name]
    digest = hashlib.sha256(module.__loader__.get_data(module.__file__))  # also from a zip
    digest.update(str(numba.config.BOUNDSCHECK).encode())
    # A constant is compiled in too, and does not say which module it came from.
    for name, value in vars(module).items():
        if name.isupper() and isinstance(value, int | float | np.generic | np.ndarray):
            digest.update(f"{name} {np.asarray(value).tolist()}".encode())
    homes = {
        each.__name__ if inspect.ismodule(each) else getattr(each, "__module__", None)
        for each in vars(module).values()
    }
    for home in sorted(h for h in homes if isinstance(h, str) and h.startswith("foldin.")):
        if home != module_name:
            digest.update(_fingerprint(home).encode())
    return digest.hexdigest()[:16]
