"""Reading the checkpoint and its log, and writing the next checkpoint beside the one in use."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from xxhash import xxh3_64_hexdigest

from foldin.io.modelfile import chunks, log
from foldin.io.modelfile.database import (
    FORMAT,
    Connection,
    Database,
    batches,
    damage_in,
    insert,
    places,
)
from foldin.io.modelfile.entries import Entry
from foldin.io.modelfile.image import Image, Manifest
from foldin.io.modelfile.leases import Lease
from foldin.io.modelfile.log import Query, Tip
from foldin.io.modelfile.plain import from_json, to_json

_PAUSE_SECONDS = 0.002  # between two transactions, in which a waiting write goes first


@dataclass(frozen=True)
class Stored:
    """One state of a stored model. The image can be read only within that snapshot."""

    image: Image
    entries: list[Entry]  # since the checkpoint
    tip: Tip
    format: int = FORMAT  # that it is stored in; the rest is always in today's terms


def read_stored(db: Database, sql: Query) -> Stored:
    with damage_in("settings", db.name):
        manifest = read_manifest(sql)
        described, start = manifest.pop("arrays"), Tip.checked(*manifest.pop("tip"))
        image = Image(
            manifest,
            list(described.keys()),
            lambda name: chunks.read_array(sql, name, described[name]),
        )
    with damage_in("log", db.name):
        tip = log.tip_of(sql)
        return Stored(image, [entry for entry, _ in log.between(sql, start, tip)], tip)


def read_manifest(query: Query) -> Manifest:
    [(checksum, raw)] = query("SELECT * FROM manifest")
    if xxh3_64_hexdigest(raw) != checksum:
        raise ValueError("they do not match their checksum")
    manifest: Manifest = from_json(raw)
    return manifest


def hashes_in(manifest: Manifest) -> set[int]:
    return {key for each in manifest["arrays"].values() for key in chunks.hashes_of(each)}


class Draft:
    """A checkpoint of the model as it was at `tip`, on its way into the database."""

    def __init__(self, image: Image, tip: Tip, stored: set[int]) -> None:
        """`stored` names the chunks that are there already."""
        self.tip = tip
        self.manifest = {**image.manifest, "tip": tip, "arrays": {}}
        self._chunks = chunks.cut(image.arrays(), stored, self.manifest["arrays"])

    def detach(self) -> None:
        """Copy the new chunks, after which the model may change."""
        self._chunks = iter(list(self._chunks))

    def stage(self, lease: Lease) -> None:
        for batch in batches(self._chunks):
            with lease.writing() as sql:
                _insert(lease.db, sql, batch)
            time.sleep(_PAUSE_SECONDS)

    def switch(self, db: Database, sql: Connection) -> None:
        """Put it to use, with any chunks that were not staged, and drop the entries it covers."""
        _insert(db, sql, self._chunks)
        raw = to_json(self.manifest)
        sql("DELETE FROM manifest")
        sql("INSERT INTO manifest VALUES (?, ?)", xxh3_64_hexdigest(raw), raw)
        log.trim(sql, self.tip.position)


def sweep(lease: Lease, manifest: Manifest) -> None:
    """Delete the chunks of earlier checkpoints, and of drafts whose writers died."""
    used = hashes_in(manifest)
    held = lease.db.read(lambda sql: sql("SELECT hash FROM chunks"))
    for batch in batches(key for (key,) in held if key not in used):
        with lease.writing() as sql:
            sql(f"DELETE FROM chunks WHERE hash IN {places(batch)}", *batch)
        time.sleep(_PAUSE_SECONDS)


def fill(
    db: Database, sql: Connection, image: Image, entries: Iterable[Entry], after: Tip | None
) -> Tip:
    """Write a whole model into empty tables, in place of the one that ended at `after`, if any.

    Its log does not lead on from there, so all who followed the old one must load it.
    """
    tip = Tip.fresh(after.position + 1 if after else 0)
    sql("INSERT INTO tip VALUES (?, ?, ?, 0, NULL)", *tip, tip.position)
    Draft(image, tip, set()).switch(db, sql)
    tip = log.append(sql, tip, entries)
    sql("UPDATE tip SET replaced = ?", after and after.stamp)
    return tip


def erase_up_to(db: Database, position: int) -> None:
    """Finish the erasure of what was removed by a position that the checkpoint has passed."""
    if log.holds_removed(db.query, position):
        db.scrub()
        with db.writing() as sql:
            log.mark_erased(sql, position)


def _insert(db: Database, sql: Connection, new: Iterable[tuple[int, bytes]]) -> None:
    rows = ((key, db.padding(len(raw)), raw) for key, raw in new)
    insert(sql, "chunks", rows, "ON CONFLICT DO NOTHING")
