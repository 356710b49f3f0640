"""The readers as users call them: options by keyword, and a Polars frame back."""

from __future__ import annotations

import warnings
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from foldin.errors import InputError, shown
from foldin.io.tables.details import detail_table
from foldin.io.tables.export import details_frame, ratings_frame
from foldin.io.tables.faults import SKIPPED
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.ratings import rating_table

if TYPE_CHECKING:
    import polars as pl


def read_ratings(path: Any, **options: Any) -> pl.DataFrame:
    """Read ratings into a frame that `fit` and `update` take: user, item, rating, timestamp.

    `path` may be anything that `fit` takes. The options are `user`, `item`, `rating` and
    `timestamp` (each a column's name, or its number from 1), `separator`, `encoding`, `header`,
    `sheet`, `date_format`, `wide`, `unrated`, `clicks`, `skip_bad_rows` and `scale`.
    """
    chosen = _options(options)
    table = rating_table(path, chosen)
    if chosen.scale and table.values is not None:
        low, high = chosen.scale
        if (off := (table.values < low) | (table.values > high)).any():
            row = int(off.argmax())
            raise InputError(
                f"{table.place(row)}: The rating {table.values[row]:g} "
                f"is off the scale of {low:g} to {high:g}."
            )
    _warn_of_skipped_rows(table.notes)
    return ratings_frame(table)


def read_items(path: Any, **options: Any) -> pl.DataFrame:
    """Read details of items into a frame: item, title, and the other columns.

    The options are `id` and `title` (each a column's name, or its number from 1), `separator`,
    `encoding`, `header`, `sheet` and `skip_bad_rows`.
    """
    table = detail_table(path, "item", _options(options))
    _warn_of_skipped_rows(table.notes)
    return details_frame(table, "item")


def read_users(path: Any, **options: Any) -> pl.DataFrame:
    """Read details of users into a frame. The options are those of `read_items`."""
    table = detail_table(path, "user", _options(options))
    _warn_of_skipped_rows(table.notes)
    return details_frame(table, "user")


def _options(given: dict[str, Any]) -> ReadOptions:
    known = [field.name for field in fields(ReadOptions)]
    for name in given:
        if name not in known:
            raise InputError(f"There is no option {shown(name)}. There are {', '.join(known)}.")
    return ReadOptions(**given)


def _warn_of_skipped_rows(notes: tuple[str, ...]) -> None:
    for note in notes:
        if note.startswith(SKIPPED):
            warnings.warn(note, stacklevel=3)
