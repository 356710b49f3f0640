"""Rows held by Python: tuples, dicts, cursors, mappings and arrays. None of it uses Polars."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.headers import Subject, is_header
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.table import (
    CHUNK_ROWS,
    Chunk,
    Lines,
    Names,
    Table,
    check_width,
    chunk_of_rows,
)
from foldin.numerics.arrays import Array


@dataclass
class RowChunker:
    """Turns batches of rows into chunks. The first row decides between dicts and tuples."""

    file: str | None
    unit: str
    subject: Subject
    options: ReadOptions
    names: Names = None
    _keyed: bool | None = None
    _keys: dict[Any, None] = field(default_factory=dict)
    _width: int = 0

    def chunk(self, rows: list[Any], lines: Lines, faults: dict[int, str]) -> Chunk:
        kinds = {kind: _is_keyed(kind) for kind in set(map(type, rows))}
        if np.ndarray in kinds:
            rows = [_unpacked(row) if type(row) is np.ndarray else row for row in rows]
            return self.chunk(rows, lines, faults)
        if self._keyed is None:
            first = next((row for row in rows if kinds[type(row)] is not None), ())
            self._keyed = kinds.get(type(first)) is True
            if not self._keyed and not faults and self._starts_with_header(first, len(rows) == 1):
                rows, lines = rows[1:], lines[1:]
        if any(keyed is not self._keyed for keyed in kinds.values()):
            wanted = "names with values" if self._keyed else "a tuple or a dict"
            rows = list(rows)
            for at, row in enumerate(rows):
                if kinds[type(row)] is not self._keyed:
                    faults.setdefault(at, f"A row must be {wanted}, not {shown(row)}.")
                    rows[at] = {} if self._keyed else ()
        chunk = self._of_dicts(rows, lines) if self._keyed else self._of_tuples(rows, lines)
        check_width(chunk.width, self.file)
        chunk.faults |= faults
        return chunk

    def _starts_with_header(self, first: Any, only_row: bool) -> bool:
        """Also notes the names that rows carry with them."""
        own = first.keys() if hasattr(first, "keys") else getattr(first, "_fields", None)
        if self.names is None and own is not None:
            self.names = tuple(map(str, own))
        if self.options.header is False:
            self.names = None
        elif self.names is None and self._is_header(first, only_row):
            self.names = tuple("" if cell is None else str(cell).strip() for cell in first)
            return True
        return False

    def _is_header(self, row: Any, only_row: bool) -> bool:
        """Rows from `csv.reader` start with one. Others seldom do, so it must be unmistakable."""
        if self.options.header:
            return True
        if only_row or not all(isinstance(cell, str) for cell in row):
            return False
        named = self.subject == "ratings" or sum(map(names.is_known, row)) > 1
        return self.options.wide or (named and is_header(row, self.subject, self.options))

    def _of_dicts(self, rows: list[Any], lines: Lines) -> Chunk:
        self._keys |= dict.fromkeys(chain.from_iterable(rows))
        keys = list(self._keys)
        return Chunk(
            _as_names(keys), len(keys), lambda at: [row.get(keys[at]) for row in rows], lines
        )

    def _of_tuples(self, rows: list[Any], lines: Lines) -> Chunk:
        if not self.names:
            self._width = max(self._width, max(map(len, rows), default=0))
        return chunk_of_rows(rows, self.names, len(self.names or ()) or self._width, lines)


def _as_names(keys: Iterable[Any]) -> tuple[str, ...]:
    return tuple(shown(key) if isinstance(key, int) else str(key) for key in keys)


def _unpacked(row: Array) -> Any:
    return list(row) if row.ndim else row.item()


def _is_keyed(kind: type) -> bool | None:
    """True for dicts, False for tuples and their like, None for what is no row."""
    if kind is tuple:
        return False
    if issubclass(kind, Mapping):
        return True
    if issubclass(kind, Sequence | np.ndarray | np.void) and not issubclass(kind, str | bytes):
        return False
    return None


def rows_table(
    rows: Iterable[Any], subject: Subject, options: ReadOptions, file: str | None = None
) -> Table:
    chunker = RowChunker(file, "row", subject, options)
    if description := getattr(rows, "description", None):  # a database cursor
        chunker.names = tuple(str(column[0]) for column in description)

    def chunks() -> Iterator[Chunk]:
        stream, first = iter(rows), 1
        while batch := list(islice(stream, CHUNK_ROWS)):
            yield chunker.chunk(batch, range(first, first + len(batch)), {})
            first += len(batch)

    return Table(chunks(), file)


def mapping_table(
    mapping: Mapping[Any, Any], subject: Subject, options: ReadOptions, file: str | None = None
) -> Table:
    """Columns by name, one row, {user: {item: rating}}, {id: {column: value}} or {id: title}."""
    values = list(mapping.values())
    nested = all(isinstance(value, Mapping) for value in values)
    if not _are_column_names(mapping, subject, options) and (nested or subject != "ratings"):
        return _by_id(mapping, nested, subject, options, file)
    if nested:  # each column by row number, as pandas writes it
        rows = dict.fromkeys(chain.from_iterable(values))
        values = [[column.get(row) for row in rows] for column in values]
    if all(_is_column(value) for value in values):
        return _columns(_as_names(mapping), values, file)
    return rows_table([mapping], subject, options, file)


def _is_column(value: Any) -> bool:
    if hasattr(value, "shape"):
        return bool(value.shape)
    return _is_keyed(type(value)) is False


def _are_column_names(keys: Iterable[Any], subject: Subject, options: ReadOptions) -> bool:
    texts = [key for key in islice(keys, 100) if isinstance(key, str)]
    if subject == "ratings":
        return not options.wide and is_header(texts, subject, options)
    return any(names.is_id(text, subject) or text == options.id for text in texts)


def _by_id(
    mapping: Mapping[Any, Any],
    nested: bool,
    subject: Subject,
    options: ReadOptions,
    file: str | None,
) -> Table:
    if subject != "ratings" and not nested:
        return _columns((subject, "title"), [list(mapping), list(mapping.values())], file)
    if subject != "ratings":
        rows = ({subject: key, **_without_id(row, subject)} for key, row in mapping.items())
        return rows_table(rows, subject, options, file)
    if _are_column_names(next(iter(mapping.values()), ()), subject, options):
        return rows_table(mapping.values(), subject, options, file)
    triples = [(user, *pair) for user, rated in mapping.items() for pair in rated.items()]
    return _columns(("user", "item", "rating"), list(zip(*triples, strict=True)), file)


def _without_id(row: Mapping[Any, Any], side: str) -> dict[Any, Any]:
    return {name: cell for name, cell in row.items() if not names.is_id(str(name), side)}


def _columns(column_names: Names, columns: Sequence[Any], file: str | None) -> Table:
    lengths = set(map(len, columns))
    if len(lengths) > 1:
        raise InputError(f"{file or 'The table'} has columns of different lengths.")
    if not columns:
        return Table([], file)
    check_width(len(columns), file)

    def column(at: int) -> Any:
        cells = columns[at]
        numeric = isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "iufM"
        return cells if numeric else list(cells.tolist() if hasattr(cells, "tolist") else cells)

    return Table([Chunk(column_names, len(columns), column, range(1, lengths.pop() + 1))], file)


def array_table(array: Array, subject: Subject, options: ReadOptions) -> Table:
    if np.ma.isMaskedArray(array) or (array.dtype.kind in "OU" and array.ndim):
        return rows_table(array.tolist(), subject, options)
    if array.dtype.names and array.ndim == 1:
        return _columns(array.dtype.names, [array[name] for name in array.dtype.names], None)
    if not array.size:
        return Table([])
    if array.ndim != 2:
        raise InputError(f"An array of rows must have 2 dimensions, not {array.ndim}.")
    return _columns(None, list(np.asarray(array).T), None)


def sparse_table(matrix: Any) -> Table:
    """Rows are users and columns are items. Every stored value is a rating, zero included."""
    if matrix.ndim != 2:
        raise InputError(f"A sparse matrix must have 2 dimensions, not {matrix.ndim}.")
    stored = matrix.tocoo()
    if stored.dtype == bool:
        return _columns(("user", "item"), [stored.row[stored.data], stored.col[stored.data]], None)
    return _columns(("user", "item", "rating"), [stored.row, stored.col, stored.data], None)
