"""Limits on connections, which Uvicorn lacks: it waits for ever for a request to arrive."""

import asyncio
from http import HTTPStatus
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from foldin.server import limits
from foldin.server.failures import failure

# Room for the longest query, which the gate refuses more politely, and for headers.
_HEAD_BYTES = 2 * limits.QUERY_BYTES
_PARSER_URL_BYTES = 0xFFFF  # httptools keeps positions in a URL in 16 bits

_STALLED = 408, f"The request did not arrive within {limits.STALL_SECONDS} s."
_CROWDED = 503, "The service has too many connections. Try again."
_OVERLONG = 431, f"The query and headers are over the limit of {_HEAD_BYTES >> 20} MiB."


class LimitedProtocol(HttpToolsProtocol):
    """One connection. It counts its seconds in ticks, so a request costs no timer of its own."""

    _receiving = True  # a request is due, or partly here
    _waited = 0  # ticks since the client last began or ended a request, or read some of an answer
    _head_bytes: int | None = 0  # None while the body arrives
    _unsent = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(1, self._tick)
        if len(self.connections) > limits.CONNECTIONS:
            # The one that has waited longest makes room, or silent clients would lock all out.
            others = cast(set[LimitedProtocol], self.connections)
            waiting = (each for each in others if each._waited and not each._working)
            max(waiting, key=lambda each: each._waited, default=self)._drop(*_CROWDED)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > _HEAD_BYTES:
            self._drop(*_OVERLONG)

    def on_message_begin(self) -> None:
        self._receiving, self._waited = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if len(self.url) <= _PARSER_URL_BYTES:
            super().on_headers_complete()
        else:
            self.url, _, query = self.url.partition(b"?")
            super().on_headers_complete()
            self.scope["query_string"] = query

    def on_message_complete(self) -> None:
        self._receiving, self._waited, self._head_bytes = False, 0, 0
        super().on_message_complete()

    @property
    def _working(self) -> bool:
        """The client is waiting for the service, and not the other way round."""
        unanswered = self.cycle is not None and not self.cycle.response_complete
        return unanswered and not self._receiving and not self._unsent

    def _tick(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        moved, self._unsent = unsent != self._unsent, unsent
        self._waited = 0 if moved or self._working else self._waited + 1
        allowed = limits.STALL_SECONDS if self._receiving or unsent else limits.IDLE_SECONDS
        if self._waited > allowed:
            self._drop(*_STALLED)
        else:
            self._timer = self.loop.call_later(1, self._tick)

    def _drop(self, status: int, message: str) -> None:
        answering = self.cycle is not None and self.cycle.response_started
        if self._receiving and not (answering and self._head_bytes is None):
            response = failure(status, message, {"connection": "close"})
            lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()]
            lines += map(b": ".join, response.raw_headers)
            if not self.transport.is_closing():
                self.transport.write(b"\r\n".join([*lines, b"", bytes(response.body)]))
        self.connections.discard(self)
        self.transport.abort()  # `close` would wait for a client that does not read
