"""All that ranking has learned, as named arrays that stay in step with the dataset."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.saved import checked
from foldin.models.protocol import Training
from foldin.numerics.arrays import I32, Array, Arrays, grown, zeros
from foldin.numerics.chain import Stage, chain, run_chain
from foldin.numerics.jit import bind, kernel
from foldin.numerics.lanes import LANES, padded
from foldin.numerics.packing import Packed, by_address
from foldin.numerics.sparse import Rows, product
from foldin.ranking.network import HIDDEN, SIGNALS, WEIGHTS
from foldin.ranking.similarity import SCANNED
from foldin.ranking.state import lowrank, neighbours, sequences
from foldin.ranking.state.lowrank import CURSOR, ITEMS, PAIRS, PARTIAL, USERS, Embedding
from foldin.ranking.state.neighbours import Neighbours, Walk
from foldin.ranking.state.sequences import CODE, ITEM, PLACE, PREVIOUS, Feed, Sequences
from foldin.ranking.state.sketch import Sketch, draw
from foldin.ranking.state.transitions import (
    MASK,
    MOST_BUCKETS,
    START,
    WINDOW,
    Transitions,
    buckets_needed,
)
from foldin.ranking.state.trends import GAIN, GROWTH, RATES, Trends

# Each array's type and shape. A word stands for a size that differs from model to model.
_FORMS: dict[str, tuple[Any, ...]] = {
    "ordered": (np.int64, 1),
    "mixture": (np.float64, WEIGHTS),
    "vectors": (np.float32, "items", "width"),
    "sources": (np.int8, "items", "width"),
    "grain": (np.float32, "items"),
    "lengths": (np.float32, "items"),
    "count": (np.int32, "items"),
    "assumed": (np.float32, "items"),
    "fitted": (np.bool_, "items"),  # whether the fit saw an event of it
    "shares": (np.int16, "users", "width"),
    "share_grain": (np.float32, "users"),
    "user_news": (np.int32, "users"),
    "matrices": (np.float32, 4, "width", "width"),
    "damping": (np.float64, 1),
    "sweep": (np.int64, PARTIAL + 1),
    "item_guess": (np.float32, "item features", "width + 1"),  # its vector, and last its count
    "user_guess": (np.float32, "user features", "width"),
    "popular": (np.int32, "popular"),  # the most taken at the fit, where items have details
    "popular_size": (np.int64, 1),  # as fitted, which no other array tells
    "prominent_items": (np.int32, "prominent items"),
    "prominent_users": (np.int32, "prominent users"),
    "near": (np.int32, "items", "nearest"),
    "nearness": (np.float32, "items", "nearest"),
    "item_news": (np.int32, "items"),
    "rates": (np.float32, "items", RATES),
    "seen": (np.uint32, "items", 2),
    "activity": (np.float32, "users", 1),
    "decay": (np.float64, 3, RATES),
    "now": (np.int64, 1),
    "steps": (np.uint32, "slots", "step width"),
    "latest": (np.uint32, "users"),
    "rows": (np.int32, "items", 3),
    "totals": (np.float32, "items", 2),
    "partners": (np.int32, "buckets", LANES),
    "counts": (np.float32, "buckets", 3, LANES),
    "used": (np.int64, 1),
    "embedded": (np.int32, "items"),
    "leading": (np.float32, "embedded", "successor width"),
    "trailing": (np.float32, "embedded", "successor width"),
    "scales": (np.float32, SIGNALS),
    "layer": (np.float32, HIDDEN + 1, SIGNALS + 1),
    "output": (np.float32, HIDDEN),
}
_BY_USER = [name for name, form in _FORMS.items() if form[1] in ("users", "prominent users")]


class Tables:
    def __init__(self, data: Dataset, training: Training, arrays: Mapping[str, Array]) -> None:
        """Keeps the arrays. Those that are missing start as zeros."""
        self.data, self.training, self.held = data, training, dict(arrays)
        sizes = _sizes(training, arrays)
        for name, (dtype, *shape) in _FORMS.items():
            if name not in arrays:
                self.held[name] = zeros(tuple(sizes.get(size, size) for size in shape), dtype)
        self.held["used"][0] = max(self.held["used"][0], 1)
        self.ordered = bool(self.held["ordered"][0])
        self._sketched = 0  # item rows
        self.grow()

    def __getitem__(self, name: str) -> Array:
        return self.held[name]

    def group[Group: tuple[Any, ...]](self, kind: type[Group]) -> Group:
        """The arrays that a named tuple's fields name."""
        return kind(*(self.held[name] for name in kind._fields))  # type: ignore[attr-defined]

    def arrays(self) -> Arrays:
        store = self.data.store
        sizes = dict(zip(("users", "items"), store.shape, strict=True))
        sizes |= {"slots": store.slots, "buckets": int(self["used"][0])}
        return {name: self[name][: sizes.get(form[1])] for name, form in _FORMS.items()}

    def shared(self) -> Arrays:
        """The arrays that hold nothing by user or by slot."""
        return {k: v for k, v in self.arrays().items() if k not in (*_BY_USER, "steps")}

    def grow(self) -> None:
        store, held, used = self.data.store, self.held, int(self["used"][0])
        sizes = dict(zip(("users", "items", "slots"), store.capacity, strict=True))
        spare = (sizes["slots"] - store.slots) * self.ordered
        sizes["buckets"] = buckets_needed(used, sizes["items"] * self.ordered, spare)
        for name, (_, size, *_) in _FORMS.items():
            if len(held[name]) < sizes.get(size, 0):
                kept = held[name][:used] if size == "buckets" else held[name]
                # Copying zeros would make their pages take memory.
                held[name] = grown(kept if kept.any() else kept[:0], sizes[size])
        if self._sketched != len(self["lengths"]):
            self.sketch = Sketch.of(self["vectors"], self["lengths"], self["rates"], store.shape[1])
            self._sketched = len(self["lengths"])
        log = store.arrays
        self.by_user, self.by_item = (
            Rows(side.start, side.total, side.other, np.zeros(0, np.float32))
            for side in (log.by_user, log.by_item)
        )
        self.__dict__.pop("learner", None)

    def counter(self, feed: Feed, before: list[Stage] | None = None) -> Callable[[int], object]:
        """One compiled call that counts a feed's edits, from a given one on."""
        trends = feed, self.group(Trends), self.sketch, self["steps"], int(self.ordered)
        stages = [*(before or []), (sequences.count_trends, *trends)]
        if self.ordered:
            window = np.zeros((WINDOW, 2), np.int64)  # scratch: her latest items, and how far back
            tables = self.group(Transitions), self.group(Sequences)
            stages.append((sequences.count_transitions, feed, *tables, window))
        return bind(_learn, chain(stages, 0), then=(0,))

    @cached_property
    def learner(self) -> Callable[[], object]:
        log, embedding = self.data.store.arrays, self.group(Embedding)
        write, scratch = (log.edits, log.tally), lowrank.RenewalScratch.of(*embedding.vectors.shape)
        stages: list[Stage] = [
            (lowrank.follow_pairs, *write, self.by_user, embedding, self.sketch, scratch)
        ]
        if self["near"].size:
            walk = Walk.of(self.by_item, self.by_user, embedding.count)
            stages.append((neighbours.follow_pairs, *write, walk, self.group(Neighbours)))
        return partial(self.counter(Feed(*write, log.clock, log.time, log.weights), stages), 0)

    def shares(self, users: Array | slice) -> Array:
        return self["shares"][users] * self["share_grain"][users, None]

    def describe(self, items: I32) -> None:
        """Start each item that the fit saw no event of from a guess by its details."""
        items, weights = items[~self["fitted"][items]], self["item_guess"]
        if not len(items) or not len(weights):
            return
        guess = np.einsum("ij,jk->ik", self.training.item_features.matrix[items], weights)
        start, count = self.by_item.start[items], self.by_item.count[items]
        pairs = np.repeat(start - np.cumsum(count) + count, count) + np.arange(count.sum())
        users, columns = np.unique(self.by_item.other[pairs], return_inverse=True)
        theirs = Rows.packed(count, columns.astype(np.int32), np.zeros(0, np.float32))
        vectors = guess[:, :-1] + product(theirs, self.shares(users), self.training.workers)
        self["vectors"][items] = vectors
        self["assumed"][items] = np.where(guess.any(axis=1), guess[:, -1].clip(min=1), 0)
        self["lengths"][items] = np.linalg.norm(vectors, axis=1)
        self._redraw(items)

    def erase(self, users: I32, items: I32) -> None:
        # In a shard, other users' events of these items are still counted.
        self["sweep"][PAIRS] -= self["count"][items].sum()
        for name, (_, size, *_) in _FORMS.items():
            if size in ("users", "items") and name != "rows":
                self[name][users if size == "users" else items] = 0
        self._redraw(items)
        # The source of an item that only they had is their share.
        unused = np.flatnonzero((self["grain"] > 0) & (self["count"] == 0))
        self["sources"][unused], self["grain"][unused] = 0, 0
        near, nearness = self["near"], self["nearness"]
        for item in items:
            for other in np.nonzero((near == item) & (nearness > 0))[0].astype(np.int32):
                neighbours.withdraw(near, nearness, other, item)

    def _redraw(self, items: I32) -> None:
        rows = np.ascontiguousarray(items, np.int32)
        draw(by_address(self.sketch), self["vectors"], self["lengths"], self["rates"], rows)


