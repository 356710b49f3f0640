"""Ids and details as JSON, and the checks on what comes back."""

import json
import math
from typing import Any, cast

from foldin.data.ids import Id, clean_id, id_key
from foldin.data.tables import Cell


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
    if type(value) not in (int, str) or (clean := clean_id(value, "stored")) != value:
        raise ValueError("an id is not valid")
    return clean


def distinct_ids(values: Any) -> list[Id]:
    ids = [stored_id(value) for value in typed(values, list)]
    if len({id_key(each) for each in ids}) < len(ids):
        raise ValueError("an id is listed twice")
    return ids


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
