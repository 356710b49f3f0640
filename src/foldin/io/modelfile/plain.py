"""Ids and details as JSON, and the checks on the data that comes back from a file."""

import json
import math
from typing import Any, cast

import numpy as np

from foldin import limits
from foldin.data.ids import Id, id_key
from foldin.data.tables import Cell
from foldin.numerics.arrays import F64


def to_json(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="surrogatepass")


def from_json(raw: bytes) -> Any:
    return json.loads(raw.decode(errors="surrogatepass"))


def typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"a value is not of the type {kind.__name__}")
    return value


def stored_id(value: object) -> Id:
    """Looser than `clean_id`, whose rules may change: a file must outlive them."""
    if type(value) is int and -(2**63) <= value < 2**63:
        return value
    if type(value) is str and value.encode():
        return value
    raise ValueError("an id is not valid")


def distinct_ids(values: Any) -> list[Id]:
    ids = [stored_id(value) for value in typed(values, list)]
    if len({id_key(each) for each in ids}) < len(ids):
        raise ValueError("an id is listed twice")
    return ids


def check_ratings(values: F64 | None, times: F64 | None) -> None:
    if values is not None and not _largest(values, np.maximum) <= limits.RATING_SIZE:
        raise ValueError("a rating is out of range")
    if times is not None and _largest(times, np.fmax) >= 2**63:
        raise ValueError("a time is out of range")


def _largest(column: F64, larger: np.ufunc) -> float:
    """The largest size in a column. `np.maximum` keeps a NaN, and `np.fmax` skips it."""
    return float(larger(larger.reduce(column, initial=0), -np.fmin.reduce(column, initial=0)))


def stored_cell(value: Any) -> Cell:
    if type(value) is list:
        return tuple(typed(label, str) for label in value)
    if (
        value is None
        or type(value) is str
        or (type(value) in (int, float) and math.isfinite(value))
    ):
        return cast(Cell, value)
    raise ValueError("a detail is not valid")
