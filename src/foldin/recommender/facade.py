"""`Recommender`: making one, and changing it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from foldin import limits, progress
from foldin.data.changes import NOW, Event, Forget, Hide, Merge, Rescale, Reweigh, Update
from foldin.data.dataset import Contents, Dataset, item_details
from foldin.data.ids import Id, clean_id
from foldin.data.kinds import CLICK, RATING, clean_kind, clean_weights, kind_key
from foldin.data.scale import check_table, clean_scale
from foldin.data.values import (
    LATEST_TIME,
    as_seconds,
    clean_amount,
    clean_rating,
    clean_time,
    latest_time,
)
from foldin.engine import Config, Engine
from foldin.engine.writer import Writer
from foldin.errors import InputError
from foldin.io.tables import default_items, detail_table, rating_table
from foldin.models.protocol import Model
from foldin.numerics.threads import Workers
from foldin.recommender.arguments import as_model, clean_seed, clean_threads, id_values
from foldin.recommender.catalogue import Inventory
from foldin.recommender.lists import Shelves
from foldin.recommender.neighbours import Neighbourhoods
from foldin.recommender.persistence import Persistence
from foldin.recommender.predictions import Predictions
from foldin.recommender.searching import Searching

_NOT_GIVEN: Any = sentinel("NOT_GIVEN")
_ONE: Any = sentinel("ONE")  # an amount that was left out
_NUMBERS, _LARGEST = (float, int), limits.RATING_SIZE
_SURELY_IN_TIME = latest_time()  # no earlier time needs a look at the clock


class Recommender(Predictions, Shelves, Neighbourhoods, Inventory, Searching, Persistence):
    """Learns each rating and event at once, and recommends. Safe to call from many threads.

    `model` is a model such as `KMR()`, or its name; the default is `BayesianSVD()`.
    `scale` is (lowest, highest), and is enforced; without it, the ratings' range is used.
    `events` chooses what kinds of event say about taste, such as {"wishlist": 2}.
    `tune_lists=False` skips the trial that suits lists to the data: for a quicker fit where only
    predicted ratings matter.

    >>> rec = Recommender().fit([("ann", "tea", 5), ("bo", "tea", 4), ("bo", "jam", 5)])
    >>> [each.item for each in rec.recommend("ann")]
    ['jam']
    """

    def __init__(
        self,
        model: Model | str | None = None,
        *,
        scale: tuple[float, float] | None = None,
        events: Mapping[str, float] | None = None,
        seed: int = 0,
        threads: int | None = None,
        auto_refresh: bool = True,
        tune_lists: bool = True,
    ) -> None:
        config = Config(
            as_model(model), clean_seed(seed), bool(auto_refresh), tune_lists=bool(tune_lists)
        )
        weights = clean_weights({} if events is None else events)
        empty = Contents(scale=clean_scale(scale), weights=weights)
        self._writer = Writer(Engine(config, Dataset.of(empty), Workers(clean_threads(threads))))

    @property
    def scale(self) -> tuple[float, float] | None:
        """The declared scale, or else the range of the ratings. Assign to it to declare one."""
        with self._writer.reading() as engine:
            scale = engine.data.scale
        return (scale.low, scale.high) if scale.known else None

    @scale.setter
    def scale(self, scale: tuple[float, float] | None) -> None:
        self._writer.apply(Rescale(clean_scale(scale)))

    def fit(
        self, ratings: Any, items: Any = None, users: Any = None, *, overwrite: bool = False
    ) -> Self:
        """Learn from scratch, dropping all that was known.

        Each argument is a path, a pandas, Polars or Arrow table, or rows (tuples or dicts).
        `ratings` may also be a SciPy sparse matrix, or the name of a public data set.
        A model from `open` drops the ratings in its file only with `overwrite`.
        """
        if ratings is None:
            raise InputError("fit needs ratings: a path, a table or rows.")
        with self._writer.reading() as engine:
            scale, weights = engine.data.declared, engine.data.kinds.chosen
        read = _read(ratings, default_items(ratings) if items is None else items, users, scale)
        assert read.events is not None
        check_table(read.events, scale)
        described = item_details(read.events, read.items)
        data = Dataset.of(Contents(read.events, described, read.users, [], scale, weights))
        del read, ratings  # the store has its own copy, and the fit needs the memory
        self._writer.fit(data, overwrite)
        return self

    def update(
        self,
        ratings: Any = None,
        items: Any = None,
        users: Any = None,
        *,
        scale: tuple[float, float] | None = None,
    ) -> Self:
        """Add to what is known: all of the batch, or none of it. Takes what `fit` takes.

        `scale` declares a new scale as part of the same change.
        """
        declared = clean_scale(scale)
        read = _read(ratings, items, users, declared or self.scale)
        self._writer.apply(replace(read, scale=declared))
        return self

    def rate(self, user: Id, item: Id, rating: float | None = None, timestamp: Any = None) -> None:
        """Learn one rating, which replaces the pair's earlier one; or, with no rating, a click."""
        if rating is not None:
            small = type(rating) in _NUMBERS and -_LARGEST <= rating <= _LARGEST
            value = float(rating) if small else clean_rating(rating)
            self._writer.apply(_event(user, item, RATING, value, timestamp, math.nan))
            return
        with self._writer.reading() as engine:
            if len(engine.data.store):
                raise InputError(
                    "This model holds ratings, so a rating is needed beside the user and the item. "
                    "For a click or a purchase, use `record`."
                )
        self._writer.apply(_event(user, item, CLICK, 1.0, timestamp, math.nan))

    def record(
        self, user: Id, item: Id, event: str = CLICK, amount: float = _ONE, timestamp: Any = None
    ) -> None:
        """Learn one event, of the `amount` 1 unless given. With no time it is stamped now.

        The same user, item, kind and time again only replace the amount.
        """
        kind = event if type(event) is str else clean_kind(event)
        if amount is _ONE:
            if kind_key(kind) == RATING:
                raise InputError("A rating needs its value: use `rate`, or give it as the amount.")
            amount = 1
        small = type(amount) in _NUMBERS and -_LARGEST <= amount <= _LARGEST
        value = float(amount) if small else clean_amount(amount)
        self._writer.apply(_event(user, item, kind, value, timestamp, NOW))

    def record_many(self, events: Any) -> None:
        """`record` for each row of a table, as one change."""
        table = rating_table(events, known_scale=self.scale)
        times = np.full(len(table), NOW) if table.times is None else table.times
        self._writer.apply(Update(replace(table, times=np.where(np.isnan(times), NOW, times))))

    def weigh(self, events: Mapping[str, float], *, wait: bool = True) -> None:
        """Choose the weights of some kinds of event. They count at once, and a refresh follows."""
        self._writer.apply(Reweigh(clean_weights(events)))
        self.refresh(wait=wait)

    def forget(
        self,
        user: Id = _NOT_GIVEN,
        item: Id = _NOT_GIVEN,
        *,
        users: Iterable[Any] = _NOT_GIVEN,
        before: Any = _NOT_GIVEN,
        event: str | None = None,
        timestamp: Any = None,
    ) -> int:
        """Erase a user, many `users` or an item. Returns how many events went.

        With more conditions, only the events that meet them all go: those of a user and an item,
        those `before` a time, those of one kind of `event`, or those at one `timestamp`.
        """
        if all(each is _NOT_GIVEN for each in (user, item, users, before)):
            raise InputError("Say what to forget: a user, many users, an item, or a time before.")
        if user is not _NOT_GIVEN:
            users = [user] if users is _NOT_GIVEN else [user, *id_values(users)]
        return self._writer.apply(
            Forget(
                None
                if users is _NOT_GIVEN
                else tuple(clean_id(u, "user") for u in id_values(users)),
                None if item is _NOT_GIVEN else clean_id(item, "item"),
                None if event is None else clean_kind(event),
                _period(before, timestamp),
            )
        )

    def merge_users(self, visitor: Id, into: Id) -> int:
        """A guest logs in: her events go to the account, and her id is erased. Returns how many.

        The later rating wins, equal events are kept once, and the account's details win.
        """
        return self._writer.apply(Merge(clean_id(visitor, "user"), clean_id(into, "user")))

    def hide(self, item: Id) -> None:
        """Keep an item out of every list. Its events stay."""
        self._writer.apply(Hide(clean_id(item, "item")))

    def unhide(self, item: Id) -> None:
        self._writer.apply(Hide(clean_id(item, "item"), hidden=False))

    def refresh(self, *, wait: bool = True) -> Self:
        """Fit again from the stored ratings. This is automatic unless `auto_refresh` is off.

        With `wait=False` it runs on another thread, unless one is running already.
        """
        if wait:
            self._writer.refresh()
        else:
            self._writer.start_refresh()
        return self

    def __repr__(self) -> str:
        info = self.info()
        held = "events" if info["kinds"] else "ratings"
        counts = ", ".join(f"{info[name]:,} {name}" for name in (held, "users", "items"))
        return f"<Recommender {info['model']}: {counts}>"


