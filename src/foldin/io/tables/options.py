"""What a user can say about a table, and how messages name it."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Self

from foldin.data.ids import Id, clean_id
from foldin.data.scale import clean_scale
from foldin.data.values import clean_rating
from foldin.errors import InputError, shown

Subject = Literal["events", "item", "user"]  # what a table's rows are about

ROLES = ("user", "item", "rating", "timestamp", "event", "amount")
_COLUMNS = (*ROLES, "id", "title")
_SWITCHES = ("header", "wide", "items_in_rows", "baskets", "skip_bad_rows", "clicks")
_TYPES = (
    ("a name or a number", (str, int), (*_COLUMNS, "sheet")),
    ("text", (str,), ("separator", "encoding", "date_format")),
    ("True or False", (bool,), _SWITCHES),
)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_FLAGS = {name: f"{name}-column" for name in (*_COLUMNS, "ignore")} | {"timestamp": "time-column"}


@cache
def option(name: str) -> str:
    """An option as both command-line and Python users would give it."""
    if name == "no_header":
        return "--no-header (header=False)"
    return f"--{_FLAGS.get(name, name.replace('_', '-'))} ({name}={'True' * (name in _SWITCHES)})"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. A column or a sheet is given by name, or by its number from 1."""

    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    timestamp: str | int | None = None
    event: str | int | None = None
    amount: str | int | None = None
    id: str | int | None = None  # in a table of details
    title: str | int | None = None
    ignore: Sequence[str | int] = ()
    as_user: Id | None = None  # every row is this user's
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    date_format: str | None = None  # as for `datetime.strptime`
    wide: bool = False  # one row per user, one column per item
    items_in_rows: bool = False  # one row per item, one column per user
    baskets: bool = False  # each row lists the items of one basket
    unrated: float | str | None = None  # the rating that stands for none
    skip_bad_rows: bool = False
    clicks: bool = False  # ignore any ratings, kinds and amounts
    scale: tuple[float, float] | None = None  # ratings outside it are bad rows

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        for name in given.keys() - (known := cls.__dataclass_fields__):
            raise InputError(f"There is no option {shown(name)}. There are {', '.join(known)}.")
        return cls(**given)

    def __post_init__(self) -> None:
        for expected, types, names in _TYPES:
            for name in names:
                if (value := getattr(self, name)) is not None and type(value) not in types:
                    raise InputError(f"The option {name} must be {expected}, not {shown(value)}.")
        if self.baskets and (self.wide or self.items_in_rows):
            raise InputError("A table cannot be both baskets and wide.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError, ValueError:
            raise InputError(
                f"There is no encoding {shown(self.encoding)}: try utf-8, cp1252 or latin-1."
            ) from None
        ignore, unrated = () if self.ignore is None else self.ignore, self.unrated
        several = isinstance(ignore, Collection) and not isinstance(ignore, str)
        vars(self).update(  # the class is frozen
            ignore=tuple(ignore) if several else (ignore,),
            as_user=None if self.as_user is None else clean_id(self.as_user, "user"),
            wide=self.wide or self.items_in_rows,
            unrated=unrated if isinstance(unrated, str | None) else clean_rating(unrated),
            separator=None if self.separator is None else _checked_separator(self.separator),
            scale=clean_scale(self.scale),
        )


def _checked_separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given, given)
    usable = all(each.isprintable() or each in "\t\x01\x1f" for each in separator)
    if not 0 < len(separator) <= 8 or '"' in separator or not usable:
        raise InputError(f"{shown(given)} cannot be a separator.")
    return separator.strip(" ") or " "


NO_OPTIONS = ReadOptions()
