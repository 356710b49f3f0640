"""One partition's ratings, and what all partitions' ratings add up to."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from foldin.data.dataset import Side
from foldin.data.ids import Id, Ids, id_key
from foldin.data.scale import Scale
from foldin.data.tables import EventTable, IdColumn
from foldin.io.tables import rating_table
from foldin.io.tables.export import ratings_frame
from foldin.numerics.arrays import F64, I32, I64, Mask
from foldin.spark.intake import ANY_SCALE, Faults

_COLUMNS = "users", "items", "values", "times"


class Block(NamedTuple):
    """All ratings of some users, one for each pair. Ids are keys: 196, never "196"."""

    user_ids: list[Id]
    item_ids: list[Id]
    users: I32
    items: I32
    values: F64
    times: F64
    changed: Mask  # beside `item_ids`: those whose ratings the last batch changed
    faults: Faults

    @classmethod
    def empty(cls) -> "Block":
        rows, numbers = np.zeros(0, np.int32), np.zeros(0)
        return cls([], [], rows, rows, numbers, numbers, np.zeros(0, np.bool_), Faults())

    @classmethod
    def of(cls, pieces: list[pl.DataFrame | Faults]) -> "Block":
        faults = sum((piece for piece in pieces if isinstance(piece, Faults)), Faults())
        frames = [piece for piece in pieces if isinstance(piece, pl.DataFrame) and len(piece)]
        if faults.count or not frames:
            return cls.empty()._replace(faults=faults)
        table = rating_table(pl.concat(frames, how="vertical_relaxed"), known_scale=ANY_SCALE)
        return cls(
            [id_key(each) for each in table.users.distinct],
            [id_key(each) for each in table.items.distinct],
            table.users.codes,
            table.items.codes,
            np.asarray(table.values),
            np.full(len(table), np.nan) if table.times is None else table.times,
            np.ones(len(table.items.distinct), np.bool_),
            faults,
        )._without_repeats()

    @classmethod
    def joined(cls, frames: list[pl.DataFrame]) -> "Block":
        """Of several blocks' frames, in an order that does not depend on the partitions."""
        return cls.of([pl.concat(frames, how="vertical_relaxed").sort("user", "timestamp", "item")])

    def frame(self) -> pl.DataFrame:
        users, items = IdColumn(self.users, self.user_ids), IdColumn(self.items, self.item_ids)
        return ratings_frame(EventTable(users, items, self.values, self.times))

    def only(self, keys: list[Id]) -> "Block":
        """The ratings of these users."""
        wanted = set(keys)
        return self.of_users(np.array([key in wanted for key in self.user_ids], np.bool_))

    def of_users(self, chosen: Mask) -> "Block":
        rows = chosen[self.users]
        users = IdColumn(self.users, self.user_ids).take(rows)
        return self._rows(rows)._replace(user_ids=users.distinct, users=users.codes)

    def merged(self, batch: "Block") -> "Block":
        """With a later batch, whose rating replaces the stored one unless that outranks it."""
        user_ids, users = _extended("user", self.user_ids, batch.user_ids)
        item_ids, items = _extended("item", self.item_ids, batch.item_ids)
        batch = batch._replace(users=users[batch.users], items=items[batch.items])
        pairs, new_pairs = self._pairs(), batch._pairs()
        old = np.flatnonzero(np.isin(pairs, new_pairs))
        order = np.argsort(new_pairs)
        new = order[np.searchsorted(new_pairs, pairs[old], sorter=order)]
        stays = (self.times[old] > batch.times[new]) | (
            (self.times[old] == batch.times[new]) & (self.values[old] > batch.values[new])
        )
        changed = np.zeros(len(item_ids), np.bool_)
        changed[np.delete(batch.items, new[stays | (self.values[old] == batch.values[new])])] = True
        kept, added = np.ones(len(pairs), np.bool_), np.ones(len(new_pairs), np.bool_)
        kept[old], added[new] = stays, ~stays
        columns = {
            name: np.concatenate([getattr(self, name)[kept], getattr(batch, name)[added]])
            for name in _COLUMNS
        }
        return Block(user_ids, item_ids, **columns, changed=changed, faults=batch.faults)

    def _pairs(self) -> I64:
        return self.users.astype(np.int64) << 32 | self.items

    def _rows(self, rows: Mask) -> "Block":
        return self._replace(**{name: getattr(self, name)[rows] for name in _COLUMNS})

    def _without_repeats(self) -> "Block":
        """The latest wins, no time counts as latest, and a tie goes to the higher rating."""
        pairs = self._pairs()
        ordered = np.sort(pairs)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(repeated):
            return self
        rows = np.flatnonzero(np.isin(pairs, repeated))
        rows = rows[np.lexsort((self.values[rows], self.times[rows], pairs[rows]))]
        keep = np.ones(len(pairs), np.bool_)
        keep[rows[:-1]] = pairs[rows[:-1]] != pairs[rows[1:]]
        return self._rows(keep)


@dataclass(frozen=True)
class Census:
    """Adds across partitions."""

    users: int
    ratings: int
    mean: float
    squares: float  # about the mean
    held: Scale
    text_users: bool
    items: pl.DataFrame  # key (as text), count, changed
    faults: Faults

    @classmethod
    def of(cls, block: Block) -> "Census":
        values = block.values
        mean = float(values.mean()) if len(values) else 0.0
        items = {
            "key": pl.Series([str(key) for key in block.item_ids], dtype=pl.String),
            "count": np.bincount(block.items, minlength=len(block.item_ids)),
            "changed": block.changed,
        }
        return cls(
            len(block.user_ids),
            len(values),
            mean,
            float(np.square(values - mean).sum()),
            Scale(float(values.min(initial=math.inf)), float(values.max(initial=-math.inf))),
            str in set(map(type, block.user_ids)),
            pl.DataFrame(items),
            block.faults,
        )

    def __add__(self, other: "Census") -> "Census":
        ratings, gap = self.ratings + other.ratings, other.mean - self.mean
        share = other.ratings / max(ratings, 1)
        items = pl.concat([self.items, other.items]).group_by("key")
        return replace(
            self,
            users=self.users + other.users,
            ratings=ratings,
            mean=self.mean + share * gap,
            squares=self.squares + other.squares + self.ratings * share * gap**2,
            held=self.held.including(other.held.low, other.held.high),
            text_users=self.text_users or other.text_users,
            items=items.agg(pl.col("count").sum(), pl.col("changed").any()),
            faults=self.faults + other.faults,
        )

    @property
    def spread(self) -> bool:
        return self.held.low < self.held.high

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
