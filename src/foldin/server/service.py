"""One worker's life: open the model, warm up, answer, close."""

import gc
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import uvicorn

from foldin.recommender import Recommender
from foldin.server import limits
from foldin.server.access import Access
from foldin.server.app import create_app
from foldin.server.connections import LimitedProtocol
from foldin.server.metrics import Metrics
from foldin.server.process import BACKLOG
from foldin.server.warmup import warm_up

Info = dict[str, Any]

_DRAIN_SECONDS = 10  # how long a stalled client can hold up a shutdown
# A refresh runs some Python on another thread. At the default of 5 ms, a request could wait that
# long each time it came back from compiled code.
_SWITCH_SECONDS = 0.0002


@dataclass(frozen=True)
class ServeOptions:
    location: str
    access: Access
    threads: int
    scale: tuple[float, float] | None = None
    read_only: bool = False
    refresh_seconds: float | None = None
    access_log: bool = False


@contextmanager
def opened_service(options: ServeOptions, memory: Any = None, worker: int = 0) -> Iterator[Service]:
    with Recommender.open(
        options.location,
        create=not options.read_only,
        read_only=options.read_only,
        refresh_every=options.refresh_seconds,
        background=True,
        threads=options.threads,
    ) as recommender:
        yield Service(recommender, options, Metrics(recommender, memory, worker), worker == 0)


class Service:
    """The `first` of the workers also does what is needed only once."""

    def __init__(
        self, recommender: Recommender, options: ServeOptions, metrics: Metrics, first: bool
    ) -> None:
        self._recommender, self._options, self._first = recommender, options, first
        app = create_app(recommender, options.access, metrics, read_only=options.read_only)
        self._config = uvicorn.Config(
            app,
            http=LimitedProtocol,
            ws="none",
            backlog=BACKLOG,
            log_level="info" if options.access_log else "warning",
            access_log=options.access_log,
            server_header=False,
            proxy_headers=options.access_log,  # only the log shows a client's address
            timeout_keep_alive=limits.IDLE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )

    def prepare(self) -> Info:
        if self._options.scale and self._first:
            self._recommender.scale = self._options.scale
        warm_up(self._recommender)
        return self._recommender.info()

    def run(self, listener: socket.socket, until: Callable[[], object] | None = None) -> None:
        """Answer until a signal comes or `until` returns, and then finish the requests in hand."""
        server = _WorkerServer(self._config, until) if until else uvicorn.Server(self._config)
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.collect()
        gc.freeze()  # or each full collection would pause for all that has been imported
        try:
            server.run([listener])
        finally:
            gc.unfreeze()
            sys.setswitchinterval(usual)


class _WorkerServer(uvicorn.Server):
    """Ctrl-C stops it twice, itself and through its parent, which Uvicorn would take for haste."""

    def __init__(self, config: uvicorn.Config, until: Callable[[], object]) -> None:
        super().__init__(config)
        threading.Thread(target=self._stop_after, args=(until,), daemon=True).start()

    def handle_exit(self, sig: int, frame: object) -> None:
        self.should_exit = True

    def _stop_after(self, wait: Callable[[], object]) -> None:
        try:
            wait()
        finally:
            self.should_exit = True
