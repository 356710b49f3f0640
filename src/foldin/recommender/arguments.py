"""Turning what a caller passes into settings, rows and masks."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from foldin import limits
from foldin.data.dataset import Dataset, checked_scale
from foldin.data.ids import Id, Ids, clean_id, id_key
from foldin.data.tables import EventTable, IdColumn
from foldin.data.values import clean_count, clean_rating
from foldin.errors import InputError, shown
from foldin.models import DEFAULT_MODEL, model_named
from foldin.models.protocol import Model
from foldin.numerics.arrays import F64, I32, Mask

Where = Mapping[str, object]

_MOST_THREADS = 4096


def as_model(model: Model | str | None) -> Model:
    if model is None or isinstance(model, str):
        return model_named(DEFAULT_MODEL if model is None else model)
    if not isinstance(model, Model):
        raise InputError(f"The model must be one such as KMR(), not {shown(model)}.")
    return model


def clean_seed(seed: object) -> int:
    return clean_count(seed, "The seed", 2**63 - 1)


def clean_threads(threads: object) -> int | None:
    return None if threads is None else clean_count(threads, "threads", _MOST_THREADS, 1)


def list_length(n: object) -> int:
    if type(n) is int and 0 <= n <= limits.LIST_LENGTH:
        return n
    return clean_count(n, "n", limits.LIST_LENGTH)


def id_values(ids: Any) -> Iterable[object]:
    """Several ids, from a list, an array or any frame's column. One id counts as a list of one."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        return [ids]
    if not hasattr(ids, "__array__"):
        return ids
    array = np.asarray(ids)
    if array.ndim > 1:
        raise InputError("Ids must be given as a flat list, not as a table.")
    return np.atleast_1d(array)


def as_known(ids: Ids, values: Any) -> tuple[IdColumn, I32]:
    """The given ids, in the form in which they were first given, and their rows."""
    cleaned = [clean_id(value, ids.side) for value in id_values(values)]
    rows = ids.find_many(cleaned)
    known = (ids.given[r] if r < len(ids) else None for r in rows.tolist())
    return IdColumn.of(c if k is None else k for c, k in zip(cleaned, known, strict=True)), rows


def allowed_items(data: Dataset, among: Any, exclude: Any, where: Where | None) -> Mask | None:
    """Ids that the model does not know match nothing."""
    if among is None and exclude is None and where is None:
        return None
    items = data.items
    allowed = items.details.matching({} if where is None else where)
    if among is not None:
        listed = np.zeros_like(allowed)
        listed[items.ids.find_many(id_values(among))] = True
        allowed &= listed
    if exclude is not None:
        allowed[items.ids.find_many(id_values(exclude))] = False
    return allowed


def visitor_ratings(data: Dataset, ratings: Any) -> tuple[I32, F64]:
    """The rows and ratings of the items that the model knows."""
    if data.clicks:
        given = dict.fromkeys((clean_id(item, "item") for item in id_values(ratings)), 1.0)
    elif hasattr(ratings, "items"):
        given = {clean_id(item, "item"): clean_rating(value) for item, value in ratings.items()}
    else:
        raise InputError(
            f"A visitor's ratings are a mapping of item to rating, not {shown(ratings)}."
        )
    latest: dict[Id, float] = {id_key(item): value for item, value in given.items()}
    items, values = IdColumn.of(latest), np.array(list(latest.values()), np.float64)
    if not data.clicks:
        table = EventTable(items, items, values, place=lambda k: f"Item {items.distinct[k]!r}")
        checked_scale(table, data.scale, len(data.store))
    rows = data.items.ids.find_many(items.distinct)
    known = np.array([data.knows_item(row) for row in rows.tolist()], np.bool_)
    return rows[known], values[known]
