"""One partition's events, and what all partitions' events add up to."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from foldin.data.dataset import Side
from foldin.data.ids import Id, Ids, id_key
from foldin.data.kinds import RATING, Kinds
from foldin.data.scale import Scale, plausible_range
from foldin.data.store import RATING_KIND, EventColumns
from foldin.data.tables import EventTable, IdColumn
from foldin.data.values import unordered
from foldin.io.tables.export import events_frame
from foldin.numerics.arrays import F64, I32, I64, Array, Mask
from foldin.spark.intake import Faults, id_column

_SAMPLE = 50_000  # ratings enough to tell a slip from a long tail


class Partition(NamedTuple):
    """All events of some users, with no repeats. Ids are keys: 196, never "196"."""

    user_ids: list[Id]
    item_ids: list[Id]
    kinds: list[str]  # by code
    events: EventColumns  # with every column; `turn` counts the updates
    changed: Mask  # beside `item_ids`: those whose ratings the last batch changed
    faults: Faults

    @classmethod
    def of(cls, pieces: list[pl.DataFrame | Faults], turn: int = 0) -> Partition:
        """From frames like `frame`'s. A column that one lacks means ratings, of this `turn`."""
        faults = sum((piece for piece in pieces if isinstance(piece, Faults)), Faults())
        frames = [piece for piece in pieces if isinstance(piece, pl.DataFrame) and len(piece)]
        frame = pl.concat(frames, how="diagonal_relaxed") if frames else _NO_EVENTS
        users, items, kinds = id_column(frame["user"]), id_column(frame["item"]), Kinds({})
        kind, turns = np.zeros(len(frame), np.uint16), np.full(len(frame), turn, np.uint32)
        if "event" in frame:
            named = id_column(frame["event"].fill_null(RATING))
            kinds.add(names := list(map(str, named.distinct)))
            kind = np.array(kinds.codes_for(names), np.uint16)[named.codes]
        if "turn" in frame:
            turns = frame["turn"].to_numpy().astype(np.uint32)
        values, times = (frame[name].to_numpy().astype(float) for name in ("value", "timestamp"))
        events = EventColumns(users.codes, items.codes, values, times, kind, turns).summed()
        # Rows have no order. The latest rating wins, no time is latest, a tie goes to the higher.
        earlier, _ = _repeats(events, events.value, events.time)
        user_ids, item_ids = ([id_key(each) for each in side.distinct] for side in (users, items))
        changed = np.ones(len(items.distinct), np.bool_)
        return cls(user_ids, item_ids, kinds.names, _without(events, earlier), changed, faults)

    @classmethod
    def joined(cls, frames: list[pl.DataFrame]) -> Partition:
        """Of several partitions' frames, in an order that does not depend on the partitions."""
        whole = pl.concat(frames, how="vertical_relaxed")
        return cls.of([whole.sort("user", "timestamp", "item", "event", "value")])

    def frame(self) -> pl.DataFrame:
        """User, item, event, value, timestamp and turn."""
        user, item, value, time, kind, turn = self.events
        ids = IdColumn(user, self.user_ids), IdColumn(item, self.item_ids)
        kinds = IdColumn(np.asarray(kind, np.int32), [*self.kinds])
        return events_frame(EventTable(*ids, value, time, kinds=kinds)).with_columns(turn=turn)

    def only(self, keys: list[Id]) -> Partition:
        """The events of these users."""
        wanted = set(keys)
        return self.of_users(np.array([key in wanted for key in self.user_ids], np.bool_))

    def of_users(self, chosen: Mask) -> Partition:
        events = self.events.take(chosen[self.events.user])
        users = IdColumn(events.user, self.user_ids).take(slice(None))
        return self._replace(user_ids=users.distinct, events=events._replace(user=users.codes))

    def merged(self, batch: Partition) -> Partition:
        """With a later batch, whose event replaces a stored one unless that has a later time."""
        user_ids, users = _extended("user", self.user_ids, batch.user_ids)
        item_ids, items = _extended("item", self.item_ids, batch.item_ids)
        kinds, added = Kinds({}, [*self.kinds, *batch.kinds]), batch.events
        kind = np.array(kinds.codes_for(batch.kinds), np.uint16)[added.kind]
        added = added._replace(user=users[added.user], item=items[added.item], kind=kind)
        both = EventColumns(*map(np.concatenate, zip(self.events, added, strict=True)))  # type: ignore[arg-type]
        old, new = _repeats(both)
        times, same = np.asarray(both.time), both.value[old] == both.value[new]
        stays = unordered(times[old]) > times[new]
        stays |= same & (np.nan_to_num(times[old]) == np.nan_to_num(times[new]))
        revises = np.asarray(both.kind) == RATING_KIND
        revises[: len(self.events.user)] = revises[new[stays | same]] = False
        changed = np.zeros(len(item_ids), np.bool_)
        changed[both.item[revises]] = True
        events = _without(both, np.where(stays, new, old))
        return Partition(user_ids, item_ids, kinds.names, events, changed, batch.faults)

    @property
    def rated(self) -> Mask:
        return np.asarray(self.events.kind) == RATING_KIND  # type: ignore[no-any-return]


