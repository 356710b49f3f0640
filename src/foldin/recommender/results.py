"""What lists are made of, and how rows become users' own ids again."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
lazy import polars as pl

from foldin.data.dataset import Side
from foldin.data.ids import Id
from foldin.data.kinds import CLICK, RATING
from foldin.data.tables import IdColumn
from foldin.engine import Engine
from foldin.io.tables.export import id_series
from foldin.numerics.arrays import F64, I32
from foldin.ranking import Ranked


class Recommendation(NamedTuple):
    item: Id
    score: float  # what the list is sorted by; it compares items for one user only
    rating: float | None  # predicted; None for a model with no ratings
    source: Literal["personal", "popular"]
    title: str | None


class Similar(NamedTuple):
    """An item or a user near another."""

    id: Id
    score: float
    title: str | None

    @property
    def item(self) -> Id:
        return self.id

    @property
    def user(self) -> Id:
        return self.id


class Reason(NamedTuple):
    """One of a user's own events, and how much it adds to another item's score."""

    item: Id
    rating: float | None
    contribution: float
    title: str | None
    event: str = RATING


def recommendations(engine: Engine, ranked: Ranked, personal: bool) -> list[Recommendation]:
    given, title = engine.data.items.ids.given, engine.data.items.details.titles.get
    source = "personal" if personal else "popular"
    low, high = engine.bounds
    rows, scores, ratings = ranked
    clipped = [
        x if low <= x <= high else low if x < low else high if x > high else None for x in ratings
    ]
    make = tuple.__new__  # half the cost of the class's own constructor
    return [
        make(Recommendation, (given[row], score, rating, source, title(row)))
        for row, score, rating in zip(rows, scores, clipped, strict=True)
    ]


def neighbours(side: Side, rows: list[int], scores: list[float]) -> list[Similar]:
    given, title, make = side.ids.given, side.details.titles.get, tuple.__new__
    return [make(Similar, (given[row], x, title(row))) for row, x in zip(rows, scores, strict=True)]


def reasons(
    engine: Engine, user: int, item: int, n: int, recent: I32 | None = None
) -> list[Reason]:
    data, log = engine.data, engine.data.store.arrays
    slots, contributions = engine.ranker.explain(engine.state, user, item, n, recent)
    found = []
    for slot, contribution in zip(slots.tolist(), contributions.tolist(), strict=True):
        if recent is not None and slot < 0:
            row, kind = int(recent[-1 - slot]), CLICK
        else:
            row, kind = int(log.item[slot]), data.kinds.names[log.kind[slot]]
        rating = float(log.value[slot]) if kind == RATING else None
        title = data.items.details.titles.get(row)
        found.append(Reason(data.items.named([row])[0], rating, contribution, title, kind))
    return found


def joined(lists: Iterable[Ranked]) -> tuple[I32, I32, F64, F64]:
    """Each list's length, then all their items, scores and ratings, end to end."""
    each = list(lists)
    items, scores, ratings = ([x for ranked in each for x in ranked[k]] for k in range(3))
    lengths = np.array([len(ranked[0]) for ranked in each], np.int32)
    return lengths, np.array(items, np.int32), np.array(scores), np.array(ratings)


def ranked_frame(
    names: tuple[str, str],
    owners: Side,
    asked: IdColumn,
    items: Side,
    lists: tuple[I32, I32, F64],
    offset: int = 0,
) -> pl.DataFrame:
    """Whose list it is, the rank, the item and the score."""

    lengths, rows, scores = lists
    integers = owners.ids.all_integers and all(type(each) is int for each in asked.distinct)
    starts = np.repeat(np.cumsum(lengths, dtype=np.int64) - lengths, lengths)
    return pl.DataFrame(
        [
            id_series(names[0], [*asked.distinct], np.repeat(asked.codes, lengths), integers),
            pl.Series("rank", np.arange(1, len(rows) + 1) - starts + offset),
            id_series(names[1], items.ids.given, rows, items.ids.all_integers),
            pl.Series("score", scores, pl.Float64),
        ]
    )


def lists_frame(
    engine: Engine, users: IdColumn, lists: tuple[I32, I32, F64, F64], offset: int = 0
) -> pl.DataFrame:
    data = engine.data
    frame = ranked_frame(("user", "item"), data.users, users, data.items, lists[:3], offset)
    ratings = pl.Series("rating", lists[3].clip(*engine.bounds), pl.Float64, nan_to_null=True)
    return frame.hstack([ratings])


def title_series(items: Side, rows: I32) -> pl.Series:
    return pl.Series("title", list(map(items.details.titles.get, rows.tolist())), pl.String)


def reason_series(lists: Iterable[list[Reason]]) -> pl.Series:
    """Each reason by its title, or else by its id."""

    names = [[each.title or str(each.item) for each in found] for found in lists]
    return pl.Series("reasons", names, pl.List(pl.String))
