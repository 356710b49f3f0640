"""Requests for lists of items. The rules are text in a query, and the library's own in a body."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from foldin.data.filters import parse_boost, parse_max_per, parse_where
from foldin.errors import InputError
from foldin.recommender import Recommender
from foldin.server import limits
from foldin.server.requests import (
    ItemId,
    Items,
    Length,
    Level,
    Offset,
    QueryId,
    StrictModel,
    UserId,
    Value,
)

# Up to this many results, ids or values, a list takes about as long as changing threads would.
_SHORT = 100
_ID_LISTS = ("among", "exclude", "recent")
_PARSERS = {"where": parse_where, "max_per": parse_max_per, "boost": parse_boost}
_KEYWORDS = frozenset(
    [*_ID_LISTS, *_PARSERS, "n", "offset", "novelty", "diversity", "include_rated"]
)
_RERANKING = frozenset(["max_per", "novelty", "diversity"])

Share = Annotated[float, Field(ge=0, le=1)]


def _texts(description: str, most: int = limits.BATCH) -> Any:
    return Field(default_factory=list, max_length=most, description=f"{description} Repeatable.")


class ListOptions(StrictModel):
    n: Length = 10
    offset: Offset = 0
    novelty: Share = Field(0, description="From 0 to 1: prefer less known items.")
    diversity: Share = Field(0, description="From 0 to 1: prefer items unlike those above.")
    details: bool = Field(False, description="Add each item's details.")

    @model_validator(mode="after")
    def _is_not_too_deep(self) -> Self:
        if self.offset + self.n > limits.RERANKED and self.model_fields_set & _RERANKING:
            raise InputError(
                "With max_per, novelty or diversity, "
                f"offset and n may add up to {limits.RERANKED:,} at most."
            )
        return self

    def keywords(self, recommender: Recommender) -> dict[str, Any]:
        """What was given, as the library's lists take it."""
        given = ((name, getattr(self, name)) for name in self.model_fields_set & _KEYWORDS)
        return {name: value for name, value in given if value is not None and value is not False}

    def is_long(self) -> bool:
        size = self.n + self.offset
        for name in self.model_fields_set - {"user", "item", "n"}:
            size += _size(getattr(self, name))
        return size > _SHORT or "boost" in self.model_fields_set


def _size(value: object) -> int:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        return sum(map(_size, value))
    return 1 + value.count(",") if isinstance(value, str) else 1


class ListQuery(ListOptions):
    among: list[str] = _texts("Only these items.")
    exclude: list[str] = _texts("Not these items.")
    where: list[str] = _texts("A filter: genres=Comedy, or price<20.", limits.FILTER_VALUES)
    max_per: list[str] = _texts("A cap on each group: brand=2.", limits.GROUP_RULES)
    boost: list[str] = _texts("Multiplies some scores: brand=Acme:2.", limits.GROUP_RULES)

    def keywords(self, recommender: Recommender) -> dict[str, Any]:
        given = super().keywords(recommender)
        for name, texts in given.items():
            if name in _PARSERS:
                given[name] = _PARSERS[name](texts)
            elif name in _ID_LISTS:
                given[name] = recommender.parse_items(texts)
                if len(given[name]) > limits.BATCH:
                    raise InputError(f"'{name}' may list at most {limits.BATCH:,} items.")
        return given


def _few_values(where: object) -> object:
    if isinstance(where, Mapping):
        count = sum(len(each) if isinstance(each, list) else 1 for each in where.values())
        if max(count, len(where)) > limits.FILTER_VALUES:
            raise InputError(f"'where' may hold at most {limits.FILTER_VALUES:,} values.")
    return where


class ListBody(ListOptions):
    among: Items | None = None
    exclude: Items | None = None
    where: Annotated[dict[str, Any] | None, BeforeValidator(_few_values)] = Field(
        None, examples=[{"genres": "Comedy", "year": "<2000"}]
    )
    max_per: dict[str, Any] | None = Field(
        None, max_length=limits.GROUP_RULES, examples=[{"genres": 2}]
    )
    boost: dict[str, Any] | None = Field(
        None, max_length=limits.GROUP_RULES, examples=[{"genres=Drama": 2}]
    )


class PersonalOptions(ListOptions):
    again: bool = Field(
        False, description="Her own items, by how likely she is to take them again."
    )
    include_rated: bool = Field(False, description="Allow her own items among the others.")
    level: Level | None = Field(None, description="Add intervals, such as at 0.9.")
    reasons: int = Field(
        0, ge=0, le=limits.REASONS, description="Add this many of her events that led to each."
    )


class RecommendationQuery(PersonalOptions, ListQuery):
    user: QueryId
    recent: list[str] = _texts("As if these items, such as her cart, were her latest.")


class VisitorRating(StrictModel):
    item: ItemId
    rating: Value | None = None


def _as_rows(given: object) -> object:
    if isinstance(given, dict):
        return [{"item": item, "rating": rating} for item, rating in given.items()]
    if isinstance(given, list):
        return [row if isinstance(row, dict) else {"item": row} for row in given]
    return given


class RecommendationBody(PersonalOptions, ListBody):
    """A visitor's `ratings`, or a known `user`."""

    ratings: Annotated[
        list[VisitorRating],
        Field(default_factory=list, max_length=limits.BATCH),
        BeforeValidator(_as_rows, dict[str, float] | list[VisitorRating] | list[int | str]),
    ]
    user: UserId | None = None
    recent: Items | None = None


class SimilarQuery(ListQuery):
    item: QueryId | None = None
    user: QueryId | None = Field(None, description="In place of an item, for similar users.")


class SimilarBody(ListBody):
    items: Items
