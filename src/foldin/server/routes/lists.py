"""Lists of items: for a user, for a visitor, and for nobody in particular."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from foldin.data.ids import Id
from foldin.errors import InputError, UnknownIdError
from foldin.recommender import Recommendation, Recommender
from foldin.server import limits, requests, responses, rules
from foldin.server.reads import Reads

_VISIT = {"ratings": {"318": 5, "1": 2}, "n": 5}

Listed = list[responses.RecommendationJson]


def add_routes(router: APIRouter, recommender: Recommender, reads: Reads) -> None:
    @router.get("/recommendations", tags=["Lists"], summary="Recommend to a user")
    async def recommend(query: Annotated[rules.RecommendationQuery, Query()]) -> Listed:
        """It reflects every event acknowledged so far. An unknown user gets popular items."""
        return await for_user(query.user, query)

    @router.post("/recommendations", tags=["Lists"], summary="Recommend to a visitor")
    async def recommend_for(
        body: Annotated[rules.RecommendationBody, Body(examples=[_VISIT])],
    ) -> Listed:
        """`ratings` maps items to ratings, or lists items, the latest last. Nothing is stored."""
        if body.user is not None:
            if body.ratings:
                raise InputError("Give a user or a visitor's ratings, not both.")
            return await for_user(body.user, body)
        if body.again or body.recent or body.reasons or body.level:
            raise InputError("'again', 'recent', 'reasons' and 'level' need a user.")
        body.recent = None  # it may be an empty list
        visit = {row.item: row.rating for row in body.ratings}
        return await listed(partial(recommender.recommend_for, visit), body)

    @router.get("/trending", tags=["Lists"], summary="List what is being taken now")
    async def trending(query: Annotated[rules.ListQuery, Query()]) -> Listed:
        """The same for everyone."""
        return await listed(recommender.trending, query)

    @router.get("/prediction", tags=["Lists"], summary="Predict a rating")
    async def predict(
        query: Annotated[requests.PredictionQuery, Query()],
    ) -> responses.PredictionJson:
        """With the interval from `low` to `high`. Unknown ids are predicted from what is known."""
        with recommender.consistent():
            user, item = recommender.parse_user(query.user), recommender.parse_item(query.item)
            low, high = recommender.predict_interval(user, item, query.level)
            return {
                "user": user,
                "item": item,
                "rating": recommender.predict(user, item),
                "low": low,
                "high": high,
                "level": query.level,
            }

    @router.get("/explanation", tags=["Lists"], summary="Explain a recommendation")
    async def explain(
        query: Annotated[requests.ExplanationQuery, Query()],
    ) -> list[responses.ReasonJson]:
        """The user's own events that add most to this item's score. None, where popularity or a
        trend put it in her list."""
        return await reads.long(lambda: reasons(query.user, query.item, query.n))

    async def for_user(
        user: Id, asked: rules.RecommendationQuery | rules.RecommendationBody
    ) -> Listed:
        if asked.again and asked.include_rated:
            raise InputError("'again' lists only her own items: leave out 'include_rated'.")
        lister = recommender.recommend_again if asked.again else recommender.recommend
        rows = await listed(partial(lister, user), asked)
        if not asked.reasons and asked.level is None:
            return rows
        with recommender.consistent():
            recent = asked.keywords(recommender).get("recent")
            own = recommender.user_entry(user).pairs if recommender.knows(user=user) else 0
        own += len(recent or ())
        if asked.reasons and own * len(rows) > max(limits.EXPLAINED, own):
            raise InputError(
                f"This user has {own:,} items, so with reasons n may be at most "
                f"{max(limits.EXPLAINED // own, 1):,}: ask for the rest with offset."
            )

        def annotate(row: responses.RecommendationJson) -> responses.RecommendationJson:
            if asked.level is not None and row["rating"] is not None:
                interval = recommender.predict_interval(user, row["item"], asked.level)
                row["low"], row["high"] = interval
            if asked.reasons:
                try:
                    row["reasons"] = reasons(user, row["item"], asked.reasons, recent)
                except UnknownIdError:  # erased since the list was made
                    row["reasons"] = []
            return row

        return await reads.map(annotate, rows)

    async def listed(
        lister: Callable[..., list[Recommendation]], asked: rules.ListOptions
    ) -> Listed:
        def read() -> Listed:
            rows: Listed = [
                {"item": item, "score": score, "rating": rating, "source": source, "title": title}
                for item, score, rating, source, title in lister(**asked.keywords(recommender))
            ]
            if asked.details:
                for row in rows:
                    row["details"] = recommender.details(row["item"])
            return rows

        return await reads.long(read) if asked.is_long() else reads.short(read)

    def reasons(user: Id, item: Id, n: int, recent: Any = None) -> list[Any]:
        return [each._asdict() for each in recommender.explain(user, item, n, recent=recent)]
