"""What a user can say about a table, and how messages name it."""

import io
from dataclasses import dataclass

from foldin.data.values import clean_rating
from foldin.errors import InputError, shown

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_FLAGS = {
    "user": "--user-column",
    "item": "--item-column",
    "rating": "--rating-column",
    "timestamp": "--time-column",
    "id": "--id-column",
    "title": "--title-column",
    "header=False": "--no-header",
}


def option(name: str) -> str:
    """An option as both command-line and Python users would give it."""
    flag = _FLAGS.get(name) or "--" + name.partition("=")[0].replace("_", "-")
    return f"{flag} (Python: foldin.read_*({name if '=' in name else name + '='}))"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. A column or a sheet is given by name, or by its number from 1."""

    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    timestamp: str | int | None = None
    id: str | int | None = None  # in a table of details
    title: str | int | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    date_format: str | None = None  # as for `datetime.strptime`
    wide: bool = False  # one row per user, one column per item
    unrated: float | str | None = None  # the rating that stands for none
    skip_bad_rows: bool = False
    clicks: bool = False  # ignore any rating column
    scale: tuple[float, float] | None = None  # with `skip_bad_rows`, skip ratings outside it

    def __post_init__(self) -> None:
        self._expect(
            "a name or a number", (str, int), "user", "item", "rating", "timestamp", "id", "title"
        )
        self._expect("a name or a number", (str, int), "sheet")
        self._expect("text", (str,), "separator", "encoding", "date_format")
        self._expect("True or False", (bool,), "header", "wide", "skip_bad_rows", "clicks")
        if not isinstance(self.unrated, str | None):
            object.__setattr__(self, "unrated", clean_rating(self.unrated))
        if self.separator is not None:
            object.__setattr__(self, "separator", _checked_separator(self.separator))
        if self.scale is not None:
            object.__setattr__(self, "scale", _checked_scale(self.scale))
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"There is no encoding {shown(self.encoding)}: try utf-8, cp1252 or latin-1."
                ) from None

    def _expect(self, kind: str, types: tuple[type, ...], *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if value is not None and type(value) not in types:
                raise InputError(f"The option {name} must be {kind}, not {shown(value)}.")


def _checked_separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given, given)
    usable = all(each.isprintable() or each in "\t\x01\x1f" for each in separator)
    if not 0 < len(separator) <= 8 or '"' in separator or not usable:
        raise InputError(f"{shown(given)} cannot be a separator.")
    return separator.strip(" ") or " "


def _checked_scale(scale: object) -> tuple[float, float]:
    if not isinstance(scale, tuple | list) or len(scale) != 2:
        raise InputError(f"The scale must be (lowest, highest), not {shown(scale)}.")
    low, high = map(clean_rating, scale)
    if low > high:
        raise InputError(f"The scale must be (lowest, highest), not {shown(scale)}.")
    return low, high


NO_OPTIONS = ReadOptions()
