"""Running the command line and the service as users do."""

import http.client
import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.processes import our_variables

FOLDIN = sys.executable, "-m", "foldin"

Request = Callable[..., bytes]


def command_seconds(*arguments: object, **settings: str) -> float:
    start = time.perf_counter()
    command = [*FOLDIN, *map(str, arguments)]
    done = subprocess.run(command, env=our_variables(1) | settings, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start


@contextmanager
def served(model: Path) -> Iterator[Request]:
    """Start `foldin serve`, and give `request(method, path, body=None)` on one connection."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*FOLDIN, "serve", str(model), "--port", str(port)]
    with subprocess.Popen(command, env=our_variables(1), stderr=subprocess.DEVNULL) as server:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)

        def request(method: str, path: str, body: object = None) -> bytes:
            text = None if body is None else json.dumps(body)
            connection.request(method, path, text, {"Content-Type": "application/json"})
            response = connection.getresponse()
            if response.status >= 400:
                raise RuntimeError(f"{method} {path}: {response.read()!r}")
            return response.read()

        try:
            while server.poll() is None:
                try:
                    request("GET", "/health")
                    break
                except ConnectionRefusedError:
                    connection.close()
                    time.sleep(0.05)
            yield request
        finally:
            connection.close()
            server.terminate()
