"""Kernels that run one after another, with no Python between them.

A kernel that calls another by name compiles that one's code again as part of its own, whether the
call ever runs or not. A chain calls by address: it is put together at run time from the stages
that are needed, and each of those is compiled once.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from foldin.numerics.packing import Packed, pack

Stage = tuple[Any, ...]
"""A kernel `(packed, argument) -> None`, and then the values that it unpacks."""


def chain(stages: list[Stage], example: Any) -> Packed:
    """For `run_chain(chain, argument)` in a kernel, with an argument of the example's type."""
    addresses, kept = np.zeros((len(stages), 2), np.int64), []
    for row, (function, *values) in zip(addresses, stages, strict=True):
        packed = pack(*values)
        row[:] = _address(function, (packed.kind, numba.typeof(example))), packed
        kept.append(packed)
    whole = pack(addresses, example)
    whole.stages = kept  # type: ignore[attr-defined]  # they must live as long
    return whole


@cache
def _address(function: Any, signature: tuple[Any, Any]) -> int:
    with global_compiler_lock:  # a fork waits for this one, but would inherit LLVM's own as held
        function.compile(signature)
        compiled = function.overloads[signature]
        if compiled.signature.return_type != types.none:
            raise TypeError(f"the stage {function.__name__} returns a value")
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def _run_chain(_: Any, stages: Any, argument: Any) -> Any:
    """Call each stage in turn. An error in one ends the run, and is the caller's."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, calls = ir.IntType(64), context.call_conv
        table, size = (builder.load(builder.gep(arguments[0], [word(k)])) for k in range(2))
        table = builder.inttoptr(table, ir.ArrayType(word, 2).as_pointer())
        kind = calls.get_function_type(types.none, signature.args).as_pointer()
        with cgutils.for_range(builder, size) as loop:
            row = builder.load(builder.gep(table, [loop.index]))
            function = builder.inttoptr(builder.extract_value(row, 0), kind)
            given = builder.inttoptr(builder.extract_value(row, 1), word.as_pointer()), arguments[1]
            status, _ = calls.call_function(builder, function, types.none, signature.args, given)
            with cgutils.if_unlikely(builder, status.is_error):
                calls.return_status_propagate(builder, status)

    return types.void(stages, stages.contents[1]), build


run_chain = intrinsic(_run_chain)
