"""`foldin serve`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated
lazy import threading
lazy import webbrowser

from typer import Option

from foldin.cli.options import ModelArgument, ScaleOption
from foldin.cli.output import counted, notice
from foldin.errors import InputError, require, shown
lazy from foldin.data.scale import clean_scale
lazy from foldin.io.modelfile import display_name, is_model_file
lazy from foldin.numerics.threads import Workers
lazy from foldin.server import process
lazy from foldin.server.access import Access, read_key
lazy from foldin.server.service import Info, ServeOptions
lazy from foldin.server.workers import serve_on

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000

_MOST_WORKERS = 256  # each holds the whole model, so more than this is a slip
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}

PortOption = Annotated[
    int, Option("--port", metavar="PORT", min=0, max=65535, help="0 takes any free port.")
]


def serve(
    model: ModelArgument,
    host: Annotated[
        str, Option("--host", metavar="ADDRESS", help="Any but loopback needs an API key.")
    ] = DEFAULT_HOST,
    port: PortOption = DEFAULT_PORT,
    workers: Annotated[
        int,
        Option("--workers", metavar="N", min=1, max=_MOST_WORKERS, help="Processes that answer."),
    ] = 1,
    read_only: Annotated[
        bool, Option("--read-only", help="Follow the model, and refuse every write.")
    ] = False,
    refresh_every: Annotated[
        str | None,
        Option("--refresh-every", metavar="TIME", help="Refit on a schedule: 30m, 6h or 1d, say."),
    ] = None,
    key_file: Annotated[
        Path | None,
        Option("--api-key-file", metavar="FILE", help="Holds the key. Or set FOLDIN_API_KEY."),
    ] = None,
    allowed_hosts: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="A name to answer to, such as a proxy's."),
    ] = None,
    open_browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    access_log: Annotated[
        bool, Option("--access-log", help="Log each request, with the ids in its query.")
    ] = False,
    scale: ScaleOption = None,
    threads: Annotated[
        int | None,
        Option(
            "--threads",
            metavar="N",
            help="For a refresh. By default, the cores that workers leave.",
        ),
    ] = None,
) -> None:
    """Serve a model over HTTP, with a page to try it on. A new path starts an empty model.

    Examples:
      foldin serve films.foldin --open
      foldin serve shop.foldin --scale 1 5 --port 9000
      foldin serve films.foldin --workers 4 --host 0.0.0.0 --api-key-file key.txt
    """
    run_server(
        model,
        host=host,
        port=port,
        workers=workers,
        read_only=read_only,
        refresh_every=refresh_every,
        open_browser=open_browser,
        key_file=key_file,
        allowed_hosts=allowed_hosts or (),
        access_log=access_log,
        scale=scale,
        threads=threads,
    )


def run_server(
    location: str | Path,
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    workers: int = 1,
    read_only: bool = False,
    refresh_every: str | None = None,
    open_browser: bool = False,
    key_file: Path | None = None,
    allowed_hosts: Sequence[str] = (),
    access_log: bool = False,
    scale: tuple[float, float] | None = None,
    threads: int | None = None,
) -> None:
    """Returns after SIGTERM or Ctrl-C, with the model checkpointed and closed."""
    for module in ("fastapi", "uvicorn", "httptools", "prometheus_client"):
        require(module, "serve")

    # All that can be refused is checked before a file is made.
    if read_only and (scale or refresh_every):
        raise InputError("--scale and --refresh-every change the model, which --read-only forbids.")
    address = process.Address.of(host, port)
    access = Access(address.ip, read_key(key_file), allowed_hosts)
    options = ServeOptions(
        str(location),
        access,
        # Each worker keeps a core to answer on during a refresh.
        threads=max(1, Workers().threads - workers) if threads is None else threads,
        scale=clean_scale(scale),
        read_only=read_only,
        refresh_seconds=None if refresh_every is None else _seconds(refresh_every),
        access_log=access_log,
    )

    name, is_new = display_name(location), not is_model_file(location)

    def announce(info: Info) -> None:
        noun = "rating" if info["ratings"] == info["events"] else "event"
        url, held = process.listen(listener), counted(info["events"], noun)
        if is_new:
            notice(f"{name} did not exist, so it starts as an empty model.")
        manner = f", with {workers} workers" if workers > 1 else ""
        manner += ", read-only" if read_only else ""
        manner += ", with an API key" if access.needs_key else ""
        notice(f"Serving {name} ({held}) at {url}{manner}. Press Ctrl-C to stop.")
        if open_browser:  # on a thread, since a browser in the terminal would never return
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with address.reserved() as listener:
        serve_on(listener, options, workers, announce)
    notice("Stopped.")


def _seconds(text: str) -> float:
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhd]?)", text.strip().lower())
    if not found or not float(found[1]):
        raise InputError(f"--refresh-every takes a time such as 30m, 6h or 1d, not {shown(text)}.")
    return float(found[1]) * _SECONDS_IN[found[2]]
