"""Each item's nearest items by the cosine of their ratings, in lists of bounded length."""

from collections.abc import Mapping

import numpy as np

from foldin.data.saved import checked
from foldin.models.kmr import neighbour_loops as loops
from foldin.models.kmr.neighbour_loops import BINS, Table, Tally
from foldin.models.kmr.sides import Changes, Sides
from foldin.numerics.arrays import F32, F64, I32, Array, Arrays, grown
from foldin.numerics.threads import spans

_COLUMNS = Table._fields[:-2]
# Lists are shortened where they would hold more than this, and more than four for each rating.
_ROOMY_ENTRIES, _ENTRIES_A_RATING, _SHORTEST = 4_000_000, 4, 16
_RATINGS_A_PIECE = 10_000
_WORTH_LAYING = 50  # laying entries out pays when a job covers one in this many ratings
_NOT_LAID: F32 = np.zeros(0, np.float32)


class Neighbours:
    def __init__(self, sides: Sides, table: Table) -> None:
        self._sides, self.table = sides, table

    @classmethod
    def fit(cls, sides: Sides, most: int, centred: bool = False) -> "Neighbours":
        store, items = sides.training.store, sides.shape[1]
        entries = max(_ROOMY_ENTRIES, _ENTRIES_A_RATING * len(store))
        width = min(most, max(entries // max(items, 1), _SHORTEST))
        values = store.columns()[2]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
        step = 4 / (high - low) if high > low else 0.0
        mapping = ((low + high) / 2, -step) if centred else (low, step)
        neighbours = cls(sides, _blank(sides.capacity[1], width, *mapping))
        rows = np.arange(items, dtype=np.int32)
        loops.measure(neighbours.table, sides.ratings, rows)
        neighbours._choose(rows)
        return neighbours

    @classmethod
    def restore(cls, sides: Sides, arrays: Mapping[str, Array]) -> "Neighbours":
        items = sides.shape[1]
        other = checked(arrays, "other", np.int32, items, None, within=(0, items))
        origin, step = checked(arrays, "mapping", np.float64, 2, within=(-np.inf, np.inf)).tolist()
        table = Table(
            other,
            checked(arrays, "dot", np.float32, *other.shape),
            checked(arrays, "length", np.int32, items, within=(0, other.shape[1] + 1)),
            checked(arrays, "scale", np.float32, items, within=(0, np.inf)),
            checked(arrays, "cutoff", np.float32, items),
            checked(arrays, "credit", np.int64, items, within=(0, np.inf)),
            origin,
            step,
        )
        return cls(sides, table)

    def arrays(self) -> Arrays:
        table, items = self.table, self._sides.shape[1]
        columns = {name: getattr(table, name)[:items] for name in _COLUMNS}
        return {**columns, "mapping": np.array([table.origin, table.step])}

    def grow(self) -> None:
        items = self._sides.capacity[1]
        larger = {name: grown(getattr(self.table, name), items) for name in _COLUMNS}
        self.table = self.table._replace(**larger)  # type: ignore[arg-type]

    def learn(self, changes: Changes, items: I32) -> I32:
        """Follow changes to the ratings of `items`. Returns the items whose lists were remade."""
        table, ratings, size = self.table, self._sides.ratings, self._sides.shape[1]
        listable = table.scale[changes.item] > 0  # an item with no ratings so far is on no list
        loops.measure(table, ratings, items)
        stale = np.empty(size, np.int32)
        stale = np.sort(stale[: loops.charge(table, ratings, changes, stale)])
        changes = Changes._make(column[listable] for column in changes)
        loops.follow(table, ratings, changes, *np.zeros((2, size), np.float32))
        if len(stale):
            self._choose(stale)
        return stale

    def erase(self, items: I32) -> None:
        gone = np.zeros(self._sides.shape[1], np.bool_)
        gone[items] = True
        loops.prune(self.table, gone)

    def of_vector(self, users: I32, values: F64) -> Table:
        """A table whose only row is for an item that has these ratings and is not stored."""
        table, ratings = self.table, self._sides.ratings
        out = _blank(1, table.other.shape[1], table.origin, table.step)
        loops.choose_for_vector(out, table.scale, ratings, _NOT_LAID, users, values, self._tally())
        return out

    def _choose(self, items: I32) -> None:
        table, ratings, training = self.table, self._sides.ratings, self._sides.training
        counts, laid = ratings.by_item.count[items], _NOT_LAID
        if counts.sum() * _WORTH_LAYING > len(training.store):
            laid = np.empty(ratings.by_user.used[0], np.float32)
            loops.lay_entries(table, ratings, laid)
        training.workers.over(
            lambda a, b: loops.choose(table, ratings, laid, items[a:b], self._tally()),
            spans(counts, _RATINGS_A_PIECE),
        )

    def _tally(self) -> Tally:
        size = self._sides.shape[1] + 1
        return Tally(
            np.zeros(size, np.float32),
            np.empty(size, np.int32),
            np.empty(size, np.float32),
            np.empty(BINS + 1, np.int32),
        )


def _blank(items: int, width: int, origin: float, step: float) -> Table:
    return Table(
        other=np.zeros((items, width), np.int32),
        dot=np.zeros((items, width), np.float32),
        length=np.zeros(items, np.int32),
        scale=np.zeros(items, np.float32),
        cutoff=np.zeros(items, np.float32),
        credit=np.zeros(items, np.int64),
        origin=origin,
        step=step,
    )
