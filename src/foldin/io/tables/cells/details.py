"""The cells of a column of details: text, numbers or labels."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from foldin.data.tables import Cell
from foldin.data.values import MILLISECONDS_FROM, clean_number
from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.cells.dates import ISO
from foldin.io.tables.cells.numbers import CURRENCIES, MISSING_WORDS, has_thousands, respelled
from foldin.io.tables.cells.times import calendar_numbers, is_date, read_dates
from foldin.io.tables.columns import is_blank
from foldin.io.tables.spreadsheets import unguarded
from foldin.io.tables.table import Table
from foldin.numerics.arrays import F64

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+][0-9]{1,2})?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TEXT = r"""(?:'([^']*)'|"([^"]*)")"""
PRINTED_LIST = re.compile(rf"\[(\s*{_TEXT}\s*,?)*+\]|\[\{{.*['\"]name['\"]:.*\}}\]")
_QUOTED, _NAMED = re.compile(_TEXT), re.compile(rf"""['"]name['"]: ?{_TEXT}""")
_KEPT_DATE = re.compile(r"\d{4}-\d\d-\d\d(T.+)?")
_LONGEST_LABEL = 60
_DEEPEST = 4  # lists within lists; a list may hold itself
_EXACT = 2**53


def clean_cells(column: list[Any], untyped: bool) -> list[Cell]:
    kinds = set(map(type, column))
    if kinds <= {str, type(None)} or kinds <= {int, type(None)} or kinds <= {float, type(None)}:
        clean = {cell: clean_cell(cell, untyped) for cell in set(column)}
        return list(map(clean.__getitem__, column))
    return [clean_cell(cell, untyped) for cell in column]


def clean_cell(cell: Any, untyped: bool) -> Cell:
    if isinstance(cell, str):
        text = unguarded(cell.strip()) if untyped else cell.strip()
        if untyped and text == r"\N":  # how databases write a null
            return None
        if not text.isascii():
            if _SURROGATE.search(text):
                raise InputError(f"The text {shown(text)} is not valid Unicode.")
            text = unicodedata.normalize("NFC", text)
        return str(text.replace("\r\n", "\n")) or None
    if type(cell) is int and abs(cell) <= _EXACT:
        return cell
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray | Mapping):
        return gathered(clean_cell(label, False) for label in _flat(cell))
    return _clean_scalar(cell)


def _flat(nested: Any, depth: int = 0) -> Iterable[Any]:
    """The labels in lists, sets and records such as {"id": 3, "name": "Drama"}."""
    if isinstance(nested, Mapping):
        nested = [nested["name"]] if "name" in nested else list(nested.values())
    elif isinstance(nested, set | frozenset | np.ndarray):
        nested = nested.ravel().tolist() if hasattr(nested, "ravel") else sorted(nested, key=str)
    if not isinstance(nested, list | tuple):
        yield nested
    elif depth < _DEEPEST:
        for cell in nested:
            yield from _flat(cell, depth + 1)


def _clean_scalar(cell: Any) -> Cell:
    if is_blank(cell):
        return None
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, np.datetime64):
        return _clean_scalar(cell.astype("datetime64[us]").item())
    if isinstance(cell, date):
        if cell != cell:
            return None
        midnight = isinstance(cell, datetime) and cell.time() == time()
        return cell.isoformat()[: 10 if midnight else None]
    if isinstance(cell, int | np.integer) and not isinstance(cell, np.timedelta64):
        return int(cell) if abs(int(cell)) <= _EXACT else shown(int(cell), 1000)
    if isinstance(cell, Real | Decimal) and not isinstance(cell, np.timedelta64):
        try:  # by way of text, a float32 0.1 stays 0.1
            return clean_number(str(cell) if isinstance(cell, np.floating) else cell, "", math.inf)
        except InputError:
            return None
    return clean_cell(str(cell), False)


def gathered(cells: Iterable[Cell]) -> tuple[str, ...] | None:
    """The distinct labels in some cells."""
    labels: dict[str, None] = {}
    for cell in cells:
        if cell is not None:
            labels |= dict.fromkeys(cell if isinstance(cell, tuple) else [_text(cell)])
    return tuple(labels) or None


