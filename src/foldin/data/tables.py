"""Checked input: what every reader produces, and what the engine and the journal take."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from foldin.data.ids import Id, id_key
from foldin.numerics.arrays import F64, I32, U32, Array

Cell = str | int | float | tuple[str, ...] | None
"""One detail: text, a finite number, several labels (such as genres), or nothing."""

_CHUNK = 1 << 20  # rows at a time, so that no temporary is as long as a large log


@dataclass(frozen=True)
class IdColumn:
    """Row r has the id `distinct[codes[r]]`.

    `distinct` holds clean ids in order of first appearance, no two with the same key.
    """

    codes: I32
    distinct: list[Id]

    @classmethod
    def of(cls, clean_ids: Iterable[Id]) -> IdColumn:
        seen: dict[Id, tuple[int, Id]] = {}
        codes = [seen.setdefault(id_key(each), (len(seen), each))[0] for each in clean_ids]
        return cls(np.array(codes, np.int32), [first for _, first in seen.values()])

    def take(self, rows: Array | slice) -> IdColumn:
        """Some rows (by number or by mask), with only the ids that they use."""
        codes = self.codes[rows]
        if (
            len(codes) < len(self.distinct) // 16
        ):  # one user's rows must not cost a pass over all ids
            return IdColumn.of(self.distinct[code] for code in codes.tolist())
        first = np.full(len(self.distinct), len(codes))
        for start in range(0, len(codes), _CHUNK):
            part = codes[start : start + _CHUNK]
            np.minimum.at(first, part, np.arange(start, start + len(part)))
        used = np.argsort(first)[: np.count_nonzero(first < len(codes))]
        recoded = np.zeros(len(self.distinct), np.int32)
        recoded[used] = np.arange(len(used))
        return IdColumn(recoded[codes], [self.distinct[code] for code in used.tolist()])


def _numbered(row: int) -> str:
    return f"Row {row + 1}"


@dataclass(frozen=True)
class EventTable:
    """Events in the order given. Repeats are still in it.

    With no `kinds`, every row is a rating or, if there are no `values` either, a click.
    """

    users: IdColumn
    items: IdColumn
    values: F64 | None  # finite: ratings, or the amounts of other kinds; None where each is 1
    times: F64 | None = None  # epoch seconds, NaN where a row has none
    notes: tuple[str, ...] = ()  # what the reader chose or skipped, for the user to see
    place: Callable[[int], str] = field(default=_numbered, compare=False)  # "a.csv, line 4"
    kinds: IdColumn | None = None  # names as given; "rating" marks a rating
    details: DetailTable | None = None  # of its items, where the log has titles or prices
    turns: U32 | None = None  # which write brought each row; only a model's own events have them

    def __len__(self) -> int:
        return len(self.users.codes)

    def take(self, rows: Array | slice) -> EventTable:
        """Some rows, by number or by mask."""
        return EventTable(
            self.users.take(rows),
            self.items.take(rows),
            None if self.values is None else self.values[rows],
            None if self.times is None else self.times[rows],
            kinds=None if self.kinds is None else self.kinds.take(rows),
            turns=None if self.turns is None else self.turns[rows],
        )


@dataclass(frozen=True)
class DetailTable:
    """Details of items or of users: clean ids, no two with the same key, and a cell for each.

    The column named "title" is what lists show.
    """

    ids: list[Id]
    columns: dict[str, list[Cell]]
    notes: tuple[str, ...] = ()
    hidden: list[bool] | None = None  # for items, where the table says which are hidden
