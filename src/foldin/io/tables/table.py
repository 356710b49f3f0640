"""A table of any origin, as chunks of unchecked cells."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from foldin import limits
from foldin.errors import InputError
from foldin.numerics.arrays import Array

if TYPE_CHECKING:
    import polars as pl

# Python rows and small files give lists, and so never need Polars.
Column: TypeAlias = "list[Any] | Array | pl.Series"
Names: TypeAlias = tuple[str, ...] | None
Lines: TypeAlias = "range | Array"

CHUNK_ROWS = 1 << 20
HEAD_ROWS = 50  # how many rows show a table's layout


@dataclass
class Chunk:
    """Some consecutive rows."""

    names: Names  # None where there is no header
    width: int
    column: Callable[[int], Column]
    lines: Lines  # what the user calls each row
    faults: dict[int, str] = field(default_factory=dict)  # rows that could not be split

    def __len__(self) -> int:
        return len(self.lines)

    def rows_with(self, texts: Sequence[str], rows: Array) -> Array:
        """Those of `rows` that hold just these texts."""
        for at, text in enumerate(texts):
            if len(rows):
                found = cells(take(self.column(at), rows))
                rows = rows[[text == ("" if cell is None else str(cell).strip()) for cell in found]]
        return rows

    def head(self, position: int) -> list[Any]:
        """The first filled cells of a column."""
        return [cell for cell in cells(self.column(position)[:HEAD_ROWS]) if not is_blank(cell)]


@dataclass
class Table:
    chunks: Iterable[Chunk]
    file: str | None = None
    unit: str = "row"
    untyped: bool = False  # every cell was saved as text, so 7 and "7" look alike
    decimal_comma: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.file or "The table"

    def place(self, line: int) -> str:
        return place(self.file, self.unit, line)


def place(file: str | None, unit: str, line: int) -> str:
    return f"{file}, {unit} {line}" if file else f"{unit.capitalize()} {line}"


def check_width(width: int, file: str | None) -> None:
    if width > limits.COLUMNS:
        raise InputError(f"{file or 'The table'} has more than {limits.COLUMNS:,} columns.")


def chunk_of_rows(rows: Sequence[Sequence[Any]], names: Names, width: int, lines: Lines) -> Chunk:
    """Short rows are padded. A row with something beyond the last column is a fault."""
    if set(map(len, rows)) == {width}:
        return Chunk(names, width, lambda at: list(map(itemgetter(at), rows)), lines)
    faults = {
        number: f"The row has {len(row)} cells, but the table has {width} columns."
        for number, row in enumerate(rows)
        if len(row) > width and not all(map(is_blank, row[width:]))
    }
    return Chunk(
        names, width, lambda at: [row[at] if at < len(row) else None for row in rows], lines, faults
    )


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ == "NAType"  # pandas' NA


def cells(column: Column) -> list[Any]:
    """A column as Python values."""
    if isinstance(column, list):
        return column
    if not isinstance(column, np.ndarray):
        return column.to_list()
    # Narrow floats keep their type, which says how large an exact id can be.
    exact = column.dtype.kind in "mM" or column.dtype in (np.float16, np.float32)
    return list(column) if exact else list(column.tolist())


def take(column: Column, rows: Array) -> Column:
    if isinstance(column, list):
        return [column[row] for row in rows.tolist()]
    return column[rows]


def take_lines(lines: Lines, rows: Array) -> Array:
    return rows + lines.start if isinstance(lines, range) else lines[rows]


class Pile:
    """A column that grows a chunk at a time. Its spare room takes no memory until it is used."""

    def __init__(self, dtype: type[np.generic]) -> None:
        self._room = np.empty(0, dtype)
        self._size = 0

    def add(self, values: Array) -> None:
        end = self._size + len(values)
        if end > len(self._room):
            full, self._room = self.array(), np.empty(2 * end, self._room.dtype)
            self._room[: self._size] = full
        self._room[self._size : end] = values
        self._size = end

    def array(self) -> Array:
        return self._room[: self._size]
