"""The columns of details by name. One that was loaded stays in arrays until it is first used."""

from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass

import numpy as np

from foldin.data.tables import Cell
from foldin.numerics.arrays import F64, I32

Cells = dict[int, Cell]  # by row


@dataclass
class CompactColumn:
    """A column as it is stored. For a million prices, a dict takes eight times the memory."""

    rows: I32
    values: F64 | list[Cell]

    @classmethod
    def of(cls, cells: Cells) -> CompactColumn:
        rows, values = np.fromiter(cells, np.int32, len(cells)), list(cells.values())
        floats = values and type(values[0]) is float and set(map(type, values)) == {float}
        return cls(rows, np.array(values) if floats else values)

    def cells(self) -> Cells:
        """The same dict for threads that ask at once, since one of them may go on to change it."""
        values = self.values if isinstance(self.values, list) else self.values.tolist()
        made: Cells = dict(zip(self.rows.tolist(), values, strict=True))
        return vars(self).setdefault("_cells", made)  # type: ignore[no-any-return]


class DetailColumns(MutableMapping[str, Cells]):
    def __init__(self, given: dict[str, Cells | CompactColumn] | None = None) -> None:
        self._all = given or {}

    def __getitem__(self, name: str) -> Cells:
        if isinstance(column := self._all[name], CompactColumn):
            column = self._all[name] = column.cells()
        return column

    def __setitem__(self, name: str, cells: Cells) -> None:
        self._all[name] = cells

    def __delitem__(self, name: str) -> None:
        del self._all[name]

    def __contains__(self, name: object) -> bool:
        return name in self._all

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def compact(self) -> dict[str, CompactColumn]:
        return {
            name: each if isinstance(each, CompactColumn) else CompactColumn.of(each)
            for name, each in self._all.items()
        }
