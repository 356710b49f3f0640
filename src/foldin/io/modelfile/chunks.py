"""Arrays as chunks that are named by the hash of their content.

So the name is the checksum, a checkpoint writes only the chunks that have changed, and zeros cost
next to nothing: a chunk of them is not stored, and any other leaves out its blocks of them.
"""

import math
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from foldin.io.modelfile.database import batches, places
from foldin.io.modelfile.log import Query
from foldin.io.modelfile.plain import typed
from foldin.numerics.arrays import Array, zeros_with_room

Described = dict[str, Any]
"""An array's type, its shape, and the hashes of its chunks."""

CHUNK_BYTES = 1 << 16  # forgetting a user rewrites one for each of her items, in each array
_BLOCK = np.dtype("V64")
_DTYPES = {np.dtype(code).newbyteorder("<").str for code in "?bBhHiIqQefd"}


def _hash(content: Any) -> int:
    return xxh3_64_intdigest(content) - 2**63  # SQL's integers are signed


_ZEROS = _hash(bytes(CHUNK_BYTES))


def cut(
    arrays: Iterable[tuple[str, Array]], stored: set[int], described: dict[str, Described]
) -> Iterator[tuple[int, bytes]]:
    """The chunks whose hashes are not in `stored`. It fills in `described` as it goes."""
    known = stored | {_ZEROS}
    for name, array in arrays:
        if array.dtype.str not in _DTYPES:
            raise TypeError(f"A model file cannot hold {name}, an array of {array.dtype}.")
        raw, hashes = np.ascontiguousarray(array).reshape(-1).view(np.uint8), []
        for start in range(0, len(raw), CHUNK_BYTES):
            content = raw[start : start + CHUNK_BYTES]
            hashes.append(key := _hash(content))
            if key not in known:
                known.add(key)
                yield key, _packed(content)
        listed = b64encode(np.array(hashes, "<i8").tobytes()).decode()
        described[name] = {"dtype": array.dtype.str, "shape": array.shape, "chunks": listed}


def hashes_of(described: Described) -> list[int]:
    hashes: list[int] = np.frombuffer(b64decode(described["chunks"]), "<i8").tolist()
    return hashes


def blank_array(name: str, described: Described, most_bytes: int) -> tuple[Array, Array]:
    """Zeros to read an array into, and the bytes of them that are to be filled."""
    shape = tuple(typed(size, int) for size in described["shape"])
    if described["dtype"] not in _DTYPES or min(shape, default=0) < 0:
        raise ValueError(f"the array {name} has no valid type and shape")
    dtype = np.dtype(described["dtype"])
    if math.prod(shape) * dtype.itemsize > most_bytes:
        raise ValueError(f"the array {name} is larger than its chunks")
    array = zeros_with_room(shape, dtype)
    return array, array.reshape(-1).view(np.uint8)


def read_array(sql: Query, name: str, described: Described) -> Array:
    hashes = hashes_of(described)
    array, raw = blank_array(name, described, len(hashes) * CHUNK_BYTES)
    wanted = [(place * CHUNK_BYTES, key) for place, key in enumerate(hashes) if key != _ZEROS]
    for batch in batches(wanted):
        query = f"SELECT hash, bytes FROM chunks WHERE hash IN {places(batch)}"
        found: dict[int, bytes] = dict(sql(query, *(key for _, key in batch)))
        for start, key in batch:
            content = raw[start : start + CHUNK_BYTES]
            _unpack(found.get(key, b""), content)
            if _hash(content) != key:
                raise ValueError(f"the array {name} does not match its checksum")
    if array.dtype.kind == "b" and raw.max(initial=0) > 1:
        raise ValueError(f"the array {name} does not match its description")
    return array


def _packed(content: Array) -> bytes:
    """A bit for each block, then the blocks that are not zero; or, if that is no shorter, all."""
    if len(content) % _BLOCK.itemsize == 0:
        words = content.view(np.uint64) != 0
        used = words.view(np.uint64) != 0  # a block's eight flags make one word
        if np.count_nonzero(~used) * _BLOCK.itemsize > len(used) // 8 + 1:
            return b"".join([np.packbits(used).tobytes(), content.view(_BLOCK)[used].tobytes()])
    return content.tobytes()


def _unpack(packed: bytes, content: Array) -> None:
    stored = np.frombuffer(packed, np.uint8)
    if len(stored) == len(content):
        content[:] = stored
    elif len(stored):
        blocks = content.view(_BLOCK)
        flags = -(-len(blocks) // 8)
        used = np.unpackbits(stored[:flags], count=len(blocks)).view(np.bool_)
        blocks[used] = stored[flags:].view(_BLOCK)
