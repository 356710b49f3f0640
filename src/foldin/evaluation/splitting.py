"""Tables of events, cut into a part to learn from and a part to test on."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldin.data.groups import pair_keys
from foldin.data.ids import Ids, id_key
from foldin.data.kinds import CLICK, RATING, Kinds
from foldin.data.liked import is_liked
from foldin.data.splits import latest, time_order, user_folds
from foldin.data.tables import EventTable, IdColumn
from foldin.errors import InputError
from foldin.numerics.arrays import I32, I64, Mask


class Split(NamedTuple):
    train: EventTable
    test: EventTable

    @classmethod
    def of(cls, table: EventTable, tested: Mask) -> Split:
        return cls(table.take(~tested), table.take(tested))

    def untimed(self) -> Split:
        return Split(*(replace(part, times=None) for part in self))


def rated_rows(table: EventTable) -> Mask:
    if table.kinds is None:
        return np.full(len(table), table.values is not None)
    rated = np.array([kind == RATING for kind in table.kinds.distinct], bool)
    return rated[table.kinds.codes]


def ratings_in(table: EventTable) -> EventTable:
    rated = rated_rows(table)
    return table if rated.all() else table.take(rated)


def liked_rows(table: EventTable, lowest: float | None, weights: Mapping[str, float]) -> Mask:
    """The ratings of at least `lowest`, and the other events that speak for their item."""
    kinds = table.kinds or IdColumn(np.zeros(len(table), np.int32), [CLICK])
    weight_of = Kinds(weights).weight
    of_rows = np.array([weight_of(str(kind)) for kind in kinds.distinct])[kinds.codes]
    values = np.ones(len(table)) if table.values is None else table.values
    return is_liked(values, rated_rows(table), of_rows, -np.inf if lowest is None else lowest)


def is_timed(table: EventTable) -> bool:
    """Whether the times put any two events in an order."""
    times = np.zeros(0) if table.times is None else table.times[~np.isnan(table.times)]
    return bool(len(times) and np.ptp(times))


def without_repeats(table: EventTable) -> EventTable:
    """With only the latest of a pair's ratings, as a model would keep. Other events all stay."""
    rated = rated_rows(table)
    keys = pair_keys(table.users.codes, table.items.codes)
    if np.diff(np.sort(keys[rated])).all():
        return table
    order = np.arange(len(table)) if table.times is None else time_order(table.times)
    latest_first = order[rated[order]][::-1]
    kept = ~rated
    kept[latest_first[np.unique(keys[latest_first], return_index=True)[1]]] = True
    return table.take(kept)


def in_time_order(table: EventTable, seed: int | None = None) -> EventTable:
    """The earliest first, with ties shuffled by `seed`. With no times, the order given."""
    return table if table.times is None else table.take(time_order(table.times, seed))


def fold_numbers(table: EventTable, folds: int = 5, seed: int = 0) -> I64:
    """Each row's fold. It follows the ids, so the order of a file's rows does not matter."""
    return user_folds(_id_ranks(table.users), _id_ranks(table.items), folds, seed)


def by_folds(table: EventTable, folds: int = 5, seed: int = 0) -> Iterator[Split]:
    """Each user's items are dealt into `folds` parts, and each part is tested once."""
    numbers = fold_numbers(table, folds, seed)
    if len(np.unique(numbers)) < folds:
        raise InputError(
            f"Too few ratings for {folds} folds: with {len(table):,}, a fold would be empty."
        )
    return (Split.of(table, numbers == fold) for fold in range(folds))


def by_time(table: EventTable, share: float = 0.2) -> Split:
    """The latest `share` of the events is tested. Those of one moment stay together."""
    if table.times is None or np.isnan(table.times).any():
        raise InputError("A split by time needs a timestamp on every rating.")
    tested = latest(table.times, share)
    if not tested.any():
        raise InputError("A split by time needs ratings from more than one moment.")
    return Split.of(table, tested)


def against(table: EventTable, test: EventTable) -> Split:
    """`test` is tested. Any of its pairs that `table` also holds are left out of training."""
    if rated_rows(table).any() != rated_rows(test).any():
        raise InputError(
            "The training and the test data must both have ratings, or both be clicks."
        )
    shared = pairs_in(table, test)
    if shared.all():
        raise InputError("Every training pair is also in the test data: nothing is left to learn.")
    return Split(table.take(~shared), test)


def codes_in(column: IdColumn, other: IdColumn) -> I32:
    """Each row's code in `other`, or one past its last code for an id that it lacks."""
    return Ids("user", other.distinct).find_many(column.distinct)[column.codes]


def pairs_in(table: EventTable, other: EventTable) -> Mask:
    """The rows whose (user, item) `other` holds too."""
    keys = pair_keys(codes_in(table.users, other.users), codes_in(table.items, other.items))
    return np.isin(keys, pair_keys(other.users.codes, other.items.codes))


def _id_ranks(column: IdColumn) -> I64:
    """Each row's place among the sorted ids: by value if all are integers, else as text."""
    keys = [id_key(each) for each in column.distinct]
    if not all(type(key) is int for key in keys):
        keys = list(map(str, keys))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return np.argsort(order)[column.codes]
