"""Putting a new model file in place, so that it is never half there, even after a power cut."""

import errno
import glob
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

if sys.platform != "win32":
    import fcntl

_UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.ENOTTY}
_SIDE_FILES = "wal", "shm", "journal"


def beside(path: Path, suffix: str) -> Path:
    """One of SQLite's side files."""
    return Path(f"{path}-{suffix}")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty hidden file for its owner alone, which is gone after the block."""
    draft = path.parent / f".{path.name}.foldin-draft-{token_hex(4)}"
    try:
        draft.touch(0o600, exist_ok=False)
        yield draft
    finally:
        with suppress(OSError):
            _remove_side_files(draft)
            draft.unlink()


def remove_drafts(path: Path) -> None:
    """Remove what saves that were killed have left."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.foldin-draft*"):
        with suppress(OSError):
            draft.unlink()


def publish(draft: Path, path: Path, replace: bool) -> None:
    """Give a finished draft its name. Without `replace`, FileExistsError if that is taken."""
    with open(draft, "rb+") as handle:
        _sync(handle.fileno())
    # An earlier file's side files would be applied to the new one. They are looked for before the
    # file is, since they are in use if another process has just made it.
    if any(beside(path, each).exists() for each in _SIDE_FILES) and (replace or not path.exists()):
        _remove_side_files(path)
        _sync_folder(path.parent)
    if replace:
        draft.replace(path)
    else:
        try:
            os.link(draft, path)  # unlike a rename, it never replaces
        except OSError:
            if path.exists():
                raise FileExistsError from None
            draft.rename(path)  # some file systems have no links
    remove_drafts(path)
    _sync_folder(path.parent)


def copy_permissions(path: Path, draft: Path) -> None:
    shutil.copymode(path, draft)
    if sys.platform != "win32":
        with suppress(PermissionError):  # only the administrator can, and needs to
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)


def _remove_side_files(path: Path) -> None:
    for suffix in _SIDE_FILES:
        beside(path, suffix).unlink(missing_ok=True)


def _sync(handle: int) -> None:
    # On macOS, fsync leaves the bytes in the drive's cache. Network shares refuse the full sync.
    if sys.platform != "win32" and hasattr(fcntl, "F_FULLFSYNC"):
        with _where_supported():
            fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
            return
    os.fsync(handle)


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        handle = os.open(folder, os.O_RDONLY)
        try:
            with _where_supported():
                _sync(handle)
        finally:
            os.close(handle)


@contextmanager
def _where_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
