"""The journal: each change since the checkpoint, as checksummed rows.

A change is one line of JSON, then the raw columns of any ratings. A long one spans several rows.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from foldin.data.changes import Change, Forget, Hide, Rescale, Update
from foldin.data.saved import checked
from foldin.data.scale import clean_scale
from foldin.data.tables import DetailTable, EventTable, IdColumn
from foldin.io.modelfile.database import CHUNK_BYTES
from foldin.io.modelfile.plain import (
    check_ratings,
    distinct_ids,
    from_json,
    stored_cell,
    stored_id,
    to_json,
    typed,
)

Row = tuple[int, int, int, bytes]
"""A position, whether more of the same change follows, a checksum, and the bytes."""

_COLUMNS = {"user": "<i4", "item": "<i4", "value": "<f8", "time": "<f8"}


def rows_for(change: Change, after: int) -> list[Row]:
    """The rows that hold `change`, to follow the position `after`."""
    raw = _encoded(change)
    rows = []
    for position, start in enumerate(range(0, len(raw), CHUNK_BYTES), after + 1):
        part, more = raw[start : start + CHUNK_BYTES], int(start + CHUNK_BYTES < len(raw))
        rows.append((position, more, _checksum(position, more, part), part))
    return rows


def insert(db: sqlite3.Connection, rows: list[Row]) -> None:
    db.executemany("INSERT INTO journal VALUES (?, ?, ?, ?)", rows)


def read_rows(db: sqlite3.Connection, after: int, last: int) -> list[Row]:
    rows = db.execute("SELECT * FROM journal WHERE position > ?", (after,)).fetchall()
    for expected, (position, more, checksum, part) in enumerate(rows, after + 1):
        if position != expected or checksum != _checksum(position, more, part):
            raise ValueError(f"entry {expected} does not match its checksum")
    if after + len(rows) != last or (rows and rows[-1][1]):
        raise ValueError("its last entries are missing")
    return rows


def changes_in(rows: list[Row]) -> Iterator[Change]:
    parts = []
    for _, more, _, part in rows:
        parts.append(part)
        if not more:
            yield _decoded(b"".join(parts))
            parts.clear()


def _checksum(position: int, more: int, part: bytes) -> int:
    return zlib.crc32(part, zlib.crc32(b"%d %d" % (position, more)))


def _encoded(change: Change) -> bytes:
    columns = {}
    match change:
        case Forget():
            header: dict[str, Any] = {"change": "forget", "user": change.user, "item": change.item}
        case Hide():
            header = {"change": "hide", "item": change.item, "hidden": change.hidden}
        case Rescale():
            header = {"change": "rescale", "scale": change.scale}
        case Update():
            header = {"change": "update", "scale": change.scale}
            for side, details in (("items", change.items), ("users", change.users)):
                if details is not None:
                    header[side] = {"ids": details.ids, "columns": details.columns}
            if table := change.ratings:
                given = table.users.codes, table.items.codes, table.values, table.times
                columns = {
                    name: np.ascontiguousarray(column, dtype).data
                    for (name, dtype), column in zip(_COLUMNS.items(), given, strict=True)
                    if column is not None
                }
                header["ratings"] = {
                    "users": table.users.distinct,
                    "items": table.items.distinct,
                    "count": len(table),
                    "columns": list(columns),
                }
    return b"".join([to_json(header), b"\n", *columns.values()])


def _decoded(raw: bytes) -> Change:
    line, _, columns = raw.partition(b"\n")
    header = from_json(line)
    match header["change"]:
        case "forget":
            named = {s: stored_id(header[s]) for s in ("user", "item") if header[s] is not None}
            if named:
                return Forget(**named)
        case "hide":
            return Hide(stored_id(header["item"]), typed(header["hidden"], bool))
        case "rescale":
            return Rescale(clean_scale(header["scale"]))
        case "update":
            return Update(
                _rating_table(header["ratings"], columns) if "ratings" in header else None,
                _detail_table(header["items"]) if "items" in header else None,
                _detail_table(header["users"]) if "users" in header else None,
                clean_scale(header["scale"]),
            )
    raise ValueError("a change is of no known kind")


def _rating_table(header: dict[str, Any], raw: bytes) -> EventTable:
    count, columns, start = typed(header["count"], int), {}, 0
    for name in header["columns"]:
        columns[name] = np.frombuffer(raw, _COLUMNS[name], count, start).copy()
        start += columns[name].nbytes
    users, items = distinct_ids(header["users"]), distinct_ids(header["items"])
    check_ratings(columns.get("value"), columns.get("time"))
    return EventTable(
        IdColumn(checked(columns, "user", np.int32, count, within=(0, len(users))), users),
        IdColumn(checked(columns, "item", np.int32, count, within=(0, len(items))), items),
        columns.get("value"),
        columns.get("time"),
    )


def _detail_table(header: dict[str, Any]) -> DetailTable:
    ids = distinct_ids(header["ids"])
    columns = {name: list(map(stored_cell, cells)) for name, cells in header["columns"].items()}
    if any(len(cells) != len(ids) for cells in columns.values()):
        raise ValueError("a column of details has the wrong length")
    return DetailTable(ids, columns)
