"""The first middleware: it checks access, adds protective headers, and times each request."""

from collections.abc import Awaitable, Collection
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldin.server.access import Access
from foldin.server.failures import failure
from foldin.server.metrics import Metrics

_HEADERS = [
    (b"cache-control", b"no-store"),  # the next answer must show the last rating
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class Gate:
    def __init__(
        self, app: ASGIApp, access: Access, metrics: Metrics, public: Collection[str]
    ) -> None:
        self._app, self._access, self._metrics, self._public = app, access, metrics, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = perf_counter(), 500

        def send_with_headers(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS]
            return send(message)

        app = self._app
        if refusal := self._access.refusal(dict(scope["headers"]), scope["path"] in self._public):
            challenge = {"www-authenticate": "Bearer"} if refusal.status == 401 else None
            app = failure(*refusal, challenge)
        try:
            await app(scope, receive, send_with_headers)
        finally:
            # Only paths that exist become labels, or a scanner could fill the memory with them.
            path = scope["path"] if "route" in scope else "other"
            self._metrics.answered(scope["method"], path, status, perf_counter() - started)
