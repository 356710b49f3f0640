"""What is known of items or users besides their events: titles, categories, numbers, text."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from foldin.data.detail_columns import DetailColumns
from foldin.data.tables import Cell
from foldin.data.text import folded
from foldin.numerics.arrays import I32, Mask, grown

TITLE = "title"


class Details:
    """Cells by column and row. A row is `described` once a table has listed it."""

    def __init__(self) -> None:
        self.columns = DetailColumns()
        self.described: Mask = np.zeros(0, np.bool_)
        self.changed: list[int] = []  # every row written since the fit, for indexes to follow
        self._names: dict[str, str] = {}  # by their folded form; filled on use

    @property
    def titles(self) -> Mapping[int, str]:
        columns = self.columns
        return columns[TITLE] if TITLE in columns else {}  # type: ignore[return-value]  # all text

    def grow(self, capacity: int) -> None:
        self.described = grown(self.described, capacity)

    def of(self, row: int) -> dict[str, Cell]:
        return {name: cells[row] for name, cells in self.columns.items() if row in cells}

    def spelled(self, name: str) -> str:
        """A column's name as it was first given, whatever its case now."""
        if name in self.columns:
            return name
        if len(self._names) != len(self.columns):
            self._names = {folded(known): known for known in self.columns}
        return self._names.get(folded(name), name)

    def differing(self, rows: I32, columns: Mapping[str, Sequence[Cell]]) -> I32:
        """The rows that `put` would change."""
        differs = ~self.described[rows]
        for name, cells in columns.items():
            known = self.columns.get(self.spelled(name), {})
            pairs = zip(rows.tolist(), cells, strict=True)
            differs |= np.array([known.get(row) != cell for row, cell in pairs], np.bool_)
        return rows[differs]

    def put(self, rows: I32, columns: Mapping[str, Sequence[Cell]]) -> None:
        """Set the given columns. An empty cell clears one, and other columns stay."""
        listed = rows.tolist()
        self.changed += listed
        self.described[rows] = True
        for name, cells in zip(list(map(self.spelled, columns)), columns.values(), strict=True):
            known = self.columns.setdefault(name, {})
            for row, cell in zip(listed, cells, strict=True):
                if cell is None:
                    known.pop(row, None)
                else:
                    known[row] = cell

    def restorer(self, rows: I32, names: Iterable[str]) -> Callable[[], None]:
        """What undoes a `put` of these rows and columns, even one that stopped halfway."""
        spelled, described = list(map(self.spelled, names)), self.described[rows]
        old = {
            name: list(map(self.columns[name].get, rows.tolist()))
            for name in spelled
            if name in self.columns
        }

        def restore() -> None:
            for name in set(spelled) - set(old):
                self.columns.pop(name, None)
            self._names = {}
            self.put(rows, old)
            self.described[rows] = described

        return restore

    def erase(self, rows: I32) -> None:
        self.changed += (listed := rows.tolist())
        for cells in self.columns.values() if listed else ():
            for row in listed:
                cells.pop(row, None)
        self.described[rows] = False