def _read(ratings: Any, items: Any, users: Any, scale: tuple[float, float] | None) -> Update:
    progress.report("Reading")
    return Update(
        None if ratings is None else rating_table(ratings, known_scale=scale),
        None if items is None else detail_table(items, "item"),
        None if users is None else detail_table(users, "user"),
    )


def _event(user: Id, item: Id, kind: str, value: float, timestamp: Any, untimed: float) -> Event:
    # The checks that common types need are inline: each call here is a tenth of a write's cost.
    if type(user) is not int and type(user) is not str:
        user = clean_id(user, "user")
    if type(item) is not int and type(item) is not str:
        item = clean_id(item, "item")
    if timestamp is None:
        time = untimed
    elif type(timestamp) in _NUMBERS and 0 <= timestamp < _SURELY_IN_TIME:
        time = float(timestamp)
    elif math.isnan(time := clean_time(timestamp)):
        time = untimed
    return tuple.__new__(Event, (user, item, kind, value, time))


def _period(before: Any, timestamp: Any) -> tuple[float, float] | None:
    if before is _NOT_GIVEN and timestamp is None:
        return None
    start, end = -LATEST_TIME, LATEST_TIME
    if timestamp is not None:
        start = as_seconds(timestamp)
        end = math.nextafter(start, math.inf)
    if before is not _NOT_GIVEN:
        end = min(as_seconds(before), end)
    if math.isnan(start + end):
        raise InputError("Forgetting by time needs a time: epoch seconds, ISO 8601 or a datetime.")
    return start, end
