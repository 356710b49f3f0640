"""A table of any origin. A source gives it in parts: blocks of text, batches of rows, or files."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, count
from typing import Any

from foldin import limits
from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.columns import Column, Pile, cells, is_blank
from foldin.numerics.arrays import Array
from foldin.progress import report

type Names = tuple[str, ...] | None
type Lines = range | Array
type Place = Callable[[int], str]

HEAD_ROWS = 50  # how many rows show a table's layout
_MOST_LISTED = 12  # columns in a message


@dataclass
class Table:
    names: Names  # None where there is no header
    width: int
    column: Callable[[int], Column]
    lines: Lines  # what the user calls each row
    file: str | None = None
    unit: str = "row"
    faults: dict[int, str] = field(default_factory=dict)  # rows that could not be split
    notes: tuple[str, ...] = ()
    untyped: bool = False  # every cell was saved as text, so 7 and "7" look alike
    semicolons: bool = False  # as in places that write 1.234,5
    ragged: bool = False  # it has no header, and rows of many lengths
    matrix: bool = False  # it is an array, or a frame without names
    python_rows: bool = False
    lengthened: bool = False  # it was wide, or baskets
    places: Place | None = None  # of a table that was joined from parts

    def __post_init__(self) -> None:
        check_width(self.width, self.name)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def name(self) -> str:
        return self.file or "The table"

    @property
    def place(self) -> Place:
        """Names a row, and does not keep the cells alive."""
        return self.places or partial(_place, self.file, self.unit, self.lines)

    @cached_property
    def keys(self) -> list[tuple[str, int]]:
        """A key for each column: its name, and which of those with that name it is."""
        counts: defaultdict[str, Iterator[int]] = defaultdict(count)
        return [(name.casefold(), next(counts[name.casefold()])) for name in self.header]

    @property
    def header(self) -> tuple[str, ...]:
        return self.names or ("",) * self.width

    @property
    def listing(self) -> str:
        if self.names is None:
            return f"It has no header, and {self.width} column{'s' * (self.width != 1)}"
        listed = ", ".join(shown(name, 30) for name in self.names[:_MOST_LISTED])
        more = self.width - _MOST_LISTED
        return f"Its columns are {listed}" + f" and {more:,} more" * (more > 0)

    def title(self, at: int) -> str:
        return shown(self.names[at]) if self.names else f"column {at + 1}"

    def head(self, at: int) -> list[Any]:
        """The first filled cells of a column."""
        return [cell for cell in cells(self.column(at)[:HEAD_ROWS]) if not is_blank(cell)]

    def position(self, column: str | int) -> int:
        """Find a column that the user gave by name or by number."""
        for form in (str.strip, names.plain) if isinstance(column, str) else ():
            found = [at for at, name in enumerate(self.header) if form(name) == form(str(column))]
            if len(found) > 1:
                raise InputError(f"{self.name} has several columns {shown(column)}: give a number.")
            if found:
                return found[0]
        number = shown(column).strip("'")
        if number.isdecimal() and 1 <= int(number) <= self.width:
            return int(number) - 1
        raise InputError(f"{self.name} has no column {shown(column)}. {self.listing}.")


def check_width(width: int, name: str) -> None:
    if width > limits.COLUMNS:
        raise InputError(f"{name} has more than {limits.COLUMNS:,} columns.")


def too_long(width: int) -> str:
    return f"The row has more cells than the table's {width} columns."


def table_of(header: Names, columns: Sequence[Column], **more: Any) -> Table:
    lines = more.pop("lines", range(1, len(columns[0]) + 1 if columns else 1))
    return Table(header, len(columns), columns.__getitem__, lines, **more)


def _place(file: str | None, unit: str, lines: Lines, row: int) -> str:
    return f"{file}, {unit} {lines[row]}" if file else f"{unit.capitalize()} {lines[row]}"


def _place_among(starts: list[int], places: list[Place], row: int) -> str:
    part = bisect_right(starts, row) - 1
    return places[part](row - starts[part])


def joined(
    parts: Iterator[Table], kept: Callable[[Table], dict[int, Column]] | None = None
) -> Table:
    """The parts as one table. `kept` gives the columns of a part that are needed, by position.

    Columns are matched by name. Records may bring new keys late, but files must agree.
    """
    first, second = next(parts, table_of(None, [])), next(parts, None)
    if second is None:
        return first
    piles: defaultdict[Any, Pile] = defaultdict(Pile)
    header: dict[Any, str] = {}
    starts, places, faults, notes = [0], list[Place](), dict[int, str](), dict[str, None]()
    for part in chain([first, second], parts):
        keys = part.keys
        if part.file != first.file and set(keys) != set(first.keys):
            raise InputError(f"{part.name} has other columns than {first.name}. {part.listing}.")
        header |= dict(zip(keys, part.header, strict=True))
        columns = kept(part) if kept else {at: part.column(at) for at in range(part.width)}
        for at, column in columns.items():
            piles[keys[at]].add([None] * (starts[-1] - piles[keys[at]].rows))
            piles[keys[at]].add(column)
        faults |= {starts[-1] + row: cause for row, cause in part.faults.items()}
        notes |= dict.fromkeys(part.notes)
        starts.append(starts[-1] + len(part))
        places.append(part.place)
        if starts[-1] > limits.EVENTS:
            raise InputError(f"{first.name} has more than {limits.EVENTS:,} rows.")
        if part.file:
            report("Reading", starts[-1])
    for pile in piles.values():
        pile.add([None] * (starts[-1] - pile.rows))
    # The first rows of a column that was not kept are enough to show that it has no role.
    whole = [
        piles[key].column() if key in piles else first.column(at) for at, key in enumerate(header)
    ]
    return replace(
        first,
        names=tuple(header.values()) if any(header.values()) else None,
        width=len(header),
        column=whole.__getitem__,
        lines=range(starts[-1]),
        faults=faults,
        notes=tuple(notes),
        places=partial(_place_among, starts, places),
    )
