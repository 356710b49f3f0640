"""What every fit and every score of one run shares: the events, their details and the options."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np

from foldin import limits
from foldin.data.ids import id_key
from foldin.data.kinds import clean_weights
from foldin.data.liked import liked_from
from foldin.data.scale import check_table
from foldin.data.tables import DetailTable, EventTable, IdColumn
from foldin.data.values import clean_count, clean_number, clean_rating
from foldin.errors import InputError, shown
from foldin.evaluation.contender import Contender, event_rows
from foldin.evaluation.splitting import liked_rows, ratings_in, without_repeats
from foldin.io.tables import default_items, detail_table, rating_table
from foldin.io.tables.export import events_frame
from foldin.models import DEFAULT_MODEL, model_named
from foldin.models.protocol import Model
from foldin.numerics.arrays import Mask
from foldin.polars_pool import require_pool
from foldin.recommender import Recommender

_WARM_UP_EVENTS = 400  # enough to reach a model's compiled loops, and too few to take time


@dataclass(frozen=True)
class Experiment:
    table: EventTable
    items: DetailTable | None
    users: DetailTable | None
    options: dict[str, Any]  # for `Recommender`
    n: int
    liked: float | None  # the lowest rating that is liked; None where there are no ratings
    weights: Mapping[str, float]  # of the kinds of event

    @classmethod
    def of(
        cls,
        source: Any,
        *,
        items: Any = None,
        users: Any = None,
        n: int = 10,
        liked: float | None = None,
        **options: Any,
    ) -> Experiment:
        """From arguments as `Recommender` and its `fit` take them."""
        options = {name: value for name, value in options.items() if value is not None}
        scale = Recommender(**options).scale  # which also checks the options
        items = default_items(source) if items is None else items
        table = read(source, scale)
        scale = scale or _range(table)
        return cls(
            table,
            None if items is None else detail_table(items, "item"),
            None if users is None else detail_table(users, "user"),
            options,
            clean_length(n),
            clean_rating(liked) if liked is not None else liked_from(*scale) if scale else None,
            clean_weights(options.get("events", {})),
        )

    @property
    def seed(self) -> int:
        return int(self.options.get("seed", 0))

    def is_liked(self, table: EventTable) -> Mask:
        return liked_rows(table, self.liked, self.weights)

    def catalogue(self, table: EventTable) -> int:
        """How many items a model knows that has learned `table`."""
        described = [each.ids for each in (self.items, self.table.details) if each]
        return len(set(map(id_key, chain(table.items.distinct, *described))))

    def for_streaming(self) -> Experiment:
        """With the whole range declared: else a rating could be refused midway as a slip."""
        whole = _range(self.table)
        if whole is None or whole[0] == whole[1]:
            return self
        return replace(self, options={"scale": whole} | self.options)

    def fit(self, subject: Any, train: EventTable, lists: bool = True) -> Contender:
        """A new contender that has learned `train`. `subject` is left as it is."""
        if isinstance(subject, Model):
            subject = Recommender(subject, tune_lists=lists, **self.options)
        else:
            subject = deepcopy(subject)
        given: tuple[Any, ...] = replace(train, details=self.table.details), self.items, self.users
        if not isinstance(subject, Recommender):
            given = (events_frame(train),)
        started = perf_counter()
        subject.fit(*given)
        return Contender(subject, train, perf_counter() - started)

    def warm_up(self, subject: Any, lists: bool = True) -> None:
        """Run one of foldin's models on a few events, so that loading its code is not timed."""
        if isinstance(subject, Model):
            few = self.table.take(slice(_WARM_UP_EVENTS))
            contender, event = self.fit(subject, few, lists), next(event_rows(few))
            contender.learn(event)
            if lists:
                contender.recommend(event[0], self.n)
            if len(rated := ratings_in(few)):
                contender.predict(rated)


def read(source: Any, scale: tuple[float, float] | None = None) -> EventTable:
    require_pool()  # scoring queries frames, whatever the source is
    table = rating_table(source, known_scale=scale)
    if not len(table):
        raise InputError("There are no ratings or other events to evaluate on.")
    check_table(table, scale)
    users, items = _of_one_type(table.users), _of_one_type(table.items)
    return replace(without_repeats(replace(table, users=users, items=items)), details=table.details)


def as_subject(given: Any) -> Any:
    """One of foldin's models, or else any object with `fit` and `recommend`."""
    if given is None or isinstance(given, str):
        return model_named(DEFAULT_MODEL if given is None else given)
    if isinstance(given, Model):
        return given
    if not all(callable(getattr(given, name, None)) for name in ("fit", "recommend")):
        raise InputError(
            "The model must be one such as KMR(), or an object with fit and recommend, "
            f"not {shown(given)}."
        )
    return given() if isinstance(given, type) else given


def clean_length(n: object) -> int:
    if not (length := clean_count(n, "n", limits.LIST_LENGTH)):
        raise InputError("n must be at least 1: an empty list cannot be judged.")
    return length


def clean_share(share: object, what: str) -> float:
    number = clean_number(share, what, np.finfo(float).max)
    if not 0 < number < 1:
        raise InputError(f"The {what} must lie between 0 and 1, such as 0.2, not {number:g}.")
    return number


def _of_one_type(column: IdColumn) -> IdColumn:
    """So that an id looks the same in a frame as in a call."""
    mixed = len(set(map(type, column.distinct))) > 1
    return IdColumn(column.codes, list(map(str, column.distinct))) if mixed else column


def _range(table: EventTable) -> tuple[float, float] | None:
    values = ratings_in(table).values
    return None if values is None or not len(values) else (float(values.min()), float(values.max()))