_NO_EVENTS = pl.DataFrame(schema=dict.fromkeys(("user", "item", "value", "timestamp"), pl.Int64))


def _repeats(events: EventColumns, *tie_breakers: Array | None) -> tuple[I64, I64]:
    """Each row that a later one would replace, and that one. The last tie breaker counts most."""
    pairs = events.user.astype(np.int64) << 32 | events.item
    ordered = np.sort(pairs)
    rows = np.flatnonzero(np.isin(pairs, ordered[1:][ordered[1:] == ordered[:-1]]))
    some = events.take(rows)
    other = np.asarray(some.kind) != RATING_KIND
    moments = np.where(other, np.nan_to_num(np.asarray(some.time), nan=np.inf), 0)
    keys = other & (some.value < 0), moments, np.asarray(some.kind), pairs[rows]
    order = np.lexsort((*(np.asarray(column)[rows] for column in tie_breakers), *keys))
    equal = np.all([key[order[1:]] == key[order[:-1]] for key in keys], axis=0)
    return rows[order[:-1]][equal], rows[order[1:]][equal]


def _without(events: EventColumns, rows: I64) -> EventColumns:
    kept = np.ones(len(events.user), np.bool_)
    kept[rows] = False
    return events.take(kept) if len(rows) else events


@dataclass(frozen=True)
class LogSummary:
    """Adds across partitions."""

    users: int
    raters: int
    events: int
    ratings: int
    mean: float
    squares: float  # about the mean
    held: Scale
    sample: F64  # one rating in `step`, which is a power of two
    step: int
    turn: int
    text_users: bool
    kinds: frozenset[str]
    items: pl.DataFrame  # key (as text), count of ratings, changed
    faults: Faults

    @classmethod
    def of(cls, partition: Partition) -> LogSummary:
        events, rated = partition.events, partition.rated
        values = events.value[rated]
        mean = float(values.mean()) if len(values) else 0.0
        step = 1 << (len(values) // _SAMPLE).bit_length()
        items = {
            "key": pl.Series([str(key) for key in partition.item_ids], dtype=pl.String),
            "count": np.bincount(events.item[rated], minlength=len(partition.item_ids)),
            "changed": partition.changed,
        }
        return cls(
            len(partition.user_ids),
            int(np.count_nonzero(np.bincount(events.user[rated]))),
            len(rated),
            len(values),
            mean,
            float(np.square(values - mean).sum()),
            Scale(float(values.min(initial=math.inf)), float(values.max(initial=-math.inf))),
            values[::step].copy(),
            step,
            int(np.asarray(events.turn).max(initial=0)),
            str in set(map(type, partition.user_ids)),
            frozenset(partition.kinds),
            pl.DataFrame(items),
            partition.faults,
        )

    def __add__(self, other: LogSummary) -> LogSummary:
        ratings, gap = self.ratings + other.ratings, other.mean - self.mean
        share, step = other.ratings / max(ratings, 1), 1 << (ratings // _SAMPLE).bit_length()
        items = pl.concat([self.items, other.items]).group_by("key")
        return LogSummary(
            self.users + other.users,
            self.raters + other.raters,
            self.events + other.events,
            ratings,
            self.mean + share * gap,
            self.squares + other.squares + self.ratings * share * gap**2,
            self.held.including(other.held.low, other.held.high),
            np.concatenate([each.sample[:: step // each.step] for each in (self, other)]),
            step,
            max(self.turn, other.turn),
            self.text_users or other.text_users,
            self.kinds | other.kinds,
            items.agg(pl.col("count").sum(), pl.col("changed").any()),
            self.faults + other.faults,
        )

    @property
    def standardiser(self) -> tuple[float, float]:
        """As `mean_and_deviation` gives them."""
        if self.held.low == self.held.high:
            return self.held.low, 1.0
        return self.mean, math.sqrt(self.squares / self.ratings) or 1.0

    @property
    def plausible(self) -> Scale:
        """Ratings beyond this are slips."""
        return Scale(*plausible_range(self.sample, self.step))

    def catalogue(self, known: list[Id]) -> tuple[list[Id], I32, Mask]:
        """The `known` items and then the others, their counts, and which have changed."""
        items = self.items.sort("key")  # rows must not depend on the partitions
        keys, rows = _extended("item", known, [id_key(text) for text in items["key"]])
        count, changed = np.zeros(len(keys), np.int32), np.zeros(len(keys), np.bool_)
        count[rows], changed[rows] = items["count"].to_numpy(), items["changed"].to_numpy()
        return keys, count, changed


def _extended(side: str, known: list[Id], others: list[Id]) -> tuple[list[Id], I32]:
    """`known` with any new ones of `others`, and the row of each of `others`."""
    new: list[Id] = []
    rows = Side(Ids(side, known)).rows_for(others, new)
    return known + new, rows
