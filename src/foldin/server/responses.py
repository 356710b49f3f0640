"""What responses hold."""

from typing import Literal, NotRequired, TypedDict

from foldin.data.ids import Id
from foldin.data.tables import Cell


class FailureJson(TypedDict):
    detail: str


class ReasonJson(TypedDict):
    item: Id
    rating: float | None
    contribution: float
    title: str | None
    event: str


class RecommendationJson(TypedDict):
    item: Id
    score: float
    rating: float | None
    source: Literal["personal", "popular"]
    title: str | None
    low: NotRequired[float]
    high: NotRequired[float]
    reasons: NotRequired[list[ReasonJson]]
    details: NotRequired[dict[str, Cell]]


class SimilarJson(TypedDict):
    item: NotRequired[Id]
    user: NotRequired[Id]
    score: float
    title: str | None
    details: NotRequired[dict[str, Cell]]


class SimilarListJson(TypedDict):
    item: Id
    similar: list[SimilarJson]


class VectorJson(TypedDict):
    item: NotRequired[Id]
    user: NotRequired[Id]
    vector: list[float]


class EventJson(TypedDict):
    user: Id
    item: Id
    event: str
    value: float
    timestamp: float | None
    title: str | None


class KindJson(TypedDict):
    weight: float | None
    count: int


class MergedJson(TypedDict):
    user: Id


class PredictionJson(TypedDict):
    user: Id
    item: Id
    rating: float
    low: float
    high: float
    level: float


class RatingJson(TypedDict):
    user: Id
    item: Id
    rating: float | None
    timestamp: float | None
    title: str | None


class AcceptedJson(TypedDict):
    accepted: int


class DeletedJson(TypedDict):
    deleted: int


class VisibilityJson(TypedDict):
    item: Id
    hidden: bool


class StatusJson(TypedDict):
    status: str


class AccuracyJson(TypedDict):
    predictions: int
    mae: float | None
    rmse: float | None
    recent_mae: float | None
    history: list[float]
    lists: int
    hit_rate: float | None
    recent_hit_rate: float | None
    hit_history: list[float]
