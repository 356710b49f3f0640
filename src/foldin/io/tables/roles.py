"""Which column of a table of events plays which role."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from foldin.data.kinds import RATING, default_weight, kind_key
from foldin.errors import InputError
from foldin.io.tables import names
from foldin.io.tables.bad_rows import BASKETS
from foldin.io.tables.cells.dates import ISO
from foldin.io.tables.cells.details import PRINTED_LIST
from foldin.io.tables.cells.numbers import TRUTH, NumberReader, plain_numbers
from foldin.io.tables.cells.times import EPOCH_FROM, is_date
from foldin.io.tables.options import ROLES, ReadOptions, option
from foldin.io.tables.table import Table

Roles = dict[str, int]
"""Positions, of ROLES and of "order" (which stands in for a guest), and what a shop's log adds."""

_SPOKEN = {
    "timestamp": "time",
    "time_of_day": "time of day",
    "item_title": "title",
    "order": "guest's order",
}
_CLOCK = re.compile(r"\s*\d\d?:\d\d")
_FEW_ROWS = 6  # so few users may well come in order, with one row each
_NO_TIME = 100  # a column without a name, and with no number as large as this, holds no times


def choose_roles(table: Table, options: ReadOptions) -> Roles:
    given = {role: getattr(options, role) for role in ROLES}
    roles = {role: table.position(column) for role, column in given.items() if column is not None}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"One column cannot have two roles. {table.listing}.")
    taken = {*roles.values(), *map(table.position, options.ignore)}
    free = [at for at in range(table.width) if at not in taken]
    (_by_position if table.names is None else _by_name)(table, options, roles, free)
    if options.as_user is not None and "user" in roles:
        raise InputError(
            f"{table.name} has its own users, in {table.title(roles['user'])}. To give all its "
            f"rows to one user, leave that out with {option('ignore')}."
        )
    return {role: at for role, at in roles.items() if not (options.clicks and role == "rating")}


def describe(table: Table, roles: Roles) -> str:
    order = [role for role in (*ROLES, *_SPOKEN, "price", "status") if role in roles]
    taken = {_SPOKEN.get(role, role): table.title(roles[role]) for role in order}
    listed = ", ".join(f"{role} = {title}" for role, title in taken.items())
    return f"{'Columns' if table.names else 'No header'}: {listed}."


def _by_name(table: Table, options: ReadOptions, roles: Roles, free: list[int]) -> None:
    header = table.header

    def take(role: str, name: str = "", holds: Callable[[Any], bool] | None = None) -> None:
        if role in roles:
            return
        fitting = [at for at in free if names.fits(header[at], name or role)]
        fitting = [at for at in fitting if holds is None or _mostly(holds, table.head(at))]
        if role == "item" and len(fitting) > 1:
            fitting = _likely_items(table, fitting)
        found = [fitting[at] for at in names.best([header[at] for at in fitting], name or role)]
        if len(found) > 1 and role in ROLES:
            rivals = " or ".join(f"{table.title(at)} (column {at + 1})" for at in found[:4])
            raise InputError(
                f"{table.name}: The {role} could be {rivals}. Choose with {option(role)}."
            )
        if found:
            roles[role] = found[0]
            free.remove(found[0])

    take("order", "order_name", lambda cell: str(cell).startswith("#") and options.as_user is None)
    for role in ("user", "item", "timestamp", "order", "item_title", "price"):
        take(role)
    take("timestamp", "clock", lambda cell: _is_date(cell) or _is_epoch(cell))
    if "timestamp" in roles and (clock := _time_of_day(table, roles["timestamp"], free)):
        roles["time_of_day"] = free.pop(free.index(clock[0]))
    if options.as_user is not None:  # in one person's export, a name is an item's
        take("item", "title")
        roles.pop("order", None)
    elif "user" not in roles and "order" in roles:
        roles["user"] = roles.pop("order")
    if not options.clicks:
        if "amount" not in roles:
            take("rating")
            take("rating", "grade", _is_number)
        # Beside ratings or quantities, a column such as "type" is more often about the item.
        vague = all(names.fits(each, "type") for each in header if names.fits(each, "event"))
        vague &= any(names.fits(name, "bought") for name in header)
        take("event", holds=_is_kind if "rating" in roles or vague else None)
        if "event" in roles or "rating" not in roles:
            take("amount")
        if "event" in roles:
            take("amount", "value")
        elif "amount" in roles and names.fits(header[roles["amount"]], "bought"):
            take("status")
    _check_named(table, options, roles, free)


