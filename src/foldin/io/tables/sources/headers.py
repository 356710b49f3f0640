"""Where a table lies in a grid of text: below any title and header, and above any total."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldin.errors import InputError
from foldin.io.tables import names
from foldin.io.tables.cells.numbers import FLAGS, MISSING_WORDS
from foldin.io.tables.options import ROLES, ReadOptions, Subject, option
from foldin.io.tables.table import Lines, Names, Table, table_of, too_long
from foldin.polars_pool import pl

Rows = Sequence[Sequence[str]]

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|\.\d+)")


@dataclass(frozen=True)
class Start:
    skipped: int  # rows above the table
    names: Names
    width: int
    recognised: bool = False  # the header has the columns that are needed
    ragged: bool = False

    @property
    def first_row(self) -> int:
        return self.skipped + (self.names is not None)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def usual_width(rows: Rows) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_start(rows: Rows, file: str | None, subject: Subject, options: ReadOptions) -> Start:
    """Judge from the first rows that are not blank. With no `file` to name, never refuse."""
    if options.baskets:
        headed = _heads_baskets(rows) if options.header is None else options.header
        return Start(0, tuple(rows[0]) if headed else None, len(rows[0]))
    is_table = (_filled(row) > 1 and not _is_comment(row) for row in rows)
    titles = next((at for at, found in enumerate(is_table) if found), 0)
    body = rows[titles:]
    if options.header is not False and body:
        for at, row in enumerate(body, titles):
            if is_header(row, subject, options):
                return _headed(rows, at, recognised=True)
            if _is_data(row, subject):
                break
        if file and options.wide and not options.header and _could_be_ratings(body):
            raise InputError(
                f"{file} starts with a row of numbers. If they are ratings, give "
                f"{option('no_header')}; if they name the columns, give {option('header')}."
            )
        if options.header or options.wide or _heads_numbers(body, subject):
            return _headed(rows, titles, recognised=False)
    widths = Counter(map(_filled, rows))
    # Rows of ratings may lack a time, or be cut short. Rows of baskets differ far more.
    rated = len(widths) < 3 and any(_is_data(row, subject) for row in rows)
    ragged = not rated and max(widths.values(), default=0) < 0.85 * len(rows)
    return Start(titles, None, usual_width(body), ragged=ragged and subject == "events")


def is_header(row: Sequence[str], subject: Subject, options: ReadOptions) -> bool:
    """Whether a row names the columns that are needed."""
    filled = [cell for cell in row if cell.strip()]
    if not filled or is_number(filled[0]):
        return False
    chosen = [getattr(options, role) for role in (*ROLES, "id", "title")]
    given = {names.plain(each) for each in chosen if isinstance(each, str) and not is_number(each)}
    if given and given <= set(map(names.plain, filled)):
        return True
    if subject != "events":
        sure = [names.is_id(cell, subject) or names.fits(cell, "title") for cell in filled]
        first = names.fits(filled[0], subject) or names.is_id(filled[0], subject)
        return first or (any(sure) and sum(map(names.is_known, filled)) > 1)
    if options.wide:
        return names.fits(filled[0], "item" if options.items_in_rows else "user")
    users = options.as_user is not None or any(names.fits(cell, "user", "order") for cell in filled)
    return users and any(names.fits(cell, "item") for cell in filled) and not _is_data(row, subject)


def _heads_baskets(rows: Rows) -> bool:
    """Whether it has "order_id, items", or "Item 1, Item 2", or a column of flags for each item."""
    labels = {names.plain(cell).rstrip("0123456789") for cell in rows[0]} - {""}
    keyed = any(names.fits(label, "user", "order", "timestamp") for label in labels)
    listed = [names.fits(label, "item" if keyed else "items") for label in labels]
    if (any(listed) and (keyed or all(listed))) or rows[0][:2] == ["", "0"]:  # or pandas' numbers
        return True
    flags = [all(cell.strip().lower() in FLAGS for cell in row[1:]) for row in rows]
    return len(rows) > 1 and all(flags[1:]) and not flags[0] and len(rows[0]) == len(rows[1])


def _headed(rows: Rows, at: int, recognised: bool) -> Start:
    header = tuple(cell.strip() for cell in rows[at])
    if header[0] == "#" and len(header) - 1 == usual_width(rows[at + 1 :]) > 0:  # "# user item"
        header = header[1:]
    return Start(at, header, len(header), recognised)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _is_comment(row: Sequence[str]) -> bool:
    return row[0] == "%" or (row[0].startswith(("# ", "% ")) and not names.is_known(row[0]))


def _is_data(row: Sequence[str], subject: Subject) -> bool:
    """Rows that may not be skipped in search of a header."""
    if subject == "events":
        return len(row) > 2 and is_number(row[2])
    return is_number(row[0]) or _filled(row) > 2


def _could_be_ratings(rows: Rows) -> bool:
    """Whether a wide table's first row is like the others, as ids would not be."""
    (corner, *rest), below = rows[0], {cell.strip() for row in rows[1:] for cell in row[1:]}
    labels = [cell.strip() for cell in rest if cell.strip().lower() not in MISSING_WORDS | {"?"}]
    if not (corner.strip() and labels and all(map(is_number, labels))) or names.is_known(corner):
        return False
    like_ids = all(map(str.isdecimal, labels)) and len(set(labels) - below) > len(rest) / 2
    return is_number(corner) or not like_ids


