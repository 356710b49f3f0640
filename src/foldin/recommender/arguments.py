"""Turning what a caller passes into settings, rows and rules."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np

from foldin import limits
from foldin.data.conditions import parse_where
from foldin.data.dataset import Dataset, Side
from foldin.data.filters import Filters
from foldin.data.ids import clean_id
from foldin.data.scale import first_refused
from foldin.data.tables import IdColumn
from foldin.data.values import clean_count, clean_number, clean_rating
from foldin.engine import Engine
from foldin.errors import InputError, shown
from foldin.models import DEFAULT_MODEL, model_named
from foldin.models.protocol import Model
from foldin.numerics.arrays import F64, I32, Array, Mask
from foldin.ranking.rules import Boosts, Rules

_MOST_THREADS = 4096
_MOST_BOOSTS = 20  # their product must stay finite
_LARGEST_BOOST = 1e9


class ListRules(TypedDict, total=False):
    among: Iterable[Any] | None
    exclude: Iterable[Any] | None
    where: Mapping[str, object] | None
    max_per: Mapping[str, int] | None
    boost: Mapping[str, float] | None
    novelty: float
    diversity: float
    offset: int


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


def list_length(n: object, what: str = "n") -> int:
    if type(n) is int and 0 <= n <= limits.LIST_LENGTH:
        return n
    return clean_count(n, what, limits.LIST_LENGTH)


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


def as_known(side: Side, values: Any, by_default: Array) -> tuple[IdColumn, I32]:
    """The given ids as they were first given, and their rows; with None, the rows `by_default`."""
    ids = side.ids
    if values is None:
        rows = np.flatnonzero(by_default).astype(np.int32)
        return IdColumn(np.arange(len(rows), dtype=np.int32), side.named(rows.tolist())), rows
    cleaned = [clean_id(value, ids.side) for value in id_values(values)]
    rows = ids.find_many(cleaned)
    known = (ids.given[r] if r < len(ids) else None for r in rows.tolist())
    return IdColumn.of(c if k is None else k for c, k in zip(cleaned, known, strict=True)), rows


def allowed_rows(side: Side, among: Any, exclude: Any, where: Any) -> Mask | None:
    """None where all are. Ids that the model does not know match nothing."""
    allowed = None if where is None else side.filters.matching(where)
    if among is not None:
        listed = np.zeros_like(side.hidden)
        listed[side.ids.find_many(id_values(among))] = True
        allowed = listed if allowed is None else listed & allowed
    if exclude is not None:
        allowed = np.ones_like(side.hidden) if allowed is None else allowed.copy()
        allowed[side.ids.find_many(id_values(exclude))] = False
    return allowed


def rules_for(
    data: Dataset,
    *,
    among: Any = None,
    exclude: Any = None,
    where: Any = None,
    max_per: Any = None,
    boost: Any = None,
    novelty: Any = 0.0,
    diversity: Any = 0.0,
    offset: Any = 0,
) -> Rules:
    filters = data.items.filters
    caps = {
        filters.column(name): clean_count(cap, f"The cap on {shown(name)}", limits.LIST_LENGTH, 1)
        for name, cap in _mapping(max_per, "max_per", '{"brand": 2}').items()
    }
    return Rules(
        allowed_rows(data.items, among, exclude, where),
        _boosts(filters, _mapping(boost, "boost", '{"brand=Acme": 2}')),
        caps,
        _share(novelty, "novelty"),
        _share(diversity, "diversity"),
        list_length(offset, "offset"),
    )


def recent_rows(data: Dataset, items: Any) -> I32 | None:
    """The rows of the items that the model knows, or None if there are none."""
    rows = list(filter(data.knows_item, map(data.items.ids.find, id_values(items))))
    return np.array(rows, np.int32) if rows else None


def visitor_events(engine: Engine, events: Any) -> tuple[I32, F64]:
    """The rows of the items that the model knows, and their ratings: NaN where there is none."""
    data, (low, high) = engine.data, engine.bounds
    rates = len(data.store) or not data.store.size or engine.config.shard
    is_column = hasattr(events, "__array__") and not (rates and hasattr(events, "items"))
    given = events.items() if hasattr(events, "items") and not is_column else None
    latest: dict[int, float] = {}
    for item, value in given or ((each, None) for each in id_values(events)):
        if value is None or not rates:
            value = math.nan
        elif type(value) not in (int, float) or not low <= value <= high:
            value = clean_rating(value)
            if refused := first_refused(np.array([value]), data.declared, data.store):
                raise InputError(f"Item {shown(item)}: {refused[1]}")
        row = data.items.ids.find(item)
        if latest.pop(row, None) is not None or data.knows_item(row):
            latest[row] = value
    return np.array(list(latest), np.int32), np.array(list(latest.values()), np.float64)


def _mapping(value: Any, name: str, example: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"`{name}` is a mapping such as {example}, not {shown(value)}.")
    return value or {}


def _share(value: object, name: str) -> float:
    share = 0.0 if value is None else clean_number(value, name, math.inf)
    if not 0 <= share <= 1:
        raise InputError(f"The {name} must be from 0 to 1, not {share:g}.")
    return share


def _boosts(filters: Filters, boost: Mapping[Any, Any]) -> Boosts | None:
    if len(boost) > _MOST_BOOSTS:
        raise InputError(f"A list takes at most {_MOST_BOOSTS} boosts.")
    factors = {str(k): clean_number(factor, "boost", _LARGEST_BOOST) for k, factor in boost.items()}
    if min(factors.values(), default=1) < 1 / _LARGEST_BOOST:
        raise InputError("A boost must be above zero. To leave items out, use `where`.")

    def work_out() -> Boosts:
        product: Any = 1.0
        for condition, factor in factors.items():
            product = product * np.where(filters.matching(parse_where([condition])), factor, 1.0)
        distinct = np.unique(product)
        levels = np.searchsorted(distinct, product)
        return Boosts(distinct, levels.astype(np.min_scalar_type(len(distinct))))

    return filters.remembered(("boost", *factors.items()), work_out) if factors else None