def _time_of_day(table: Table, day: int, free: list[int]) -> list[int]:
    """The columns that complete one of days, such as "Order Time" beside "Order Date"."""
    head, twin = table.head(day), names.plain(table.header[day]).replace("date", "time")
    if _mostly(lambda cell: _is_epoch(cell) or ":" in str(cell).replace("00:00:00", ""), head):
        return []
    return [
        at
        for at in free
        if names.fits(table.header[at], "time_of_day") or names.plain(table.header[at]) == twin
        if _mostly(lambda cell: _CLOCK.match(str(cell)), table.head(at))
    ]


def _likely_items(table: Table, fitting: list[int]) -> list[int]:
    """Not a column that is empty, nor an "item_id" that only numbers the lines of orders."""
    fitting = [at for at in fitting if table.head(at)] or fitting
    header = table.header
    codes = [at for at in fitting if not names.fits(header[at], "item_title", "items")]
    lines = [at for at in fitting if re.search("item(id|no|number)?$", names.plain(header[at]))]
    if set(codes) - set(lines) and any(names.fits(name, "order") for name in header):
        return [at for at in fitting if at not in lines or not _counts_up(table.head(at))]
    return fitting


def _counts_up(head: list[Any]) -> bool:
    """Whether each is a number above the one before it, or starts again at 1."""
    numbers = [0, *map(_number, head)]
    return all(now == 1 or before < now < np.inf for before, now in pairwise(numbers))


def _check_named(table: Table, options: ReadOptions, roles: Roles, free: list[int]) -> None:
    needed = ("user", "item") if options.as_user is None else ("item",)
    if missing := [side for side in needed if side not in roles]:
        hints = {
            "user": f" If all its rows are one person's, give {option('as_user')}.",
            "item": f" For one column per item, give {option('wide')}; for rows that list the "
            f"items of a basket, {option('baskets')}.",
        }
        raise InputError(
            f"{table.name} has no column that is known as the {' or the '.join(missing)}. "
            f"{table.listing}. Choose with {' and '.join(map(option, missing))}."
            + "".join(hints[side] for side in missing)
        )
    if options.clicks or roles.keys() & {"rating", "event", "amount"}:
        return
    plural = names.plain(table.header[roles["item"]]) in ("items", "products")
    if _mostly(partial(_is_list, plural), table.head(roles["item"])):
        raise InputError(f"{table.name} has lists in {table.title(roles['item'])}. {BASKETS}")
    for at in free:
        name = table.header[at]
        row_number = at == 0 and (not name or names.fits(name, "row_number"))
        if not (row_number or names.is_known(name)) and (name or table.head(at)):
            raise InputError(
                f"{table.name} has a column that is not known: {table.title(at)}. {table.listing}. "
                f"If it holds counts, give {option('amount')}; if stars, {option('rating')}; if "
                f"kinds of event, {option('event')}; if times, {option('timestamp')}. Or leave it "
                f"out with {option('ignore')} or {option('clicks')}."
            )


