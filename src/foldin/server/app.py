"""The application, put together from its parts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.types import ASGIApp

from foldin import __version__
from foldin.recommender import Recommender
from foldin.server import limits
from foldin.server.access import Access
from foldin.server.commits import Commits
from foldin.server.failures import handle_failures
from foldin.server.gate import Gate
from foldin.server.health import Health
from foldin.server.metrics import Metrics
from foldin.server.reads import Reads
from foldin.server.responses import FailureJson
from foldin.server.routes import catalogue, events, lists, neighbours, operations, pages, search
from foldin.server.routing import LeanRoute, RouterBypass

_DESCRIPTION = (
    "When an event is acknowledged, it is stored and in the next answer. "
    f"A request may hold {limits.BODY_BYTES >> 20} MiB and {limits.BATCH:,} rows, "
    f"and ask for {limits.LIST_LENGTH:,} results."
)


def create_app(
    recommender: Recommender,
    access: Access,
    metrics: Metrics,
    *,
    read_only: bool = False,
) -> ASGIApp:
    """The caller opens `recommender`, and closes it after the application has stopped."""
    health = Health(recommender.info if read_only else recommender.check_writable)
    reads = Reads(recommender)
    commits = Commits(recommender, reads, metrics, health, read_only)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        reads.close()
        await commits.close()

    app = FastAPI(
        title="foldin",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,  # FastAPI's own pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # /metrics does that job
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"model": FailureJson, "description": "Refused, and nothing was changed."},
            503: {"model": FailureJson, "description": "The storage failed: try again."},
        },
    )
    router = app.router
    router.route_class = LeanRoute
    lists.add_routes(router, recommender, reads)
    neighbours.add_routes(router, recommender, reads)
    events.add_routes(router, recommender, commits, reads)
    search.add_routes(router, recommender)
    catalogue.add_routes(router, recommender, commits)
    operations.add_routes(router, recommender, commits, metrics, health, read_only)
    public = {"/health", "/openapi.json", *pages.add_routes(router)}
    handle_failures(app)
    metrics.name_routes(
        (method.upper(), path)
        for path, methods in app.openapi()["paths"].items()
        for method in methods
    )
    if access.needs_key:
        _document_key(app, public)
    return Gate(RouterBypass(app), access, metrics, public)


def _document_key(app: FastAPI, public: set[str]) -> None:
    document = app.openapi()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in document["paths"].keys() - public:
        for operation in document["paths"][path].values():
            operation["security"] = [{"key": []}]
