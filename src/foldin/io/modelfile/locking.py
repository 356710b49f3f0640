"""One writer at a time. The system frees the lock of a process that dies."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

from foldin.errors import FileInUseError
from foldin.io.modelfile.database import failing_as, hidden_beside, require_writable

WAIT_SECONDS = 5.0
_POLL_SECONDS = 0.01

if sys.platform == "win32":
    import msvcrt

    def _take(handle: BinaryIO) -> None:
        msvcrt.locking(handle.fileno(), msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(handle: BinaryIO) -> None:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)


def private(path: str | Path, flags: int) -> int:
    """An `opener` that creates files for their owner alone."""
    return os.open(path, flags, 0o600)


class WriterLock:
    """Held on a side file, because a save replaces the model file itself."""

    def __init__(self, path: Path) -> None:
        require_writable(path)
        self._path = hidden_beside(path, "lock")
        deadline = time.monotonic() + WAIT_SECONDS
        with failing_as("write", path):
            while not self._try():
                if time.monotonic() > deadline:
                    raise FileInUseError(
                        f"Another writer has {path} open, such as `foldin serve`. "
                        "Send the change through it, or try again when it has finished."
                    )
                time.sleep(_POLL_SECONDS)

    def release(self) -> None:
        if not self._handle.closed:
            with suppress(OSError):
                self._path.unlink()
            self._handle.close()

    def disown(self) -> None:
        """In a forked child: leave the lock to the parent."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _try(self) -> bool:
        self._handle = open(self._path, "ab", opener=private)  # noqa: SIM115
        with suppress(BlockingIOError, PermissionError, FileNotFoundError):
            _take(self._handle)
            # The last holder may have removed the file that we opened.
            if os.path.samestat(os.fstat(self._handle.fileno()), self._path.stat()):
                return True
        self._handle.close()
        return False
