"""The cells of a column of details: text, numbers or labels."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from foldin.data.tables import Cell
from foldin.data.values import clean_number
from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.numbers import MISSING_WORDS, respelled
from foldin.io.tables.spreadsheets import unguarded
from foldin.io.tables.table import Table, is_blank

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+][0-9]{1,2})?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_PRINTED_LIST = re.compile(r"""\[(\s*('[^']*'|"[^"]*")\s*,?)*+\]""")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_CODES = frozenset(["zip", "zipcode", "postcode", "postalcode", "phone", "isbn", "isbn13", "sku"])
_CURRENCIES = "$€£¥₹"
_LONGEST_LABEL = 60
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


def _flat(nested: Any) -> list[Any]:
    labels, stack, seen = [], [nested], set()
    while stack:
        cell = stack.pop()
        if isinstance(cell, np.ndarray):
            stack.append(cell.ravel().tolist())
        elif not isinstance(cell, list | tuple | set | frozenset | Mapping):
            labels.append(cell)
        elif id(cell) not in seen:  # a list may hold itself
            seen.add(id(cell))
            if isinstance(cell, Mapping):
                stack += [cell["name"]] if "name" in cell else reversed(list(cell.values()))
            else:
                stack += reversed(cell if isinstance(cell, list | tuple) else sorted(cell, key=str))
    return labels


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
        return (
            cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell
        ).isoformat()
    if isinstance(cell, int | np.integer) and not isinstance(cell, np.timedelta64):
        return int(cell) if abs(int(cell)) <= _EXACT else shown(int(cell), 1000)
    if isinstance(cell, Real | Decimal) and not isinstance(cell, np.timedelta64):
        try:  # by way of text, a float32 0.1 stays 0.1
            return clean_number(str(cell) if isinstance(cell, np.floating) else cell, "", math.inf)
        except InputError:
            return None
    return clean_cell(str(cell), False)


def gathered(cells: Iterable[Cell]) -> Cell:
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


def typed(name: str, column: list[Cell], table: Table) -> list[Cell]:
    """A column as what all its cells together show it to be."""
    if name == "title":
        return [None if cell is None else _text(cell) for cell in column]
    texts = {cell for cell in column if isinstance(cell, str)}
    if mark := _label_mark(name, texts, tuple in set(map(type, column))):
        labels = {text: _labels(text, mark) for text in texts}
        return [labels[cell] if isinstance(cell, str) else gathered([cell]) for cell in column]
    numbers = _numbers(texts, table) if table.file and names.plain(name) not in _CODES else None
    if numbers:
        converted = [numbers[cell] if isinstance(cell, str) else cell for cell in column]
        if any(cell is not None for cell in converted):
            return converted
    return column


def _label_mark(name: str, texts: set[str], has_lists: bool) -> str | None:
    """The pattern between labels, or None if the column holds none."""
    barred = [text for text in texts if "|" in text]
    if names.plain(name) in names.LABELS:
        return r"\|" if barred or has_lists else "[,;]"
    short = (
        barred and max(len(part) for text in texts for part in text.split("|")) <= _LONGEST_LABEL
    )
    printed = bool(texts) and all(map(_PRINTED_LIST.fullmatch, texts))
    return r"\|" if has_lists or printed or short else None


def _labels(text: str, mark: str) -> Cell:
    if _PRINTED_LIST.fullmatch(text):  # as pandas saves a list
        labels = [single or double for single, double in _QUOTED.findall(text)]
    else:
        labels = re.split(mark, text)
    return gathered(label.strip() or None for label in labels)


def _numbers(texts: set[str], table: Table) -> dict[str, Cell] | None:
    """Each text as a number, if all are. One with a leading zero is a code, not a number."""
    numbers: dict[str, Cell] = {}
    for text in texts:
        try:
            plain = respelled(text.strip(_CURRENCIES), table.decimal_comma)
        except InputError:
            return None
        if _NUMBER.fullmatch(plain):
            numbers[text] = int(plain) if plain.lstrip("-").isdigit() else float(plain)
        elif text.lower() in MISSING_WORDS or text.lstrip("-").lower() in ("inf", "infinity"):
            numbers[text] = None
        else:
            return None
    return numbers
