"""The first middleware: it checks access, adds protective headers, and times each request."""

from collections.abc import Awaitable, Collection
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldin.server import limits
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

        app, path = self._app, scope["path"]
        # A load balancer probes under any name, and learns nothing of the model.
        if path != "/health" and (
            refusal := self._access.refusal(dict(scope["headers"]), path in self._public)
        ):
            challenge = {"www-authenticate": "Bearer"} if refusal.status == 401 else None
            app = failure(*refusal, challenge)
        elif len(scope["query_string"]) > limits.QUERY_BYTES:
            size = f"{limits.QUERY_BYTES >> 10} KiB"
            app = failure(414, f"The query is over the limit of {size}: POST it as JSON.")
        try:
            await app(scope, receive, send_with_headers)
        finally:
            self._metrics.answered(scope["method"], path, status, perf_counter() - started)
