"""Users' own ids, and the rows that they stand in."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from uuid import UUID

import numpy as np

from foldin import limits
from foldin.errors import InputError, shown
from foldin.numerics.arrays import I32, Array, grown, roomy

Id = int | str

# Integers that survive the trip to text and back: no sign but "-", no leading zero.
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_INT64 = range(-(2**63), 2**63)
_TABLE_SPREAD = 16  # a lookup table may have this many cells per id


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
        self._table = np.zeros(0, np.int32)  # row + 1 by small integer key
        self._tabled = 0
        for clean in given:
            self.add(clean)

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

    def remove(self, row: int) -> None:
        clean = self.given[row]
        if clean is not None:
            self.given[row] = None
            self.rows.pop(clean)
            self.rows.pop(id_key(clean), None)
            self._texts -= type(clean) is str
            self._table, self._tabled = np.zeros(0, np.int32), 0

    def find(self, value: object) -> int:
        """The row of an id in any of its forms, or the spare row."""
        if type(value) is int or type(value) is str:
            row = self.rows.get(value)
            if row is not None:
                return row
        return self.rows.get(id_key(clean_id(value, self.side)), len(self.given))

    def find_many(self, values: Iterable[object]) -> I32:
        if isinstance(values, np.ndarray):
            if values.dtype.kind in "iu" and (rows := self._find_small(values)) is not None:
                return rows
            if values.dtype.kind in "iuUO":
                values = values.tolist()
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

    def _find_small(self, numbers: Array) -> I32 | None:
        """Look small integers up in a table, far faster than a dict."""
        if not len(numbers) or numbers.min() < 0:
            return None
        end = int(numbers.max()) + 1
        if end > len(self._table):
            if end > _TABLE_SPREAD * max(len(self.given), len(numbers)):
                return None
            self._table, self._tabled = grown(self._table, roomy(end)), 0
        for row in range(self._tabled, len(self.given)):
            clean = self.given[row]
            key = None if clean is None else id_key(clean)
            if type(key) is int and 0 <= key < len(self._table):
                self._table[key] = row + 1
        self._tabled = len(self.given)
        rows = self._table.take(numbers)
        rows -= 1
        if rows.min() < 0:
            rows[rows < 0] = len(self.given)
        return rows
