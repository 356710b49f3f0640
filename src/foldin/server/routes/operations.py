"""The model as a whole, and the health of the service."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from foldin.recommender import Recommender
from foldin.server import requests, responses
from foldin.server.commits import Commits
from foldin.server.health import Health
from foldin.server.metrics import Metrics


def add_routes(
    router: APIRouter,
    recommender: Recommender,
    commits: Commits,
    metrics: Metrics,
    health: Health,
    read_only: bool,
) -> None:
    @router.head("/health", include_in_schema=False)
    @router.get("/health", tags=["Service"], summary="Check that it can work", name="health")
    async def check_health() -> responses.StatusJson:
        """503 while writes fail. Needs no key, and answers to any host name."""
        if not await health.is_well():
            raise HTTPException(503, "The model's storage is failing. The log has the cause.")
        return {"status": "ok"}

    @router.get("/info", tags=["Service"], summary="Describe the model")
    async def info() -> dict[str, Any]:
        """Its settings, counts and scale. `position` moves with each stored change."""
        with recommender.consistent():
            return {**recommender.info(), "position": recommender.position, "read_only": read_only}

    @router.put("/scale", tags=["Service"], summary="Declare the scale")
    async def declare_scale(
        body: Annotated[requests.ScaleBody, Body(examples=[{"low": 1, "high": 5}])],
    ) -> requests.ScaleBody:
        """From then on, a rating outside it is refused."""
        await commits.run(lambda: setattr(recommender, "scale", (body.low, body.high)))
        return body

    @router.post("/refresh", tags=["Service"], summary="Start a refresh", status_code=202)
    async def refresh() -> responses.StatusJson:
        """It refits in the background, while reads and writes go on. /info shows when it ends."""
        await commits.run(lambda: recommender.refresh(wait=False))
        return {"status": "started"}

    @router.get("/accuracy", tags=["Service"], summary="Show the live error and hit rate")
    async def accuracy() -> responses.AccuracyJson:
        """Each new rating is predicted, and each liked event looked for in the user's top 10,
        before it is learned. `history` follows `recent_mae`, and `hit_history` `recent_hit_rate`.
        """
        return metrics.accuracy()

    @router.get(
        "/metrics",
        tags=["Service"],
        summary="Report to Prometheus",
        response_class=PlainTextResponse,
    )
    async def report() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
