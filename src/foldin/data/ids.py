"""Users' own ids, and the rows that they stand in."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import count, repeat
from uuid import UUID

import numpy as np

from foldin import limits
from foldin.errors import InputError, shown
from foldin.numerics.arrays import I32, Array, roomy
lazy from foldin.data.integer_rows import IntegerRows

Id = int | str

GUEST = "guest:"  # begins the id of a user who is known only by one order

# Integers that survive the trip to text and back: no sign but "-", no leading zero.
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_INT64 = range(-(2**63), 2**63)
_MANY = 32  # ids at once, from which it pays to set up a quicker search


def clean_id(value: object, side: str) -> Id:
    """An id as it is kept: a 64-bit integer, or trimmed text with composed accents."""
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", str.strip(value))
        if not text:
            raise InputError(f"The {side} id is empty.")
        if len(text) > limits.ID_CHARACTERS:
            raise InputError(f"The {side} id is longer than {limits.ID_CHARACTERS:,} characters.")
        if not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise InputError(f"The {side} id {shown(text)} is not valid Unicode text.")
        return str(text)
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        number = int(value)
        if number.bit_length() > 3 * limits.ID_CHARACTERS:
            raise InputError(f"The {side} id has too many digits.")
        return number if number in _INT64 else str(number)
    if isinstance(value, float | np.floating):
        return _float_id(value, side)
    if isinstance(value, UUID | Decimal):
        return clean_id(str(value), side)
    if value is None:
        raise InputError(f"The {side} id is missing.")
    raise InputError(f"The {side} id must be text or a whole number, not {shown(value)}.")


def _float_id(value: float | np.floating, side: str) -> int:
    if value != value:
        raise InputError(f"The {side} id is missing.")
    if abs(float(value)) > 2 ** (np.finfo(type(value)).nmant + 1):
        raise InputError(
            f"The {side} id {value} is a float too large to be exact: "
            "give ids as text or as integers."
        )
    if not float(value).is_integer():
        raise InputError(f"The {side} id must be text or a whole number, not {value}.")
    return int(value)


def id_key(clean: Id) -> Id:
    """What equal ids share: 196 for both 196 and "196"."""
    if type(clean) is str and PLAIN_INTEGER.fullmatch(clean) and int(clean) in _INT64:
        return int(clean)
    return clean


class Ids:
    """The ids of one side. Rows are given out in order, and a forgotten id leaves a hole.

    Row `len(ids)` is always spare: it has no ratings, and stands for every unknown id.
    """

    def __init__(self, side: str, given: Iterable[Id | None] = ()) -> None:
        self.side = side
        self.given: list[Id | None] = []
        self.rows: dict[Id, int] = {}  # by the id as first given, and by its key
        self._texts = 0
        self._integers: tuple[IntegerRows | None, int] = None, 0  # and how many rows it covers
        self.extend(list(given))

    def __len__(self) -> int:
        return len(self.given)

    @property
    def all_integers(self) -> bool:
        return self._texts == 0

    def add(self, clean: Id | None) -> int:
        """Give the next row to an id that is not known yet."""
        row = len(self.given)
        key = id_key(clean) if type(clean) is str else None
        # No call from here on: Python handles Ctrl-C at calls, so all of this runs, or none.
        self.given += (clean,)
        if clean is not None:
            self.rows[clean] = row
        if key is not None:
            self.rows[key] = row
            self._texts += 1
        return row

    def extend(self, new: Sequence[Id | None]) -> None:
        """`add` for many."""
        first, texts = len(self.given), [each for each in new if type(each) is str]
        self.given += new
        self._texts += len(texts)
        self.rows.update(zip(new, count(first)))  # type: ignore[arg-type]
        self.rows.pop(None, None)  # type: ignore[call-overload]
        for text in filter(PLAIN_INTEGER.fullmatch, texts):
            self.rows[id_key(text)] = self.rows[text]

    def truncate(self, size: int) -> None:
        """Take back the rows from `size` on."""
        for row in range(size, len(self.given)):
            self.remove(row)
        del self.given[size:]

    def remove(self, row: int) -> None:
        clean = self.given[row]
        if clean is not None:
            self.given[row] = None
            self.rows.pop(clean, None)
            self.rows.pop(id_key(clean), None)
            self._texts -= type(clean) is str
            self._integers = None, 0

    def find(self, value: object) -> int:
        """The row of an id in any of its forms, or the spare row."""
        if type(value) is int or type(value) is str:
            row = self.rows.get(value)
            if row is not None:
                return row
        return self.rows.get(id_key(clean_id(value, self.side)), len(self.given))

    def find_many(self, values: Iterable[object]) -> I32:
        if isinstance(values, np.ndarray):
            kind, many = values.dtype.kind, len(values) >= _MANY
            if many and (kind == "i" or (kind == "u" and int(values.max()) in _INT64)):
                return self._find_integers(values)
            if kind in "iuUO":
                values = values.tolist()
        # A dict would take True for 1, so it is asked directly only for integers and text.
        if type(values) is list and len(values) >= _MANY and set(map(type, values)) <= {int, str}:
            rows = np.fromiter(map(self.rows.get, values, repeat(-1)), np.int32, len(values))
            missed = np.flatnonzero(rows < 0)
            rows[missed] = [self.find(values[at]) for at in missed.tolist()]
            return rows
        return np.fromiter(map(self.find, values), np.int32)

    def from_text(self, text: str) -> Id:
        """An id typed on a command line or in a query: it takes the kind of the known ones."""
        clean = clean_id(text, self.side)
        row = self.find(clean)
        known = self.given[row] if row < len(self.given) else None
        if known is not None:
            return known
        return id_key(clean) if self.all_integers else clean

    def listed(self, texts: Iterable[str]) -> list[str]:
        """Each typed text is one known id, commas and all, or else ids with commas between."""

        def split(text: str) -> list[str]:
            if 0 < len(text.strip()) <= limits.ID_CHARACTERS and self.find(text) < len(self):
                return [text]
            return [each.strip() for each in text.split(",") if each.strip()]

        return [each for text in texts for each in split(text)]

    def _find_integers(self, numbers: Array) -> I32:
        (table, tabled), rows = self._integers, len(self.given)
        if table is None or table.room < rows:
            table, tabled = IntegerRows(roomy(rows)), 0
        if tabled < rows:
            keys = (None if clean is None else id_key(clean) for clean in self.given[tabled:])
            table.add({key: row for row, key in enumerate(keys, tabled) if type(key) is int})
        self._integers = table, rows
        return table.find(numbers, rows)
