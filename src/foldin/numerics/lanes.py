"""Sixteen float32 values as one number, for use inside kernels.

LLVM's vectoriser leaves loops of 16 to 64 steps mostly scalar, and those are the lengths of
factor vectors. These operations lower to whatever vector width the processor has.
"""

import operator
from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


def padded(width: int) -> int:
    """The row length that holds `width` values in whole vectors."""
    return max(1, -(-width // LANES)) * LANES


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _VECTOR)


def _is_table(array: Any, dtype: Any = types.float32) -> bool:
    return isinstance(array, types.Array) and array.dtype == dtype and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    ]
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(LANES - 1))]
        cgutils.get_item_pointer(context, builder, array_type, array, last, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(
        first, ir.VectorType(context.get_data_type(array_type.dtype), LANES).as_pointer()
    )


def _mask(order: Iterable[int]) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), LANES), list(order))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _mask(order))


def _load(_: Any, array: Any, index: Any) -> Any:
    """`load(array, (row, column))`: sixteen values from there on, of float32 or int8."""
    narrow = _is_table(array, types.int8)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, signature, arguments), align=1)
        return builder.sitofp(values, _VECTOR) if narrow else values

    return (_lanes(array, index), build) if narrow or _is_table(array) else None


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`store(array, (row, column), vector)`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, index, _lanes), build) if _is_table(array) else None


def _splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        single = context.cast(builder, arguments[0], signature.args[0], types.float32)
        vector = builder.insert_element(_VECTOR(ir.Undefined), single, ir.IntType(32)(0))
        return _shuffled(builder, vector, [0] * LANES)

    return _lanes(number), build


def _total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, added in a fixed order."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for step in (8, 4, 2, 1):
            sums = builder.fadd(sums, _shuffled(builder, sums, [k ^ step for k in range(LANES)]))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(_lanes), build


def _paired(_: Any, left: Any, right: Any) -> Any:
    """The sums of neighbouring lanes: eight from `left`, then eight from `right`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        evens, odds = (
            builder.shuffle_vector(*arguments, _mask(range(k, 2 * LANES, 2))) for k in (0, 1)
        )
        return builder.fadd(evens, odds)

    return _lanes(_lanes, _lanes), build


def _positive(_: Any, vector: Any) -> Any:
    """Each lane, or zero if it is below that."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = _VECTOR(None)
        return builder.select(builder.fcmp_ordered(">", arguments[0], zero), arguments[0], zero)

    return _lanes(_lanes), build


def _rough_log(_: Any, vector: Any) -> Any:
    """log₂ of each positive lane, read from its bits: exact at powers of two, straight between."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], _INTEGERS)
        above_one = builder.sitofp(builder.sub(bits, _mask([127 << 23] * LANES)), _VECTOR)
        return builder.fmul(above_one, _VECTOR([2.0**-23] * LANES))

    return _lanes(_lanes), build


def _lane_of(_: Any, array: Any, index: Any, number: Any) -> Any:
    """`lane_of(array, (row, column), number)`: its first place among sixteen int32, or 16."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        held = builder.load(builder.bitcast(address, _INTEGERS.as_pointer()), align=4)
        single = context.cast(builder, arguments[2], signature.args[2], types.int32)
        wanted = builder.insert_element(_INTEGERS(ir.Undefined), single, ir.IntType(32)(0))
        equal = builder.icmp_signed("==", held, _shuffled(builder, wanted, [0] * LANES))
        first = builder.cttz(builder.bitcast(equal, ir.IntType(LANES)), ir.IntType(1)(0))
        return builder.zext(first, ir.IntType(64))

    return types.int64(array, index, number), build


class _StartsType(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("LaneStarts", types.intp)


@register_model(_StartsType)
class _StartsModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, front_type: Any) -> None:
        members = [("next", types.EphemeralPointer(types.intp)), ("width", types.intp)]
        super().__init__(manager, front_type, members)


def _lane_starts(_: Any, width: Any) -> Any:
    """`range(0, width, LANES)`, which LLVM would unroll eight times over, for its one or two steps.

    On some processors that takes a fifth of the time to compile.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        starts = context.make_helper(builder, signature.return_type)
        starts.width = arguments[0]
        starts.next = cgutils.alloca_once_value(builder, starts.width.type(0))
        return starts._getvalue()

    return _StartsType()(types.intp), build


def _next_start(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    starts = context.make_helper(builder, signature.args[0], arguments[0])
    start = builder.load(starts.next)
    result.set_valid(builder.icmp_signed("<", start, starts.width))
    result.yield_(start)
    # Passed through an empty piece of assembly, the step is one that LLVM cannot count.
    following = builder.add(start, start.type(LANES))
    unchanged = ir.FunctionType(start.type, [start.type])
    following = builder.asm(unchanged, "", "=r,0", [following], side_effect=False)
    following.attributes.add("readnone")
    builder.assume(builder.icmp_signed(">=", following, start.type(0)))
    builder.store(following, starts.next)


def _define(symbol: Any, instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _lanes if left == right == _lanes else None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=("contract",))

    type_callable(symbol)(lambda _: typer)
    lower_builtin(symbol, _lanes, _lanes)(build)


load, store, splat, total, paired = map(intrinsic, (_load, _store, _splat, _total, _paired))
positive, rough_log, lane_of = map(intrinsic, (_positive, _rough_log, _lane_of))
lane_starts = intrinsic(_lane_starts)
lower_builtin("iternext", _StartsType)(iternext_impl(RefType.UNTRACKED)(_next_start))
_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
