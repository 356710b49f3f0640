"""Recommendations, predictions, neighbours and explanations."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Body, Query

from foldin.data.ids import Id
from foldin.errors import InputError
from foldin.recommender import Recommendation, Recommender
from foldin.server import requests, responses

_VISIT = {"ratings": {"318": 5, "1": 2}, "n": 5}


def add_routes(router: APIRouter, recommender: Recommender) -> None:
    @router.get("/recommendations", tags=["Lists"], summary="Recommend to a user")
    async def recommend(
        query: Annotated[requests.RecommendationQuery, Query()],
    ) -> list[responses.RecommendationJson]:
        """It reflects every rating acknowledged so far. An unknown user gets popular items."""
        with recommender.reading() as engine:
            found = recommender.recommend(
                query.user,
                query.n,
                **query.filters(engine.data.items.ids),
                include_rated=query.include_rated,
            )
            listed = recommended(found, query.details)
            if query.level is not None and not engine.data.clicks:
                for each in listed:
                    interval = recommender.predict_interval(query.user, each["item"], query.level)
                    each["low"], each["high"] = interval
            if query.reasons:
                for each in listed:
                    each["reasons"] = reasons(query.user, each["item"], query.reasons)
        return listed

    @router.post("/recommendations", tags=["Lists"], summary="Recommend to a visitor")
    async def recommend_for(
        body: Annotated[requests.RecommendationBody, Body(examples=[_VISIT])],
    ) -> list[responses.RecommendationJson]:
        """`ratings` maps items to ratings or, for clicks, lists items. Nothing is stored."""
        filters = body.model_dump(include={"where", "include_rated"})
        filters.update(among=body.among, exclude=body.exclude)
        with recommender.reading():
            if body.user is None:
                rated = {each.item: each.rating for each in body.ratings}
                found = recommender.recommend_for(rated, body.n, **filters)
            elif body.ratings:
                raise InputError("Give a user or a visitor's ratings, not both.")
            else:
                found = recommender.recommend(body.user, body.n, **filters)
            return recommended(found, body.details)

    @router.get("/prediction", tags=["Lists"], summary="Predict a rating")
    async def predict(
        query: Annotated[requests.PredictionQuery, Query()],
    ) -> responses.PredictionJson:
        """With the interval from `low` to `high`. Unknown ids are predicted from what is known."""
        with recommender.reading() as engine:
            user = engine.data.users.ids.from_text(query.user)
            item = engine.data.items.ids.from_text(query.item)
            low, high = recommender.predict_interval(user, item, query.level)
            return {
                "user": user,
                "item": item,
                "rating": recommender.predict(user, item),
                "low": low,
                "high": high,
                "level": query.level,
            }

    @router.get("/similar", tags=["Lists"], summary="Find similar items or users")
    async def similar(
        query: Annotated[requests.SimilarQuery, Query()],
    ) -> list[responses.SimilarJson]:
        """The most alike come first."""
        if query.user is not None and query.item is None:
            if query.among or query.exclude or query.where or query.details:
                raise InputError("Filters and details are for similar items, not users.")
            users = recommender.similar_users(query.user, query.n)
            return [{"user": user, "score": score, "title": title} for user, score, title in users]
        if query.item is None or query.user is not None:
            raise InputError("Give either an item or a user.")
        with recommender.reading() as engine:
            items = recommender.similar_items(
                query.item,
                query.n,
                **query.filters(engine.data.items.ids),
            )
            listed: list[responses.SimilarJson] = [
                {"item": item, "score": score, "title": title} for item, score, title in items
            ]
            if query.details:
                for each in listed:
                    each["details"] = recommender.details(each["item"])
        return listed

    @router.get("/explanation", tags=["Lists"], summary="Explain a recommendation")
    async def explain(
        query: Annotated[requests.ExplanationQuery, Query()],
    ) -> list[responses.ReasonJson]:
        """The user's own ratings that add most to this item's score."""
        return reasons(query.user, query.item, query.n)

    def recommended(
        found: Iterable[Recommendation], details: bool
    ) -> list[responses.RecommendationJson]:
        listed: list[responses.RecommendationJson] = [
            {"item": item, "score": score, "rating": rating, "source": source, "title": title}
            for item, score, rating, source, title in found
        ]
        if details:
            for each in listed:
                each["details"] = recommender.details(each["item"])
        return listed

    def reasons(user: Id, item: Id, n: int) -> list[responses.ReasonJson]:
        return [
            {"item": rated, "rating": rating, "contribution": contribution, "title": title}
            for rated, rating, contribution, title in recommender.explain(user, item, n)
        ]
