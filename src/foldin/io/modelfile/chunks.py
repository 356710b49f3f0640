"""A checkpoint on disk: named arrays cut into chunks, and a manifest with their checksums."""

import math
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from foldin.io.modelfile.database import CHUNK_BYTES, SHELVES, size_of
from foldin.io.modelfile.plain import from_json, to_json, typed
from foldin.numerics.arrays import Array, zeros

Manifest = dict[str, Any]

_DTYPES = {np.dtype(code).newbyteorder("<").str for code in "?bBhHiIqQefd"}


def write_arrays(arrays: Mapping[str, Array], put: Callable[[int, bytes], None]) -> Manifest:
    """Hand each numbered chunk to `put`. Returns the entries that say how to read them back."""
    entries, number = {}, 0
    for name, array in arrays.items():
        if array.dtype.str not in _DTYPES:
            raise TypeError(f"A model file cannot hold {name}, an array of {array.dtype}.")
        first, checksums = number, []
        for chunk in _chunks_of(array):
            put(number, chunk)
            checksums.append(zlib.crc32(chunk))
            number += 1
        entries[name] = {
            "dtype": array.dtype.str,
            "shape": array.shape,
            "first": first,
            "checksums": checksums,
        }
    return entries


def insert(db: sqlite3.Connection, shelf: str, number: int, chunk: bytes) -> None:
    db.execute(f"INSERT INTO {shelf} VALUES (?, ?)", (number, chunk))


def write_manifest(db: sqlite3.Connection, manifest: Manifest) -> None:
    raw = to_json(manifest)
    db.execute("DELETE FROM head")
    db.execute("INSERT INTO head VALUES (?, ?)", (raw, zlib.crc32(raw)))


def read_manifest(db: sqlite3.Connection) -> Manifest:
    [(raw, checksum)] = db.execute("SELECT manifest, checksum FROM head")
    if zlib.crc32(raw) != checksum:
        raise ValueError("they do not match their checksum")
    manifest: Manifest = from_json(raw)
    if manifest["shelf"] not in SHELVES or typed(manifest["position"], int) < 0:
        raise ValueError("they point to no checkpoint")
    return manifest


def read_chunks(
    db: sqlite3.Connection, manifest: Manifest, name: str
) -> Iterator[tuple[int, bytes]]:
    entry, query = manifest["arrays"][name], f"SELECT bytes FROM {manifest['shelf']} WHERE number=?"
    for number, checksum in enumerate(entry["checksums"], typed(entry["first"], int)):
        found = db.execute(query, (number,)).fetchone()
        if found is None or zlib.crc32(found[0]) != checksum:
            raise ValueError(f"the array {name} does not match its checksum")
        yield number, found[0]


def read_array(
    db: sqlite3.Connection, manifest: Manifest, name: str, room: Callable[[int], int] | None = None
) -> Array:
    """`room` turns the count of rows into a capacity, for an array that will grow."""
    entry = manifest["arrays"][name]
    shape = tuple(typed(size, int) for size in entry["shape"])
    if entry["dtype"] not in _DTYPES or min(shape, default=0) < 0:
        raise ValueError(f"the array {name} has no valid type and shape")
    dtype = np.dtype(entry["dtype"])
    size = math.prod(shape) * dtype.itemsize
    if size > size_of(db):
        raise ValueError(f"the array {name} is larger than the file")
    array = zeros((room(shape[0]), *shape[1:]) if room else shape, dtype)
    target, filled = array.reshape(-1).view(np.uint8)[:size], 0
    for _, chunk in read_chunks(db, manifest, name):
        target[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
        filled += len(chunk)
    if filled != size or (dtype.kind == "b" and target.max(initial=0) > 1):
        raise ValueError(f"the array {name} does not match its description")
    return array


def _chunks_of(array: Array) -> Iterator[bytes]:
    """Never copies more than a chunk, even of a view with gaps."""
    if array.nbytes <= CHUNK_BYTES:
        if array.size:
            yield array.tobytes()
    elif rows := CHUNK_BYTES // (array.nbytes // len(array)):
        for first in range(0, len(array), rows):
            yield array[first : first + rows].tobytes()
    else:
        for row in array:
            yield from _chunks_of(row)
