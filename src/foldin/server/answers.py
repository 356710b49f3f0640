"""What responses hold."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12

from foldin.data.ids import Id
from foldin.data.tables import Cell


class Failure(TypedDict):
    detail: str


class Reason(TypedDict):
    item: Id
    rating: float | None
    contribution: float
    title: str | None


class Recommended(TypedDict):
    item: Id
    score: float
    rating: float | None
    source: Literal["personal", "popular"]
    title: str | None
    low: NotRequired[float]
    high: NotRequired[float]
    reasons: NotRequired[list[Reason]]
    details: NotRequired[dict[str, Cell]]


class Neighbour(TypedDict):
    item: NotRequired[Id]
    user: NotRequired[Id]
    score: float
    title: str | None
    details: NotRequired[dict[str, Cell]]


class Prediction(TypedDict):
    user: Id
    item: Id
    rating: float
    low: float
    high: float
    level: float


class StoredRating(TypedDict):
    user: Id
    item: Id
    rating: float | None
    timestamp: float | None
    title: str | None


class Entry(TypedDict):
    item: NotRequired[Id]
    user: NotRequired[Id]
    title: str | None
    ratings: int
    hidden: NotRequired[bool]
    details: dict[str, Cell]


class Accepted(TypedDict):
    accepted: int


class Deleted(TypedDict):
    deleted: int


class Visibility(TypedDict):
    item: Id
    hidden: bool


class Status(TypedDict):
    status: str


class Accuracy(TypedDict):
    predictions: int
    mae: float | None
    rmse: float | None
    recent_mae: float | None
    history: list[float]
