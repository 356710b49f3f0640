"""Which column of a table of events plays which role."""

from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np

from foldin.data.kinds import RATING, default_weight, kind_key
from foldin.errors import InputError
from foldin.io.tables import names
from foldin.io.tables.bad_rows import BASKETS
from foldin.io.tables.cells.numbers import TRUTH, NumberReader, plain_numbers
from foldin.io.tables.cells.times import EPOCH_FROM, is_date
from foldin.io.tables.options import ROLES, ReadOptions, option
from foldin.io.tables.table import Table

Roles = dict[str, int]
"""Positions, of ROLES and of "order" (which stands in for a guest), "item_title" and "price"."""

_SPOKEN = {"timestamp": "time", "item_title": "title", "order": "guest's order"}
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
    order = [role for role in (*ROLES, *_SPOKEN, "price") if role in roles]
    taken = {_SPOKEN.get(role, role): table.title(roles[role]) for role in order}
    listed = ", ".join(f"{role} = {title}" for role, title in taken.items())
    return f"{'Columns' if table.names else 'No header'}: {listed}."


def _by_name(table: Table, options: ReadOptions, roles: Roles, free: list[int]) -> None:
    header = table.header

    def take(role: str, name: str = "", holds: Callable[[Any], bool] | None = None) -> None:
        if role in roles:
            return
        found = [free[at] for at in names.best([header[at] for at in free], name or role)]
        found = [at for at in found if holds is None or _mostly(holds, table.head(at))]
        if len(found) > 1 and role in ROLES:
            rivals = " or ".join(f"{table.title(at)} (column {at + 1})" for at in found[:4])
            raise InputError(
                f"{table.name}: The {role} could be {rivals}. Choose with {option(role)}."
            )
        if found:
            roles[role] = found[0]
            free.remove(found[0])

    for role in ("user", "item", "timestamp", "order", "item_title", "price"):
        take(role)
    if options.as_user is not None:  # in one person's export, a name is an item's
        take("item", "title")
        roles.pop("order", None)
    elif "user" not in roles and "order" in roles:
        roles["user"] = roles.pop("order")
    if not options.clicks:
        if "amount" not in roles:
            take("rating")
            take("rating", "grade", _is_number)
        # Beside ratings, a column such as "type" is more often about the item.
        take("event", holds=_is_kind if "rating" in roles else None)
        if "event" in roles or "rating" not in roles:
            take("amount")
        if "event" in roles:
            take("amount", "value")
    _check_named(table, options, roles, free)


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
    while len(free) > 4 and not table.head(free[-1]):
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
    if free and not many and "timestamp" not in roles and free[0] > max(roles.values()):
        roles["timestamp"] = free[0]
        numbers = plain_numbers(table.column(free[0])) if table.file or table.matrix else [np.nan]
        if np.fmax.reduce(np.abs(numbers), initial=np.nan) < _NO_TIME:
            raise InputError(
                f"{table.name} has no header, and the numbers in column {free[0] + 1} are too "
                f"small to be times. If they are, give {option('timestamp')}. {others}"
            )


def _mostly(test: Callable[[Any], bool], head: list[Any]) -> bool:
    return 2 * sum(map(test, head)) > len(head)


def _number(cell: Any) -> float:
    """Infinity for what is none."""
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
