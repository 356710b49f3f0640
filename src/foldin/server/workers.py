"""Several worker processes on one socket, and the parent that keeps them running.

Workers are spawned, not forked: Polars hangs in a forked child. Each opens the model itself.
"""

import logging
import multiprocessing
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from foldin.errors import FoldinError
from foldin.server.metrics import BYTES_PER_WORKER
from foldin.server.process import until_stopped
from foldin.server.service import Info, ServeOptions, opened_service

_RESTART_SECONDS = 1  # so that a worker that cannot start does not take a core in trying

_context = multiprocessing.get_context("spawn")
_log = logging.getLogger("foldin.server")


def serve_on(
    listener: socket.socket, options: ServeOptions, workers: int, announce: Callable[[Info], None]
) -> None:
    """Answer until SIGTERM or Ctrl-C. `announce` is called once every worker is ready."""
    if workers == 1:
        with opened_service(options) as service, until_stopped():
            announce(service.prepare())
            service.run(listener)
        return
    memory = _context.RawArray("b", workers * BYTES_PER_WORKER)
    running: list[_WorkerProcess] = []
    try:
        with until_stopped():
            # The first goes alone: it makes the model, compiles for all, and meets any error.
            running.append(_WorkerProcess(listener, options, memory, 0))
            info = running[0].report()
            for number in range(1, workers):
                running.append(_WorkerProcess(listener, options, memory, number))
            for each in running[1:]:
                each.report()
            announce(info)
            while True:
                number = _wait_for_an_end(running)
                time.sleep(_RESTART_SECONDS)
                running[number] = _WorkerProcess(listener, options, memory, number)
    finally:
        listener.close()
        for each in running:
            each.stop()
        for each in running:
            each.process.join()


class _WorkerProcess:
    """It reports once through a pipe, and stops when the pipe closes: also if we are killed."""

    def __init__(self, *arguments: Any) -> None:
        self.pipe, theirs = _context.Pipe()
        self.process = _context.Process(target=_work, args=(theirs, *arguments))
        self.process.start()
        self._ready = False
        theirs.close()

    def report(self) -> Info:
        """Waits until it is ready. Raises why it could not start, or that it has ended."""
        try:
            report: Info | FoldinError = self.pipe.recv()
        except EOFError, OSError:
            self.process.join()
            report = FoldinError(f"A worker ended, with status {self.process.exitcode}.")
        if isinstance(report, FoldinError):
            raise report
        self._ready = True
        return report

    def stop(self) -> None:
        if not self._ready and not self.pipe.closed and not self.pipe.poll():
            self.process.kill()  # it is still loading, and has no request in hand
        self.pipe.close()


def _wait_for_an_end(running: list[_WorkerProcess]) -> int:
    while True:
        pipes = [each.pipe for each in running]
        number = pipes.index(wait(pipes)[0])  # type: ignore[arg-type]
        try:
            running[number].report()
        except FoldinError as error:
            _log.error("%s Another takes its place.", error)
            running[number].stop()
            running[number].process.join()
            return number


def _work(
    pipe: Connection, listener: socket.socket, options: ServeOptions, memory: Any, number: int
) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # they reach the whole group: let closing finish
        signal.signal(stop, signal.SIG_IGN)
    try:
        with opened_service(options, memory, number) as service:
            info = service.prepare()
            with suppress(BrokenPipeError):
                pipe.send(info)
                service.run(listener, until=lambda: pipe.poll(None))
    except FoldinError as error:
        with suppress(BrokenPipeError):
            pipe.send(error)
