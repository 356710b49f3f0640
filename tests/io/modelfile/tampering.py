"""Changing a stored model behind foldin's back."""

import sqlite3
from contextlib import closing, contextmanager

from xxhash import xxh3_64_hexdigest

from foldin.io.modelfile import checkpoints, chunks, log
from foldin.io.modelfile.image import Image
from foldin.io.modelfile.locations import database_at
from foldin.io.modelfile.plain import to_json


def files_beside(path):
    return sorted(each.name for each in path.parent.iterdir())


def sql(path, statement, *parameters):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement, parameters).fetchall()


@contextmanager
def changing(place):
    with database_at(place) as db, db.writing() as connection:
        yield connection


def flip(path, offset, bits=0xFF):
    raw = bytearray(path.read_bytes())
    raw[offset] ^= bits
    path.write_bytes(raw)


def damage_array(place, name):
    with changing(place) as run:
        key = chunks.hashes_of(checkpoints.read_manifest(run)["arrays"][name])[0]
        [(chunk,)] = run("SELECT bytes FROM chunks WHERE hash = ?", key)
        run("UPDATE chunks SET bytes = ? WHERE hash = ?", chunk[:-1] + bytes([chunk[-1] ^ 1]), key)


@contextmanager
def forged(path):
    """Yields the manifest and the arrays, and writes both back with valid checksums."""
    with database_at(path) as db, db.writing() as run:
        manifest = checkpoints.read_manifest(run)
        described, tip = manifest.pop("arrays"), log.Tip(*manifest["tip"])
        arrays = {name: chunks.read_array(run, name, described[name]) for name in described}
        yield manifest, arrays
        draft = checkpoints.Draft(Image.holding({}, arrays), tip, set())
        draft.switch(db, run)
        raw = to_json(draft.manifest | manifest)
        run("UPDATE manifest SET checksum = ?, bytes = ?", xxh3_64_hexdigest(raw), raw)


def forge_entry(path, raw):
    """Append any bytes to the log, with a valid checksum."""
    with changing(path) as run:
        tip = log.tip_of(run).followed_by(raw, 0)
        run("INSERT INTO log VALUES (?, 0, ?, ?)", *tip, raw)
        run("UPDATE tip SET position = ?, stamp = ?", *tip)
