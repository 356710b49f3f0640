"""The half of `Recommender` that reads. Nothing here changes a model."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from foldin.data.ids import Id
from foldin.data.tables import Cell, IdColumn
from foldin.data.values import clean_number
from foldin.engine import Engine
from foldin.errors import InputError, UnknownIdError, shown
from foldin.io.tables.export import ratings_frame
from foldin.numerics.arrays import F64
from foldin.recommender import results
from foldin.recommender.arguments import (
    Where,
    allowed_items,
    as_known,
    id_values,
    list_length,
    visitor_ratings,
)
from foldin.recommender.results import Reason, Recommendation, Similar
from foldin.writer import Writer

if TYPE_CHECKING:
    import polars as pl

Several = Iterable[Any] | None


class Answers:
    _writer: Writer

    def predict(self, user: Id, item: Id) -> float:
        """The rating that `user` would give `item`. For an unknown one, from what is known."""
        writer = self._writer
        with writer.lock:
            return writer.engine.predict(user, item)

    def predict_many(self, users: Iterable[Any], items: Iterable[Any]) -> F64:
        """A prediction for each pair: `users[k]` with `items[k]`."""
        users, items = id_values(users), id_values(items)
        with self.reading() as engine:
            user_rows = engine.data.users.ids.find_many(users)
            item_rows = engine.data.items.ids.find_many(items)
            if len(user_rows) != len(item_rows):
                raise InputError(
                    f"There are {len(user_rows)} users and {len(item_rows)} items: "
                    "give one of each for every pair."
                )
            ratings = engine.rating_state().predict(user_rows, item_rows)
            return ratings.clip(*engine.bounds, out=ratings)

    def predict_interval(self, user: Id, item: Id, level: float = 0.9) -> tuple[float, float]:
        """(low, high), which holds the real rating with probability `level`."""
        level = clean_number(level, "level", 1e300)
        if not 0 < (1 + level) / 2 - 0.5 < 0.5:
            raise InputError(f"The level must lie between 0 and 1, such as 0.9, not {level:g}.")
        with self.reading() as engine:
            rows = engine.data.users.ids.find_many([user]), engine.data.items.ids.find_many([item])
            deviation = float(engine.rating_state().variance(*rows)[0]) ** 0.5
            rating, (low, high) = self.predict(user, item), engine.bounds
            if not len(engine.data.store) and engine.data.scale.known:
                return engine.data.scale.low, engine.data.scale.high
        reach = NormalDist().inv_cdf((1 + level) / 2) * deviation
        return max(rating - reach, low), min(rating + reach, high)

    def recommend(
        self,
        user: Id,
        n: int = 10,
        *,
        among: Several = None,
        exclude: Several = None,
        where: Where | None = None,
        include_rated: bool = False,
    ) -> list[Recommendation]:
        """The `n` best items for `user`, or popular ones for a user with no ratings.

        `among` and `exclude` list items. `where` filters on details: {"genres": "Comedy"}.
        """
        writer = self._writer
        with writer.lock:
            engine = writer.engine
            data = engine.data
            row = data.users.ids.find(user)
            allowed = allowed_items(data, among, exclude, where)
            ranked = engine.ranker.recommend(
                engine.state, row, list_length(n), allowed, bool(include_rated)
            )
            return results.recommendations(engine, ranked, data.store.arrays.by_user.count[row])

    def recommend_for(
        self,
        ratings: Mapping[Any, float] | Iterable[Any],
        n: int = 10,
        *,
        among: Several = None,
        exclude: Several = None,
        where: Where | None = None,
        include_rated: bool = False,
    ) -> list[Recommendation]:
        """For a visitor, given {item: rating}, or just items for clicks. Nothing is stored."""
        with self.reading() as engine:
            items, values = visitor_ratings(engine.data, ratings)
            allowed = allowed_items(engine.data, among, exclude, where)
            ranked = engine.ranker.recommend_for(
                engine.state, items, values, list_length(n), allowed, bool(include_rated)
            )
            return results.recommendations(engine, ranked, len(items) > 0)

    def recommend_many(
        self,
        users: Several = None,
        n: int = 10,
        *,
        among: Several = None,
        exclude: Several = None,
        where: Where | None = None,
        include_rated: bool = False,
    ) -> "pl.DataFrame":
        """Lists for `users`, or for all who have ratings: user, rank, item, score, rating."""
        with self.reading() as engine:
            data = engine.data
            if users is None:
                rows = np.flatnonzero(data.store.arrays.by_user.count).astype(np.int32)
                column = IdColumn(
                    np.arange(len(rows), dtype=np.int32), data.users.named(rows.tolist())
                )
            else:
                column, rows = as_known(data.users.ids, users)
            allowed = allowed_items(data, among, exclude, where)
            lists = engine.ranker.recommend_many(
                engine.state, rows, list_length(n), allowed, bool(include_rated)
            )
            return results.lists_frame(engine, column, lists)

    def similar_items(
        self,
        item: Id,
        n: int = 10,
        *,
        among: Several = None,
        exclude: Several = None,
        where: Where | None = None,
    ) -> list[Similar]:
        """The items most like `item`, by who rated them and by their details."""
        with self.reading() as engine:
            allowed = allowed_items(engine.data, among, exclude, where)
            found = engine.ranker.similar_items(engine.known_item(item), list_length(n), allowed)
            return results.neighbours(engine.data.items, *found)

    def similar_users(self, user: Id, n: int = 10) -> list[Similar]:
        """The users most like `user`."""
        with self.reading() as engine:
            row = engine.data.users.ids.find(user)
            if not engine.data.knows_user(row):
                raise UnknownIdError(f"The user {shown(user)} is not known.")
            found = engine.ranker.similar_users(row, list_length(n))
            return results.neighbours(engine.data.users, *found)

    def explain(self, user: Id, item: Id, n: int = 5) -> list[Reason]:
        """The user's own ratings that add most to this item's score, largest first."""
        with self.reading() as engine:
            rows = engine.data.users.ids.find(user), engine.known_item(item)
            slots, contributions = engine.ranker.explain(engine.state, *rows)
            return results.reasons(engine, slots, contributions, list_length(n))

    def ratings(self, user: Id | None = None) -> "pl.DataFrame":
        """The stored ratings, or one user's: user, item, rating, timestamp (epoch seconds)."""
        with self.reading() as engine:
            data = engine.data
            slots = None if user is None else data.store.slots_of_user(data.users.ids.find(user))
            table = data.table(slots)
        return ratings_frame(table)

    def details(self, item: Id) -> dict[str, Cell]:
        """What is known of an item besides its ratings."""
        with self.reading() as engine:
            return engine.data.items.details.of(engine.known_item(item))

    def info(self) -> dict[str, Any]:
        """The model, its settings and its counts, as JSON can hold them."""
        with self.reading() as engine:
            data, config = engine.data, engine.config
            ratings, scale = data.store.arrays, data.scale
            return {
                "model": config.model.name,
                "settings": config.model.settings(),
                "kind": "clicks" if data.clicks else "ratings",
                "ratings": len(data.store),
                "users": int(((ratings.by_user.count > 0) | data.users.details.described).sum()),
                "items": int(((ratings.by_item.count > 0) | data.items.details.described).sum()),
                "hidden": int(data.items.hidden.sum()),
                "scale": [scale.low, scale.high] if scale.known and not data.clicks else None,
                "scale_declared": scale.declared,
                "item_details": list(data.items.details.columns),
                "user_details": list(data.users.details.columns),
                "changes_since_refresh": data.store.edits,
                "refreshes": self._writer.refreshes,
                "refreshing": self._writer.refreshing,
                "auto_refresh": config.auto_refresh and not config.shard,
                "seed": config.seed,
            }

    @contextmanager
    def reading(self) -> Iterator[Engine]:
        """Hold writes back, so that several reads see one state. The engine is not public."""
        with self._writer.lock:
            self._writer.engine.follow_growth()
            yield self._writer.engine
