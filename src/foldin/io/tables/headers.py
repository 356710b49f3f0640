"""Where a table starts: below any title, and with or without a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from foldin.io.tables import names
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.table import Names

Subject = Literal["ratings", "item", "user"]
Rows = Sequence[Sequence[str]]

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|\.\d+)")


@dataclass(frozen=True)
class Start:
    skipped: int  # rows above the table
    names: Names
    width: int
    recognised: bool = False  # the header has the columns that are needed

    @property
    def first_row(self) -> int:
        return self.skipped + (self.names is not None)

    @property
    def notes(self) -> list[str]:
        rows = "1 row" if self.skipped == 1 else f"{self.skipped} rows"
        return [f"The table starts below {rows} of other text."] if self.skipped else []


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def usual_width(rows: Rows) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_start(rows: Rows, subject: Subject, options: ReadOptions) -> Start:
    """Judge from the first rows that are not blank."""
    titles = _count_titles(rows)
    if options.header is not False:
        for at, row in enumerate(rows):
            if is_header(row, subject, options) and at >= titles:
                return _headed(rows, at, recognised=True)
            if at >= titles and _is_data(row, subject):
                break
        if rows and (options.header or options.wide or _heads_numbers(rows[titles:], subject)):
            return _headed(rows, titles, recognised=False)
    return Start(titles, None, usual_width(rows[titles:]))


def is_header(row: Sequence[str], subject: Subject, options: ReadOptions) -> bool:
    """Whether a row names the columns that are needed."""
    filled = [cell for cell in row if cell.strip()]
    if not filled or is_number(filled[0]):
        return False
    chosen = (options.user, options.item, options.rating, options.id, options.title)
    given = {names.plain(each) for each in chosen if isinstance(each, str) and not is_number(each)}
    if given and given <= set(map(names.plain, filled)):
        return True
    if subject != "ratings":
        sure = [names.is_id(cell, subject) or names.fits(cell, "title") for cell in filled]
        first = names.fits(filled[0], subject) or names.is_id(filled[0], subject)
        return first or (any(sure) and sum(map(names.is_known, filled)) > 1)
    if options.wide:
        return names.fits(filled[0], "user")
    has_ids = all(any(names.fits(cell, side) for cell in filled) for side in ("user", "item"))
    return has_ids and not (len(row) > 2 and is_number(row[2]))


def _headed(rows: Rows, at: int, recognised: bool) -> Start:
    header = tuple(cell.strip() for cell in rows[at])
    if header[0] == "#" and len(header) - 1 == usual_width(rows[at + 1 :]) > 0:  # "# user item"
        header = header[1:]
    return Start(at, header, len(header), recognised)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _count_titles(rows: Rows) -> int:
    """The rows at the top that have a single cell, or are comments."""
    for at, row in enumerate(rows):
        comment = row[0].startswith("# ") and not names.is_known(row[0])
        if _filled(row) > 1 and not comment:
            return at
    return 0


def _is_data(row: Sequence[str], subject: Subject) -> bool:
    """Rows that may not be skipped in search of a header."""
    if subject == "ratings":
        return len(row) > 2 and is_number(row[2])
    return is_number(row[0]) or _filled(row) > 2


def _heads_numbers(rows: Rows, subject: Subject) -> bool:
    """Whether the first row is a header with names that we don't know."""
    first, *rest = rows
    if subject == "ratings" and names.is_id(first[0], "user") and all(map(is_number, first[1:])):
        return bool(rest)  # a wide table, whose items are numbers
    if any(map(is_number, first)):
        return False
    numeric = []
    for at, name in enumerate(first[:100]):
        below = [row[at] for row in rest if at < len(row) and row[at].strip()]
        numeric.append(bool(name.strip() and below) and all(map(is_number, below)))
    if subject != "ratings":
        return any(numeric) or any(names.plain(cell) in ("id", "title", "name") for cell in first)
    # Ids may be text in one row and numbers in the next, so one such column proves nothing.
    named = sum(map(names.is_known, first))
    return any(numeric[2:]) or (all(numeric) and len(rest) > 2) or named + any(numeric) > 1
