"""A table of details about items or users."""

from functools import partial
from typing import Any, Literal

import numpy as np

from foldin import limits
from foldin.data.tables import Cell, DetailTable, IdColumn
from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.detail_cells import clean_cell, clean_cells, gathered, typed
from foldin.io.tables.faults import BadRows, refusal
from foldin.io.tables.headers import is_number
from foldin.io.tables.id_columns import BAD, IdReader
from foldin.io.tables.layouts import named_by_layout
from foldin.io.tables.options import NO_OPTIONS, ReadOptions, option
from foldin.io.tables.roles import listed, position
from foldin.io.tables.sources import open_table, resolve
from foldin.io.tables.spreadsheets import unguarded
from foldin.io.tables.table import Chunk, Names, Table, cells

Side = Literal["item", "user"]

_TOTALS = ("total", "totals", "grandtotal", "sum")


def detail_table(source: Any, side: Side, options: ReadOptions = NO_OPTIONS) -> DetailTable:
    """Details from any source of ratings, or from {id: {column: value}} or {id: title}."""
    if isinstance(source, DetailTable):
        return source
    source, options, _ = resolve(source, side, options)
    with open_table(source, side, options) as table:
        whole = _Whole(table)
    bad_rows = BadRows(table, options.skip_bad_rows)
    if not whole.columns:
        bad_rows.add_all(whole.faults, whole.lines)
        return DetailTable([], {}, tuple(bad_rows.notes(0)))
    id_at = _id_column(whole, side, table, options)
    footer = whole.drop_footer(id_at)
    ids, rows = _ids(whole, id_at, IdReader(side, table.untyped), bad_rows)
    named, taken = _named_columns(whole, id_at, side, table, options)
    notes = (*table.notes, taken, *footer, *bad_rows.notes(len(rows)))
    return DetailTable(ids.distinct, _one_row_each(named, ids, rows, side, table), notes)


def _one_row_each(
    named: dict[str, list[Cell]], ids: IdColumn, rows: list[int], side: Side, table: Table
) -> dict[str, list[Cell]]:
    """An id's last row wins, except that its tags gather."""
    codes = ids.codes.tolist()
    last = list(dict(zip(codes, rows, strict=True)).values())
    tagged = any(names.plain(name) == "tag" for name in named)
    columns: dict[str, list[Cell]] = {}
    for name, column in named.items():
        if names.plain(name) == "tag":
            tags: list[list[Cell]] = [[] for _ in last]
            for code, row in zip(codes, rows, strict=True):
                tags[code].append(column[row])
            columns[name] = list(map(gathered, tags))
        elif not (tagged and _describes_the_tagging(name, side)):
            columns[name] = typed(name, [column[row] for row in last], table)
    return columns


class _Whole:
    """All of a table's chunks, as lists."""

    def __init__(self, table: Table) -> None:
        self.names: Names = None
        self.columns: list[list[Any]] = []
        self.lines: list[int] = []
        self.faults: dict[int, str] = {}
        self.untyped = table.untyped
        for chunk in table.chunks:
            if (len(self.lines) + len(chunk)) * chunk.width > limits.CELLS:
                raise InputError(f"{table.name} has more than {limits.CELLS:,} cells.")
            self._add(chunk)

    def _add(self, chunk: Chunk) -> None:
        before = len(self.lines)
        self.names = chunk.names
        self.columns += [[None] * before for _ in range(len(self.columns), chunk.width)]
        for at, column in enumerate(self.columns):
            column += cells(chunk.column(at))
        self.faults |= {before + row: cause for row, cause in chunk.faults.items()}
        self.lines += map(int, chunk.lines)

    def is_filler(self, row: int) -> bool:
        """A blank row in a file, or its header once more."""
        if not self.untyped:
            return False
        texts = tuple(str(column[row] or "").strip() for column in self.columns)
        return not any(texts) or texts == self.names

    def drop_footer(self, id_at: int) -> list[str]:
        """A total or a remark below the table is no item. Returns a note if there was one."""
        last = len(self.lines) - 1
        while last > 0 and self.is_filler(last):
            last -= 1
        if not self.untyped or last < 1 or len(self.columns) < 2:
            return []
        *above, label = (str(cell or "").strip() for cell in self.columns[id_at][: last + 1])
        rest = [str(column[last] or "").strip() for column in self.columns]
        rest = [cell for at, cell in enumerate(rest) if cell and at != id_at]
        total = names.plain(label) in _TOTALS and all(map(is_number, rest))
        remark = not rest and not is_number(label) and all(map(is_number, filter(None, above)))
        if not (total or remark):
            return []
        del self.lines[last:]
        self.columns = [column[:last] for column in self.columns]
        return [f"The table ends above {shown(label)}."]


