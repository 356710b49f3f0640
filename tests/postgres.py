"""A real PostgreSQL server on the loopback address, with its data in a temporary folder."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

PASSWORD = "correct-horse"


def programs():
    """The folder of the server's programs, or None."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")
    return Path(found).parent if found else None


class PostgresServer:
    def __init__(self, folder):
        self._data, self._schemas = folder / "data", count()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        self._run("initdb", "-U", "ann", "-A", "password", "--pwfile", folder / "password", "-N")

    def url(self):
        """A place that holds no model yet."""
        address = f"127.0.0.1:{self.port}/postgres"
        return f"postgresql://ann:{PASSWORD}@{address}?schema=model_{next(self._schemas)}"

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", self._data / "log")

    def stop(self):
        """As in a crash: it writes nothing more, and recovers at the next start."""
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self._data, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = PostgresServer(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
