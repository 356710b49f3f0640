"""Tables of ratings, cut into a part to learn from and a part to test on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldin.data.dataset import Contents, Dataset
from foldin.data.ids import Ids, id_key
from foldin.data.tables import EventTable, IdColumn
from foldin.data.validation import latest, time_order, user_folds
from foldin.data.validation.splits import pair_keys
from foldin.errors import InputError
from foldin.numerics.arrays import I64, Mask


class Split(NamedTuple):
    train: EventTable
    test: EventTable

    @classmethod
    def of(cls, table: EventTable, tested: Mask) -> "Split":
        return cls(table.take(~tested), table.take(tested))


def without_repeats(table: EventTable) -> EventTable:
    """One rating for each pair, the one that a model would keep."""
    keys = np.sort(pair_keys(table.users.codes, table.items.codes))
    if (keys[1:] != keys[:-1]).all():
        return table
    kept = Dataset.of(Contents(table)).table()
    return replace(kept, times=None) if table.times is None else kept


def fold_numbers(table: EventTable, folds: int = 5, seed: int = 0) -> I64:
    """Each row's fold. It follows the ids, so the order of a file's rows does not matter."""
    return user_folds(id_ranks(table.users), id_ranks(table.items), folds, seed)


def by_folds(table: EventTable, folds: int = 5, seed: int = 0) -> Iterator[Split]:
    """Each user's ratings are dealt into `folds` parts, and each part is tested once."""
    numbers = fold_numbers(table, folds, seed)
    if len(np.unique(numbers)) < folds:
        raise InputError(
            f"Too few ratings for {folds} folds: with {len(table):,}, a fold would be empty."
        )
    return (Split.of(table, numbers == fold) for fold in range(folds))


def by_time(table: EventTable, share: float = 0.2) -> Split:
    """The latest `share` of the ratings is tested."""
    if table.times is None or np.isnan(table.times).any():
        raise InputError("A split by time needs a timestamp on every rating.")
    tested = latest(table.times, share)
    if not tested.any():
        raise InputError("A split by time needs ratings from more than one moment.")
    return Split.of(table, tested)


def against(table: EventTable, test: EventTable) -> Split:
    """`test` is tested. Any of its pairs that `table` also holds are left out of training."""
    if (table.values is None) != (test.values is None):
        raise InputError(
            "The training and the test data must both have ratings, or both be clicks."
        )
    # An id that only the test has gets a row that no training pair uses.
    users = Ids("user", table.users.distinct).find_many(test.users.distinct)[test.users.codes]
    items = Ids("item", table.items.distinct).find_many(test.items.distinct)[test.items.codes]
    shared = np.isin(pair_keys(table.users.codes, table.items.codes), pair_keys(users, items))
    if shared.all():
        raise InputError("Every training pair is also in the test data: nothing is left to learn.")
    return Split(table.take(~shared), test)


def in_time_order(table: EventTable) -> EventTable:
    """The earliest first. With no timestamps, the order given."""
    return table if table.times is None else table.take(time_order(table.times))


def id_ranks(column: IdColumn) -> I64:
    """Each row's place among the sorted ids: by value if all are integers, else as text."""
    keys = [id_key(each) for each in column.distinct]
    if not all(type(key) is int for key in keys):
        keys = list(map(str, keys))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return np.argsort(order)[column.codes]
