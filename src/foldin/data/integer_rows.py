"""Rows by integer id, in a hash table that finds whole arrays of ids at once."""

import numpy as np

from foldin.numerics.arrays import I32, I64
from foldin.numerics.jit import kernel

_ID, _ROW = range(2)  # the table's columns
_EMPTY = -1  # as a row
_GOLDEN = 0x9E3779B97F4A7C15  # 2⁶⁴ / φ, which spreads consecutive ids evenly


class IntegerRows:
    def __init__(self, room: int) -> None:
        """For up to `room` ids: so few of the cells are taken that most ids lie in their first."""
        self.room = room
        bits = (2 * room + 1).bit_length()
        self._cells, self._shift = np.full((1 << bits, 2), _EMPTY, np.int64), 64 - bits

    def add(self, rows: dict[int, int]) -> None:
        _add(self._cells, self._shift, np.array([list(rows), list(rows.values())], np.int64))

    def find(self, ids: I64, unknown: int) -> I32:
        rows, ids = np.empty(len(ids), np.int32), np.ascontiguousarray(ids, np.int64).view()
        ids.flags.writeable = False  # as a frame's columns are: one compiled form serves both
        _find(self._cells, self._shift, ids, unknown, rows)
        return rows


@kernel(inline=True)
def _cell_of(cells: I64, shift: int, number: int) -> np.uint64:
    """Where the id is, or would go."""
    at = np.uint64(number) * np.uint64(_GOLDEN) >> np.uint64(shift)
    while cells[at, _ID] != number and cells[at, _ROW] != _EMPTY:
        at = (at + np.uint64(1)) & np.uint64(len(cells) - 1)
    return at


@kernel()
def _add(cells: I64, shift: int, new: I64) -> None:
    for k in range(new.shape[1]):
        at = _cell_of(cells, shift, new[_ID, k])
        cells[at, _ID], cells[at, _ROW] = new[_ID, k], new[_ROW, k]


@kernel()
def _find(cells: I64, shift: int, ids: I64, unknown: int, out: I32) -> None:
    for k in range(len(ids)):
        row = cells[_cell_of(cells, shift, ids[k]), _ROW]
        out[k] = unknown if row == _EMPTY else row
