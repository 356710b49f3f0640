"""Each item's nearest items by the cosine of their ratings, in lists of bounded length."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from foldin.data.saved import checked
from foldin.models.kmr import neighbour_loops, neighbour_updates
from foldin.models.kmr.neighbour_loops import FEWEST_LISTED, NeighbourTable, Selection
from foldin.models.kmr.neighbour_updates import ListUpdate
from foldin.models.matrix import RatingMatrix, bound
from foldin.models.protocol import Training, addressed
from foldin.numerics.arrays import I32, Array, Arrays, grown
from foldin.numerics.threads import spans

_BY_ITEM: dict[str, Any] = {
    "row": np.int32,
    "length": np.int32,
    "squares": np.float64,
    "scale": np.float32,
    "cutoff": np.float32,
    "credit": np.int64,
}
# Lists are shortened where they would take over 32 MB, and over 32 bytes for each rating.
_ROOMY_ENTRIES, _ENTRIES_A_RATING, _SHORTEST = 4_000_000, 4, 16
_RATINGS_A_PIECE = 10_000  # some milliseconds, which pays for handing them to a thread


class NeighbourLists:
    """Between items or, if `transposed`, between users."""

    layout: ClassVar[int] = 2
    """Raise this when `arrays` changes."""

    def __init__(self, training: Training, transposed: bool, table: NeighbourTable) -> None:
        self._store, self._transposed, self.table = training.store, transposed, table
        self.grow()

    @classmethod
    def fit(
        cls, training: Training, most: int, transposed: bool = False, centred: bool = False
    ) -> NeighbourLists:
        store = training.store
        counts = RatingMatrix.of(store, transposed).by_item.count[: store.shape[not transposed]]
        entries = max(_ROOMY_ENTRIES, _ENTRIES_A_RATING * len(store))
        width = min(most, max(entries // max(len(counts), 1), _SHORTEST))
        values = store.columns()[2]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
        step = min(4 / (high - low), 1e300) if high > low else 0.0  # 4 is the width of 1–5
        mapping = ((low + high) / 2, -step) if centred else (low, step)
        arrays = {name: np.zeros(len(counts), dtype) for name, dtype in _BY_ITEM.items()}
        arrays |= {"other": np.zeros((1, width), np.int32), "dot": np.zeros((1, width), np.float32)}
        lists = cls.restore(training, arrays | {"mapping": np.array(mapping)}, transposed)

        table, ratings, listed = lists.table, lists.ratings, np.flatnonzero(counts >= FEWEST_LISTED)
        table.row[listed] = np.arange(1, len(listed) + 1)  # here, or threads would race for them
        table.used[0] += len(listed)
        laid = np.empty(len(ratings.by_user.other), np.float32)
        shared = addressed(table), addressed(ratings), laid
        neighbour_loops.lay_entries(*shared)

        def piece(first: int, last: int) -> None:
            items = np.arange(first, last, dtype=np.int32)
            neighbour_loops.choose(*shared, items, addressed(Selection.of(table)))

        training.workers.over(piece, spans(counts, _RATINGS_A_PIECE))
        return lists

    @classmethod
    def restore(
        cls, training: Training, arrays: Mapping[str, Array], transposed: bool = False
    ) -> NeighbourLists:
        items = training.store.shape[not transposed]
        other = checked(arrays, "other", np.int32, None, None, within=(0, max(items, 1)))
        ends = {"row": len(other), "length": min(other.shape[1], items) + 1}
        origin, step = checked(arrays, "mapping", np.float64, 2, within=(-np.inf, np.inf)).tolist()
        table = NeighbourTable(
            **{
                name: checked(arrays, name, dtype, items, within=(0, ends.get(name, np.inf)))
                for name, dtype in _BY_ITEM.items()
            },
            other=other,
            dot=checked(arrays, "dot", np.float32, *other.shape),
            used=np.array([len(other)], np.int64),
            origin=origin,
            step=step,
        )
        return cls(training, transposed, table)

    def arrays(self) -> Arrays:
        table, items = self.table, self._store.shape[not self._transposed]
        return {
            **{name: getattr(table, name)[:items] for name in _BY_ITEM},
            "other": table.other[: table.used[0]],
            "dot": table.dot[: table.used[0]],
            "mapping": np.array([table.origin, table.step]),
        }

    def grow(self) -> None:
        ratings = RatingMatrix.of(self._store, self._transposed)
        table, items = self.table, len(ratings.by_item.count)
        larger: dict[str, Any] = {name: grown(getattr(table, name), items) for name in _BY_ITEM}
        # Room for every item that can earn a list. Rows that are never written take no memory.
        rows = 1 + min(items, len(ratings.value) // FEWEST_LISTED)
        if rows > len(table.other):
            for name in ("other", "dot"):
                larger[name] = grown(getattr(table, name)[: table.used[0]], rows)
        self.table, self.ratings = table._replace(**larger), ratings
        self.update = ListUpdate.of(self.table, ratings)

    def learner(self) -> Callable[[], object]:
        return bound(neighbour_updates.learn, self.table, self.ratings, self.update)

    def erase(self, users: I32, items: I32) -> None:
        if len(users) or len(items):
            gone = np.zeros(len(self.table.row), np.bool_)
            gone[users if self._transposed else items] = True
            neighbour_updates.prune(addressed(self.table), gone)
