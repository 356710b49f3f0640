"""Numba's compiler, less the work that our kernels do not need. It shortens the first run.

Numba optimises each function three times, and makes machine code for it, before its caller
takes it in and does all that again. Here only a kernel that Python calls is optimised and
compiled, once, with all its callees. Should Numba rename a method, its usual one simply runs.
"""

from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from foldin.numerics.cache import DiskCache


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout


class _InnerLibrary(_EntryLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # callers get a copy, with the functions in it
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class _Pipeline(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        kind = _InnerLibrary if state.flags.no_cpython_wrapper else _EntryLibrary
        state.library = kind(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        return super().compile_extra(function)


class _Inner(CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels call it."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_Pipeline)
        self._cache = DiskCache(function, "inner" if options["no_cpython_wrapper"] else "entry")

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """A constant argument, or a counter's first value, must not compile a form of its own."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


class Kernel(_Inner):
    """A kernel as Python calls it."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._inner = _Inner(function, options | {"no_cpython_wrapper": True})
        super().__init__(function, options | {"no_cpython_wrapper": False})

    @property
    def _numba_type_(self) -> Any:
        return self._inner._numba_type_
