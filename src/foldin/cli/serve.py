"""`foldin serve`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from foldin.cli.options import ModelArgument, ScaleOption
from foldin.cli.output import counted, notice
from foldin.errors import require

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000

PortOption = Annotated[
    int, Option("--port", metavar="PORT", min=0, max=65535, help="0 takes any free port.")
]


def serve(
    model: ModelArgument,
    host: Annotated[
        str, Option("--host", metavar="ADDRESS", help="Any but loopback needs an API key.")
    ] = DEFAULT_HOST,
    port: PortOption = DEFAULT_PORT,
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
        Option("--threads", metavar="N", help="For a refresh. By default, all cores but one."),
    ] = None,
) -> None:
    """Serve a model over HTTP, with a page to try it on. A new path starts an empty model.

    Examples:
      foldin serve films.foldin --open
      foldin serve shop.foldin --scale 1 5 --port 9000
      foldin serve films.foldin --host 0.0.0.0 --api-key-file key.txt
    """
    run_server(
        model,
        host=host,
        port=port,
        open_browser=open_browser,
        key_file=key_file,
        allowed_hosts=allowed_hosts or (),
        access_log=access_log,
        scale=scale,
        threads=threads,
    )


def run_server(
    path: Path,
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    open_browser: bool = False,
    key_file: Path | None = None,
    allowed_hosts: Sequence[str] = (),
    access_log: bool = False,
    scale: tuple[float, float] | None = None,
    threads: int | None = None,
) -> None:
    """Returns after SIGTERM or Ctrl-C, with the model checkpointed and closed."""
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        require(module, "serve")
    import threading
    import webbrowser

    from foldin.data.scale import clean_scale
    from foldin.numerics.threads import Workers
    from foldin.recommender import Recommender
    from foldin.server import process
    from foldin.server.access import Access, read_key
    from foldin.server.app import create_app
    from foldin.server.warmup import warm_up

    # All that can be refused is checked before a file is made.
    address = process.Address.of(host, port)
    access = Access(address.ip, read_key(key_file), allowed_hosts)
    scale, is_new = clean_scale(scale), not Path(path).expanduser().exists()
    if threads is None:
        threads = max(1, Workers().threads - 1)  # a core stays free to answer during a refresh
    with (
        address.reserved() as listener,
        Recommender.open(path, create=True, background=True, threads=threads) as recommender,
        process.until_stopped(),
    ):
        if is_new:
            notice(f"{path} did not exist, so it starts as an empty model.")
        if scale:
            recommender.scale = scale
        warm_up(recommender)
        app = create_app(recommender, access)
        url, held = process.listen(listener), counted(recommender.info()["ratings"], "rating")
        guard = ", with an API key" if access.needs_key else ""
        notice(f"Serving {path} ({held}) at {url}{guard}. Press Ctrl-C to stop.")
        if open_browser:  # on a thread, since a browser in the terminal would never return
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        process.run(app, listener, access_log=access_log)
    notice("Stopped.")
