"""The readers as users call them: options by keyword, and a Polars frame back."""

import warnings
from typing import Any

lazy import polars as pl

from foldin.errors import InputError
from foldin.io.tables.bad_rows import SKIPPED
from foldin.io.tables.details import detail_table
from foldin.io.tables.events import rating_table
from foldin.io.tables.export import details_frame, log_frame
from foldin.io.tables.options import ReadOptions


def read_ratings(path: Any, *, match: Any = None, **options: Any) -> pl.DataFrame:
    """Read ratings or events into a frame that `fit` and `update` take.

    Ratings and clicks give user, item, rating, timestamp. A table with kinds or amounts gives
    user, item, event, value, timestamp, and its items' title and price if it has them.
    `path` may be anything that `fit` takes. The options are the fields of `ReadOptions`.
    With `as_user`, `match` is a `Recommender` whose items hers are matched to, by id or by title.
    """
    if match is not None and not (hasattr(match, "item_table") and "as_user" in options):
        raise InputError("The option match is a Recommender, and goes with as_user.")
    model = () if match is None else (match.scale, match)
    table = rating_table(path, ReadOptions.of(options), *model)
    _warn_of_skipped_rows(table.notes)
    return log_frame(table)


def read_items(path: Any, **options: Any) -> pl.DataFrame:
    """Read details of items into a frame: item, title, and the other columns."""
    table = detail_table(path, "item", ReadOptions.of(options))
    _warn_of_skipped_rows(table.notes)
    return details_frame(table, "item")


def read_users(path: Any, **options: Any) -> pl.DataFrame:
    """Read details of users into a frame."""
    table = detail_table(path, "user", ReadOptions.of(options))
    _warn_of_skipped_rows(table.notes)
    return details_frame(table, "user")


def _warn_of_skipped_rows(notes: tuple[str, ...]) -> None:
    for note in notes:
        if note.startswith(SKIPPED):
            warnings.warn(note, stacklevel=3)
