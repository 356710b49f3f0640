"""What requests may hold. Ids, ratings and times follow the library's own rules."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self

from fastapi import Body, HTTPException
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)

from foldin.data.filters import parse_where
from foldin.data.ids import Id, clean_id, id_key
from foldin.data.kinds import CLICK, RATING, clean_kind, clean_weights
from foldin.data.values import clean_amount, clean_rating, clean_time
from foldin.errors import InputError, shown
from foldin.server import limits

UserId = Annotated[Id, PlainValidator(partial(clean_id, side="user"), int | str)]
ItemId = Annotated[Id, PlainValidator(partial(clean_id, side="item"), int | str)]
QueryId = Annotated[str, Field(examples=["1"], json_schema_extra={"minLength": 1})]
Value = Annotated[float, PlainValidator(clean_rating, float)]
Time = Annotated[float, PlainValidator(clean_time, float | str)]
Length = Annotated[int, Field(ge=0, le=limits.LIST_LENGTH, description="How many, at most.")]
Offset = Annotated[int, Field(ge=0, le=limits.OFFSET, description="How many to skip.")]
Kind = Annotated[str, PlainValidator(clean_kind, str)]
Amount = Annotated[float, PlainValidator(clean_amount, float)]
Weights = Annotated[dict[str, Any], PlainValidator(clean_weights, dict[str, float])]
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


class EventDeletionQuery(StrictModel):
    user: list[QueryId] = Field(
        default_factory=list, max_length=limits.BATCH, description="Repeatable, to erase many."
    )
    item: QueryId | None = None
    event: Kind | None = Field(None, description="Only this kind.")
    timestamp: Time | None = Field(None, description="Only at this time.")
    before: Time | None = Field(None, description="Only older than this.")


class HistoryQuery(UserQuery):
    item: QueryId | None = Field(None, description="Only those with this item.")
    n: int | None = Field(None, ge=0, description="How many, at most. All, by default.")
    offset: int = Field(0, ge=0, description="How many to skip.")

    def chosen(self, rows: list[Any]) -> list[Any]:
        if self.item is not None:
            wanted = id_key(clean_id(self.item, "item"))
            rows = [row for row in rows if id_key(row["item"]) == wanted]
        return rows[self.offset :][: self.n]


class AudienceQuery(ItemQuery):
    n: Length = 10
    offset: Offset = 0
    include_rated: bool = Field(False, description="Allow users who have had the item.")


class VectorQuery(StrictModel):
    of: Literal["items", "users"] = "items"
    n: int = Field(limits.LIST_LENGTH, ge=0, le=limits.BATCH, description="How many, at most.")
    offset: int = Field(0, ge=0, description="How many to skip.")


class PredictionQuery(ItemQuery, UserQuery):
    level: Level = Field(0.9, description="How often the interval holds the real rating.")


class ExplanationQuery(ItemQuery, UserQuery):
    n: Length = 5


class FilterQuery(StrictModel):
    n: Length = 10
    where: list[str] = Field(
        default_factory=list,
        max_length=limits.FILTER_VALUES,
        description="A filter: genres=Comedy, or price<20. Repeatable.",
    )

    def conditions(self) -> Mapping[str, object] | None:
        return parse_where(self.where) if self.where else None


class RatingBody(StrictModel):
    """Leave `rating` out for a click, on a model with no ratings."""

    user: UserId
    item: ItemId
    rating: Value | None = None
    timestamp: Time | None = Field(None, description="Epoch seconds, or ISO 8601.")

    @property
    def is_rating(self) -> bool:
        return self.rating is not None

    @property
    def event(self) -> str:
        return CLICK if self.rating is None else RATING

    @property
    def number(self) -> float:
        return 1.0 if self.rating is None else self.rating


class EventBody(StrictModel):
    user: UserId
    item: ItemId
    event: Kind = Field(CLICK, description="Its kind: view, cart, purchase, rating, or your own.")
    amount: Amount | None = Field(
        None,
        validation_alias=AliasChoices("amount", "value"),
        description="1 by default, and negative for a return. It may be named `value`.",
    )
    timestamp: Time | None = Field(None, description="Epoch seconds, or ISO 8601.")

    @model_validator(mode="after")
    def _rating_has_a_value(self) -> Self:
        if self.amount is None and self.is_rating:
            raise InputError("An event of the kind 'rating' needs a value.")
        return self

    @property
    def is_rating(self) -> bool:
        return self.event == RATING

    @property
    def number(self) -> float:
        return 1.0 if self.amount is None else self.amount


class MergeBody(StrictModel):
    visitor: UserId = Field(examples=["guest-1"])
    into: UserId = Field(examples=["ann"])


class ScaleBody(StrictModel):
    low: Value
    high: Value


class DetailsBody(BaseModel):
    model_config = ConfigDict(extra="allow")

    @model_validator(mode="after")
    def _details_are_flat(self) -> Self:
        for name, cell in (self.model_extra or {}).items():
            parts = cell if isinstance(cell, list) else [cell]
            if any(isinstance(part, dict | list) for part in parts):
                raise InputError(
                    f"The detail {shown(name)} is nested. Give text, a number or a list of "
                    "labels, and each part of an object as a detail of its own."
                )
        return self


class ItemBody(DetailsBody):
    """Every other field is a detail: text, a number, a list of labels, or null to clear it."""

    item: ItemId


class UserBody(DetailsBody):
    """Every other field is a detail, as for items."""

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


EventBatch = Annotated[
    list[EventBody],
    BeforeValidator(_as_batch, EventBody | list[EventBody]),
    Body(examples=[{"user": "ann", "item": 318, "event": "purchase", "amount": 2}]),
]
RatingBatch = Annotated[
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
