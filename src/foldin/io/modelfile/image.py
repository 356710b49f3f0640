"""What a checkpoint holds: an engine as settings and named arrays, and the way back."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from foldin.data.dataset import Dataset, Side
from foldin.data.ids import Ids
from foldin.data.saved import checked
from foldin.data.scale import Scale
from foldin.data.store import EDITS, Store, loops
from foldin.data.values import clean_count, clean_rating
from foldin.engine import Config, Engine, layouts
from foldin.errors import InputError, ModelFileError
from foldin.io.modelfile.chunks import Manifest
from foldin.io.modelfile.plain import (
    check_ratings,
    distinct_ids,
    from_json,
    stored_cell,
    to_json,
    typed,
)
from foldin.models import model_named
from foldin.models.protocol import Model
from foldin.numerics.arrays import Arrays, prefixed, roomy

LEARNED = "learned"
_RATING_COLUMNS = ("user", "item", "value", "time")


@dataclass(frozen=True)
class Image:
    facts: Manifest
    arrays: Arrays

    @classmethod
    def of(cls, engine: Engine) -> "Image":
        """Views, valid until the engine changes."""
        config, data, store = engine.config, engine.data, engine.data.store
        _require_built_in(config.model)
        facts = {
            "model": config.model.name,
            "settings": config.model.settings(),
            "seed": config.seed,
            "auto_refresh": config.auto_refresh,
            "shard": config.shard,
            "tune_lists": config.tune_lists,
            "layouts": layouts(config.model),
            "scale": astuple(data.scale) if data.scale.known else None,
            "clicks": data.clicks,
            "edits": store.edits,
        }
        columns = {name: getattr(store.arrays, name)[: store.slots] for name in _RATING_COLUMNS}
        arrays = {
            **prefixed("ratings", {**columns, "clock": store.arrays.clock}),
            "users": _side_as_text(data.users),
            "items": _side_as_text(data.items),
            **prefixed(LEARNED, engine.learned()),
        }
        return cls(facts, arrays)

    def manifest(self, entries: Manifest, shelf: str, position: int) -> Manifest:
        """`position` is that of the last journal entry which the image includes."""
        return {**self.facts, "shelf": shelf, "position": position, "arrays": entries}

    def copied(self) -> "Image":
        return Image(self.facts, {name: array.copy() for name, array in self.arrays.items()})


def config_from(manifest: Manifest) -> Config:
    return Config(
        model_named(manifest["model"], typed(manifest["settings"], dict)),
        clean_count(manifest["seed"], "The seed", 2**63 - 1),
        typed(manifest["auto_refresh"], bool),
        typed(manifest["shard"], bool),
        typed(manifest["tune_lists"], bool),
    )


def dataset_from(manifest: Manifest, read: Callable[..., Any]) -> Dataset:
    """`read(name, room)` gives a stored array."""
    users, items = (_side_from(side, read(f"{side}s").tobytes()) for side in ("user", "item"))
    store = _store_from(manifest, read, users.ids, items.ids)
    scale = Scale()
    if manifest["scale"] is not None:
        low, high, declared = manifest["scale"]
        scale = Scale(clean_rating(low), clean_rating(high), typed(declared, bool))
    data = Dataset(users, items, store, scale, typed(manifest["clicks"], bool))
    if len(store) and not (data.clicks or scale.known):
        raise ValueError("they have no scale")
    return data


def _require_built_in(model: Model) -> None:
    try:
        if model_named(model.name, model.settings()) == model:
            return
    except InputError:
        pass
    raise ModelFileError(
        f"A model file holds only foldin's own models, not {type(model).__name__}."
    )


def _side_as_text(side: Side) -> Any:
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


def _side_from(name: str, raw: bytes) -> Side:
    content = from_json(raw)
    given = typed(content["ids"], list)
    distinct_ids([each for each in given if each is not None])

    def rows(listed: Any) -> Any:
        if any(typed(row, int) < 0 or given[row] is None for row in listed):
            raise ValueError("a detail belongs to no id")
        return listed

    side = Side(Ids(name, given))
    side.grow(len(given))
    side.hidden[rows(content["hidden"])] = True
    side.details.described[rows(content["described"])] = True
    for column, stored in content["details"].items():
        cells = map(stored_cell, stored["cells"])
        side.details.columns[column] = dict(zip(rows(stored["rows"]), cells, strict=True))
    return side


def _store_from(manifest: Manifest, read: Callable[..., Any], users: Ids, items: Ids) -> Store:
    columns = {name: read(f"ratings.{name}", roomy) for name in _RATING_COLUMNS}
    [slots] = manifest["arrays"]["ratings.user"]["shape"]
    used = {name: column[:slots] for name, column in columns.items()}
    checked(used, "user", np.int32, slots, within=(-1, len(users)))
    checked(used, "item", np.int32, slots, within=(-1, len(items)))
    check_ratings(checked(used, "value", float, slots), checked(used, "time", float, slots))
    if any(len(column) != roomy(slots) for column in columns.values()):
        raise ValueError("their columns differ in length")
    if ((used["user"] < 0) != (used["item"] < 0)).any():
        raise ValueError("a rating has lost its user or its item")
    store = Store(*columns.values(), (len(users), len(items)), slots)  # type: ignore[call-arg]
    ratings = store.arrays
    for ids, lists in ((users, ratings.by_user), (items, ratings.by_item)):
        if lists.count[[row for row, each in enumerate(ids.given) if each is None]].any():
            raise ValueError("a rating belongs to no id")
    if loops.blank_repeats(ratings, np.full(len(items), -1, np.int64)):
        raise ValueError("a pair is rated twice")
    ratings.clock[:] = checked({"clock": read("ratings.clock")}, "clock", float, 1)
    ratings.tally[EDITS] = clean_count(manifest["edits"], "The count of edits", 2**62)
    return store
