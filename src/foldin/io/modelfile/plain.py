"""Ids and details as JSON, and the checks on the data that comes back from a file."""

import json
import math
from typing import Any, cast

import numpy as np

from foldin.data.ids import Id, Ids
from foldin.data.tables import Cell
from foldin.numerics.arrays import F64

_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))
_LARGEST = 2.0**63  # of a time, or of amounts that were added up


def to_json(value: object) -> bytes:
    return _ENCODER.encode(value).encode(errors="surrogatepass")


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


def stored_ids(side: str, given: Any) -> Ids:
    """Distinct ids, with None where one was forgotten."""
    types = set(map(type, typed(given, list)))
    held = [each for each in given if each is not None] if type(None) in types else given
    if (types := types - {type(None)}) == {str} and all(held):
        "".join(held).encode()  # fails on half of a character
    else:
        for each in (min(held), max(held)) if types == {int} else held:  # the ends speak for all
            stored_id(each)
    ids = Ids(side, given)
    if (len(ids.rows) if ids.all_integers else len(set(ids.rows.values()))) != len(held):
        raise ValueError("an id is listed twice")
    return ids


def distinct_ids(given: Any) -> list[Id]:
    if None in stored_ids("", given).given:
        raise ValueError("an id is missing")
    return cast(list[Id], given)


def stored_number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < _LARGEST:
        raise ValueError("a number is out of range")
    return float(value)


def stored_scale(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    low, high = map(stored_number, value)
    if low >= high:
        raise ValueError("a scale is not valid")
    return low, high


def stored_weights(value: Any) -> dict[str, float]:
    return {name: stored_number(weight) for name, weight in value.items()}


def check_columns(values: F64 | None, times: F64 | None) -> None:
    """`np.maximum` keeps a NaN, which no value may be, and `np.fmax` skips it."""
    for column, larger in ((values, np.maximum), (times, np.fmax)):
        if column is not None:
            stored_number(float(larger.reduce(column, initial=0)))
            stored_number(float(np.fmin.reduce(column, initial=0)))


def stored_cells(values: list[Any]) -> list[Cell]:
    return values if set(map(type, values)) <= {str, int} else list(map(_stored_cell, values))


def _stored_cell(value: Any) -> Cell:
    if type(value) is list:
        return tuple(typed(label, str) for label in value)
    if (
        value is None
        or type(value) in (str, int)
        or (type(value) is float and math.isfinite(value))
    ):
        return cast(Cell, value)
    raise ValueError("a detail is not valid")
