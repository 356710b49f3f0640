"""What a model has been told: its events, details, ids and counts."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
lazy import polars as pl

from foldin.data.dataset import Dataset
from foldin.data.ids import Id
from foldin.data.kinds import CLICK, clean_kind
from foldin.data.scale import plausible_range
from foldin.data.store import RATING_KIND
from foldin.data.tables import Cell, DetailTable
from foldin.data.values import as_stored
from foldin.engine.admission import known_item
from foldin.io.tables.export import events_frame, ratings_frame
from foldin.models.protocol import Model
from foldin.numerics.arrays import I64
from foldin.recommender.base import Part

_STEP_SAMPLE = 10_000
_STEPS = 1, 0.5


class Inventory(Part):
    @property
    def model(self) -> Model:
        with self._writer.reading() as engine:
            return engine.config.model

    @property
    def kinds(self) -> dict[str, float]:
        """The weight of each kind of event that is held, but for ratings."""
        return {name: kind["weight"] for name, kind in self.info()["kinds"].items()}

    @property
    def has_ratings(self) -> bool:
        with self._writer.reading() as engine:
            return len(engine.data.store) > 0

    def weight(self, event: str) -> float:
        """What a kind of event says about taste, whether or not any is held yet."""
        with self._writer.reading() as engine:
            return engine.data.kinds.weight(clean_kind(event))

    def events(self, user: Id | None = None) -> pl.DataFrame:
        """The log, or one user's, in order: user, item, event, value, timestamp (epoch seconds)."""
        with self._writer.reading() as engine:
            table = engine.data.table(engine.data.store.in_order(_slots(engine.data, user)))
        return events_frame(table)

    def ratings(self, user: Id | None = None) -> pl.DataFrame:
        """The stored ratings, or one user's: user, item, rating, timestamp (epoch seconds).

        A pair with clicks and no rating has one row, with a null rating and the latest time.
        """
        with self._writer.reading() as engine:
            table = engine.data.table(_rated_or_clicked(engine.data, user))
        assert table.times is not None
        return ratings_frame(replace(table, times=as_stored(table.times)))

    def history(self, user: Id) -> list[dict[str, Any]]:
        """`events(user)` as plain rows: item, event, value, timestamp and title."""
        with self._writer.reading() as engine:
            data, log = engine.data, engine.data.store.arrays
            slots = data.store.in_order(_slots(data, user))
            columns = (each[slots].tolist() for each in (log.item, log.kind, log.value, log.time))
            return [
                {
                    "item": data.items.ids.given[item],
                    "event": data.kinds.names[kind],
                    "value": value,
                    "timestamp": None if math.isnan(time) else time,
                    "title": data.items.details.titles.get(item),
                }
                for item, kind, value, time in zip(*columns, strict=True)
            ]

    def rating(self, user: Id, item: Id) -> float | None:
        """The stored rating, if there is one."""
        with self._writer.reading() as engine:
            data = engine.data
            slot = data.store.find(data.users.ids.find(user), data.items.ids.find(item))
            return None if slot < 0 else float(data.store.arrays.value[slot])

    def knows(self, user: Id | None = None, item: Id | None = None) -> bool:
        """Whether a user or an item has events or details; given both, whether she has had it."""
        with self._writer.reading() as engine:
            data = engine.data
            if user is None:
                return data.knows_item(data.items.ids.find(item))
            row = data.users.ids.find(user)
            if item is None:
                return data.knows_user(row)
            return data.store.head(row, data.items.ids.find(item)) >= 0

    def details(self, item: Id) -> dict[str, Cell]:
        """What is known of an item besides its events."""
        with self._writer.reading() as engine:
            return engine.data.items.details.of(known_item(engine.data, item))

    def user_details(self, user: Id) -> dict[str, Cell]:
        with self._writer.reading() as engine:
            return engine.data.users.details.of(engine.data.users.ids.find(user))

    def title(self, item: Id) -> str | None:
        with self._writer.reading() as engine:
            return engine.data.items.details.titles.get(engine.data.items.ids.find(item))

    def item_table(self) -> DetailTable:
        """All items' details, and which are hidden. `fit` and `update` take it as `items`."""
        with self._writer.reading() as engine:
            return engine.data.items.detail_table(with_hidden=True)

    def user_table(self) -> DetailTable:
        with self._writer.reading() as engine:
            return engine.data.users.detail_table()

    def parse_user(self, text: str) -> Id:
        """An id that was typed, as a number if the known ones are numbers."""
        with self._writer.reading() as engine:
            return engine.data.users.ids.from_text(text)

    def parse_item(self, text: str) -> Id:
        with self._writer.reading() as engine:
            return engine.data.items.ids.from_text(text)

    def parse_items(self, texts: Iterable[str]) -> list[str]:
        """Each text is one known id, commas and all, or else ids with commas between."""
        with self._writer.reading() as engine:
            return engine.data.items.ids.listed(texts)

    def accepted_range(self) -> tuple[float, float]:
        """The lowest and the highest rating that would not be refused now."""
        with self._writer.reading() as engine:
            data, (low, high) = engine.data, engine.data.store.range
            lowest, highest = data.declared or plausible_range(data.store.columns()[2])
            return min(low, lowest), max(high, highest)

    def info(self) -> dict[str, Any]:
        """The model, its settings and its counts, as JSON can hold them."""
        with self._writer.reading() as engine:
            data, config = engine.data, engine.config
            store, log, scale = data.store, data.store.arrays, data.scale
            clicks = store.size > 0 and not len(store)
            kinds = zip(data.kinds.names, log.weights.tolist(), log.counts.tolist(), strict=False)
            only_clicks = clicks and log.counts[data.kinds.find(CLICK) or 0] == store.size
            return {
                "model": config.model.name,
                "settings": config.model.settings(),
                "kind": "clicks" if clicks else "ratings",
                "events": store.size,
                "ratings": int(log.by_user.total.sum()) if only_clicks else len(store),
                "kinds": {
                    name: {"weight": weight, "count": count}
                    for name, weight, count in list(kinds)[RATING_KIND + 1 :]
                    if count
                },
                "users": int(np.count_nonzero(log.by_user.total | data.users.details.described)),
                "items": int(np.count_nonzero(log.by_item.total | data.items.details.described)),
                "hidden": int(np.count_nonzero(data.items.hidden)),
                "scale": [scale.low, scale.high] if scale.known and not clicks else None,
                "scale_declared": scale.declared,
                "step": _step(data),
                "item_details": list(data.items.details.columns),
                "user_details": list(data.users.details.columns),
                "changes_since_refresh": store.edits,
                "refreshes": self._writer.refreshes,
                "refreshing": self._writer.refreshing,
                "auto_refresh": config.auto_refresh and not config.shard,
                "seed": config.seed,
            }


def _slots(data: Dataset, user: Id | None) -> I64:
    store = data.store
    return store.live_slots() if user is None else store.events_of_user(data.users.ids.find(user))


def _rated_or_clicked(data: Dataset, user: Id | None) -> I64:
    slots, log = _slots(data, user), data.store.arrays
    rated: I64 = slots[log.kind[slots] == RATING_KIND]
    if (click := data.kinds.find(CLICK)) is None:
        return rated
    clicks = slots[(log.kind[slots] == click) & (log.value[slots] >= 0)]
    latest_first = data.store.in_order(clicks)[::-1]
    slots = np.concatenate([rated, latest_first])
    pairs = log.user[slots].astype(np.int64) << 32 | log.item[slots]
    firsts: I64 = slots[np.unique(pairs, return_index=True)[1]]
    return np.sort(firsts)


def _step(data: Dataset) -> float | None:
    """What the ratings are whole multiples of, judged on a sample from all over the log."""
    log, slots = data.store.arrays, data.store.slots
    sample = slice(0, slots, 1 + slots // _STEP_SAMPLE)
    values = log.value[sample][(log.user[sample] >= 0) & (log.kind[sample] == RATING_KIND)]
    return next((step for step in _STEPS if not (values % step).any()), None)
