"""What the reader understood, in a few lines that let a user catch a misreading."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from foldin.cli.output import counted
from foldin.data.ids import id_key
from foldin.data.kinds import RATING, Kinds, default_weight
from foldin.data.tables import Cell, DetailTable, EventTable
from foldin.errors import shown
from foldin.io.tables.cells.dates import ISO

_MOST_LISTED = 12
_MANY_ZEROS = 0.2  # people seldom give the lowest rating so often


def events_summary(table: EventTable, weight: Callable[[str], float] | None) -> Iterator[str]:
    yield from table.notes
    users, items = (
        counted(len(table.users.distinct), "user"),
        counted(len(table.items.distinct), "item"),
    )
    yield f"Read {counted(len(table), 'row')}, with {users} and {items}."
    if not len(table):
        return
    yield f"First row: {', '.join(_first_row(table))}."
    yield from _values(table)
    if table.kinds is not None:
        yield from _kinds(
            table.kinds.distinct, np.bincount(table.kinds.codes), weight or Kinds({}).weight
        )
    if table.times is None:
        yield "There are no times."
    else:
        untimed = np.count_nonzero(np.isnan(table.times))
        span = f"{_moment(np.nanmin(table.times))} to {_moment(np.nanmax(table.times))} UTC"
        yield f"Times run from {span}{f', with none in {untimed:,} of the rows' * bool(untimed)}."


def _first_row(table: EventTable) -> Iterator[str]:
    for name, column in (("user", table.users), ("item", table.items), ("event", table.kinds)):
        if column is not None:
            yield f"{name} {shown(column.distinct[column.codes[0]])}"
    if table.values is not None:
        rated = table.kinds is None or table.kinds.distinct[table.kinds.codes[0]] == RATING
        yield f"{'rating' if rated else 'amount'} {table.values[0]:.10g}"
    if table.times is not None and not np.isnan(table.times[0]):
        yield f"time {_moment(table.times[0])}"


def _values(table: EventTable) -> Iterator[str]:
    if table.values is None:
        return
    ratings, amounts = table.values, table.values[:0]
    if table.kinds is not None:
        rated = np.array([kind == RATING for kind in table.kinds.distinct])[table.kinds.codes]
        ratings, amounts = table.values[rated], table.values[~rated]
    if len(ratings):
        yield f"Ratings run from {ratings.min():.10g} to {ratings.max():.10g}."
        zeros = np.count_nonzero(ratings == 0)
        if ratings.min() == 0 and ratings.max() > 1 and zeros > _MANY_ZEROS * len(ratings):
            share = zeros / len(ratings)
            yield f"{share:.0%} of them are 0. If that means no rating, give --unrated 0."
    if len(amounts):
        returns = int(np.count_nonzero(amounts < 0))
        negative = f", with {counted(returns, 'return')}" * bool(returns)
        yield f"Amounts run from {amounts.min():,.10g} to {amounts.max():,.10g}{negative}."


def _kinds(
    names: Iterable[object], counts: Iterable[int], weight: Callable[[str], float]
) -> Iterator[str]:
    kinds = sorted(zip(map(str, names), counts, strict=True), key=lambda kind: -kind[1])
    weights = {name: f", weight {weight(name):g}" for name, _ in kinds if name != RATING}
    yield f"Kinds: {_listed(f'{name} ({n:,}{weights.get(name, str())})' for name, n in kinds)}."
    if unknown := [name for name in weights if default_weight(name) is None and weight(name) == 1]:
        yield (
            f"These kinds are not known, so each counts 1: {_listed(map(shown, unknown))}. "
            "Choose with fit --weight KIND=N, or later with foldin weigh."
        )


def details_summary(table: DetailTable, side: str) -> Iterator[str]:
    yield from table.notes
    columns = _listed(f"{name} ({_holds(cells)})" for name, cells in table.columns.items())
    hidden = f" {sum(table.hidden):,} of them hidden." if table.hidden else ""
    yield f"Read {counted(len(table.ids), side)}, with {columns or 'no details'}.{hidden}"


def _holds(cells: list[Cell]) -> str:
    def kind(cell: Cell) -> str:
        if isinstance(cell, str):
            if cell in ("true", "false"):
                return "true or false"
            return "dates" if ISO.fullmatch(cell) else "text"
        return "labels" if isinstance(cell, tuple) else "numbers"

    return " and ".join(sorted({kind(cell) for cell in set(cells) - {None}})) or "empty"


def coverage(
    table: EventTable, items: DetailTable | None, users: DetailTable | None
) -> Iterator[str]:
    """How many of the log's items and users have details. Few means that the ids differ."""
    for side, ids, tables in (
        ("item", table.items, (items, table.details)),
        ("user", table.users, (users,)),
    ):
        keys = set(map(id_key, ids.distinct)) if any(tables) else set()
        for details, origin in zip(tables, ("", " from the log itself"), strict=False):
            if details is None or not keys:
                continue
            cells = zip(details.ids, *details.columns.values(), strict=True)
            found = sum(id_key(key) in keys and row.count(None) < len(row) for key, *row in cells)
            yield f"{found:,} of the {counted(len(keys), side)} in the log have details{origin}."
            if not found and details.ids:
                examples = f"{shown(ids.distinct[0])} there, and {shown(details.ids[0])} here"
                yield f"Do the two tables use the same ids? The first are {examples}."


def _listed(texts: Iterable[str]) -> str:
    each = list(texts)
    more = len(each) - _MOST_LISTED
    return ", ".join(each[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0)


def _moment(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")
