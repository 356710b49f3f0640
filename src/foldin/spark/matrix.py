"""A partition's ratings in the form that the compiled loops take."""

from typing import NamedTuple

from foldin.data.store import Store
from foldin.numerics.arrays import F32
from foldin.numerics.sparse import Rows, product
from foldin.numerics.svd import widened
from foldin.numerics.threads import Workers

ONE_THREAD = Workers(1)  # Spark gives each core a task of its own


class PartitionMatrix(NamedTuple):
    """Standardised ratings, with a column for every item of the catalogue."""

    by_user: Rows
    by_item: Rows

    @classmethod
    def of(cls, store: Store, mean: float, deviation: float) -> PartitionMatrix:
        scaling = store.arrays.value, mean, 1 / deviation
        sides = store.by_user(*scaling), store.by_item(*scaling)
        return cls(*(rows._replace(other=rows.other[: len(rows.value)]) for rows in sides))

    def pattern(self) -> PartitionMatrix:
        return PartitionMatrix(self.by_user.pattern(), self.by_item.pattern())

    def gram(self, table: F32, user_weights: F32 | None = None) -> F32:
        """Aᵀ diag(user_weights) A table."""
        inner = product(self.by_user, widened(table), ONE_THREAD)
        if user_weights is not None:
            inner *= user_weights[:, None]
        return product(self.by_item, inner, ONE_THREAD)
