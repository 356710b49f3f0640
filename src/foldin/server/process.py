"""The life of a server process: its socket and its signals."""

import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any, NamedTuple

from foldin.errors import InputError, shown

BACKLOG = 2048  # connections that wait to be accepted: Uvicorn's default


class Address(NamedTuple):
    family: socket.AddressFamily
    location: tuple[Any, ...]

    @classmethod
    def of(cls, host: str, port: int) -> Address:
        try:
            found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        except OSError, UnicodeError:
            raise InputError(f"The host {shown(host)} is not a known name or address.") from None
        family, *_, location = min(found, key=lambda each: each[0])  # IPv4, if the name has both
        return cls(family, location)

    @property
    def ip(self) -> str:
        return str(self.location[0])

    @contextmanager
    def reserved(self) -> Iterator[socket.socket]:
        """A socket that is bound, so that a busy port shows at once, but not yet listening."""
        # asyncio turns Nagle's delay off only on a socket that names its protocol.
        with socket.socket(self.family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
            if sys.platform != "win32":  # there it would let two servers share the port
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with _explained(self.location):
                listener.bind(self.location)
            yield listener


def listen(listener: socket.socket) -> str:
    """Start to take connections. Returns the URL to open on this machine."""
    host, port = location = listener.getsockname()[:2]
    with _explained(location):
        listener.listen(BACKLOG)
    address = ip_address(host)
    if address.is_unspecified:
        host = "127.0.0.1" if address.version == 4 else "::1"
    return f"http://{host}:{port}" if address.version == 4 else f"http://[{host}]:{port}"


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
