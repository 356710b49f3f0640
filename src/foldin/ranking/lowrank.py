"""The low-rank part of affinity: a filtered SVD of who rated what.

X's rows are scaled by (n_u + 1)^−½ and its columns by (n_i + 1)^−¼. With the right vectors V and
a weight g for each, item i gets y_i = V_i √g (n_i + 1)^¼, and a rating of j adds
y_i · y_j / √(n_j + 1) to the affinity for i.
"""

import numpy as np

from foldin.numerics.arrays import F32, I32, zeros
from foldin.numerics.lanes import padded
from foldin.numerics.sparse import Rows, product
from foldin.numerics.svd import right_vectors
from foldin.numerics.threads import Workers

RANK = 64
_SHRINK = 2


def user_scale(count: I32) -> F32:
    return ((count + 1) ** -0.5).astype(np.float32)


def item_scale(count: I32) -> F32:
    return ((count + 1) ** -0.25).astype(np.float32)


def decompose(
    by_user: Rows,
    by_item: Rows,
    count: I32,
    rank: int,
    seed: int,
    workers: Workers,
    passes: int,
    start: F32 | None = None,
) -> tuple[F32, F32]:
    """Singular values and right vectors. A user whose row in `by_user` is empty takes no part."""
    columns, rows = item_scale(count)[:, None], np.square(user_scale(by_user.count))[:, None]

    def gram(table: F32) -> F32:
        users = product(
            by_user, np.multiply(table, columns, out=zeros(table.shape, np.float32)), workers
        )
        users *= rows
        image = product(by_item, users, workers)
        image *= columns
        return image

    return right_vectors(gram, len(count), rank, seed, passes, start)


def item_vectors(values: F32, right: F32, count: I32, rank: int) -> tuple[F32, F32]:
    """The vectors y of at most `rank` components, and each component's squared singular value."""
    rank = min(rank, int(np.count_nonzero(values)))
    vectors, squares = zeros((len(count), padded(rank)), np.float32), np.zeros(padded(rank), "f4")
    if rank:
        kept = squares[:rank] = np.square(values[:rank])
        # In a tiny matrix the last value is near zero, and would shrink nothing.
        damping = _SHRINK * kept[min(rank - 1, int(np.count_nonzero(count)) // 4)]
        np.multiply(right[:, :rank], np.sqrt(kept / (kept + damping)), out=vectors[:, :rank])
        vectors *= ((count > 0) / item_scale(count))[:, None]
    return vectors, squares
