"""What a checkpoint holds: a manifest and named arrays. Here a dataset becomes those, and back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from foldin import limits
from foldin.data.dataset import Dataset
from foldin.data.kinds import Kinds
from foldin.data.saved import checked
from foldin.data.store import EventColumns, Store
from foldin.data.store.layout import TURN
from foldin.data.values import clean_count
from foldin.io.modelfile import sides
from foldin.io.modelfile.plain import check_columns, stored_scale, stored_weights, typed
from foldin.numerics.arrays import Array, Arrays, prefixed, under
from foldin.numerics.threads import Workers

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
            **prefixed("users", sides.arrays_of(data.users)),
            **prefixed("items", sides.arrays_of(data.items)),
            **prefixed(LEARNED, learned),
        }
        return cls.holding(manifest, arrays)

    def arrays(self, prefix: str = "") -> Iterator[tuple[str, Array]]:
        for name in self.names:
            if name.startswith(prefix):
                yield name.removeprefix(prefix), self.read(name)

    def learned(self, workers: Workers | None = None) -> Arrays:
        """With threads, one fills an array while another waits for the database."""
        names = [name for name in self.names if name.startswith(f"{LEARNED}.")]
        arrays = (workers or Workers(1)).map(self.read, names)
        return under(LEARNED, dict(zip(names, arrays, strict=True)))

    def dataset(self) -> Dataset:
        """A ValueError unless it is sound: compiled loops check no bounds."""
        manifest = self.manifest
        columns = dict(self.arrays("events."))
        users, items = (
            sides.side_from(name, dict(self.arrays(f"{name}s.")), columns[name])
            for name in ("user", "item")
        )
        names = [typed(name, str) for name in manifest["kinds"]]
        kinds = Kinds(stored_weights(manifest["weights"]), names)
        store = _store(columns, (len(users.ids), len(items.ids)), kinds)
        store.edits = clean_count(manifest["edits"], "The count of edits", 2**62)
        store.arrays.tally[TURN] = clean_count(manifest["turn"], "The turn", 2**62)
        return Dataset(users, items, store, kinds, stored_scale(manifest["scale"]))


def _store(columns: Arrays, shape: tuple[int, int], kinds: Kinds) -> Store:
    ranges = {"user": (-1, shape[0]), "item": (-1, shape[1]), "kind": (0, len(kinds.names))}
    for name, dtype in _COLUMNS.items():
        checked(columns, name, dtype, len(columns["user"]), within=ranges.get(name))
    check_columns(columns["value"], columns["time"])
    if ((columns["user"] < 0) != (columns["item"] < 0)).any():
        raise ValueError("an event has lost its user or its item")
    store = Store(EventColumns(*map(columns.__getitem__, _COLUMNS)), shape, kinds.weights)
    if store.blank_repeats():
        raise ValueError("a pair is rated twice")
    if len(store) and max(map(abs, store.range)) > limits.RATING_SIZE:
        raise ValueError("a rating is out of range")
    store.arrays.clock[:] = checked(columns, "clock", float, 1)
    return store
