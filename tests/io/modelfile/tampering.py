"""Changing a model file behind foldin's back."""

import sqlite3
import zlib
from contextlib import closing, contextmanager
from functools import partial

from foldin.io.modelfile import chunks, journal


def files_beside(path):
    return sorted(each.name for each in path.parent.iterdir())


def sql(path, statement, *parameters):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement, parameters).fetchall()


def flip(path, offset, bits=0xFF):
    raw = bytearray(path.read_bytes())
    raw[offset] ^= bits
    path.write_bytes(raw)


def damage_array(path, name):
    with closing(sqlite3.connect(path)) as db, db:
        manifest = chunks.read_manifest(db)
        number, chunk = next(chunks.read_chunks(db, manifest, name))
        damaged = bytes([chunk[0] ^ 1]) + chunk[1:]
        db.execute(f"UPDATE {manifest['shelf']} SET bytes = ? WHERE number = ?", (damaged, number))


@contextmanager
def forged(path):
    """Yields the manifest and the arrays, and writes both back with valid checksums."""
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        manifest = chunks.read_manifest(db)
        shelf, entries = manifest["shelf"], manifest.pop("arrays")
        stored = {"shelf": shelf, "arrays": entries}
        arrays = {name: chunks.read_array(db, stored, name) for name in entries}
        yield manifest, arrays
        db.execute(f"DELETE FROM {shelf}")
        entries = chunks.write_arrays(arrays, partial(chunks.insert, db, shelf))
        chunks.write_manifest(db, {"arrays": entries} | manifest)


def forge_entry(path, raw):
    """Append any bytes to the journal, with a valid checksum."""
    with closing(sqlite3.connect(path)) as db, db:
        [(position,)] = db.execute("UPDATE tip SET position = position + 1 RETURNING position")
        journal.insert(db, [(position, 0, zlib.crc32(b"%d 0" % position + raw), raw)])
