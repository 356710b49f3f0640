"""Sixteen float32 values as one number, for use inside kernels.

LLVM's vectoriser leaves loops of 16 to 64 steps mostly scalar, and those are the lengths of
factor vectors. These operations lower to whatever vector width the processor has.
"""

import operator
from collections.abc import Iterable
from itertools import batched
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_BYTES = ir.IntType(8).as_pointer()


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


def _is_narrow(array: Any) -> bool:
    return _is_table(array, types.int8) or _is_table(array, types.int16)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, size: int = LANES) -> Any:
    """Of the place that an intrinsic's first two arguments name."""
    array_type, index_type = signature.args[:2]
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    ]
    return _address_of(context, builder, array_type, arguments[0], index, size)


def _address_of(context: Any, builder: Any, kind: Any, value: Any, index: Any, size: int) -> Any:
    """Of `size` values that are about to be read or written."""
    array = context.make_array(kind)(context, builder, value)
    if context.enable_boundscheck and size:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(size - 1))]
        cgutils.get_item_pointer(context, builder, kind, array, last, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    vector = ir.VectorType(context.get_data_type(kind.dtype), max(size, 1))
    return builder.bitcast(first, vector.as_pointer())


def _mask(order: Iterable[int]) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), LANES), list(order))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _mask(order))


def _load(_: Any, array: Any, index: Any) -> Any:
    """`load(array, (row, column))`: sixteen values from there on, of float32, int8 or int16."""
    narrow = _is_narrow(array)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, signature, arguments), align=1)
        return builder.sitofp(values, _VECTOR) if narrow else values

    return (_lanes(array, index), build) if narrow or _is_table(array) else None


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`store(array, (row, column), vector)`. Into int8 or int16 it rounds, and each must fit."""
    narrow = _is_narrow(array)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, address = arguments[2], _address(context, builder, signature, arguments)
        if narrow:
            kind = ir.FunctionType(_VECTOR, [_VECTOR])
            rint = cgutils.get_or_insert_function(builder.module, kind, f"llvm.rint.v{LANES}f32")
            whole = builder.fptosi(builder.call(rint, [values]), _INTEGERS)
            values = builder.trunc(whole, ir.VectorType(ir.IntType(array.dtype.bitwidth), LANES))
        builder.store(values, address, align=1)

    return (types.void(array, index, _lanes), build) if narrow or _is_table(array) else None


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, (row, column))`: start to bring that place into the cache, and go on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments, 0), _BYTES)
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])  # read, keep, data

    return types.void(array, index), build


def _byte_products(_: Any, table: Any, rows: Any, first: Any, vector: Any, out: Any) -> Any:
    """out[k] = table[rows[k]] · vector, for eight k from `first` on. They are int8 and int16."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, half = ir.IntType(64), LANES // 2
        sums_kind = ir.VectorType(ir.IntType(32), half)

        def address(which: int, *index: Any, size: int = LANES) -> Any:
            return _address_of(
                context, builder, signature.args[which], arguments[which], list(index), size
            )

        def widened(which: int, *index: Any) -> Any:
            return builder.sext(builder.load(address(which, *index), align=1), _INTEGERS)

        def pairs(left: Any, right: Any, evens: list[int]) -> Any:
            masks = (ir.Constant(sums_kind, [k + odd for k in evens]) for odd in (0, 1))
            return builder.add(*(builder.shuffle_vector(left, right, mask) for mask in masks))

        chosen = builder.load(address(1, arguments[2], size=half), align=4)
        chosen = [builder.zext(builder.extract_element(chosen, word(k)), word) for k in range(half)]
        sums = [cgutils.alloca_once_value(builder, sums_kind(None)) for _ in chosen]
        width = builder.extract_value(
            context.make_array(table)(context, builder, arguments[0]).shape, 1
        )
        start = cgutils.alloca_once_value(builder, word(0))
        step, done = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(step)
        builder.position_at_end(step)
        lane = builder.load(start)
        part = widened(3, lane)
        for row, summed in zip(chosen, sums, strict=True):
            terms = builder.mul(widened(0, row, lane), part)  # with `pairs`, one instruction
            added = pairs(terms, terms, list(range(0, LANES, 2)))
            builder.store(builder.add(builder.load(summed), added), summed)
        following = _following(builder, lane)
        builder.store(following, start)
        builder.cbranch(builder.icmp_signed("<", following, width), step, done)
        builder.position_at_end(done)
        # Within each half of a register first, since crossing halves is slow.
        level = [builder.load(summed) for summed in sums]
        while len(level) > 2:
            level = [
                pairs(*two, [0, 2, 8, 10, 4, 6, 12, 14]) for two in batched(level, 2, strict=True)
            ]
        masks = (
            ir.Constant(sums_kind, [k + j for k in (0, 1, 2, 3, 8, 9, 10, 11)]) for j in (0, 4)
        )
        whole = builder.add(*(builder.shuffle_vector(*level, mask) for mask in masks))
        floats = builder.sitofp(whole, ir.VectorType(ir.FloatType(), half))
        builder.store(floats, address(4, arguments[2], size=half), align=4)

    dtypes = types.int8, types.int32, types.int16, types.float32
    fitting = all(map(_is_table, (table, rows, vector, out), dtypes, strict=True))
    return (types.void(table, rows, types.intp, vector, out), build) if fitting else None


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


def _at_least(_: Any, left: Any, right: Any) -> Any:
    """A number whose bit k says whether left ≥ right in lane k."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *arguments), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_lanes, _lanes), build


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
    builder.store(_following(builder, start), starts.next)


def _following(builder: Any, start: Any) -> Any:
    """Passed through an empty piece of assembly, the step is one that LLVM cannot count."""
    following = builder.add(start, start.type(LANES))
    unchanged = ir.FunctionType(start.type, [start.type])
    following = builder.asm(unchanged, "", "=r,0", [following], side_effect=False)
    following.attributes.add("readnone")
    builder.assume(builder.icmp_signed(">=", following, start.type(0)))
    return following


def _define(symbol: Any, instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _lanes if left == right == _lanes else None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=("contract",))

    type_callable(symbol)(lambda _: typer)
    lower_builtin(symbol, _lanes, _lanes)(build)


load, store, splat, total, paired = map(intrinsic, (_load, _store, _splat, _total, _paired))
positive, rough_log, lane_of = map(intrinsic, (_positive, _rough_log, _lane_of))
at_least, prefetch, byte_products = map(intrinsic, (_at_least, _prefetch, _byte_products))
lane_starts = intrinsic(_lane_starts)
lower_builtin("iternext", _StartsType)(iternext_impl(RefType.UNTRACKED)(_next_start))
_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