def _heads_numbers(rows: Rows, subject: Subject) -> bool:
    """Whether the first row is a header with names that we don't know."""
    first, *rest = rows
    if subject == "events" and names.is_id(first[0], "user") and all(map(is_number, first[1:])):
        return bool(rest)  # a wide table, whose items are numbers
    if any(map(is_number, first)):
        return False
    numeric = []
    for at, name in enumerate(first[:100]):
        below = [row[at] for row in rest if at < len(row) and row[at].strip()]
        numeric.append(bool(name.strip() and below) and all(map(is_number, below)))
    if subject != "events":
        return any(numeric) or any(names.plain(cell) in ("id", "title", "name") for cell in first)
    # Ids may be text in one row and numbers in the next, so one such column proves nothing.
    named = sum(map(names.is_known, first))
    return any(numeric[2:]) or (all(numeric) and len(rest) > 2) or named + any(numeric) > 1


def grid_table(
    frame: pl.DataFrame, lines: Lines, start: Start, first_line: int, file: str, spaces: bool = True
) -> Table:
    """The rows from `first_line` on, without blank ones, totals, and the header once more."""
    above = bisect_left(lines, first_line)
    frame, lines, width = frame[above:], lines[above:], start.width
    notes = ["The table starts below other text."] if start.skipped else []
    first, second = frame.to_series(0), frame.to_series(min(1, frame.width - 1))
    header, text = start.names or ("",), pl.all().str.strip_chars().fill_null("")
    blanks = first.has_nulls() or second.has_nulls() or (spaces and (second == " ").any())
    if blanks or (start.names and (first == header[0]).any()):
        line = pl.concat_str(text, separator="\n").str.strip_chars_end()
        kept = frame.select(~line.is_in(["", "\n".join(header).rstrip()])).to_series().to_numpy()
        frame, lines = frame.filter(kept), np.asarray(lines)[kept]
    if frame.height > 1 and frame.width > 2 and _is_total(frame):
        notes.append(f"The table ends above the total in row {lines[-1]}.")
        frame, lines = frame[:-1], lines[:-1]
    faults: dict[int, str] = {}
    for spare in frame.get_columns()[width:]:
        if spare.null_count() < len(spare):
            faults |= dict.fromkeys((spare.str.strip_chars() != "").arg_true(), too_long(width))
    missing = [first.clear(frame.height) for _ in range(width - frame.width)]
    columns = [*frame.get_columns()[:width], *missing]
    found = start.names and (*start.names, *[""] * (width - len(start.names)))
    more = {"faults": faults, "notes": tuple(notes), "ragged": start.ragged, "untyped": True}
    return table_of(found, columns, lines=lines, file=file, **more)


def _is_total(frame: pl.DataFrame) -> bool:
    """Whether the last row is a word such as Total, which no other row has, and numbers."""
    words = [(at, cell) for at, cell in enumerate(frame.row(-1)) if cell and not is_number(cell)]
    if len(words) != 1 or not names.fits(words[0][1], "total"):
        return False
    return int((frame.to_series(words[0][0]) == words[0][1]).sum()) == 1
