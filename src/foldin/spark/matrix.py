"""A partition's ratings in the form that the compiled loops take."""

from typing import NamedTuple

import numpy as np

from foldin.data.ids import Id, Ids
from foldin.data.store import EventColumns, Store
from foldin.numerics.arrays import F32
from foldin.numerics.sparse import Rows, product
from foldin.numerics.svd import widened
from foldin.numerics.threads import Workers
from foldin.spark.blocks import Block

ONE_THREAD = Workers(1)  # Spark gives each core a task of its own


class Matrix(NamedTuple):
    """Standardised ratings, with a column for every item of the catalogue."""

    by_user: Rows
    by_item: Rows

    @classmethod
    def of(cls, store: Store, mean: float, deviation: float) -> "Matrix":
        scaling = store.arrays.value, mean, 1 / deviation
        sides = store.by_user(*scaling), store.by_item(*scaling)
        return cls(*(rows._replace(other=rows.other[: len(rows.value)]) for rows in sides))

    def pattern(self) -> "Matrix":
        return Matrix(self.by_user.pattern(), self.by_item.pattern())

    def gram(self, table: F32, user_weights: F32 | None = None) -> F32:
        """Aᵀ diag(user_weights) A table."""
        inner = product(self.by_user, widened(table), ONE_THREAD)
        if user_weights is not None:
            inner *= user_weights[:, None]
        return product(self.by_item, inner, ONE_THREAD)


def store_of(block: Block, catalogue: list[Id]) -> Store:
    items = Ids("item", catalogue).find_many(block.item_ids)
    if (items[block.items] == len(catalogue)).any():
        raise RuntimeError("A lost partition was read again, but its source has changed.")
    shape = len(block.user_ids), len(catalogue)
    return Store(EventColumns(block.users, items[block.items], block.values, block.times), shape)


def no_ratings(count: np.ndarray) -> Rows:
    """Rows whose ratings are elsewhere."""
    return Rows.packed(count, np.zeros(0, np.int32), np.zeros(0, np.float32))
