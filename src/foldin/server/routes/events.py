"""Adding, reading and erasing events, ratings among them."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from foldin.data.ids import id_key
from foldin.errors import InputError
from foldin.recommender import Recommender
from foldin.server import requests, responses
from foldin.server.commits import Commits
from foldin.server.reads import Reads


def add_routes(router: APIRouter, recommender: Recommender, commits: Commits, reads: Reads) -> None:
    @router.post("/events", tags=["Events"], summary="Record events")
    async def record(body: requests.EventBatch) -> responses.AcceptedJson:
        """One or a list, all or nothing. Once answered, it is stored and in every list.

        An event with no `timestamp` is stamped now, so give one if you may send it twice.
        """
        await commits.learn(body)
        return {"accepted": len(body)}

    @router.get("/events", tags=["Events"], summary="List a user's events")
    async def events(query: Annotated[requests.HistoryQuery, Query()]) -> list[responses.EventJson]:
        """Ratings included, the oldest first. An unknown user has none."""

        def read() -> list[Any]:
            user = recommender.parse_user(query.user)
            return [{"user": user, **row} for row in query.chosen(recommender.history(user))]

        return await reads.long(read)

    @router.delete("/events", tags=["Events"], summary="Erase users, an item or some events")
    async def forget_events(
        query: Annotated[requests.EventDeletionQuery, Query()],
    ) -> responses.DeletedJson:
        """Users alone, or an item alone, go whole. Otherwise, what meets every condition goes."""
        what = query.model_dump(exclude_unset=True)
        if query.user:
            what["users"] = what.pop("user")
        return {"deleted": await commits.erase(lambda: recommender.forget(**what))}

    @router.post("/merge", tags=["Events"], summary="Merge a guest into a user")
    async def merge(body: requests.MergeBody) -> responses.MergedJson:
        """The guest's events become the user's, and the guest's id is gone."""
        await commits.run(lambda: recommender.merge_users(body.visitor, into=body.into))
        return {"user": body.into}

    @router.get("/kinds", tags=["Events"], summary="List the kinds of event")
    async def kinds() -> dict[str, responses.KindJson]:
        """Those that the model holds, each with its weight and its number of events."""
        held: dict[str, responses.KindJson] = recommender.info()["kinds"]
        return held

    @router.put("/kinds", tags=["Events"], summary="Weigh kinds of event")
    async def weigh(
        body: Annotated[requests.Weights, Body(examples=[{"wishlist": 2}])],
    ) -> dict[str, responses.KindJson]:
        """Kinds that are left out keep their weights. A refresh follows a change."""
        await commits.run(lambda: recommender.weigh(body, wait=False))
        return await kinds()

    @router.post("/ratings", tags=["Ratings"], summary="Rate")
    async def rate(body: requests.RatingBatch) -> responses.AcceptedJson:
        """One rating or a list, all or nothing. Once answered, it is stored and in every list."""
        if len(body) > 1 and len({row.rating is None for row in body}) > 1:
            row = next(k for k, each in enumerate(body) if each.rating is None)
            raise InputError(f"Row {row + 1}: the rating is missing, though other rows have one.")
        await commits.learn(body)
        return {"accepted": len(body)}

    @router.get("/ratings", tags=["Ratings"], summary="List a user's ratings")
    async def ratings(
        query: Annotated[requests.HistoryQuery, Query()],
    ) -> list[responses.RatingJson]:
        """An item with clicks only has a null rating. An unknown user has none."""

        def read() -> list[Any]:
            user = recommender.parse_user(query.user)
            stored, history = recommender.ratings(user), recommender.history(user)
            # A frame turns ids of mixed types into text, and has no titles.
            named = {id_key(row["item"]): row for row in history}
            rows = []
            for _, item, rating, timestamp in stored.rows():
                event = named[id_key(item)]
                row = {"user": user, "item": event["item"], "rating": rating}
                rows.append(row | {"timestamp": timestamp, "title": event["title"]})
            return query.chosen(rows)

        return await reads.long(read)

    @router.delete("/ratings", tags=["Ratings"], summary="Erase a rating, a user or an item")
    async def forget(query: Annotated[requests.DeletionQuery, Query()]) -> responses.DeletedJson:
        """With both ids, that pair goes. With one, that user or item goes, and all its events."""
        ids = query.model_dump(exclude_unset=True)
        return {"deleted": await commits.erase(lambda: recommender.forget(**ids))}