def _text(cell: str | float | tuple[str, ...]) -> str:
    if isinstance(cell, tuple):
        return ", ".join(cell)
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def typed(
    name: str,
    column: list[Cell],
    table: Table,
    form: str | None = None,
    notes: list[str] | None = None,
) -> list[Cell]:
    """A column as what all its cells together show it to be."""
    if name == "title" or (names.plain(name) == "tag" and tuple not in set(map(type, column))):
        return [None if cell is None else _text(cell) for cell in column]
    texts = list(dict.fromkeys(cell for cell in column if isinstance(cell, str)))
    if mark := _label_mark(name, texts, tuple in set(map(type, column))):
        labels = {cell: split_labels(cell, mark) for cell in set(column)}
        return list(map(labels.__getitem__, column))
    filled = [text for text in texts if text.lower() not in MISSING_WORDS]
    if not texts or names.fits(name, "code"):
        return column
    found: dict[Any, Any] = (
        {text: text.lower() for text in filled if text.lower() in ("true", "false")}
        or _numbers(name, filled, table)
        or _dates(name, filled, form, [] if notes is None else notes)
    )
    strays = set(filled) - found.keys()  # they stay text, so that a comparison can name them
    typical = sum(cell in found or isinstance(cell, int | float) for cell in column)
    if not typical or sum(cell in strays for cell in column) > typical:
        return column
    return [found.get(c) if isinstance(c, str) and c not in strays else c for c in column]


def one_for_each(name: str, owners: list[int], column: list[Cell], count: int) -> list[Cell]:
    """An id's labels gather over its rows. For titles, numbers, dates and prose the last wins."""
    groups: list[list[Cell]] = [[] for _ in range(count)]
    if owners == list(range(count)) and names.plain(name) != "tag":
        return column
    for owner, cell in zip(owners, column, strict=True):
        groups[owner].append(cell)
    labels = name != "title" and all(map(_is_label, set(column)))
    several = any(len(set(group) - {None}) > 1 for group in groups)
    if names.plain(name) == "tag" or (labels and several):
        return list(map(gathered, groups))
    return [group[-1] if group else None for group in groups]


def _is_label(cell: Cell) -> bool:
    if isinstance(cell, str):
        return len(cell) <= _LONGEST_LABEL and cell not in ("true", "false") and not ISO.match(cell)
    return isinstance(cell, tuple | None)


def _label_mark(name: str, texts: list[str], has_lists: bool) -> str | None:
    """The pattern between labels, or None if the column holds none."""
    barred = [text for text in texts if "|" in text]
    if names.fits(name, "labels"):
        return r"\|" if barred or has_lists else "[,;]"
    short = (
        barred and max(len(part) for text in texts for part in text.split("|")) <= _LONGEST_LABEL
    )
    printed = bool(texts) and all(map(PRINTED_LIST.fullmatch, texts))
    return r"\|" if has_lists or printed or short else None


def split_labels(cell: Cell, mark: str) -> tuple[str, ...] | None:
    if not isinstance(cell, str):
        return gathered([cell])
    if PRINTED_LIST.fullmatch(cell):  # as pandas saves a list, of texts or of records
        found = (_NAMED if cell.startswith("[{") else _QUOTED).findall(cell)
        labels = [single or double for single, double in found]
    else:
        labels = re.split(mark, cell)
    return gathered(label.strip() or None for label in labels)


def _numbers(name: str, texts: list[str], table: Table) -> dict[str, Cell]:
    """The texts that are numbers. One with a leading zero shows that the column holds codes."""
    numbers: dict[str, Any] = {}
    groups = has_thousands(texts, table.semicolons)
    for text in (text for text in texts if len(text) < _LONGEST_LABEL):
        with suppress(InputError):
            plain = respelled(text.strip(CURRENCIES), table.semicolons, groups)
            if _NUMBER.fullmatch(plain):
                numbers[text] = int(plain) if plain.lstrip("-").isdigit() else float(plain)
            elif plain.isdigit():
                return {}
            elif plain.lstrip("-").lower() in ("inf", "infinity"):
                numbers[text] = None
    if not table.file and len(numbers) == len(texts):
        return {}  # a program gave them as text, and no stray cell made it so
    if numbers and ("date" in names.plain(name) or names.fits(name, "dated")):
        given = np.array(list(numbers.values()), float)
        if not np.array_equal(seconds := calendar_numbers(given), given, equal_nan=True):
            return _as_iso(list(numbers), seconds)
    return numbers


def _dates(name: str, texts: list[str], form: str | None, notes: list[str]) -> dict[str, Cell]:
    if 2 * sum(map(is_date, texts[:20])) < len(texts[:20]) or all(map(_KEPT_DATE.fullmatch, texts)):
        return {}
    try:
        found = read_dates(texts, form)
    except InputError as error:
        notes.append(f"The column {shown(name)} stays text. {error}")
        return {}
    return _as_iso(texts, found)


def _as_iso(texts: list[str], seconds: F64) -> dict[str, Cell]:
    known = np.abs(seconds) < MILLISECONDS_FROM
    moments = (seconds[known] * 1e6).round().astype("datetime64[us]")
    return dict(zip(compress(texts, known), map(_clean_scalar, moments), strict=True))
