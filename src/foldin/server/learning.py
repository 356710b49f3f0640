"""The events of requests that waited together: the model is judged on them, then learns them."""

import math
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from time import monotonic, thread_time
from typing import NamedTuple

import numpy as np

from foldin.data.ids import Id, id_key
from foldin.data.liked import is_liked, liked_from
from foldin.data.tables import EventTable, IdColumn
from foldin.errors import InputError, ModelFileError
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
    """What became of a group of requests, and what the metrics take in."""

    failures: list[Exception | None] = field(default_factory=list)  # for each request
    ratings_learned: int = 0
    events_recorded: int = 0
    errors: list[float] = field(default_factory=list)
    hits: list[float] = field(default_factory=list)


class _Before(NamedTuple):
    """What the model held and expected before a row of POST /ratings, or a rating."""

    row: RatingBody | EventBody
    is_new: bool
    held: float | None = None
    predicted: float | None = None


_Pairs = dict[tuple[Id, Id, bool], _Before]  # a pair counts once, by its last row


class Learner:
    """For one thread."""

    def __init__(self, recommender: Recommender) -> None:
        self._recommender = recommender
        self._free_at = -math.inf  # when the time spent on lists will have been earned

    def learn(self, requests: Sequence[Rows]) -> Outcome:
        """With one sync, and each request whole or not at all. If the storage fails, all do."""
        recommender, outcome = self._recommender, Outcome()
        learned: _Pairs = {}
        with recommender.group_commit() if len(requests) > 1 else nullcontext():
            # All the reads come first: one between the writes would hold other threads' reads back.
            with recommender.consistent():
                rates = recommender.has_ratings
                judged = [(self._pairs(rows, rates), self._hits(rows)) for rows in requests]
            for rows, (pairs, hits) in zip(requests, judged, strict=True):
                try:
                    self._store(rows)
                except ModelFileError:
                    raise
                except Exception as error:
                    outcome.failures.append(error)
                    continue
                outcome.failures.append(None)
                outcome.events_recorded += len(rows) if isinstance(rows[0], EventBody) else 0
                outcome.hits += hits
                learned |= pairs
        for row, is_new, held, predicted in learned.values():
            if predicted is not None:
                outcome.errors.append(abs(predicted - row.number))
            outcome.ratings_learned += is_new or self._has_changed(row, held)
        return outcome

    def _pairs(self, rows: Rows, rates: bool) -> _Pairs:
        recommender = self._recommender
        pairs: _Pairs = {}
        for row in rows:
            user, item, is_rating = row.user, row.item, row.is_rating
            if not is_rating:
                if isinstance(row, EventBody):
                    continue
                before = _Before(row, not recommender.knows(user, item))
            elif (held := recommender.rating(user, item)) is not None:
                before = _Before(row, False, held)  # a pair that it has seen is no test
            else:
                before = _Before(
                    row, True, None, recommender.predict(user, item) if rates else None
                )
            pairs[id_key(user), id_key(item), is_rating] = before
        return pairs

    def _has_changed(self, row: RatingBody | EventBody, held: float | None) -> bool:
        if held is None or held == row.number:
            return False
        if row.timestamp is not None:  # a later one may have won
            with suppress(ModelFileError):  # the events are stored, and must be acknowledged
                return self._recommender.rating(row.user, row.item) != held
        return True

    def _store(self, rows: Rows) -> None:
        recommender, first = self._recommender, rows[0]
        if isinstance(first, RatingBody) and not first.is_rating and recommender.has_ratings:
            raise InputError(
                "This model holds ratings, so the rating is missing. "
                "For a click or a purchase, use POST /events."
            )
        if len(rows) > 1:
            learn = recommender.update if isinstance(first, RatingBody) else recommender.record_many
            learn(_table(rows))
        elif isinstance(first, RatingBody):
            recommender.rate(first.user, first.item, first.rating, first.timestamp)
        else:
            recommender.record(first.user, first.item, first.event, first.number, first.timestamp)

    def _hits(self, rows: Rows) -> list[float]:
        """Whether each user's first event here was in her list, if she liked a new item."""
        if monotonic() < self._free_at:
            return []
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


def _table(rows: Rows) -> EventTable:
    clicks = isinstance(rows[0], RatingBody) and not rows[0].is_rating
    return EventTable(
        IdColumn.of(row.user for row in rows),
        IdColumn.of(row.item for row in rows),
        None if clicks else np.array([row.number for row in rows]),
        np.array([math.nan if row.timestamp is None else row.timestamp for row in rows]),
        kinds=IdColumn.of(row.event for row in rows) if isinstance(rows[0], EventBody) else None,
    )
