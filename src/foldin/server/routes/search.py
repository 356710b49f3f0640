"""Finding items and users."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from foldin.recommender import Recommender
from foldin.server import limits, requests, responses
from foldin.server.directory import Directory


class SearchQuery(requests.FilterQuery):
    q: str = Field(
        "", max_length=limits.SEARCH_CHARACTERS, description="Words of the title or the id."
    )


class ItemSearchQuery(SearchQuery):
    item: requests.QueryId | None = Field(None, description="Just this item.")


class UserSearchQuery(SearchQuery):
    user: requests.QueryId | None = Field(None, description="Just this user.")


def add_routes(router: APIRouter, recommender: Recommender) -> None:
    items, users = Directory(recommender, "item"), Directory(recommender, "user")

    @router.get("/items", tags=["Catalogue"], summary="Search the items")
    async def find_items(query: Annotated[ItemSearchQuery, Query()]) -> list[responses.EntryJson]:
        """The most rated come first."""
        return await find(items, query.item, query)

    @router.get("/users", tags=["Catalogue"], summary="Search the users")
    async def find_users(query: Annotated[UserSearchQuery, Query()]) -> list[responses.EntryJson]:
        """Those with most ratings come first."""
        return await find(users, query.user, query)

    async def find(
        directory: Directory, wanted: str | None, search: SearchQuery
    ) -> list[responses.EntryJson]:
        if wanted is not None:
            return [directory.entry(wanted)]
        return await run_in_threadpool(directory.search, search.q, search.n, search.conditions())
