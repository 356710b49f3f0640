"""A table of any origin. A source gives it in parts: blocks of text, batches of rows, or files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from typing import Any

from foldin import limits
from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.columns import Column, cells, is_blank
from foldin.numerics.arrays import Array
from foldin.polars_pool import pl

type Names = tuple[str, ...] | None
type Lines = range | Array
type Place = Callable[[int], str]

EXPORTED = ("user", "item", "rating", "timestamp")  # the columns of `ratings()`
HEAD_ROWS = 50  # how many rows show a table's layout
_AHEAD = 2  # parts in work at once. More would cost memory, and wait for the reading thread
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
    sample: Table | None = None  # its first part, whose cells are as they were given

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
        table = self.sample if self.sample and at < self.sample.width else self
        return [cell for cell in cells(table.column(at)[:HEAD_ROWS]) if not is_blank(cell)]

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


def overlapped[T, R](work: Callable[[T], R], parts: Iterable[T]) -> Iterator[R]:
    """`map` for work on text, which goes on while the caller reads on, if Polars has threads."""
    if pl.thread_pool_size() == 1:
        yield from map(work, parts)
        return
    with ThreadPoolExecutor(_AHEAD) as pool:
        yield from pool.map(work, parts, buffersize=_AHEAD)
