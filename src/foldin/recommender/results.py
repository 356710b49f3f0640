"""What lists are made of, and how rows become users' own ids again."""

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from foldin.data.dataset import Side
from foldin.data.details import TITLE
from foldin.data.ids import Id
from foldin.data.tables import IdColumn
from foldin.engine import Engine
from foldin.io.tables.export import id_series
from foldin.numerics.arrays import F64, I32, Array
from foldin.ranking import Ranked

if TYPE_CHECKING:
    import polars as pl


class Recommendation(NamedTuple):
    item: Id
    score: float  # what the list is sorted by; it compares items for one user only
    rating: float | None  # predicted; None for a model of clicks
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
    """One of a user's own ratings, and how much it adds to another item's score."""

    item: Id
    rating: float | None
    contribution: float
    title: str | None


def titles_of(side: Side) -> dict[int, str]:
    return side.details.columns.get(TITLE, {})  # type: ignore[return-value]  # readers give text


def recommendations(engine: Engine, ranked: Ranked, personal: bool) -> list[Recommendation]:
    given, title = engine.data.items.ids.given, titles_of(engine.data.items).get
    source = "personal" if personal else "popular"
    low, high = engine.bounds
    make = tuple.__new__  # half the cost of the class's own constructor
    return [
        make(
            Recommendation,
            (
                given[row],
                score,
                low
                if rating < low
                else rating
                if rating <= high
                else high
                if rating > high
                else None,
                source,
                title(row),
            ),
        )
        for row, score, rating in zip(*ranked, strict=True)
    ]


def neighbours(side: Side, rows: list[int], scores: list[float]) -> list[Similar]:
    titles = map(titles_of(side).get, rows)
    return list(map(Similar, side.named(rows), scores, titles))


def reasons(engine: Engine, slots: Array, contributions: F64, n: int) -> list[Reason]:
    """The largest positive terms. Disliked items are named only where no liked one adds any."""
    data = engine.data
    best = np.argsort(-contributions, kind="stable")
    best = best[contributions[best] > 0]
    liked = data.store.arrays.value[slots[best]] >= engine.ranker.liked
    best = (best[liked] if liked.any() else best)[:n]
    rows = data.store.arrays.item[slots[best]].tolist()
    values = [None] * len(rows) if data.clicks else data.store.arrays.value[slots[best]].tolist()
    titles = map(titles_of(data.items).get, rows)
    return list(map(Reason, data.items.named(rows), values, contributions[best].tolist(), titles))


def lists_frame(
    engine: Engine, users: IdColumn, lists: tuple[I32, I32, F64, F64]
) -> "pl.DataFrame":
    import polars as pl

    lengths, items, scores, ratings = lists
    item_ids = engine.data.items.ids
    integers = engine.data.users.ids.all_integers and all(type(u) is int for u in users.distinct)
    starts = np.repeat(np.cumsum(lengths, dtype=np.int64) - lengths, lengths)
    return pl.DataFrame(
        [
            id_series("user", [*users.distinct], np.repeat(users.codes, lengths), integers),
            pl.Series("rank", np.arange(1, len(items) + 1) - starts),
            id_series("item", item_ids.given, items, item_ids.all_integers),
            pl.Series("score", scores, pl.Float64),
            pl.Series("rating", ratings.clip(*engine.bounds), pl.Float64, nan_to_null=True),
        ]
    )
