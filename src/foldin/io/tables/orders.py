"""What a shop's log holds besides events: guests, undone orders, titles and prices."""

from typing import Any

import numpy as np

from foldin.data.ids import GUEST, id_key
from foldin.data.kinds import default_weight
from foldin.data.tables import Cell, DetailTable, IdColumn
from foldin.io.tables.cells.details import clean_cells, typed
from foldin.io.tables.cells.ids import BAD, read_ids, typed_ids
from foldin.io.tables.cells.numbers import MISSING_WORDS
from foldin.io.tables.columns import cells, factorize
from foldin.io.tables.roles import Roles
from foldin.io.tables.sources.headers import is_number
from foldin.io.tables.table import Table
from foldin.numerics.arrays import F64

_DETAILS = {"item_title": "title", "price": "price"}
_NOBODY = ("guest", "anonymous", "(not set)")
_ZERO_AS_BUSY = 10  # times the next busiest: then customer 0 is all guests, as in WooCommerce


def with_guests(table: Table, roles: Roles) -> tuple[IdColumn, int]:
    """The users, with "guest:" and the order's id where there is none; and how many those are."""
    rows, distinct = factorize(table.column(roles["user"]))
    given = cells(distinct)
    words = {cell for cell in given if isinstance(cell, str) and not is_number(cell)}
    nobody: set[Any] = {word for word in words if word.strip().lower() in _NOBODY}
    if len(words) < len(given) and {word.strip().lower() for word in words} <= MISSING_WORDS:
        nobody = words  # NULL among numbers
    counts = np.bincount(rows, minlength=2)
    if counts.max() > _ZERO_AS_BUSY * np.partition(counts, -2)[-2] > 0:
        nobody |= {0, "0"} if str(given[counts.argmax()]) == "0" else set()
    given = [None if isinstance(cell, str | int) and cell in nobody else cell for cell in given]
    users = read_ids(given, "user", table.untyped)
    users = typed_ids(users) if table.untyped else users
    codes = users.codes[rows]
    orders = read_ids(table.column(roles["order"]), "order", table.untyped)
    is_guest = (codes == BAD) & (orders.codes != BAD)
    guests = orders.take(is_guest)
    prefix, taken = GUEST, set(users.distinct)
    while any(f"{prefix}{order}" in taken for order in guests.distinct):
        prefix += ":"
    codes[is_guest] = guests.codes + len(users.distinct)
    everyone = IdColumn(codes, users.distinct + [f"{prefix}{order}" for order in guests.distinct])
    return everyone if (codes == BAD).any() else everyone.take(slice(None)), len(guests.distinct)


def with_returns(table: Table, at: int, amounts: F64) -> F64:
    """Negative where an order's status is such as "refunded" or "cancelled"."""
    rows, distinct = factorize(table.column(at))
    undone = [(default_weight(str(cell).removeprefix("wc-")) or 0) < 0 for cell in cells(distinct)]
    return np.where(np.array(undone, bool)[rows], -np.abs(amounts), amounts)


def item_details(table: Table, roles: Roles, items: IdColumn, kept: IdColumn) -> DetailTable | None:
    """Each kept item's commonest title and price, which outvote remarks and special offers."""
    columns: dict[str, list[Cell]] = {}
    for role, name in _DETAILS.items():
        if role not in roles:
            continue
        rows, distinct = factorize(table.column(roles[role]))
        found = typed(name, clean_cells(cells(distinct), table.untyped), table)
        filled = np.array([cell is not None for cell in found], bool)[rows] & (items.codes != BAD)
        pairs = items.codes[filled].astype(np.int64) * len(found) + rows[filled]
        pairs, from_end, counts = np.unique(pairs[::-1], return_index=True, return_counts=True)
        owners, values = np.divmod(pairs, max(len(found), 1))
        order = np.lexsort((-from_end, counts))  # the commonest comes last, then the latest
        winners = dict(zip(owners[order].tolist(), order.tolist(), strict=True))
        repeats, agreeing = counts.sum() - len(winners), (counts[list(winners.values())] - 1).sum()
        if not winners or (
            name == "title" and "rating" in roles and 2 * agreeing < repeats
        ):  # as reviews' titles vary
            del roles[role]
            continue
        by_id = {id_key(items.distinct[code]): found[values[at]] for code, at in winners.items()}
        columns[name] = [by_id.get(id_key(each)) for each in kept.distinct]
    return DetailTable(list(kept.distinct), columns) if columns else None