@kernel(brief=True)
def _learn(stages: Packed, first: int) -> None:
    run_chain(stages, first)


def _sizes(training: Training, arrays: Mapping[str, Array]) -> dict[str, int]:
    """What the words in the forms stand for: the store's sizes, and else those of `arrays`."""
    sizes = {"nearest": 0, "popular": 0, "prominent items": 0, "prominent users": 0}
    sizes |= {"buckets": 1, "embedded": 1, "successor width": LANES}
    for name in _FORMS.keys() & arrays.keys():
        sizes |= dict(zip(_FORMS[name][1:], arrays[name].shape, strict=False))
    users, items = training.store.shape
    return {size: value for size, value in sizes.items() if isinstance(size, str)} | {
        "users": users,
        "items": items,
        "slots": training.store.slots,
        "step width": (PREVIOUS if np.any(arrays.get("ordered")) else PLACE) + 1,
        "width": padded(sizes.get("width", 0)),
        "width + 1": padded(sizes.get("width", 0)) + 1,
        "successor width": padded(sizes["successor width"]),
        "item features": training.item_features.width,
        "user features": training.user_features.width,
    }


def checked_arrays(arrays: Mapping[str, Array], training: Training) -> Arrays:
    """Saved arrays, or a ValueError: the kernels trust their shapes and indexes."""
    sizes = _sizes(training, arrays)
    for name, (dtype, *shape) in _FORMS.items():
        checked(arrays, name, dtype, *(sizes.get(size, size) for size in shape))
    if {sizes["prominent items"], sizes["prominent users"]} - {0, SCANNED}:
        raise ValueError("the prominent rows are cut short")
    if sizes["popular"] != arrays["popular_size"][0]:
        raise ValueError("the popular items are cut short")
    users, items, slots, buckets = (sizes[k] for k in ("users", "items", "slots", "buckets"))
    rows, steps, sweep = arrays["rows"].astype(np.int64), arrays["steps"], arrays["sweep"]
    ranges = {  # each value lies from 0 to the limit
        "neighbours": (arrays["near"], items - 1),
        "popular items": (arrays["popular"], items - 1),
        "prominent items": (arrays["prominent_items"], items - 1),
        "prominent users": (arrays["prominent_users"], users - 1),
        "counts": (arrays["count"], np.inf),
        "guesses": (arrays["assumed"], np.inf),
        "mixture": (arrays["mixture"], np.inf),
        "steps": (steps[:, CODE:PREVIOUS], (items + 1) * ITEM - 1),
        "links": (
            np.array([x.max(initial=0) for x in (steps[:, PREVIOUS:], arrays["latest"])]),
            slots,
        ),
        "partners": (arrays["partners"], items),
        "rows": (rows[:, START], buckets - 1),
        "row ends": (rows[:, START] + rows[:, MASK], buckets - 1),
        "row sizes": (rows[:, MASK], MOST_BUCKETS - 1),
        "buckets": (arrays["used"] - max(buckets, 1), 0),
        "successors": (arrays["embedded"], sizes["embedded"] - 1),
        "widths": (np.array([sizes["width"], sizes["successor width"]]), lowrank.RANK),
        "swept users": (sweep[[USERS]], users),
        "swept items": (sweep[[ITEMS]], items),
        "cursor": (sweep[[CURSOR]] + items + 1, users + items + 1),
        "pairs": (sweep[[PAIRS]], 2**40),
        "decay": (arrays["decay"][[GAIN, GROWTH]] - 1, 2**41),
    }
    for name, (values, limit) in ranges.items():
        if values.size and not 0 <= values.min() <= values.max() <= limit:
            raise ValueError(f"the ranking's {name} hold a value out of range")
    return dict(arrays)
