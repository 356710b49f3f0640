"""What is known of items or users besides their ratings: titles, categories, numbers, text."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import cast

import numpy as np

from foldin.data.tables import Cell
from foldin.data.text import folded
from foldin.errors import InputError, shown
from foldin.numerics.arrays import I32, Mask, grown

TITLE = "title"


class Details:
    """Cells by column and row. A row is `described` once a table has listed it."""

    def __init__(self) -> None:
        self.columns: dict[str, dict[int, Cell]] = {}
        self.described: Mask = np.zeros(0, np.bool_)
        self._rows_by_label: dict[str, dict[object, set[int]]] = {}  # built on first use

    def grow(self, capacity: int) -> None:
        self.described = grown(self.described, capacity)

    def of(self, row: int) -> dict[str, Cell]:
        return {name: cells[row] for name, cells in self.columns.items() if row in cells}

    def differing(self, rows: I32, columns: Mapping[str, Sequence[Cell]]) -> I32:
        """The rows that `put` would change."""
        differs = ~self.described[rows]
        for name, cells in columns.items():
            known = self.columns.get(self._spelled(name), {})
            pairs = zip(rows.tolist(), cells, strict=True)
            differs |= np.array([known.get(row) != cell for row, cell in pairs], np.bool_)
        return rows[differs]

    def put(self, rows: I32, columns: Mapping[str, Sequence[Cell]]) -> None:
        """Set the given columns. An empty cell clears one, and other columns stay."""
        self.described[rows] = True
        for given, cells in columns.items():
            name = self._spelled(given)
            known = self.columns.setdefault(name, {})
            index = self._rows_by_label.get(name)
            for row, cell in zip(rows.tolist(), cells, strict=True):
                if index is not None:
                    for label in _labels(known.get(row)):
                        index[label].discard(row)
                    for label in _labels(cell):
                        index[label].add(row)
                if cell is None:
                    known.pop(row, None)
                else:
                    known[row] = cell

    def erase(self, row: int) -> None:
        self.put(np.array([row], np.int32), {name: [None] for name in self.columns})
        self.described[row] = False

    def matching(self, where: Mapping[str, object]) -> Mask:
        """Rows that meet every condition. A list of values means any of them; case is ignored."""
        if not isinstance(where, Mapping):
            raise InputError(
                f'`where` is a mapping such as {{"genres": "Comedy"}}, not {shown(where)}.'
            )
        met = np.ones(len(self.described), np.bool_)
        for name, wanted in where.items():
            index = self._index(name)
            meets = np.zeros_like(met)
            several = isinstance(wanted, Collection) and not isinstance(wanted, str | Mapping)
            for value in cast(Collection[object], wanted) if several else [wanted]:
                if not isinstance(value, str | int | float | np.number | np.bool_):
                    raise InputError(f"A filter takes text or a number, not {shown(value)}.")
                rows = index.get(_label(value), ())
                meets[np.fromiter(rows, np.int64, len(rows))] = True
            met &= meets
        return met

    def _spelled(self, name: str) -> str:
        """A column's name as it was first given, whatever its case now."""
        if name in self.columns:
            return name
        return next((known for known in self.columns if folded(known) == folded(name)), name)

    def _index(self, wanted: str) -> dict[object, set[int]]:
        name = self._spelled(str(wanted))
        if name not in self.columns:
            known = ", ".join(map(shown, self.columns)) or "none; give an items table first"
            raise InputError(f"Items have no detail named {shown(wanted)}. They have: {known}.")
        if name not in self._rows_by_label:
            index: dict[object, set[int]] = defaultdict(set)
            for row, cell in self.columns[name].items():
                for label in _labels(cell):
                    index[label].add(row)
            self._rows_by_label[name] = index
        return self._rows_by_label[name]


def _labels(cell: Cell) -> list[object]:
    if cell is None:
        return []
    return [_label(each) for each in cell] if isinstance(cell, tuple) else [_label(cell)]


def _label(value: object) -> object:
    """1995 and "1995" match, since a command line or a query has only text."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()  # as the readers keep it
    if not isinstance(value, str):
        return value
    text = folded(value)
    if text[-1:].isdigit():
        with suppress(ValueError):
            number = float(text) if "." in text else int(text)
            if text in (str(number), f"{number:.2f}"):
                return number
    return text
