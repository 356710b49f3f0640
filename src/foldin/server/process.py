"""The life of a server process: its socket, its signals, and its settings."""

import gc
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any, NamedTuple

import uvicorn
from fastapi import FastAPI

from foldin.errors import InputError, shown

_DRAIN_SECONDS = 10  # how long a stalled client can hold up a shutdown
# A refresh runs some Python on another thread. At the default of 5 ms, a request could wait that
# long each time it came back from compiled code.
_SWITCH_SECONDS = 0.0002


class Address(NamedTuple):
    family: socket.AddressFamily
    location: tuple[Any, ...]

    @classmethod
    def of(cls, host: str, port: int) -> "Address":
        try:
            found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise InputError(f"The host {shown(host)} is not a known name or address.") from None
        family, *_, location = min(found, key=lambda each: each[0])  # IPv4, if the name has both
        return cls(family, location)

    @property
    def ip(self) -> str:
        return str(self.location[0])

    @contextmanager
    def reserved(self) -> Iterator[socket.socket]:
        """A socket that is bound, so that a busy port shows at once, but not yet listening."""
        with socket.socket(self.family) as listener:
            if sys.platform != "win32":  # there it would let two servers share the port
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with _explained(self.location):
                listener.bind(self.location)
            yield listener


def listen(listener: socket.socket) -> str:
    """Start to take connections. Returns the URL to open on this machine."""
    host, port = location = listener.getsockname()[:2]
    with _explained(location):
        listener.listen()
    address = ip_address(host)
    if address.is_unspecified:
        host = "127.0.0.1" if address.version == 4 else "::1"
    return f"http://{host}:{port}" if address.version == 4 else f"http://[{host}]:{port}"


def run(app: FastAPI, listener: socket.socket, *, access_log: bool = False) -> None:
    """Answer until SIGTERM or Ctrl-C, and then finish the requests in hand."""
    config = uvicorn.Config(
        app,
        ws="none",
        log_level="info" if access_log else "warning",
        access_log=access_log,
        server_header=False,
        proxy_headers=access_log,  # only the log shows a client's address
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.collect()
    gc.freeze()  # or each full collection would pause for all that has been imported
    try:
        uvicorn.Server(config).run([listener])
    finally:
        gc.unfreeze()
        sys.setswitchinterval(usual)


@contextmanager
def until_stopped() -> Iterator[None]:
    """SIGTERM and Ctrl-C end the block quietly, so that what comes after it still runs."""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, usual)


@contextmanager
def _explained(location: tuple[Any, ...]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot listen on {location[0]}, port {location[1]}: {error.strerror}. "
            "Choose another with --port or --host."
        ) from None
