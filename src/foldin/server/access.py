"""Who may use the service: the API key, and the Host and Origin that a request must name."""

import hmac
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from foldin.errors import InputError, shown

KEY_VARIABLE = "FOLDIN_API_KEY"

_AUTHORITY = re.compile(rb"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")


class Refusal(NamedTuple):
    status: int
    message: str


_WRONG_HOST = Refusal(
    403, "This service does not answer to that host name. Start it with --allow-host to add one."
)
_WRONG_ORIGIN = Refusal(403, "Pages on other sites may not use this service.")
_NO_KEY = Refusal(401, "This service needs its API key, sent as 'Authorization: Bearer KEY'.")
_WRONG_KEY = Refusal(401, "That API key is not the right one.")


def read_key(file: Path | None) -> str | None:
    """The key in `file`, or else in the environment. No message ever quotes it."""
    if file is None:
        source, key = KEY_VARIABLE, os.environ.get(KEY_VARIABLE, "").strip()
        if not key:
            return None
    else:
        try:
            source, key = str(file), file.read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise InputError(f"Cannot read the key file {file}: {error.strerror}.") from None
    if not re.fullmatch("[ -~]+", key):
        raise InputError(f"The API key in {source} must be one line of ASCII text.")
    return key


class Access:
    """The rules for a service that listens on the IP address `address`.

    `hosts` are further names that it answers to, such as that of a proxy in front of it.
    """

    def __init__(
        self, address: str = "127.0.0.1", key: str | None = None, hosts: Iterable[str] = ()
    ) -> None:
        self._key = key.encode() if key else None
        self._authorities = {_checked_host(host) for host in hosts}
        self._names = {_name_in(authority) for authority in self._authorities}
        local = ip_address(address).is_loopback
        # Clients on a network know it by names that we cannot guess. The key guards it there.
        self._any_host = not local and not self._names
        if self._key is None and (self._names or not local):
            exposure = "--allow-host" if local else f"Listening on {address}"
            raise InputError(
                f"{exposure} lets other machines in, so it needs an API key: "
                f"set {KEY_VARIABLE}, or give --api-key-file."
            )

    @property
    def needs_key(self) -> bool:
        return self._key is not None

    def refusal(self, headers: dict[bytes, bytes], public: bool) -> Refusal | None:
        """Why a request is turned away, if it is. A `public` path shows nothing of the model."""
        host = headers.get(b"host", b"").lower()
        # A page can point its own name at 127.0.0.1, but it cannot change the Host it sends.
        if not (self._any_host or _is_local(host) or _name_in(host) in self._names):
            return _WRONG_HOST
        if (origin := headers.get(b"origin")) is not None:
            # The scheme is left out: behind a proxy the page has https, and we see http.
            authority = origin.lower().partition(b"://")[2]
            if authority != host and authority not in self._authorities:
                return _WRONG_ORIGIN
        if public:
            return None
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            return _WRONG_ORIGIN  # an image or a script tag, which sends no Origin
        if self._key is None:
            return None
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        given = token.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key")
        if not given:
            return _NO_KEY
        return None if hmac.compare_digest(given, self._key) else _WRONG_KEY


def _checked_host(host: str) -> bytes:
    authority = host.strip().lower().encode(errors="replace")
    if _name_in(authority) is None:
        raise InputError(f"--allow-host takes a name such as films.example.com, not {shown(host)}.")
    return authority


def _name_in(authority: bytes) -> str | None:
    match = _AUTHORITY.fullmatch(authority)
    return (match[1] or match[2]).decode() if match else None


@lru_cache(maxsize=32)
def _is_local(authority: bytes) -> bool:
    name = _name_in(authority)
    try:
        return name == "localhost" or ip_address(name or "").is_loopback
    except ValueError:
        return False
