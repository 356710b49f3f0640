"""Writing a whole file: it is built under another name, so that it is never half there."""

import os
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from foldin import progress
from foldin.engine import Engine
from foldin.errors import ModelFileError, OverwriteError
from foldin.interrupts import uninterrupted
from foldin.io.modelfile import chunks, journal
from foldin.io.modelfile.database import (
    SHELVES,
    PathLike,
    Tip,
    beside,
    connect_to_write,
    creating,
    damage_in,
    failing_as,
    hidden_beside,
    is_model_file,
    read_snapshot,
    require_model_file,
    resolved,
)
from foldin.io.modelfile.image import LEARNED, Image
from foldin.io.modelfile.loading import load
from foldin.io.modelfile.locking import WriterLock, private
from foldin.numerics.threads import Workers


def save(engine: Engine, path: Path, overwrite: bool, stamps: dict[Path, str]) -> None:
    """`stamps` tells how each file was when this model last read or wrote it, and is kept up."""
    with WriterLock(path):
        if not overwrite:
            _require_replaceable(path, stamps.get(path))
        write_whole(engine, path, lambda tip: stamps.update({path: tip.stamp}))


def write_whole(engine: Engine, path: Path, written: Callable[[Tip], None] | None = None) -> None:
    """The caller holds the writer's lock."""
    progress.report("Saving")
    image, tip = Image.of(engine), Tip.fresh()
    with _draft_for(path) as draft:
        with _filling(draft) as db:
            entries = chunks.write_arrays(image.arrays, partial(chunks.insert, db, SHELVES[0]))
            chunks.write_manifest(db, image.manifest(entries, SHELVES[0], tip.position))
            tip.write(db)
        with uninterrupted():
            _replace(draft, path)
            if written:
                written(tip)


def backup(path: PathLike, copy: PathLike, *, overwrite: bool = False) -> None:
    """Copy a model file, also while it is being written. Every checksum is verified on the way."""
    source, target = resolved(path), resolved(copy)
    require_model_file(source)
    if os.path.exists(target) and source.samefile(target):
        raise ModelFileError(f"The copy would replace {source} itself. Give it another name.")
    with WriterLock(target):
        if not overwrite:
            _require_replaceable(target, None)
        with _draft_for(target) as draft:
            read_snapshot(source, partial(_copy, source=source, draft=draft, target=target))
            with uninterrupted():
                _replace(draft, target)


def repair(path: PathLike) -> None:
    """Fit the model again from the file's ratings, and write the file anew."""
    file = resolved(path)
    require_model_file(file)
    with WriterLock(file):
        write_whole(load(file, Workers(), rebuild=True).engine, file)


def remove_draft(path: Path) -> None:
    """Remove what a save that was killed has left."""
    _remove_with_side_files(hidden_beside(path, "draft"))


def _require_replaceable(path: Path, stamp: str | None) -> None:
    def read_stamp(db: sqlite3.Connection) -> str:
        with damage_in("journal", path):
            return Tip.read(db).stamp

    if not os.path.exists(path):
        return
    if stamp is None or not is_model_file(path):
        cause = "already exists, and may hold ratings that are nowhere else"
    elif read_snapshot(path, read_stamp) != stamp:
        cause = "has changed since this model read or wrote it, and saving would lose the change"
    else:
        return
    raise OverwriteError(f"{path} {cause}. To replace it, use overwrite=True or --force.")


def _copy(db: sqlite3.Connection, source: Path, draft: Path, target: Path) -> None:
    with damage_in("settings", source):
        manifest = chunks.read_manifest(db)
        names = list(manifest["arrays"].keys())
    with damage_in("journal", source):
        tip = Tip.read(db)
        rows = journal.read_rows(db, manifest["position"], tip.position)

    def verified() -> Iterator[tuple[int, bytes]]:
        for name in names:
            learned = name.startswith(LEARNED)
            with damage_in("learned arrays" if learned else "ratings", source, learned):
                yield from chunks.read_chunks(db, manifest, name)

    with failing_as("write", target), _filling(draft) as copy:
        for number, chunk in verified():
            chunks.insert(copy, manifest["shelf"], number, chunk)
        chunks.write_manifest(copy, manifest)
        journal.insert(copy, rows)
        tip.write(copy)


@contextmanager
def _draft_for(path: Path) -> Iterator[Path]:
    with failing_as("write", path):
        if path.exists() and not path.is_file():
            raise ModelFileError(f"Cannot write {path}: it is a folder or a device, not a file.")
        try:
            yield hidden_beside(path, "draft")
        finally:
            remove_draft(path)


@contextmanager
def _filling(draft: Path) -> Iterator[sqlite3.Connection]:
    _remove_with_side_files(draft)
    with open(draft, "xb", opener=private) as handle:
        with creating(draft) as db:
            yield db
        os.fsync(handle.fileno())


def _replace(draft: Path, path: Path) -> None:
    if is_model_file(path):
        shutil.copymode(path, draft)
        if sys.platform != "win32":
            with suppress(PermissionError):  # only the administrator can, and needs to
                os.chown(draft, path.stat().st_uid, path.stat().st_gid)
        if beside(path, "wal").exists():
            _absorb_log(path)
    # The old file's log would be applied to the new one.
    _remove_side_files(path)
    _sync_folder(path.parent)
    draft.replace(path)
    _sync_folder(path.parent)


def _absorb_log(path: Path) -> None:
    """Make the old file whole without its log, in case we are killed before it is replaced."""
    try:
        with closing(connect_to_write(path)) as db:
            _, logged, moved = db.execute("PRAGMA wal_checkpoint(FULL)").fetchone()
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        return  # too damaged to be made whole
    if moved != logged:
        raise ModelFileError(f"Cannot replace {path} while it is being read. Try again.")


def _remove_side_files(path: Path) -> None:
    for suffix in ("wal", "shm", "journal"):
        beside(path, suffix).unlink(missing_ok=True)


def _remove_with_side_files(path: Path) -> None:
    _remove_side_files(path)
    path.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
