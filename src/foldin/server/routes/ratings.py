"""Adding, reading and erasing ratings."""

import math
from typing import Annotated

from fastapi import APIRouter, Query

from foldin.recommender import Recommender
from foldin.recommender.results import titles_of
from foldin.server import requests, responses
from foldin.server.commits import Commits


def add_routes(router: APIRouter, recommender: Recommender, commits: Commits) -> None:
    @router.post("/ratings", tags=["Ratings"], summary="Rate")
    async def rate(body: requests.Ratings) -> responses.AcceptedJson:
        """One rating or a list, all or nothing. Once answered, it is on disk and in every list."""
        await commits.rate(body)
        return {"accepted": len(body)}

    @router.get("/ratings", tags=["Ratings"], summary="List a user's ratings")
    async def ratings(query: Annotated[requests.UserQuery, Query()]) -> list[responses.RatingJson]:
        """In order of arrival. An unknown user has none."""
        with recommender.reading() as engine:
            data, stored = engine.data, engine.data.store.arrays
            user, title = data.users.ids.from_text(query.user), titles_of(data.items).get
            slots = data.store.slots_of_user(data.users.ids.find(user))
            slots.sort()
            rows = stored.item[slots].tolist()
            columns = stored.value[slots].tolist(), stored.time[slots].tolist()
            return [
                {
                    "user": user,
                    "item": item,
                    "rating": None if data.clicks else value,
                    "timestamp": None if math.isnan(time) else time,
                    "title": title(row),
                }
                for row, item, value, time in zip(
                    rows, data.items.named(rows), *columns, strict=True
                )
            ]

    @router.delete("/ratings", tags=["Ratings"], summary="Erase a rating, a user or an item")
    async def forget(query: Annotated[requests.DeletionQuery, Query()]) -> responses.DeletedJson:
        """With both ids, one rating goes. With one, that user or item goes, and all its ratings."""
        ids = query.model_dump(exclude_unset=True)
        return {"deleted": await commits.run(lambda: recommender.forget(**ids))}