def _by_position(table: Table, options: ReadOptions, roles: Roles, free: list[int]) -> None:
    """User, item, then a rating or a kind, then a time."""
    sides = ("user", "item") if options.as_user is None else ("item",)
    if len(free) > 4:  # doubled separators, or a last column of zeros as in Steam's plays
        free[:] = [at for at in free if table.head(at)]
        if len(free) == 5 and table.untyped and set(table.head(free[4])) == {"0"}:
            free.pop()
    if not roles and len(free) in (4, 5) and _mostly(_is_kind, table.head(free[2])):
        fourth = table.head(free[3])  # as `record` takes them, with or without an amount
        if len(free) == 5 or not _mostly(lambda cell: _is_epoch(cell) or _is_date(cell), fourth):
            roles |= {"amount": free.pop(3), "event": free.pop(2)}
    many = len(free) + len(roles) > len(sides) + 2 + ({"event", "amount"} <= roles.keys())
    others = f"If the first column only numbers the rows, give {option('ignore')} with 1. " + (
        BASKETS if table.ragged else f"For one column per item, give {option('wide')}."
    )
    if many and not roles:
        raise InputError(
            f"{table.name} has no header and {len(free)} columns. Choose them by number with "
            f"{option('user')}, {option('item')} and so on. {others}"
        )
    for side in (side for side in sides if side not in roles):
        if not free:
            raise InputError(
                f"{table.name} needs a column of users and one of items, but has only one. If it "
                f"has more, name what is between them with {option('separator')}. {BASKETS}"
            )
        roles[side] = free.pop(0)
        if table.untyped and _mostly(ISO.fullmatch, table.head(roles[side])):
            raise InputError(
                f"{table.name} has no header, and column {roles[side] + 1} holds dates, not the "
                f"{side}. Choose by number with {option(side)} and {option('timestamp')}."
            )
    if free and not roles.keys() & {"rating", "amount", "event"}:
        head = table.head(free[0])
        if len(free) == 1 and "timestamp" not in roles and _mostly(_is_date, head):
            roles["timestamp"] = free.pop(0)
        elif not _mostly(_is_epoch, head):
            kinds = _mostly(_is_kind, head) and not options.clicks
            roles["event" if kinds else "rating"] = free.pop(0)
        elif not options.clicks:
            raise InputError(
                f"{table.name} has no header, and column {free[0] + 1} looks like times, not "
                f"ratings. Say which it is with {option('timestamp')} or {option('rating')}."
            )
    if table.untyped and not options.user and roles.get("user") == 0 and _numbers_rows(table, free):
        raise InputError(
            f"{table.name} has no header, and column 1 only numbers the rows. Leave it out with "
            f"{option('ignore')}, or choose it with {option('user')}."
        )
    if free and not many and "timestamp" not in roles and free[0] > max(roles.values()):
        roles["timestamp"] = free[0]
        numbers = plain_numbers(table.column(free[0])) if table.file or table.matrix else [np.nan]
        if np.fmax.reduce(np.abs(numbers), initial=np.nan) < _NO_TIME:
            raise InputError(
                f"{table.name} has no header, and the numbers in column {free[0] + 1} are too "
                f"small to be times. If they are, give {option('timestamp')}. {others}"
            )


def _numbers_rows(table: Table, free: list[int]) -> bool:
    """Whether the first column counts the rows, and the last is no rating and no time."""
    first = list(map(_number, table.head(0)))
    if table.width < 3 or len(first) < _FEW_ROWS or any(b - a != 1 for a, b in pairwise(first)):
        return False
    last = table.head(free[0] if free else 2)
    return _NO_TIME < max(map(_number, last), default=0) < EPOCH_FROM / 10  # 20240131 is a date


def _is_list(plural: bool, cell: Any) -> bool:
    return isinstance(cell, str) and bool(PRINTED_LIST.fullmatch(cell) or (plural and "," in cell))


def _mostly(test: Callable[[Any], Any], head: list[Any]) -> bool:
    return 2 * len(list(filter(test, head))) > len(head)


def _number(cell: Any) -> float:
    """Infinity for what is none."""
    if type(cell) is float:
        return cell
    try:
        return NumberReader("", True, largest=np.inf).clean(cell)
    except InputError:
        return np.inf


def _is_epoch(cell: Any) -> bool:
    return EPOCH_FROM <= _number(cell) < np.inf


def _is_number(cell: Any) -> bool:
    return str(cell).lower() in TRUTH or _number(cell) < np.inf


def _is_date(cell: Any) -> bool:
    return is_date(cell) or isinstance(cell, date | np.datetime64)


def _is_kind(cell: Any) -> bool:
    return isinstance(cell, str) and (is_rating(cell) or default_weight(cell) is not None)


def is_rating(kind: str) -> bool:
    return kind_key(kind) in (RATING, "rate", "rated")
