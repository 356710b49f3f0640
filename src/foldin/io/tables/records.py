"""Delimited text, split in Python: small files, irregular ones, and the rows that show a layout."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from foldin.io.tables.headers import Subject, find_start, is_number, usual_width
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.table import HEAD_ROWS

SEPARATORS = ("::", "\t", ";", ",", "|", " ")

_LINE = re.compile(r"([\r\n]*+)([^\r\n]*+)")
_SPACES = re.compile("[ \t]+")
_OPEN_QUOTE = "A quote is opened and never closed."


class Record(NamedTuple):
    line: int  # from 0
    start: int
    cells: list[str]
    fault: str | None


def records(text: str, separator: str) -> Iterator[Record]:
    """The rows that are not blank. A quote that does not enclose a whole cell is just text.

    The csv module would do, but for separators such as "::" and its limit on a cell's size.
    """
    quoted_cell = _cell_pattern(separator)
    at = line = 0
    while (match := _LINE.match(text, at)) and match[2]:
        line += _count_breaks(match[1])
        start, at = match.span(2)
        fault, breaks = None, 0
        if '"' in match[2]:
            cells, at, fault = _split_quoted(text, start, quoted_cell, separator)
            breaks = _count_breaks(text[start:at])
        elif separator == " ":
            cells = _SPACES.split(match[2].strip(" \t"))
        else:
            cells = match[2].split(separator)
        if any(map(str.strip, cells)):
            yield Record(line, start, cells, fault)
        line += breaks


def _count_breaks(text: str) -> int:
    return 1 if text == "\n" else text.count("\n") + text.count("\r") - text.count("\r\n")


def _cell_pattern(separator: str) -> re.Pattern[str]:
    """Its groups: the cell if quoted, the cell if not, and the separator if another follows."""
    quoted = '"((?:[^"]++|"")*+)"'
    if separator == " ":
        return re.compile(
            rf"[ \t]*+(?:{quoted}(?!\S)|([^ \t\r\n]*+))(?:([ \t]++)(?=[^\r\n])|[ \t]*+)"
        )
    mark = re.escape(separator)
    bare = rf"[^{mark}\r\n]*+" if len(separator) == 1 else rf"(?:(?!{mark})[^\r\n])*+"
    return re.compile(rf"(?: *+{quoted} *+(?={mark}|[\r\n]|\Z)|({bare}))({mark})?")


def _split_quoted(
    text: str, at: int, pattern: re.Pattern[str], separator: str
) -> tuple[list[str], int, str | None]:
    cells, fault = [], None
    for match in pattern.finditer(text, at):
        quoted, bare, more = match.groups()
        cells.append(bare if quoted is None else quoted.replace('""', '"'))
        # Programs that write commas and semicolons also quote properly, so text was lost here.
        if bare and separator in ",;" and bare.lstrip()[:1] == '"' and bare.count('"') == 1:
            fault = _OPEN_QUOTE
        at = match.end()
        if not more:
            break
    return cells, at, fault


def head(text: str, separator: str) -> list[Record]:
    return list(islice(records(text, separator), HEAD_ROWS))


def find_separator(text: str, subject: Subject, options: ReadOptions) -> str:
    """The separator under which the first rows look most like a table."""
    present = [separator for separator in SEPARATORS if separator in text]
    if len(present) == 1 and present != [" "]:
        return present[0]
    if " " in present and usual_width([row.cells for row in head(text, "\t")]) > 2:
        present.remove(" ")  # which would split at the tabs too
    candidates = present if "," in present else [",", *present]
    return max(candidates, key=lambda separator: _merit(text, separator, subject, options))


def _merit(text: str, separator: str, subject: Subject, options: ReadOptions) -> tuple[float, ...]:
    rows = [record.cells for record in head(text, separator)]
    start = find_start(rows, subject, options)
    body = rows[start.skipped :]
    width = usual_width(body)
    if width < 2 and start.width < 2:
        return (0,)
    regular = sum(len(row) == width for row in body) / len(body)
    named = start.recognised and start.width > 1
    if separator == " ":  # also found inside titles, and beside other separators
        alone = not any(other in "".join(body[0]) for other in SEPARATORS[:-1])
        rated = subject == "ratings" and width in (3, 4) and is_number(body[-1][-1])
        if not ((named and alone) or (rated and regular > 0.8)):
            return (1 if subject == "ratings" or (regular == 1 and not start.skipped) else -1,)
    # Details hold lists and prose, full of commas and bars, but seldom of tabs.
    rare = subject != "ratings" and regular == 1 and separator in ("::", "\t")
    numbers = sum(is_number(cell) for row in body for cell in row[:100])
    tabular = regular > 0.5 and width > 1
    return 2, named and tabular, rare, tabular, named, numbers, regular
