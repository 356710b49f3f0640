"""Reading the files of release 0.1.0, which held either ratings or clicks, one for each pair."""

import zlib
from collections.abc import Iterator
from functools import cache

import numpy as np

from foldin.data.detail_columns import DetailColumns
from foldin.data.kinds import CLICK, RATING
from foldin.data.values import unordered
from foldin.io.modelfile import chunks, entries, log
from foldin.io.modelfile.checkpoints import Stored
from foldin.io.modelfile.database import Database, damage_in
from foldin.io.modelfile.entries import Entry
from foldin.io.modelfile.format1_pairs import settled, stored_times
from foldin.io.modelfile.image import Image, Manifest
from foldin.io.modelfile.log import Query
from foldin.io.modelfile.plain import from_json, stored_ids, typed
from foldin.io.modelfile.sides import SIDE_ARRAYS, side_arrays
from foldin.numerics.arrays import Array, Arrays

_CHUNK_TABLES = "chunks_a", "chunks_b"
_CHUNK_BYTES = 1 << 20
_SETTINGS = "model", "settings", "seed", "auto_refresh", "shard", "tune_lists", "layouts", "edits"
_SIDES = "users", "items"
_NEW_COLUMNS = {"events.kind": "u2", "events.turn": "u4"}

TABLES = [
    "CREATE TABLE head (manifest BLOB, checksum INTEGER)",
    "CREATE TABLE tip (position INTEGER, stamp TEXT)",
    "CREATE TABLE journal (position INTEGER PRIMARY KEY, more INTEGER, checksum INTEGER, "
    "bytes BLOB)",
    *(f"CREATE TABLE {table} (number INTEGER PRIMARY KEY, bytes BLOB)" for table in _CHUNK_TABLES),
]


def read_stored(db: Database, sql: Query) -> Stored:
    with damage_in("settings", db.name):
        [(raw, checksum)] = sql("SELECT manifest, checksum FROM head")
        if zlib.crc32(raw) != checksum:
            raise ValueError("they do not match their checksum")
        old = from_json(raw)
        if old["shelf"] not in _CHUNK_TABLES:
            raise ValueError("they point to no checkpoint")
        low, high, declared = old["scale"] or (0, 0, False)
        declared = declared or (old["shard"] and low < high)  # its own ratings may span less
        manifest = {name: old[name] for name in _SETTINGS} | {
            "layouts": {**old["layouts"], "format": 1},  # so that they are never taken for today's
            "scale": [low, high] if declared else None,
            "kinds": [RATING, CLICK] if old["clicks"] else [RATING],
            "weights": {},
            "turn": 1,
        }
        names = [name.replace("ratings.", "events.", 1) for name in old["arrays"]]
        names = [name for name in names if name not in _SIDES] + list(_NEW_COLUMNS)
        names += ["events.clock", *(f"{side}.{each}" for side in _SIDES for each in SIDE_ARRAYS)]
        converted = cache(lambda side: _side_arrays(_old_array(sql, old, side)))

        def read(name: str) -> Array:
            side, _, part = name.partition(".")
            return converted(side)[part] if side in _SIDES else _array(sql, old, name)

        image = Image(manifest, list(dict.fromkeys(names)), read)
    with damage_in("log", db.name):
        tip = log.tip_of(sql)
        changes = list(_journal(sql, typed(old["position"], int), tip.position))
    if changes:
        with damage_in("ratings", db.name):
            ids = [
                stored_ids(side, from_json(read(f"{side}.text").tobytes())["ids"])
                for side in _SIDES
            ]
            user, item, time = (
                _old_array(sql, old, f"ratings.{x}") for x in ("user", "item", "time")
            )
            changes = list(settled(changes, stored_times(changes, ids, (user, item, time))))
    return Stored(image, changes, tip, format=1)


def _array(sql: Query, old: Manifest, name: str) -> Array:
    if name in _NEW_COLUMNS:
        held = _old_array(sql, old, "ratings.user") >= 0
        return (held & (name == "events.kind" and bool(old["clicks"]))).astype(_NEW_COLUMNS[name])
    if name == "events.clock":
        return np.array([np.fmax.reduce(_array(sql, old, "events.time"), initial=-np.inf)])
    array = _old_array(sql, old, name.replace("events.", "ratings.", 1))
    return unordered(array) if name == "events.time" else array


def _side_arrays(text: Array) -> Arrays:
    old = from_json(text.tobytes())
    columns = {
        name: dict(zip(each["rows"], each["cells"], strict=True))
        for name, each in old["details"].items()
    }
    return side_arrays(
        old["ids"], np.array(old["hidden"]), np.array(old["described"]), DetailColumns({**columns})
    )


def _old_array(sql: Query, old: Manifest, name: str) -> Array:
    described, filled = old["arrays"][name], 0
    checksums = described["checksums"]
    array, raw = chunks.blank_array(name, described, len(checksums) * _CHUNK_BYTES)
    for number, checksum in enumerate(checksums, typed(described["first"], int)):
        found = sql(f"SELECT bytes FROM {old['shelf']} WHERE number = ?", number)
        if not found or zlib.crc32(chunk := found[0][0]) != checksum:
            raise ValueError(f"the array {name} does not match its checksum")
        raw[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
        filled += len(chunk)
    if filled != len(raw):
        raise ValueError(f"the array {name} does not match its description")
    return array


def _journal(sql: Query, after: int, last: int) -> Iterator[Entry]:
    rows, parts = sql("SELECT * FROM journal WHERE position > ?", after), []
    for expected, (position, more, checksum, part) in enumerate(rows, after + 1):
        if checksum != zlib.crc32(part, zlib.crc32(b"%d %d" % (expected, more))):
            raise ValueError(f"entry {position} does not match its checksum")
        parts.append(part)
        if not more:
            yield _change(b"".join(parts))
            parts.clear()
    if after + len(rows) != last or parts:
        raise ValueError("its last entries are missing")


def _change(raw: bytes) -> Entry:
    line, _, numbers = raw.partition(b"\n")
    fields = from_json(line)
    if fields["change"] == "forget":
        user = fields["user"]
        fields |= {"users": None if user is None else [user], "kind": None, "times": None}
    if "ratings" in fields:
        fields["events"] = fields["ratings"]
    return entries.entry_of(fields, numbers)
