"""The entries of the stored log as bytes: one line of JSON, then any numbers of its events."""

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldin.data.changes import Change, Event, Forget, Hide, Merge, Rescale, Reweigh, Update
from foldin.data.saved import checked
from foldin.data.tables import DetailTable, EventTable, IdColumn
from foldin.io.modelfile.plain import (
    check_columns,
    distinct_ids,
    from_json,
    stored_cells,
    stored_id,
    stored_number,
    stored_scale,
    stored_weights,
    to_json,
    typed,
)


@dataclass(frozen=True)
class Refresh:
    """The checkpoint is now that of a new fit. Whoever has followed the log so far loads it."""


Entry = Change | Refresh

EVENT_START = b'{"change":"event"'

_COLUMNS = {"user": "<i4", "item": "<i4", "kind": "<i4", "value": "<f8", "time": "<f8"}
_DETAIL_FIELDS = "ids", "columns", "hidden"
_VALUE_AND_TIME = struct.Struct("<dd")


def removes(entry: Entry) -> bool:
    """Whether it leaves bytes on disk that have to be erased."""
    return isinstance(entry, Forget | Merge)


def events_in(entry: Entry) -> int:
    return len(entry.events or ()) if isinstance(entry, Update) else int(isinstance(entry, Event))


def encoded(entry: Entry) -> bytes:
    numbers: list[Any] = []
    match entry:
        case Event():
            fields: dict[str, Any] = {"user": entry.user, "item": entry.item, "kind": entry.kind}
            numbers = [_VALUE_AND_TIME.pack(entry.value, entry.time)]
        case Update():
            fields = {"scale": entry.scale}
            for side, details in (("items", entry.items), ("users", entry.users)):
                if details is not None:
                    fields[side] = {name: getattr(details, name) for name in _DETAIL_FIELDS}
            if table := entry.events:
                kinds = table.kinds and table.kinds.codes
                given = table.users.codes, table.items.codes, kinds, table.values, table.times
                columns = {
                    name: np.ascontiguousarray(column, dtype).data
                    for (name, dtype), column in zip(_COLUMNS.items(), given, strict=True)
                    if column is not None
                }
                numbers = list(columns.values())
                fields["events"] = {
                    "users": table.users.distinct,
                    "items": table.items.distinct,
                    "kinds": table.kinds and table.kinds.distinct,
                    "count": len(table),
                    "columns": list(columns),
                }
        case _:
            fields = vars(entry)
    return b"".join([to_json({"change": type(entry).__name__.lower(), **fields}), b"\n", *numbers])


def decoded(raw: bytes) -> Entry:
    line, _, numbers = raw.partition(b"\n")
    return entry_of(from_json(line), numbers)


def entry_of(fields: dict[str, Any], numbers: bytes) -> Entry:
    match fields["change"]:
        case "event" if len(numbers) == _VALUE_AND_TIME.size:
            value, time = _VALUE_AND_TIME.unpack(numbers)
            return Event(
                stored_id(fields["user"]),
                stored_id(fields["item"]),
                typed(fields["kind"], str),
                stored_number(value),
                time if math.isnan(time) else stored_number(time),
            )
        case "update":
            return Update(
                _event_table(fields["events"], numbers) if "events" in fields else None,
                _detail_table(fields["items"]) if "items" in fields else None,
                _detail_table(fields["users"]) if "users" in fields else None,
                stored_scale(fields["scale"]),
            )
        case "forget":
            users, item, kind, times = (fields[name] for name in ("users", "item", "kind", "times"))
            forget = Forget(
                None if users is None else tuple(map(stored_id, users)),
                None if item is None else stored_id(item),
                None if kind is None else typed(kind, str),
                None if times is None else (float(times[0]), float(times[1])),
            )
            if forget != Forget():
                return forget
        case "merge":
            return Merge(stored_id(fields["visitor"]), stored_id(fields["into"]))
        case "hide":
            return Hide(stored_id(fields["item"]), typed(fields["hidden"], bool))
        case "rescale":
            return Rescale(stored_scale(fields["scale"]))
        case "reweigh":
            return Reweigh(stored_weights(fields["weights"]))
        case "refresh":
            return Refresh()
    raise ValueError("a change is of no known kind")


def _event_table(fields: dict[str, Any], raw: bytes) -> EventTable:
    count, columns, start = typed(fields["count"], int), {}, 0
    for name in fields["columns"]:
        columns[name] = np.frombuffer(raw, _COLUMNS[name], count, start).copy()
        start += columns[name].nbytes

    def named(name: str, distinct: list[Any]) -> IdColumn:
        codes = checked(columns, name, np.int32, count, within=(0, len(distinct)))
        return IdColumn(codes, distinct)

    check_columns(columns.get("value"), columns.get("time"))
    return EventTable(
        named("user", distinct_ids(fields["users"])),
        named("item", distinct_ids(fields["items"])),
        columns.get("value"),
        columns.get("time"),
        kinds=named("kind", list(map(stored_id, fields["kinds"]))) if "kind" in columns else None,
    )


def _detail_table(fields: dict[str, Any]) -> DetailTable:
    ids, hidden = distinct_ids(fields["ids"]), fields.get("hidden")
    columns = {name: stored_cells(typed(cells, list)) for name, cells in fields["columns"].items()}
    hidden = None if hidden is None else [typed(each, bool) for each in hidden]
    if any(len(cells) != len(ids) for cells in (*columns.values(), hidden) if cells is not None):
        raise ValueError("a column of details has the wrong length")
    return DetailTable(ids, columns, hidden=hidden)
