"""A table of details about items or users."""

from functools import partial
from typing import Any, Literal

from foldin import limits
from foldin.data.ids import Id
from foldin.data.tables import Cell, DetailTable
from foldin.errors import InputError, shown
from foldin.io.reading import names
from foldin.io.reading.detail_cells import clean_cell, gathered, typed
from foldin.io.reading.faults import BadRows
from foldin.io.reading.id_columns import BAD, IdReader
from foldin.io.reading.layouts import named_by_layout
from foldin.io.reading.options import NO_OPTIONS, ReadOptions, option
from foldin.io.reading.roles import listed, position
from foldin.io.reading.sources import open_table, resolve
from foldin.io.reading.table import Chunk, Names, Table, cells, is_blank
from foldin.io.spreadsheets import unguarded

Side = Literal["item", "user"]


def detail_table(source: Any, side: Side, options: ReadOptions = NO_OPTIONS) -> DetailTable:
    """Details from any source of ratings, or from {id: {column: value}} or {id: title}."""
    if isinstance(source, DetailTable):
        return source
    source, options, _ = resolve(source, side, options)
    with open_table(source, side, options) as table:
        whole = _Whole(table)
    if not whole.columns and not whole.faults:
        return DetailTable([], {})
    bad_rows = BadRows(table, options.skip_bad_rows)
    if not whole.columns:
        bad_rows.add(whole.lines[0], partial(str, whole.faults[0]))
        return DetailTable([], {}, tuple(bad_rows.notes(0)))
    id_at = _id_column(whole, side, table, options)
    ids, rows_by_id = _group(whole, id_at, IdReader(side, table.untyped), bad_rows)
    named, taken = _named_columns(whole, id_at, side, table, options)
    columns: dict[str, list[Cell]] = {}
    tagged = len(ids) < sum(map(len, rows_by_id)) and any(names.plain(n) == "tag" for n in named)
    for name, column in named.items():
        if names.plain(name) == "tag":
            columns[name] = [gathered(column[row] for row in rows) for rows in rows_by_id]
        elif not (tagged and _describes_the_tagging(name, side)):
            columns[name] = typed(name, [column[rows[-1]] for rows in rows_by_id], table)
    return DetailTable(ids, columns, (*table.notes, taken, *bad_rows.notes(len(ids))))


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

    def is_filler(self, row: int, id_at: int) -> bool:
        """A blank row in a file, or its header once more."""
        first = self.columns[id_at][row]
        if not self.untyped or not (is_blank(first) or (self.names and first == self.names[id_at])):
            return False
        texts = tuple((column[row] or "").strip() for column in self.columns)
        return not any(texts) or texts == self.names


def _id_column(whole: _Whole, side: Side, table: Table, options: ReadOptions) -> int:
    width = len(whole.columns)
    given = options.id if options.id is not None else getattr(options, side)
    if given is not None:
        return position(given, whole.names, width, table.name)
    if whole.names is None:
        return 0
    plain = [names.plain(name) for name in whole.names]
    # "movie" or "title" may be the id, but only if nothing is called one.
    titles = names.best(whole.names, "title")
    own = names.best(tuple("" if at in titles else n for at, n in enumerate(plain)), side)
    bare = [at for at, name in enumerate(plain) if name == "id"]
    called_id = [at for at in own if plain[at] in (side, f"{side}id") or (not bare or at < bare[0])]
    found = called_id or bare or own
    if len(found) > 1 and found[0] != 0:
        raise InputError(
            f"{table.name} has several columns that could be the {side} id. "
            f"{listed(whole.names, width)}. Choose with {option('id')}."
        )
    return found[0] if found else 0


def _group(
    whole: _Whole, id_at: int, reader: IdReader, bad_rows: BadRows
) -> tuple[list[Id], list[list[int]]]:
    """The ids, and the rows of each."""
    column = whole.columns[id_at]
    codes = reader.codes(column)
    kept = []
    for row, code in enumerate(codes.tolist()):
        if whole.untyped and whole.is_filler(row, id_at):
            continue
        if row in whole.faults:
            bad_rows.add(whole.lines[row], partial(str, whole.faults[row]))
        elif code == BAD:
            bad_rows.add(whole.lines[row], partial(_why_not, reader, column[row]))
        else:
            kept.append(row)
    ids = reader.finish(codes[kept], len(kept) < len(codes))
    rows_by_id: list[list[int]] = [[] for _ in ids.distinct]
    for row, code in zip(kept, ids.codes.tolist(), strict=True):
        rows_by_id[code].append(row)
    return ids.distinct, rows_by_id


def _why_not(reader: IdReader, cell: Any) -> str:
    try:
        reader.clean(cell)
    except InputError as error:
        return str(error)
    raise AssertionError("a refused id must be refused again")


def _named_columns(
    whole: _Whole, id_at: int, side: Side, table: Table, options: ReadOptions
) -> tuple[dict[str, list[Cell]], str]:
    """The columns other than the id, and a note of which were taken as id and title."""
    columns = {
        at: [clean_cell(cell, table.untyped) for cell in column]
        for at, column in enumerate(whole.columns)
    }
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
        if at in (id_at, title_at) or row_number or not (name or any(column)):
            continue
        named[f"{name or 'column'}_{at + 1}" if not name or name in named else name] = column
    title = "" if title_at is None else f", title = {shown(header[title_at])}"
    return named, f"Columns: id = {shown(header[id_at])}{title}."


def _column_name(name: str, untyped: bool) -> str:
    return str(clean_cell(unguarded(name) if untyped else name, False) or "")


def _names_it(name: str, side: Side) -> bool:
    return side == "item" and names.plain(name) in ("item", "movie", "film", "product", "book")


def _describes_the_tagging(name: str, side: Side) -> bool:
    """Who gave a tag, and when, says nothing about what was tagged."""
    return names.fits(name, "user" if side == "item" else "item") or names.fits(name, "timestamp")
