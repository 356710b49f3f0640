"""One request's events: the model is judged on them, and then learns them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from time import monotonic, thread_time

import numpy as np

from foldin.data.ids import id_key
from foldin.data.liked import is_liked, liked_from
from foldin.data.tables import EventTable, IdColumn
from foldin.errors import InputError
from foldin.recommender import Recommender
from foldin.server.requests import EventBody, RatingBody

Rows = Sequence[RatingBody | EventBody]  # all of one type

TOP = 10  # the length of the list that a hit must be in
# A list costs more than learning an event does. Lists get this share of the time, and can save
# up some, so a quiet service judges every event and a busy one a sample.
_LIST_SHARE = 0.01
_SAVED_SECONDS = 0.02


@dataclass
class Outcome:
    """What the metrics take in, once the events are stored."""

    ratings_learned: int = 0
    events_recorded: int = 0
    errors: list[float] = field(default_factory=list)
    hits: list[float] = field(default_factory=list)


class Learner:
    """For one thread."""

    def __init__(self, recommender: Recommender) -> None:
        self._recommender = recommender
        self._free_at = -math.inf  # when the time spent on lists will have been earned

    def learn(self, rows: Rows, outcome: Outcome) -> None:
        """All of the rows or none. `outcome` is added to only if they are learned."""
        if not rows:
            return
        recommender, only_ratings = self._recommender, isinstance(rows[0], RatingBody)
        if only_ratings and not rows[0].is_rating and recommender.has_ratings:
            raise InputError(
                "This model holds ratings, so the rating is missing. "
                "For a click or a purchase, use POST /events."
            )
        hits = self._hits(rows) if monotonic() > self._free_at else []
        new, errors, rated_before = 0, [], []
        for row in _last_of_each_pair(rows):
            user, item = row.user, row.item
            if not row.is_rating:
                new += only_ratings and not recommender.knows(user, item)
            elif (held := recommender.rating(user, item)) is not None:
                rated_before.append((user, item, held))  # a pair that it has seen is no test
            else:
                new += 1
                if recommender.has_ratings:
                    errors.append(abs(recommender.predict(user, item) - row.number))

        self._store(rows)

        for user, item, held in rated_before:
            new += recommender.rating(user, item) != held  # a later timestamp may have won
        outcome.ratings_learned += new
        outcome.events_recorded += 0 if only_ratings else len(rows)
        outcome.errors += errors
        outcome.hits += hits

    def _store(self, rows: Rows) -> None:
        recommender, first = self._recommender, rows[0]
        if len(rows) > 1:
            learn = recommender.update if isinstance(first, RatingBody) else recommender.record_many
            learn(_table(rows))
        elif isinstance(first, RatingBody):
            recommender.rate(first.user, first.item, first.rating, first.timestamp)
        else:
            recommender.record(first.user, first.item, first.event, first.number, first.timestamp)

    def _hits(self, rows: Rows) -> list[float]:
        """Whether each user's first event here was in her list, if she liked a new item."""
        recommender, hits = self._recommender, []
        firsts = {id_key(row.user): row for row in rows[::-1]}
        for row in firsts.values():
            now, started = monotonic(), thread_time()
            if now < self._free_at:
                break
            if self._is_liked(row) and not recommender.knows(user=row.user, item=row.item):
                listed = {id_key(each.item) for each in recommender.recommend(row.user, TOP)}
                if listed:
                    hits.append(float(id_key(row.item) in listed))
            spent = min(thread_time() - started, _SAVED_SECONDS)  # compiling is no reason to stop
            earliest = now - _SAVED_SECONDS / _LIST_SHARE
            self._free_at = max(self._free_at, earliest) + spent / _LIST_SHARE
        return hits

    def _is_liked(self, row: RatingBody | EventBody) -> bool:
        scale = self._recommender.scale
        weight = 0.0 if row.is_rating else self._recommender.weight(row.event)
        columns = np.array([row.number]), np.array([row.is_rating]), np.array([weight])
        return bool(is_liked(*columns, liked_from(*scale) if scale else math.inf)[0])


def _last_of_each_pair(rows: Rows) -> Iterable[RatingBody | EventBody]:
    if len(rows) == 1:
        return rows
    return {(id_key(row.user), id_key(row.item), row.is_rating): row for row in rows}.values()


def _table(rows: Rows) -> EventTable:
    clicks = isinstance(rows[0], RatingBody) and not rows[0].is_rating
    return EventTable(
        IdColumn.of(row.user for row in rows),
        IdColumn.of(row.item for row in rows),
        None if clicks else np.array([row.number for row in rows]),
        np.array([math.nan if row.timestamp is None else row.timestamp for row in rows]),
        kinds=IdColumn.of(row.event for row in rows) if isinstance(rows[0], EventBody) else None,
    )
