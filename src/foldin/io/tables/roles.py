"""Which column of a table of ratings is the user, the item, the rating and the time."""

from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from foldin.data.values import LATEST_TIME, clean_number
from foldin.errors import InputError, shown
from foldin.io.tables import dates, names
from foldin.io.tables.options import ReadOptions, option
from foldin.io.tables.table import Chunk, Names, Table

_EPOCH_FROM = 1e8  # 1973: any real time, and no real rating
_MOST_LISTED = 12


class Roles(NamedTuple):
    user: int
    item: int
    rating: int | None
    timestamp: int | None


def listed(column_names: Names, width: int) -> str:
    if column_names is None:
        return f"It has no header, and {width} column{'s' * (width != 1)}"
    more = f" and {width - _MOST_LISTED:,} more" if width > _MOST_LISTED else ""
    return f"Its columns are {', '.join(shown(n, 30) for n in column_names[:_MOST_LISTED])}{more}"


def position(column: str | int, column_names: Names, width: int, table: str) -> int:
    """Find a column that the user gave by name or by number."""
    if isinstance(column, str):
        for form in (str.strip, names.plain):
            found = [at for at, name in enumerate(column_names or ()) if form(name) == form(column)]
            if len(found) == 1:
                return found[0]
            if found:
                raise InputError(f"{table} has several columns {shown(column)}: give a number.")
    number = (
        int(column)
        if isinstance(column, str) and column.isdecimal() and len(column) < 9
        else column
    )
    if isinstance(number, int) and 1 <= number <= width:
        return number - 1
    raise InputError(f"{table} has no column {shown(column)}. {listed(column_names, width)}.")


def choose_roles(chunk: Chunk, table: Table, options: ReadOptions) -> Roles:
    if chunk.names is None:
        return _by_position(chunk, table.name, options)
    roles = _by_name(chunk.names, table.name, options)
    if roles.rating is None and not options.clicks:
        for at, name in enumerate(chunk.names):
            idle = (at == 0 and names.is_row_number(name)) or (not name and not chunk.head(at))
            if at not in roles and not idle:
                raise InputError(
                    f"{table.name} has no column that is known as a rating. "
                    f"{listed(chunk.names, chunk.width)}. Name the rating with {option('rating')}, "
                    f"or read clicks or purchases with {option('clicks=True')}."
                )
    return roles


@lru_cache(maxsize=64)
def describe(roles: Roles, column_names: Names) -> str:
    taken = [
        f"{role} = " + (shown(column_names[at]) if column_names else f"column {at + 1}")
        for role, at in zip(("user", "item", "rating", "time"), roles, strict=True)
        if at is not None
    ]
    clicks = " With no rating, each row counts as a click." if roles.rating is None else ""
    return f"{'Columns' if column_names else 'No header'}: {', '.join(taken)}.{clicks}"


def _given(column_names: Names, width: int, table: str, options: ReadOptions) -> dict[str, int]:
    given = {
        role: position(column, column_names, width, table)
        for role in Roles._fields
        if (column := getattr(options, role)) is not None
    }
    if len(set(given.values())) < len(given):
        raise InputError(f"One column cannot have two roles. {listed(column_names, width)}.")
    return given


def _roles(chosen: dict[str, int], options: ReadOptions) -> Roles:
    rating = None if options.clicks else chosen.get("rating")
    return Roles(chosen["user"], chosen["item"], rating, chosen.get("timestamp"))


@lru_cache(maxsize=64)
def _by_name(column_names: tuple[str, ...], table: str, options: ReadOptions) -> Roles:
    columns = listed(column_names, len(column_names))
    chosen = _given(column_names, len(column_names), table, options)
    for role in Roles._fields:
        if role in chosen or (role == "rating" and options.clicks):
            continue
        free = tuple("" if at in chosen.values() else name for at, name in enumerate(column_names))
        found = names.best(free, role)
        if len(found) > 1:
            rivals = " or ".join(f"{shown(free[at])} (column {at + 1})" for at in found[:4])
            raise InputError(f"{table}: The {role} could be {rivals}. Choose with {option(role)}.")
        if found:
            chosen[role] = found[0]
    if missing := [side for side in ("user", "item") if side not in chosen]:
        unnamed = missing + ["rating"] * ("rating" not in chosen and not options.clicks)
        wide = f" For one column per item, give {option('wide=True')}." * ("item" in missing)
        raise InputError(
            f"{table} has no column that is known as the {' or the '.join(missing)}. {columns}. "
            f"Choose with {', '.join(map(option, unnamed))}.{wide}"
        )
    return _roles(chosen, options)


def _by_position(chunk: Chunk, table: str, options: ReadOptions) -> Roles:
    width = chunk.width
    while width > 4 and not chunk.head(width - 1):
        width -= 1
    chosen = _given(None, chunk.width, table, options)
    free = [at for at in range(width) if at not in chosen.values()]
    if width > 4 and not chosen:
        raise InputError(
            f"{table} has no header and {width} columns. Choose them by number with "
            f"{option('user')}, {option('item')} and {option('rating')}, "
            f"or give {option('wide=True')} for one column per item."
        )
    for side in ("user", "item"):
        if side not in chosen and not free:
            raise InputError(
                f"{table} needs a column of users and one of items, but has only one. "
                f"If it has more, name what is between them with {option('separator')}."
            )
        chosen[side] = chosen[side] if side in chosen else free.pop(0)
    if "rating" not in chosen and free:
        head = chunk.head(free[0])
        if len(free) == 1 and "timestamp" not in chosen and _mostly(_is_date, head):
            return _roles(chosen | {"timestamp": free[0]}, options)
        if not _mostly(_is_epoch, head):
            chosen["rating"] = free.pop(0)
        elif not options.clicks:
            raise InputError(
                f"{table} has no header, and column {free[0] + 1} looks like times, not ratings. "
                f"Say which it is with {option('timestamp')} or {option('rating')}."
            )
    if "timestamp" not in chosen and free and width <= 4 and free[0] > max(chosen.values()):
        chosen["timestamp"] = free[0]
    return _roles(chosen, options)


def _mostly(test: Callable[[Any], bool], head: list[Any]) -> bool:
    return 2 * sum(map(test, head)) > len(head)


def _is_date(cell: Any) -> bool:
    if isinstance(cell, str):
        return dates.readings(cell) != dates.NO_READING
    return isinstance(cell, date | np.datetime64)


def _is_epoch(cell: Any) -> bool:
    try:
        return clean_number(cell, "time", LATEST_TIME) >= _EPOCH_FROM
    except InputError:
        return False
