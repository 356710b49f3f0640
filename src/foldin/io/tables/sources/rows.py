"""Rows held by Python: tuples, dicts, cursors, mappings and arrays. None of it uses Polars."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np

from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.columns import is_blank
from foldin.io.tables.options import ReadOptions, Subject
from foldin.io.tables.sources.headers import is_header
from foldin.io.tables.table import Lines, Names, Table, check_width, table_of, too_long
from foldin.numerics.arrays import Array

BATCH_ROWS = 1 << 20


@dataclass
class RowReader:
    """Turns batches of rows into tables. The first row decides between dicts and tuples."""

    subject: Subject
    options: ReadOptions
    header: Names = None
    keyed: bool | None = None

    def table(self, rows: list[Any], lines: Lines, faults: dict[int, str]) -> Table:
        if np.ndarray in set(map(type, rows)):
            rows = [row.tolist() if type(row) is np.ndarray else row for row in rows]
        kinds = {kind: _is_keyed(kind) for kind in set(map(type, rows))}
        if self.keyed is None:
            first = next((row for row in rows if kinds[type(row)] is not None), ())
            self.keyed = kinds.get(type(first)) is True
            if not self.keyed and not faults and self._starts_with_header(first, len(rows) == 1):
                rows, lines = rows[1:], lines[1:]
        if any(keyed is not self.keyed for keyed in kinds.values()):
            wanted = "names with values" if self.keyed else "a tuple or a dict"
            for at, row in enumerate(rows):
                if kinds[type(row)] is not self.keyed:
                    faults.setdefault(at, f"A row must be {wanted}, not {shown(row)}.")
                    rows[at] = {} if self.keyed else ()
        if self.keyed:
            keys = list(dict.fromkeys(chain.from_iterable(rows)))
            by_key = lambda at: [row.get(keys[at]) for row in rows]  # noqa: E731
            return Table(_as_names(keys), len(keys), by_key, lines, faults=faults, python_rows=True)
        longest = max(map(len, rows), default=0)
        check_width(width := len(self.header or ()) or longest, "The table")
        for at, row in enumerate(rows) if longest > width else ():
            if not all(map(is_blank, row[width:])):
                faults[at] = too_long(width)
        if min(map(len, rows), default=width) < width:
            rows = [(*row, *[None] * (width - len(row))) for row in rows]
        columns = [list(map(itemgetter(at), rows)) for at in range(width)]
        return table_of(self.header, columns, lines=lines, faults=faults, python_rows=True)

    def _starts_with_header(self, first: Any, only_row: bool) -> bool:
        """Rows from `csv.reader` do. Others seldom do, so it must be unmistakable."""
        options = self.options
        own = first.keys() if hasattr(first, "keys") else getattr(first, "_fields", ())
        self.header = None if options.header is False else self.header or _as_names(own) or None
        if self.header or options.header is False:
            return False
        if not options.header:
            if only_row or options.baskets or not all(isinstance(cell, str) for cell in first):
                return False
            named = self.subject == "events" or sum(map(names.is_known, first)) > 1
            if not (options.wide or (named and is_header(first, self.subject, options))):
                return False
        self.header = tuple("" if cell is None else str(cell).strip() for cell in first)
        return True


def _as_names(keys: Iterable[Any]) -> tuple[str, ...]:
    return tuple(shown(key) if isinstance(key, int) else str(key) for key in keys)


def _is_keyed(kind: type) -> bool | None:
    """True for dicts, False for tuples and their like, None for what is no row."""
    if issubclass(kind, Mapping):
        return True
    is_row = issubclass(kind, Sequence | np.ndarray | np.void) and not issubclass(kind, str | bytes)
    return False if is_row else None


def row_parts(rows: Iterable[Any], subject: Subject, options: ReadOptions) -> Iterator[Table]:
    described = getattr(rows, "description", None) or ()  # as a database cursor is
    reader = RowReader(subject, options, _as_names(column[0] for column in described) or None)
    stream, first = iter(rows), 1
    while batch := list(islice(stream, BATCH_ROWS)):
        yield reader.table(batch, range(first, first := first + len(batch)), {})


def mapping_parts(mapping: Any, subject: Subject, options: ReadOptions) -> Iterator[Table]:
    """Columns by name, one row, {user: {item: rating}}, {id: {column: value}} or {id: title}."""
    values = list(mapping.values())
    nested = all(isinstance(value, Mapping) for value in values)
    if _are_column_names(mapping, subject, options) or (subject == "events" and not nested):
        if nested:  # each column by row number, as pandas writes it
            numbers = dict.fromkeys(chain.from_iterable(values))
            values = [[column.get(row) for row in numbers] for column in values]
        if all(getattr(value, "shape", _is_keyed(type(value)) is False) for value in values):
            return iter([_of_columns(_as_names(mapping), values)])
        return row_parts([mapping], subject, options)
    if not nested:
        return iter([table_of((subject, "title"), [list(mapping), values])])
    if subject != "events":
        rows = (
            {subject: key}
            | {n: cell for n, cell in row.items() if not names.is_id(str(n), subject)}
            for key, row in mapping.items()
        )
        return row_parts(rows, subject, options)
    if values and _are_column_names(values[0], subject, options):
        return row_parts(values, subject, options)
    triples = [(user, *pair) for user, rated in mapping.items() for pair in rated.items()]
    return iter([table_of(("user", "item", "rating"), list(map(list, zip(*triples, strict=True))))])


def _are_column_names(keys: Iterable[Any], subject: Subject, options: ReadOptions) -> bool:
    texts = [key for key in islice(keys, 100) if isinstance(key, str)]
    if subject == "events":
        return not options.wide and is_header(texts, subject, options)
    return any(names.is_id(text, subject) or text == options.id for text in texts)


def _of_columns(header: Names, columns: Sequence[Any]) -> Table:
    if len(set(map(len, columns))) > 1:
        raise InputError("The table has columns of different lengths.")

    def plain(cells: Any) -> Any:
        numeric = isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "iufM"
        return cells if numeric else list(cells.tolist() if hasattr(cells, "tolist") else cells)

    return table_of(header, list(map(plain, columns)), matrix=header is None)


def array_parts(array: Array, subject: Subject, options: ReadOptions) -> Iterator[Table]:
    if np.ma.isMaskedArray(array) or (array.dtype.kind in "OU" and array.ndim):
        yield from row_parts(array.tolist(), subject, options)
    elif array.dtype.names and array.ndim == 1:
        yield _of_columns(array.dtype.names, [array[name] for name in array.dtype.names])
    elif array.size and array.ndim != 2:
        raise InputError(f"An array of rows must have 2 dimensions, not {array.ndim}.")
    elif array.size:
        yield _of_columns(None, list(np.asarray(array).T))


def sparse_table(matrix: Any) -> Table:
    """Rows are users and columns are items. Every stored value is a rating, zero included."""
    if matrix.ndim != 2:
        raise InputError(f"A sparse matrix must have 2 dimensions, not {matrix.ndim}.")
    stored = matrix.tocoo()
    if stored.dtype == bool:
        return table_of(("user", "item"), [stored.row[stored.data], stored.col[stored.data]])
    return _of_columns(("user", "item", "rating"), [stored.row, stored.col, stored.data])
