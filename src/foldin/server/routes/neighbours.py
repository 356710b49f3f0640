"""What lies near an item or a user: similar ones, an item's audience, and the vectors."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from foldin.data.ids import Id
from foldin.errors import InputError
from foldin.recommender import Recommender, Similar
from foldin.server import limits, requests, responses, rules
from foldin.server.reads import Reads

Neighbours = list[responses.SimilarJson]


def add_routes(router: APIRouter, recommender: Recommender, reads: Reads) -> None:
    @router.get("/similar", tags=["Neighbours"], summary="Find similar items or users")
    async def similar(query: Annotated[rules.SimilarQuery, Query()]) -> Neighbours:
        """The most alike come first."""
        if query.user is not None and query.item is None:
            if query.model_dump(exclude_defaults=True).keys() - {"user", "n"}:
                raise InputError("Filters, rules and details are for similar items, not users.")
            find = partial(recommender.similar_users, query.user, query.n)
            return _users(await reads.long(find))
        if query.item is None or query.user is not None:
            raise InputError("Give either an item or a user.")
        read = partial(items_like, query.item, query)
        return await reads.long(read) if query.is_long() else reads.short(read)

    @router.post("/similar", tags=["Neighbours"], summary="Find similar items for many")
    async def similar_many(
        body: Annotated[rules.SimilarBody, Body(examples=[{"items": [1, 318], "n": 5}])],
    ) -> list[responses.SimilarListJson]:
        """One list for each of `items`, in their order."""
        if len(body.items) * body.n > limits.RESULTS:
            raise InputError(f"The items times n may be at most {limits.RESULTS:,}: ask in parts.")

        def read(item: Id) -> responses.SimilarListJson:
            return {"item": recommender.parse_item(str(item)), "similar": items_like(item, body)}

        return await reads.map(read, body.items)

    @router.get("/audience", tags=["Neighbours"], summary="Find an item's audience")
    async def audience(query: Annotated[requests.AudienceQuery, Query()]) -> Neighbours:
        """The users who haven't had the item, and are most likely to take it."""
        return _users(await reads.long(partial(recommender.audience, **query.model_dump())))

    @router.get("/vectors", tags=["Neighbours"], summary="List the vectors of items or users")
    async def vectors(
        query: Annotated[requests.VectorQuery, Query()],
    ) -> list[responses.VectorJson]:
        """For a vector database or a plot. A refresh changes them all."""

        def read() -> list[Any]:
            every = recommender.item_vectors if query.of == "items" else recommender.user_vectors
            ids, array = every(query.n, offset=query.offset)
            side, pairs = query.of[:-1], zip(ids, array.tolist(), strict=True)
            return [{side: each, "vector": vector} for each, vector in pairs]

        return await reads.long(read)

    def items_like(item: Id, asked: rules.ListOptions) -> Neighbours:
        found = recommender.similar_items(item, **asked.keywords(recommender))
        rows: Neighbours = [
            {"item": other, "score": score, "title": title} for other, score, title in found
        ]
        if asked.details:
            for row in rows:
                row["details"] = recommender.details(row["item"])
        return rows


def _users(found: Iterable[Similar]) -> Neighbours:
    return [{"user": user, "score": score, "title": title} for user, score, title in found]
