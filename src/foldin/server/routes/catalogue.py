"""Items and users: describing them, and hiding items."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel

from foldin.data.ids import Id, id_key
from foldin.data.tables import Cell, DetailTable
from foldin.errors import InputError
from foldin.io.tables import ReadOptions, detail_table
from foldin.recommender import Recommender
from foldin.server import limits, requests, responses
from foldin.server.commits import Commits


def add_routes(router: APIRouter, recommender: Recommender, commits: Commits) -> None:
    @router.put("/items", tags=["Catalogue"], summary="Add or describe items")
    async def put_items(body: requests.ItemBatch) -> responses.AcceptedJson:
        """One or a list, all or nothing. Details that are left out stay as they are."""
        if any("hidden" in (row.model_extra or ()) for row in body):
            raise InputError("'hidden' is not a detail: use PUT or DELETE /hidden?item=.")
        return await commits.run(lambda: describe("item", body))

    @router.put("/hidden", tags=["Catalogue"], summary="Hide an item")
    async def hide(query: Annotated[requests.ItemQuery, Query()]) -> responses.VisibilityJson:
        """It stays out of every list, and keeps its events."""
        return await commits.run(lambda: set_hidden(query.item, True))

    @router.delete("/hidden", tags=["Catalogue"], summary="Show a hidden item again")
    async def unhide(query: Annotated[requests.ItemQuery, Query()]) -> responses.VisibilityJson:
        return await commits.run(lambda: set_hidden(query.item, False))

    @router.put("/users", tags=["Catalogue"], summary="Add or describe users")
    async def put_users(body: requests.UserBatch) -> responses.AcceptedJson:
        """As for items."""
        return await commits.run(lambda: describe("user", body))

    def describe(
        kind: Literal["user", "item"], batch: Sequence[BaseModel]
    ) -> responses.AcceptedJson:
        if changes := _cells_by_id(kind, batch):
            names = dict.fromkeys(name for cells in changes.values() for name in cells)
            # A table has a cell for each name in every row, and an empty one clears a detail. So
            # the others are filled in, under the lock that keeps other processes from writing.
            with recommender.group_commit():
                rows = [stored_details(kind, each) | new for each, new in changes.items()]
                table = DetailTable([*changes], {n: [row.get(n) for row in rows] for n in names})
                if kind == "item":
                    recommender.update(items=table)
                else:
                    recommender.update(users=table)
        return {"accepted": len(batch)}

    def stored_details(kind: Literal["user", "item"], wanted: Id) -> dict[str, Cell]:
        if kind == "user":
            return recommender.user_details(wanted)
        return recommender.details(wanted) if recommender.knows(item=wanted) else {}

    def set_hidden(item: str, hidden: bool) -> responses.VisibilityJson:
        known = recommender.parse_item(item)
        (recommender.hide if hidden else recommender.unhide)(known)
        return {"item": known, "hidden": hidden}


def _cells_by_id(
    kind: Literal["user", "item"], batch: Sequence[BaseModel]
) -> dict[Id, dict[str, Cell]]:
    """Just the details that each row names, read as the library reads a table."""
    merged: dict[Id, dict[str, Any]] = {}
    for row in batch:
        given = getattr(row, kind)
        merged.setdefault(id_key(given), {kind: given}).update(row.model_extra or {})
    if len({name for fields in merged.values() for name in fields} - {kind}) > limits.DETAILS:
        raise InputError(f"A batch may name at most {limits.DETAILS} different details.")
    alike: dict[frozenset[str], list[dict[str, Any]]] = {}
    for fields in merged.values():
        alike.setdefault(frozenset(fields), []).append(fields)
    tables = [detail_table(rows, kind, ReadOptions(id=kind)) for rows in alike.values()]
    return {
        each: {name: cells[row] for name, cells in table.columns.items()}
        for table in tables
        for row, each in enumerate(table.ids)
    }
