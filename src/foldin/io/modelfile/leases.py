"""Letting one process at a time do a long job, and another take over if it dies.

A lease is a row that its holder keeps renewing. Every write of the job checks that the row is
still its own, so a holder that was wrongly given up for dead does no harm.
"""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from secrets import token_hex

from foldin.errors import ModelFileError
from foldin.io.modelfile.database import Connection, Database

LEASE_SECONDS = 10.0
_RENEWALS = 5  # in that time, so that a few may come late
_POLL_SECONDS = 0.02


class LeaseLostError(ModelFileError):
    """Another process has taken the job over, or has replaced the model."""


class Lease:
    def __init__(self, db: Database, job: str) -> None:
        self.db, self._job = db, job
        self._owner = f"{_machine()} {os.getpid()} {token_hex(8)}"

    def is_taken(self) -> bool:
        return self._has_holder(self.db.query)

    @contextmanager
    def holding(self, wait: bool) -> Iterator[bool]:
        """Yields False if another has it and we are not to wait."""
        done = threading.Event()
        renewing = threading.Thread(None, self._renew, "foldin lease", [done], daemon=True)
        while not self._take():
            if not wait:
                yield False
                return
            time.sleep(_POLL_SECONDS)
        try:
            renewing.start()
            yield True
        finally:
            done.set()
            with suppress(ModelFileError), self.db.writing() as sql:  # or else it runs out
                sql("DELETE FROM leases WHERE owner = ?", self._owner)
            if renewing.is_alive():
                renewing.join()

    def require(self, sql: Connection) -> None:
        if not sql("SELECT 1 FROM leases WHERE owner = ?", self._owner):
            raise LeaseLostError(f"Another process took over a {self._job} of {self.db.name}.")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.db.writing() as sql:
            self.require(sql)
            yield sql

    def _take(self) -> bool:
        if self.is_taken():
            return False
        with self.db.writing() as sql:
            if self._has_holder(sql):
                return False
            sql("DELETE FROM leases WHERE job = ?", self._job)
            sql(f"INSERT INTO leases VALUES (?, ?, {self._expiry})", self._job, self._owner)
        return True

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(LEASE_SECONDS / _RENEWALS):
            with suppress(ModelFileError), self.db.writing() as sql:
                sql(f"UPDATE leases SET expires = {self._expiry} WHERE owner = ?", self._owner)

    @property
    def _expiry(self) -> str:
        return f"{self.db.NOW} + {LEASE_SECONDS}"

    def _has_holder(self, query: Callable[..., list[tuple[str]]]) -> bool:
        # An expiry too far ahead was set before the clock was put back.
        current = f"expires BETWEEN {self.db.NOW} AND {self._expiry} + {LEASE_SECONDS}"
        holders = query(f"SELECT owner FROM leases WHERE job = ? AND {current}", self._job)
        return any(not _has_died(owner) for (owner,) in holders)


def _machine() -> str:
    """The same for processes that see each other's process ids."""
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return socket.gethostname() + namespace


def _has_died(owner: str) -> bool:
    """On this machine we can tell at once, and need not wait for the lease to run out."""
    with suppress(PermissionError, ValueError, OverflowError):
        machine, process, _ = str(owner).rsplit(" ", 2)
        if machine == _machine() and sys.platform != "win32":  # where any signal would end it
            try:
                os.kill(int(process), 0)
            except ProcessLookupError:
                return True
    return False
