"""A table of details about items or users."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import Any, Literal

import numpy as np

from foldin import limits
from foldin.data.tables import Cell, DetailTable, IdColumn
from foldin.errors import InputError, shown
from foldin.io.tables import datasets, names
from foldin.io.tables.bad_rows import BadRows
from foldin.io.tables.cells.details import clean_cell, clean_cells, one_for_each, typed
from foldin.io.tables.cells.ids import BAD, id_rule, read_ids, typed_ids
from foldin.io.tables.cells.numbers import FLAGS
from foldin.io.tables.columns import cells, is_blank
from foldin.io.tables.headerless import named_by_layout
from foldin.io.tables.joining import joined
from foldin.io.tables.options import NO_OPTIONS, ReadOptions, option
from foldin.io.tables.sources import open_parts
from foldin.io.tables.sources.headers import is_number
from foldin.io.tables.table import Table

Side = Literal["item", "user"]
Columns = dict[str, list[Cell]]
Groups = dict[str, tuple[list[int], list[Cell]]]  # each column's cells, after whose they are

_TYPED_NAME = re.compile(r"(.+):(token|float)(_seq)?")  # as RecBole's files have
_NOUNS = ("item", "movie", "film", "product", "book")


def default_items(source: object) -> DetailTable | None:
    """The titles of a named data set, and None for any other source."""
    has_items = datasets.is_named(source) and datasets.locate(str(source)).items
    return detail_table(source, "item") if has_items else None


def detail_table(source: Any, side: Side, options: ReadOptions = NO_OPTIONS) -> DetailTable:
    """Details from any source of ratings, or from {id: {column: value}} or {id: title}."""
    if isinstance(source, DetailTable):
        return source
    if datasets.is_named(source):
        source, encoding = datasets.details_of(source, side)
        options = replace(options, encoding=encoding)
    table = joined(open_parts(source, side, options))
    if len(table) * table.width > limits.CELLS:
        raise InputError(f"{table.name} has more than {limits.CELLS:,} cells.")
    bad_rows = BadRows(table, options.skip_bad_rows)
    if not table.width:
        return DetailTable([], {}, tuple(bad_rows.settle()[1]))
    id_at = _id_column(table, side, options)
    ids = read_ids(column := table.column(id_at), side, table.untyped)
    hint = f"Is {table.title(id_at)} the id? Choose the column with {option('id')}."
    bad_rows.add_cells(ids.codes == BAD, id_rule(side, table.untyped), column, hint)
    remarks = list(_remarks(table, id_at, ids))
    kept, skipped = bad_rows.settle(np.isin(np.arange(len(table)), remarks))
    ids = ids if kept.all() else ids.take(kept)
    ids = typed_ids(ids) if table.untyped else ids
    named, taken = _named_columns(table, id_at, kept.tolist(), side, options)
    notes = [*table.notes, taken, *(f"{table.place(row)} is a remark." for row in remarks)]
    columns = _one_row_each(named, ids, side, table, options.date_format, notes)
    hidden = _pop_hidden(columns) if side == "item" else None
    return DetailTable(ids.distinct, columns, (*notes, *skipped), hidden)


def _id_column(table: Table, side: Side, options: ReadOptions) -> int:
    if (given := options.id if options.id is not None else getattr(options, side)) is not None:
        return table.position(given)
    ignored = set(map(table.position, options.ignore))
    first = min(set(range(table.width)) - ignored, default=0)
    if table.names is None:
        if table.width == 1 and table.untyped:
            raise InputError(
                f"{table.name} needs a column of ids and one of details, but has only one. "
                f"If it has more, name what is between them with {option('separator')}."
            )
        return first
    header = ["" if at in ignored else name for at, name in enumerate(table.names)]
    plain = list(map(names.plain, header))
    own = names.best(["" if names.fits(name, "title") else name for name in header], side)
    # "movieId" is surely the id. "movie" is only if no column is called "id".
    sure = [at for at in own if plain[at].endswith("id") or (at, plain[at]) == (0, side)]
    found = sure or [at for at, name in enumerate(plain) if name == "id"] or own
    if len(found) > 1 and found[0] != 0:
        raise InputError(
            f"{table.name} has several columns that could be the {side} id. "
            f"{table.listing}. Choose with {option('id')}."
        )
    return found[0] if found else first


def _remarks(table: Table, id_at: int, ids: IdColumn) -> Iterable[int]:
    """A row of units below the header, or a line such as "(2 rows)" below the table."""
    for row in {0, len(table) - 1} if table.untyped and len(table) > 1 and table.width > 1 else ():
        rest = [cells(table.column(at)[row : row + 1])[0] for at in range(table.width)]
        label, rest = rest.pop(id_at) or "", [str(cell) for cell in rest if not is_blank(cell)]
        words = (each for each in map(str, ids.distinct) if not is_number(each))
        only_word = not rest and next(words, None) == label.strip() and not next(words, None)
        signs = label.strip(" -`") in ("", "csv") and not re.search(r"\d|\w{4}", " ".join(rest))
        if only_word or (signs and (row == 0 or not rest)):
            yield row


def _named_columns(
    table: Table, id_at: int, kept: list[bool], side: Side, options: ReadOptions
) -> tuple[Columns, str]:
    """The columns other than the id, and a note of which were taken as id and title."""
    left_out, header = set(map(table.position, options.ignore)), table.names
    title_at = None if options.title is None else table.position(options.title)
    columns = {
        at: clean_cells(list(compress(cells(table.column(at)), kept)), table.untyped)
        for at in range(table.width)
        if at not in left_out
    }
    if header is None:
        named = named_by_layout(columns, id_at, title_at, side)
        return named, f"No header: id = column {id_at + 1}, then {', '.join(named) or 'nothing'}."
    if title_at is None:  # beside "movieId", a column "movie" holds titles
        usable = [name if at in columns else "" for at, name in enumerate(header)]
        nouns = [at for at in columns if at != id_at and names.plain(header[at]) in _NOUNS]
        title_at = next(iter(names.best(usable, "title") or nouns * (side == "item")), None)
    named = {"title": columns[title_at]} if title_at in columns else {}
    for at, column in columns.items():
        name = str(clean_cell(header[at], table.untyped) or "")
        row_number = at == 0 and (not name or names.fits(name, "row_number"))
        if at in (id_at, title_at) or row_number or (not name and set(column) <= {None}):
            continue
        if match := _TYPED_NAME.fullmatch(name):
            name, several = match[1], match[3]
            column = [tuple(str(cell).split()) if cell and several else cell for cell in column]
        while not name or name in named:
            name = f"{name or 'column'}_{at + 1}"
        named[name] = column
    title = "" if title_at is None else f", title = {shown(header[title_at])}"
    return named, f"Columns: id = {shown(header[id_at])}{title}."


def _one_row_each(
    named: Columns, ids: IdColumn, side: Side, table: Table, form: str | None, notes: list[str]
) -> Columns:
    codes, count = ids.codes.tolist(), len(ids.distinct)
    if any(names.plain(name) == "tag" for name in named):  # who tagged, and when, says nothing
        others = "user" if side == "item" else "item", "timestamp"
        named = {name: column for name, column in named.items() if not names.fits(name, *others)}
    groups = _features(named, codes, table) or {name: (codes, named[name]) for name in named}
    if len(groups) * count > limits.CELLS:
        raise InputError(f"{table.name} has more than {limits.CELLS:,} cells.")
    return {
        name: one_for_each(name, owners, typed(name, column, table, form, notes), count)
        for name, (owners, column) in groups.items()
    }


def _features(named: Columns, codes: list[int], table: Table) -> Groups:
    """If one column names a detail and the other gives its value: a column for each detail."""
    pair = [name for name in named if not names.fits(name, "timestamp")]
    pair.sort(key=lambda name: names.fits(name, "value"))
    if len(pair) != 2 or not (table.names is None or names.fits(pair[1], "value")):
        return {}
    groups: Groups = {}
    features, values = named[pair[0]], named[pair[1]]
    several = len(set(zip(codes, features, strict=True))) > 1.5 * len(set(codes))  # unlike titles
    if several or names.fits(pair[0], "feature"):
        for code, name, cell in zip(codes, map(str, features), values, strict=True):
            owners, column = groups.setdefault("title" if name == "Title" else name, ([], []))
            owners.append(code)
            column.append(cell)
    return groups


def _pop_hidden(columns: Columns) -> list[bool] | None:
    for name, column in columns.items():
        if names.plain(name) == "hidden" and all(str(cell).lower() in FLAGS for cell in column):
            return [FLAGS[str(cell).lower()] for cell in columns.pop(name)]
    return None
