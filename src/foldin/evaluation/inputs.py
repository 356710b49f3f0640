"""What the tools are given: ratings, models, and what every fit of one run shares."""

from dataclasses import dataclass
from typing import Any

from foldin.data.dataset import Contents, checked_scale
from foldin.data.scale import Scale, clean_scale
from foldin.data.tables import DetailTable, EventTable
from foldin.data.values import clean_number
from foldin.errors import InputError
from foldin.evaluation.predictor import Predictor
from foldin.evaluation.splitting import without_repeats
from foldin.io.tables import detail_table, rating_table
from foldin.io.tables.datasets import default_items
from foldin.models.protocol import Model
from foldin.recommender import Recommender
from foldin.recommender.arguments import clean_seed, clean_threads, list_length

WARM_UP_RATINGS = 400
"""A run this small comes before any timed one, so that loading compiled code is not timed."""


@dataclass(frozen=True)
class Setup:
    items: DetailTable | None = None
    users: DetailTable | None = None
    scale: tuple[float, float] | None = None
    seed: int = 0
    threads: int | None = None

    @classmethod
    def of(
        cls, ratings: Any, items: Any, users: Any, scale: Any, seed: int, threads: int | None
    ) -> "Setup":
        """From arguments as `Recommender` and its `fit` take them."""
        items = default_items(ratings) if items is None else items
        return cls(
            None if items is None else detail_table(items, "item"),
            None if users is None else detail_table(users, "user"),
            clean_scale(scale),
            clean_seed(seed),
            clean_threads(threads),
        )

    def read(self, ratings: Any) -> EventTable:
        table = rating_table(ratings)
        if not len(table):
            raise InputError("There are no ratings to evaluate on.")
        checked_scale(table, self._declared, ratings_held=0)
        return without_repeats(table)

    def contents(self, train: EventTable) -> Contents:
        return Contents(train, self.items, self.users, [], self._declared)

    def predictor(self, model: Model, train: EventTable) -> Predictor:
        return Predictor.fit(model, self.contents(train), self.seed, self.threads)

    def recommender(self, model: Model, train: EventTable) -> Recommender:
        recommender = Recommender(model, scale=self.scale, seed=self.seed, threads=self.threads)
        return recommender.fit(train, self.items, self.users)

    @property
    def _declared(self) -> Scale:
        return Scale(*self.scale, declared=True) if self.scale else Scale()


def clean_length(n: object) -> int:
    if not (length := list_length(n)):
        raise InputError("n must be at least 1: an empty list cannot be judged.")
    return length


def clean_share(share: object, what: str) -> float:
    number = clean_number(share, what, 1e300)
    if not 0 < number < 1:
        raise InputError(f"The {what} must lie between 0 and 1, such as 0.2, not {number:g}.")
    return number
