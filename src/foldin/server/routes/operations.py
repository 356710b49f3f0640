"""The model as a whole, and the health of the service."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from foldin.data.dataset import Dataset
from foldin.recommender import Recommender
from foldin.server import requests, responses
from foldin.server.commits import Commits
from foldin.server.health import Health
from foldin.server.metrics import Metrics

_STEP_SAMPLE = 10_000


def add_routes(
    router: APIRouter, recommender: Recommender, commits: Commits, metrics: Metrics, health: Health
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
        """Its settings, counts and scale. `step` is 1 for whole stars, 0.5 for halves, or null."""
        with recommender.reading() as engine:
            return {**recommender.info(), "step": _step(engine.data)}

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

    @router.get("/accuracy", tags=["Service"], summary="Show the live error")
    async def accuracy() -> responses.AccuracyJson:
        """Each new rating is predicted, then learned. `history` follows `recent_mae`."""
        return metrics.accuracy()

    @router.get(
        "/metrics",
        tags=["Service"],
        summary="Report to Prometheus",
        response_class=PlainTextResponse,
    )
    async def report() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _step(data: Dataset) -> float | None:
    """Judged on a sample from all over the store."""
    store = data.store
    sample = slice(0, store.slots, 1 + store.slots // _STEP_SAMPLE)
    values = store.arrays.value[sample][store.arrays.user[sample] >= 0]
    return next((step for step in (1, 0.5) if not (values % step).any()), None)