def _id_column(whole: _Whole, side: Side, table: Table, options: ReadOptions) -> int:
    width = len(whole.columns)
    given = options.id if options.id is not None else getattr(options, side)
    if given is not None:
        return position(given, whole.names, width, table.name)
    if whole.names is None:
        if width == 1 and table.untyped:
            raise InputError(
                f"{table.name} needs a column of ids and one of details, but has only one. "
                f"If it has more, name what is between them with {option('separator')}."
            )
        return 0
    plain = tuple(map(names.plain, whole.names))
    titles = names.best(plain, "title")
    own = names.best(tuple("" if at in titles else name for at, name in enumerate(plain)), side)
    # "movieId" is surely the id. "movie" is only if no column is called "id".
    sure = [at for at in own if plain[at].endswith("id") or (at, plain[at]) == (0, side)]
    found = sure or [at for at, name in enumerate(plain) if name == "id"] or own
    if len(found) > 1 and found[0] != 0:
        raise InputError(
            f"{table.name} has several columns that could be the {side} id. "
            f"{listed(whole.names, width)}. Choose with {option('id')}."
        )
    return found[0] if found else 0


def _ids(
    whole: _Whole, id_at: int, reader: IdReader, bad_rows: BadRows
) -> tuple[IdColumn, list[int]]:
    """The ids of the good rows, and which rows those are."""
    column = whole.columns[id_at]
    codes = reader.codes(column)
    doubtful = codes == BAD
    doubtful[[row for row in whole.faults if row < len(codes)]] = True
    if whole.names and (header := reader.code_if_known(whole.names[id_at])) is not None:
        doubtful |= codes == header
    kept = ~doubtful
    for row in np.flatnonzero(doubtful).tolist():
        if whole.is_filler(row):
            continue
        if row in whole.faults:
            bad_rows.add(whole.lines[row], partial(str, whole.faults[row]))
        elif codes[row] == BAD:
            bad_rows.add(whole.lines[row], partial(refusal, reader.clean, column[row]))
        else:
            kept[row] = True
    return reader.finish(codes[kept], not kept.all()), np.flatnonzero(kept).tolist()


def _named_columns(
    whole: _Whole, id_at: int, side: Side, table: Table, options: ReadOptions
) -> tuple[dict[str, list[Cell]], str]:
    """The columns other than the id, and a note of which were taken as id and title."""
    columns = {at: clean_cells(column, table.untyped) for at, column in enumerate(whole.columns)}
    header = whole.names
    title_at = None
    if options.title is not None:
        title_at = position(options.title, header, len(columns), table.name)
    if header is None:
        named = named_by_layout(columns, id_at, title_at, side)
        return named, f"No header: id = column {id_at + 1}, then {', '.join(named) or 'nothing'}."
    if title_at is None:
        title_at = next(iter(names.best(header, "title")), None)
    if title_at is None:  # beside "movieId", a column "movie" holds titles
        title_at = next((at for at in columns if at != id_at and _names_it(header[at], side)), None)
    named = {} if title_at is None else {"title": columns[title_at]}
    for at, column in columns.items():
        name = _column_name(header[at], table.untyped)
        row_number = at == 0 and names.is_row_number(name)
        if at in (id_at, title_at) or row_number or (not name and set(column) <= {None}):
            continue
        while not name or name in named:
            name = f"{name or 'column'}_{at + 1}"
        named[name] = column
    title = "" if title_at is None else f", title = {shown(header[title_at])}"
    return named, f"Columns: id = {shown(header[id_at])}{title}."


def _column_name(name: str, untyped: bool) -> str:
    return str(clean_cell(unguarded(name) if untyped else name, False) or "")


def _names_it(name: str, side: Side) -> bool:
    return side == "item" and names.plain(name) in ("item", "movie", "film", "product", "book")


def _describes_the_tagging(name: str, side: Side) -> bool:
    """Who gave a tag, and when, says nothing about what was tagged."""
    return names.fits(name, "user" if side == "item" else "item") or names.fits(name, "timestamp")
