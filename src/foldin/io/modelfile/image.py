"""What a checkpoint holds: a manifest and named arrays. Here a dataset becomes those, and back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldin import limits
from foldin.data.dataset import Dataset, Side
from foldin.data.kinds import Kinds
from foldin.data.saved import checked
from foldin.data.store import EventColumns, Store
from foldin.data.store.layout import TURN
from foldin.data.values import clean_count
from foldin.io.modelfile.plain import (
    check_columns,
    from_json,
    stored_cell,
    stored_ids,
    stored_scale,
    stored_weights,
    to_json,
    typed,
)
from foldin.numerics.arrays import Array, Arrays, prefixed

Manifest = dict[str, Any]

LEARNED = "learned"
_COLUMNS = dict(zip(EventColumns._fields, ("i4", "i4", "f8", "f8", "u2", "u4"), strict=True))


@dataclass(frozen=True)
class Image:
    """Its arrays come one at a time, so that a copy needs the memory of only the largest."""

    manifest: Manifest
    names: list[str]
    read: Callable[[str], Array]

    @classmethod
    def holding(cls, manifest: Manifest, arrays: Arrays) -> Image:
        return cls(manifest, list(arrays), arrays.__getitem__)

    @classmethod
    def of(cls, data: Dataset, learned: Arrays, settings: Manifest) -> Image:
        """Mostly views, valid until the model changes. Nothing that was forgotten is in them."""
        store, log = data.store, data.store.arrays
        manifest = {
            **settings,
            "scale": data.declared,
            "kinds": data.kinds.names.copy(),
            "weights": data.kinds.chosen.copy(),
            "events": store.size,
            "edits": store.edits,
            "turn": int(log.tally[TURN]),
        }
        columns = {name: getattr(log, name)[: store.slots] for name in _COLUMNS}
        arrays = {
            **prefixed("events", {**columns, "clock": log.clock}),
            "users": _side_as_text(data.users),
            "items": _side_as_text(data.items),
            **prefixed(LEARNED, learned),
        }
        return cls.holding(manifest, arrays)

    def arrays(self, prefix: str = "") -> Iterator[tuple[str, Array]]:
        for name in self.names:
            if name.startswith(prefix):
                yield name.removeprefix(prefix), self.read(name)

    def learned(self) -> Arrays:
        return dict(self.arrays(f"{LEARNED}."))

    def dataset(self) -> Dataset:
        """A ValueError unless it is sound: compiled loops check no bounds."""
        manifest = self.manifest
        users, items = (_side(name, self.read(f"{name}s")) for name in ("user", "item"))
        names = [typed(name, str) for name in manifest["kinds"]]
        kinds = Kinds(stored_weights(manifest["weights"]), names)
        store = self._store(users, items, kinds)
        store.edits = clean_count(manifest["edits"], "The count of edits", 2**62)
        store.arrays.tally[TURN] = clean_count(manifest["turn"], "The turn", 2**62)
        return Dataset(users, items, store, kinds, stored_scale(manifest["scale"]))

    def _store(self, users: Side, items: Side, kinds: Kinds) -> Store:
        columns = {name: self.read(f"events.{name}") for name in _COLUMNS}
        slots, shape = len(columns["user"]), (len(users.ids), len(items.ids))
        ranges = {"user": (-1, shape[0]), "item": (-1, shape[1]), "kind": (0, len(kinds.names))}
        for name, dtype in _COLUMNS.items():
            checked(columns, name, dtype, slots, within=ranges.get(name))
        check_columns(columns["value"], columns["time"])
        if ((columns["user"] < 0) != (columns["item"] < 0)).any():
            raise ValueError("an event has lost its user or its item")
        store = Store(EventColumns(**columns), shape, kinds.weights)
        log = store.arrays
        for side, index in ((users, log.by_user), (items, log.by_item)):
            _require_ids(side, np.flatnonzero(index.total))
        if store.blank_repeats():
            raise ValueError("a pair is rated twice")
        if len(store) and max(map(abs, store.range)) > limits.RATING_SIZE:
            raise ValueError("a rating is out of range")
        log.clock[:] = checked({"clock": self.read("events.clock")}, "clock", float, 1)
        return store


def _side_as_text(side: Side) -> Array:
    content = {
        "ids": side.ids.given,
        "hidden": np.flatnonzero(side.hidden).tolist(),
        "described": np.flatnonzero(side.details.described).tolist(),
        "details": {
            name: {"rows": list(cells), "cells": list(cells.values())}
            for name, cells in side.details.columns.items()
        },
    }
    return np.frombuffer(to_json(content), np.uint8)


def _side(name: str, text: Array) -> Side:
    content = from_json(text.tobytes())
    side = Side(stored_ids(name, content["ids"]))
    side.grow(len(side.ids))
    side.hidden[_require_ids(side, content["hidden"])] = True
    side.details.described[_require_ids(side, content["described"])] = True
    for column, stored in content["details"].items():
        rows, cells = _require_ids(side, stored["rows"]), map(stored_cell, stored["cells"])
        side.details.columns[column] = dict(zip(rows.tolist(), cells, strict=True))
    return side


def _require_ids(side: Side, rows: Array | list[int]) -> Array:
    places, given = np.array(rows, np.int64), side.ids.given
    if len(places) and (
        not 0 <= places.min() <= places.max() < len(given)
        or (None in given and None in map(given.__getitem__, places.tolist()))
    ):
        raise ValueError("an event or a detail belongs to no id")
    return places
