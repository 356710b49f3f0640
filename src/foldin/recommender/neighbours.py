"""Items near an item, users near a user or an item, and the vectors of both."""

import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np
lazy import polars as pl

from foldin.data.dataset import Side
from foldin.data.ids import GUEST, Id
from foldin.data.values import clean_count
from foldin.engine.admission import known_item
from foldin.errors import UnknownIdError, shown
from foldin.numerics.arrays import F32, I32, I64, Mask
from foldin.ranking import Ranked, Ranker
from foldin.ranking.rules import Top
from foldin.recommender import results
from foldin.recommender.arguments import ListRules, allowed_rows, as_known, list_length, rules_for
from foldin.recommender.base import Part
from foldin.recommender.lists import ruled
from foldin.recommender.results import Similar


class Neighbourhoods(Part):
    def similar_items(self, item: Id, n: int = 10, **rules: Unpack[ListRules]) -> list[Similar]:
        """The items most like `item`, by who took them and by their details."""
        with self._writer.reading() as engine:
            top = _most_like(engine.ranker, known_item(engine.data, item))
            rows, scores, _ = ruled(engine, top, n, rules)
            return results.neighbours(engine.data.items, rows, scores)

    def similar_items_many(
        self, items: Iterable[Any] | None = None, n: int = 10, **rules: Unpack[ListRules]
    ) -> pl.DataFrame:
        """`similar_items` for `items`, or for all: item, rank, similar, score."""
        with self._writer.reading() as engine:
            data, ranker = engine.data, engine.ranker
            known = _known(data.items, data.store.arrays.by_item.total)
            column, rows = as_known(data.items, items, known)
            for place in np.flatnonzero(~known[rows])[:1].tolist():
                known_item(data, column.distinct[column.codes[place]])
            chosen, n = rules_for(data, **rules), list_length(n)
            if chosen.only_filter and not chosen.offset:
                lists = ranker.similar_items_many(rows, n, chosen.allowed)
            else:
                tops = (_most_like(ranker, row) for row in rows.tolist())
                lists = results.joined(chosen.apply(top, n, data.items, ranker) for top in tops)[:3]
            names = "item", "similar"
            return results.ranked_frame(names, data.items, column, data.items, lists, chosen.offset)

    def similar_users(self, user: Id, n: int = 10, *, offset: int = 0) -> list[Similar]:
        """The users most like `user`."""
        with self._writer.reading() as engine:
            row, skipped = engine.data.users.ids.find(user), list_length(offset, "offset")
            if not engine.data.knows_user(row):
                raise UnknownIdError(f"The user {shown(user)} is not known.")
            found = engine.ranker.similar_users(row, skipped + list_length(n))
            return results.neighbours(engine.data.users, *found)[skipped:]

    def audience(
        self,
        item: Id,
        n: int = 10,
        *,
        among: Iterable[Any] | None = None,
        exclude: Iterable[Any] | None = None,
        where: Mapping[str, object] | None = None,
        offset: int = 0,
        include_rated: bool = False,
    ) -> list[Similar]:
        """The users who have not had `item`, and are most likely to take it.

        `among` and `exclude` list users, and `where` filters on their details. Guests who are
        known only by an order cannot be reached, so they are left out unless `among` names them.
        """
        with self._writer.reading() as engine:
            row, skipped = known_item(engine.data, item), list_length(offset, "offset")
            allowed = allowed_rows(engine.data.users, among, exclude, where)
            size = wanted = skipped + list_length(n)
            while True:
                ranked = engine.ranker.audience(row, size, allowed, bool(include_rated))
                found = results.neighbours(engine.data.users, *ranked)
                if among is None:
                    found = [each for each in found if not str(each.id).startswith(GUEST)]
                if len(found) >= wanted or len(ranked[0]) < size:
                    return found[skipped:wanted]
                size *= 8

    def item_vectors(self, n: int | None = None, *, offset: int = 0) -> tuple[list[Id], F32]:
        """The items' ids, and a row for each. Items with like audiences have like rows."""
        with self._writer.reading() as engine:
            items = engine.data.items
            rows = _page(items, engine.data.store.arrays.by_item.total, n, offset)
            return items.named(rows.tolist()), engine.ranker.item_vectors()[rows]

    def user_vectors(self, n: int | None = None, *, offset: int = 0) -> tuple[list[Id], F32]:
        """The same for users. A dot product with an item's row says how well it suits her."""
        with self._writer.reading() as engine:
            users = engine.data.users
            rows = _page(users, engine.data.store.arrays.by_user.total, n, offset)
            return users.named(rows.tolist()), engine.ranker.user_vectors(rows)


def _most_like(ranker: Ranker, item: int) -> Top:
    def top(size: int, allowed: Mask | None) -> Ranked:
        rows, scores = ranker.similar_items(item, size, allowed)
        return rows, scores, [math.nan] * len(rows)

    return top


def _known(side: Side, pairs: I32) -> Mask:
    return (pairs > 0) | side.details.described


def _page(side: Side, pairs: I32, n: int | None, offset: int) -> I64:
    rows = np.flatnonzero(_known(side, pairs))[clean_count(offset, "offset", sys.maxsize) :]
    return rows if n is None else rows[: clean_count(n, "n", sys.maxsize)]
