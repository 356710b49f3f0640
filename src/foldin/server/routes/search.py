"""Finding items and users."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, NotRequired, TypedDict

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query
from pydantic import Field

from foldin.data.ids import Id
from foldin.data.tables import Cell
from foldin.recommender import Entry, Recommender
from foldin.server import limits, requests

_DEEPEST_OFFSET = 10_000  # a page costs as much as all the pages before it


class SearchQuery(requests.FilterQuery):
    q: str = Field(
        "", max_length=limits.SEARCH_CHARACTERS, description="Words of the title or the id."
    )
    offset: int = Field(0, ge=0, le=_DEEPEST_OFFSET, description="Skip this many: the next page.")


class ItemSearchQuery(SearchQuery):
    item: requests.QueryId | None = Field(None, description="Just this item.")


class UserSearchQuery(SearchQuery):
    user: requests.QueryId | None = Field(None, description="Just this user.")


class EntryJson(TypedDict):
    item: NotRequired[Id]
    user: NotRequired[Id]
    title: str | None
    ratings: int
    pairs: int
    hidden: NotRequired[bool]
    details: dict[str, Cell]


def add_routes(router: APIRouter, recommender: Recommender) -> None:
    # Searches that wait for an index to be built must not take up the threads of other routes.
    item_turns, user_turns = CapacityLimiter(1), CapacityLimiter(1)

    @router.get("/items", tags=["Catalogue"], summary="Search the items")
    async def find_items(query: Annotated[ItemSearchQuery, Query()]) -> list[EntryJson]:
        """Whole titles first, then whole words, their starts, and typos.

        Of equal matches, the one with most `pairs` (users who have had it) comes first.
        """
        if query.item is None:
            found = await _search(recommender.find_items, query, item_turns)
        else:
            found = [recommender.item_entry(query.item)]
        return [{"item": each.id, **_json(each), "hidden": each.hidden} for each in found]

    @router.get("/users", tags=["Catalogue"], summary="Search the users")
    async def find_users(query: Annotated[UserSearchQuery, Query()]) -> list[EntryJson]:
        """As for items. `pairs` counts the items that each has had."""
        if query.user is None:
            found = await _search(recommender.find_users, query, user_turns)
        else:
            found = [recommender.user_entry(query.user)]
        return [{"user": each.id, **_json(each)} for each in found]


async def _search(
    find: Callable[..., list[Entry]], query: SearchQuery, turns: CapacityLimiter
) -> list[Entry]:
    search = partial(find, query.q, query.n, query.offset, where=query.conditions())
    return await to_thread.run_sync(search, limiter=turns if query.q.strip() else None)


def _json(entry: Entry) -> EntryJson:
    return {
        "title": entry.title,
        "ratings": entry.ratings,
        "pairs": entry.pairs,
        "details": entry.details,
    }
