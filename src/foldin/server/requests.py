"""What requests may hold. Ids, ratings and times follow the library's own rules."""

from functools import partial
from typing import Annotated, Any

from fastapi import Body, HTTPException
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from foldin.data.ids import Id, Ids, clean_id
from foldin.data.values import clean_rating, clean_time
from foldin.errors import InputError, shown
from foldin.server import limits

UserId = Annotated[Id, PlainValidator(partial(clean_id, side="user"), int | str)]
ItemId = Annotated[Id, PlainValidator(partial(clean_id, side="item"), int | str)]
QueryId = Annotated[str, Field(examples=["1"], json_schema_extra={"minLength": 1})]
Value = Annotated[float, PlainValidator(clean_rating, float)]
Time = Annotated[float, PlainValidator(clean_time, float | str)]
Length = Annotated[int, Field(ge=0, le=limits.LIST_LENGTH, description="How many, at most.")]
Level = Annotated[float, Field(gt=0, lt=1)]
Items = Annotated[list[ItemId], Field(max_length=limits.BATCH)]


class StrictModel(BaseModel):
    # A misspelt "item" must not turn the deletion of a rating into that of a user.
    model_config = ConfigDict(extra="forbid")


class UserQuery(StrictModel):
    user: QueryId


class ItemQuery(StrictModel):
    item: QueryId


class DeletionQuery(StrictModel):
    user: QueryId | None = None
    item: QueryId | None = None


class PredictionQuery(ItemQuery, UserQuery):
    level: Level = Field(0.9, description="How often the interval holds the real rating.")


class ExplanationQuery(ItemQuery, UserQuery):
    n: Length = 5


class FilterQuery(StrictModel):
    n: Length = 10
    where: list[str] = Field(
        default_factory=list,
        description="A filter on details, such as genres=Comedy. Repeat a name for any of several.",
    )

    def conditions(self) -> dict[str, list[str]] | None:
        if not self.where:
            return None
        wanted: dict[str, list[str]] = {}
        for condition in self.where:
            name, equals, value = condition.partition("=")
            if not equals:
                raise InputError(f"A filter looks like genres=Comedy, not {shown(condition)}.")
            wanted.setdefault(name, []).append(value)
        return wanted


class ListQuery(FilterQuery):
    among: list[str] = Field(default_factory=list, description="Only these items. Repeatable.")
    exclude: list[str] = Field(default_factory=list, description="Not these items. Repeatable.")
    details: bool = Field(False, description="Add each item's details.")

    def filters(self, items: Ids) -> dict[str, Any]:
        lists = {"among": self.among, "exclude": self.exclude}
        return {name: items.listed(texts) for name, texts in lists.items() if texts} | {
            "where": self.conditions()
        }


class RecommendationQuery(ListQuery, UserQuery):
    include_rated: bool = False
    level: Level | None = Field(None, description="Add intervals, such as at 0.9.")
    reasons: int = Field(
        0, ge=0, le=limits.REASONS, description="Add this many of the ratings that led to each."
    )


class SimilarQuery(ListQuery):
    item: QueryId | None = None
    user: QueryId | None = Field(None, description="In place of an item, for similar users.")


class RatingBody(StrictModel):
    """Leave `rating` out for a click or a purchase."""

    user: UserId
    item: ItemId
    rating: Value | None = None
    timestamp: Time | None = Field(None, description="Epoch seconds, or ISO 8601.")


class VisitorRating(StrictModel):
    item: ItemId
    rating: Value | None = None


def _as_rows(given: object) -> object:
    if isinstance(given, dict):
        return [{"item": item, "rating": rating} for item, rating in given.items()]
    if isinstance(given, list):
        return [row if isinstance(row, dict) else {"item": row} for row in given]
    return given


class RecommendationBody(StrictModel):
    """A visitor's `ratings`; or a known `user`, for filters too long for a query."""

    ratings: Annotated[
        list[VisitorRating],
        Field(default_factory=list, max_length=limits.BATCH),
        BeforeValidator(_as_rows, dict[str, float] | list[VisitorRating] | list[int | str]),
    ]
    user: UserId | None = None
    n: Length = 10
    among: Items | None = None
    exclude: Items | None = None
    where: dict[str, Any] | None = Field(None, examples=[{"genres": "Comedy"}])
    include_rated: bool = False
    details: bool = False


class ScaleBody(StrictModel):
    low: Value
    high: Value


class ItemBody(BaseModel):
    """Every other field is a detail: text, a number, a list of labels, or null to clear it."""

    model_config = ConfigDict(extra="allow")
    item: ItemId


class UserBody(BaseModel):
    """Every other field is a detail, as for items."""

    model_config = ConfigDict(extra="allow")
    user: UserId


def _as_batch(given: object) -> object:
    if not isinstance(given, list):
        return [given]
    if len(given) > limits.BATCH:
        raise HTTPException(
            413,
            f"A batch holds at most {limits.BATCH:,} rows, not {len(given):,}: send it in parts.",
        )
    return given


Ratings = Annotated[
    list[RatingBody],
    BeforeValidator(_as_batch, RatingBody | list[RatingBody]),
    Body(examples=[{"user": "ann", "item": 318, "rating": 5}]),
]
ItemBatch = Annotated[
    list[ItemBody],
    BeforeValidator(_as_batch, ItemBody | list[ItemBody]),
    Body(examples=[{"item": 9001, "title": "Night Ferry", "genres": ["Drama", "Mystery"]}]),
]
UserBatch = Annotated[
    list[UserBody],
    BeforeValidator(_as_batch, UserBody | list[UserBody]),
    Body(examples=[{"user": "ann", "age": 34}]),
]
