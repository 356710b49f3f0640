"""Lists of items for a user, a visitor or nobody, and the reasons for them."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np
lazy import polars as pl

from foldin.data.ids import Id
from foldin.engine import Engine
from foldin.engine.admission import known_item
from foldin.numerics.arrays import Mask
from foldin.ranking import Ranked
from foldin.ranking.rules import Top
from foldin.recommender import results
from foldin.recommender.arguments import (
    ListRules,
    as_known,
    list_length,
    recent_rows,
    rules_for,
    visitor_events,
)
from foldin.recommender.base import Part
from foldin.recommender.results import Reason, Recommendation


class Shelves(Part):
    """Every list takes these rules, by keyword.

    `among` and `exclude` list items. `where` filters on details: {"genres": "Comedy"} or
    {"price": "<20"}. `max_per={"brand": 2}` caps a group, and `boost={"brand=Acme": 2}`
    multiplies scores. `novelty` and `diversity` run from 0 to 1. `offset` gives the next page.
    """

    def recommend(
        self,
        user: Id,
        n: int = 10,
        *,
        include_rated: bool = False,
        recent: Iterable[Any] | None = None,
        **rules: Unpack[ListRules],
    ) -> list[Recommendation]:
        """The `n` items that `user` is most likely to take next; popular ones for a stranger.

        `recent` lists items, such as her cart, that count as her latest. Nothing is stored.
        """
        with self._writer.reading() as engine:
            learned, row = engine.estimators, engine.data.users.ids.find(user)
            cart = None if recent is None else recent_rows(engine.data, recent)
            ranker, own = learned.ranker, bool(include_rated)

            def top(size: int, allowed: Mask | None) -> Ranked:
                return ranker.recommend(learned.state, row, size, allowed, own, cart)

            ranked = ruled(engine, top, n, rules)
            return results.recommendations(engine, ranked, cart is not None or ranker.personal(row))

    def recommend_for(
        self,
        ratings: Mapping[Any, float] | Iterable[Any],
        n: int = 10,
        *,
        include_rated: bool = False,
        **rules: Unpack[ListRules],
    ) -> list[Recommendation]:
        """For a visitor, given her items or {item: rating}, the latest last. Nothing is stored.

        For one item, this is what is taken together with it.
        """
        with self._writer.reading() as engine:
            learned, own = engine.estimators, bool(include_rated)
            items, values = visitor_events(engine, ratings)

            def top(size: int, allowed: Mask | None) -> Ranked:
                return learned.ranker.recommend_for(
                    learned.state, items, values, size, allowed, own
                )

            return results.recommendations(engine, ruled(engine, top, n, rules), len(items) > 0)

    def recommend_again(
        self,
        user: Id,
        n: int = 10,
        *,
        recent: Iterable[Any] | None = None,
        **rules: Unpack[ListRules],
    ) -> list[Recommendation]:
        """Her own items that she is most likely to take again."""
        with self._writer.reading() as engine:
            learned, row = engine.estimators, engine.data.users.ids.find(user)
            cart = None if recent is None else recent_rows(engine.data, recent)

            def top(size: int, allowed: Mask | None) -> Ranked:
                return learned.ranker.recommend_again(learned.state, row, size, allowed, cart)

            return results.recommendations(engine, ruled(engine, top, n, rules), personal=True)

    def trending(self, n: int = 10, **rules: Unpack[ListRules]) -> list[Recommendation]:
        """For nobody in particular: what is being taken now."""
        with self._writer.reading() as engine:
            learned = engine.estimators

            def top(size: int, allowed: Mask | None) -> Ranked:
                return learned.ranker.trending(learned.state, size, allowed)

            return results.recommendations(engine, ruled(engine, top, n, rules), personal=False)

    def recommend_many(
        self,
        users: Iterable[Any] | None = None,
        n: int = 10,
        *,
        include_rated: bool = False,
        titles: bool = False,
        reasons: int = 0,
        **rules: Unpack[ListRules],
    ) -> pl.DataFrame:
        """Lists for `users`, or for all who have events: user, rank, item, score, rating.

        `titles` adds a column of them, and `reasons` one with up to that many of her own items.
        """
        with self._writer.reading() as engine:
            data, ranker, state = engine.data, engine.ranker, engine.state
            column, rows = as_known(data.users, users, data.store.arrays.by_user.total)
            chosen, n, own = rules_for(data, **rules), list_length(n), bool(include_rated)
            if chosen.only_filter and not chosen.offset:
                lists = ranker.recommend_many(state, rows, n, chosen.allowed, own)
            else:
                lists = results.joined(
                    chosen.apply(
                        lambda size, mask, row=row: ranker.recommend(state, row, size, mask, own),  # type: ignore[misc]
                        n,
                        data.items,
                        ranker,
                    )
                    for row in rows.tolist()
                )
            extras = [results.title_series(data.items, lists[1])] if titles else []
            if most := list_length(reasons):
                pairs = zip(np.repeat(rows, lists[0]).tolist(), lists[1].tolist(), strict=True)
                found = (results.reasons(engine, *pair, most) for pair in pairs)
                extras.append(results.reason_series(found))
            return results.lists_frame(engine, column, lists, chosen.offset).hstack(extras)

    def explain(
        self, user: Id, item: Id, n: int = 5, *, recent: Iterable[Any] | None = None
    ) -> list[Reason]:
        """Her own events without which this item's score would be lower, the weightiest first.

        There are none where popularity or a trend put the item in her list.
        """
        with self._writer.reading() as engine:
            data = engine.data
            cart = None if recent is None else recent_rows(data, recent)
            rows = data.users.ids.find(user), known_item(data, item)
            return results.reasons(engine, *rows, list_length(n), cart)


def ruled(engine: Engine, top: Top, n: int, rules: ListRules) -> Ranked:
    if not rules:
        return top(list_length(n), None)
    data = engine.data
    return rules_for(data, **rules).apply(top, list_length(n), data.items, engine.ranker)
