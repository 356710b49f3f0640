"""A filtered SVD of who took what, which follows the data between fits.

The 0/1 matrix has its rows scaled by (n_u + 1)^−½ and its columns by (n_i + 20)^−½. A user has a
share z_u, and an item's vector y_i is the sum of its users' shares. With

    T = Σ_i y_i y_iᵀ / (n_i + 20),    M = Σ_u (n_u + 1) z_u z_uᵀ,
    t_u = Σ_{j of hers} y_j / (n_j + 20)

her affinity for i is y_iᵀ (T + λM)⁻¹ t_u, which weighs a component by s² / (s² + λ). Her share is
M T⁻¹ t_u / (n_u + 1): a step of alternating least squares. Each event pays for a little of a sweep
that renews all shares and then T and M, so the basis turns with the data at no pause. Shares are
made from the sources, a copy of the vectors as T saw them: live vectors would feed back into
themselves, and all drift towards the first component.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.data.store import EDITED
from foldin.numerics.arrays import F32, F64, I32, I64, Array, Arrays, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES, lane_starts, load, padded, splat, store, total
from foldin.numerics.packing import Packed, unpacked
from foldin.numerics.sparse import Rows, product
from foldin.numerics.svd import PowerIteration, reciprocal
from foldin.numerics.threads import Workers
from foldin.ranking.state.sketch import GRAINS, Sketch, draw_vector

RANK = 4 * LANES  # the most that `combine` takes
SHARE_GRAINS = 32_000  # in a share's length

# `Embedding.matrices`: (T + λM)⁻¹ and T⁻¹M as of the last sweep, then this sweep's T and M.
READOUT, REFOLD, ITEM_GRAM, USER_GRAM = range(4)
# `Embedding.sweep`: pairs held, now and at the last sweep; rows in use; and the sweep's progress.
PAIRS, SWEPT_PAIRS, USERS, ITEMS, CURSOR, CREDIT = range(6)
PARTIAL = 6  # set in a shard, which lacks users that a sweep would have to visit

_SHRINKAGE = 20  # users added to an item's, or a few with rare items would take whole components
_DAMPING = 2  # λ, in squares of the last singular value
_STALE = 3  # a share is also renewed once one in this many of its pairs is news
_SWEEP_RATE = 6  # pairs swept for each new one: a sweep at about every quarter of growth
_ROW_COST = 8  # of adding a row to T or M, in pairs
_ITEMS_A_WRITE = 32  # at least, in a sweep's second part, since no share is renewed meanwhile
_LEAST_GRAIN = 1e-22  # a share whose squares underflow must still fit
_MOST_SWEEPS = 4  # for one write, however large: more gain nothing
_RIDGE = 1e-5  # of a matrix's mean diagonal, for components that the data lacks


class Embedding(NamedTuple):
    vectors: F32
    lengths: F32
    sources: NDArray[np.int8]  # y / (n + 20) at the last sweep, in units of `grain`
    grain: F32
    count: I32  # type: ignore[assignment]  # each item's users; hides tuple.count
    assumed: F32  # how many users the guess from an item's details stands for
    shares: NDArray[np.int16]  # in units of `share_grain`, which halves a guest's room
    share_grain: F32
    user_news: I32  # pairs that came or went since each share was renewed
    matrices: F32
    damping: F64  # one number: λ
    sweep: I64


def user_scale(count: I32) -> F32:
    return ((count + 1) ** -0.5).astype(np.float32)


def item_scale(count: I32) -> F32:
    return ((count + _SHRINKAGE) ** -0.5).astype(np.float32)


class Decomposition(NamedTuple):
    values: F32
    right: F32
    count: I32  # type: ignore[assignment]

    @classmethod
    def of(
        cls,
        by_user: Rows,
        by_item: Rows,
        counts: tuple[I32, I32],
        rank: int,
        seed: int,
        workers: Workers,
        passes: int,
        start: F32 | None = None,
    ) -> Decomposition:
        """`counts` are the users' and the items'. Entries whose value is 0 take no part."""
        rows, columns = np.square(user_scale(counts[0]))[:, None], item_scale(counts[1])[:, None]
        rank = min(rank, *(int(np.count_nonzero(count)) for count in counts))
        if not rank:
            return cls(np.zeros(0, np.float32), np.zeros((len(columns), 0), np.float32), counts[1])

        def gram(table: F32) -> F32:
            scaled = np.multiply(table, columns, out=zeros(table.shape, np.float32))
            users = product(by_user, scaled, workers)
            users *= rows
            image = product(by_item, users, workers)
            image *= columns
            return image

        start = None if start is None else start[:, :rank]
        iteration = PowerIteration(len(columns), rank, seed, start)
        for left in reversed(range(passes)):
            basis = iteration.next_basis()
            iteration.image = gram(basis)
            if left:  # a shift, as in Feng and Yu's dashSVD: a flat spectrum needs half the passes
                basis *= np.einsum("ij,ij->j", basis, iteration.image).min() / 2
                iteration.image -= basis
        return cls(*iteration.result(), counts[1])

    def arrays(self, rank: int = RANK) -> Arrays:
        """The item side of an `Embedding`, in the basis where T + λM is the identity."""
        count, rank = self.count, min(rank, int(np.count_nonzero(self.values)))
        vectors, squares = zeros((len(count), padded(rank)), np.float32), np.zeros(padded(rank))
        damping = 0.0
        if rank:
            kept = squares[:rank] = np.square(self.values[:rank])
            # In a tiny matrix the last value is near zero, and would shrink nothing.
            damping = _DAMPING * kept[min(rank - 1, int(np.count_nonzero(count)) // 4)]
            filtered = np.sqrt(kept / (kept + damping))
            np.multiply(self.right[:, :rank], filtered, out=vectors[:, :rank])
            vectors *= ((count > 0) / item_scale(count))[:, None]
        return embedding_arrays(vectors, count, squares, float(damping))


def embedding_arrays(vectors: F32, count: I32, squares: F64, damping: float) -> Arrays:
    matrices = zeros((4, len(squares), len(squares)), np.float32)
    matrices[READOUT], matrices[REFOLD] = np.eye(len(squares)), np.diag(reciprocal(squares))
    pairs = count.sum(dtype=np.int64)
    unit = (abs(vectors).max(axis=1) / GRAINS).clip(min=1e-30)
    return {
        "vectors": vectors,
        "lengths": lengths_of(vectors),
        "sources": np.rint(vectors / unit[:, None]).astype(np.int8),
        "grain": (unit * (count > 0) / (count + _SHRINKAGE)).astype(np.float32),
        "count": count.copy(),
        "matrices": matrices,
        "damping": np.array([damping]),
        "sweep": np.array([pairs, pairs, 0, len(count), 0, 0, 0]),
    }


def lengths_of(table: F32) -> F32:
    return np.sqrt(np.einsum("ij,ij->i", table, table))  # type: ignore[no-any-return]


def share_arrays(shares: F32) -> Arrays:
    """Overwrites `shares`."""
    grain = lengths_of(shares) / SHARE_GRAINS
    shares /= (grain + _LEAST_GRAIN)[:, None]
    return {"shares": np.rint(shares, out=shares).astype(np.int16), "share_grain": grain}


def folded_in(by_user: Rows, vectors: F32, count: I32, workers: Workers) -> F32:
    """t_u / (n_u + 1) for each user."""
    sources = zeros(vectors.shape, np.float32)
    np.multiply(vectors, np.square(item_scale(count))[:, None], out=sources)
    sums = product(by_user, sources, workers)
    sums *= np.square(user_scale(by_user.count))[:, None]
    return sums


@kernel(inline=True)
def growth(embedding: Embedding) -> float:
    """Vectors are sums over users, so they have all grown about this much since the last sweep."""
    return max((embedding.sweep[PAIRS] + 1) / (embedding.sweep[SWEPT_PAIRS] + 1), 1.0)


@kernel(inline=True)
def source_weight(embedding: Embedding, item: int) -> float:
    return 1 / (np.float32(embedding.count[item] + _SHRINKAGE) + embedding.assumed[item])  # type: ignore[no-any-return]


@kernel(inline=True)
def length(table: F32, row: int) -> float:
    sums = splat(0.0)
    for lane in lane_starts(table.shape[1]):
        sums += load(table, (row, lane)) * load(table, (row, lane))
    return np.sqrt(total(sums))  # type: ignore[no-any-return]


@kernel()
def combine(table: Array, rows: I32, weights: F32, out: F32, row: int) -> None:
    """out[row] = Σ_k weights[k] · table[rows[k]]"""
    if not table.shape[1]:
        return
    # All of RANK at once, so that the sums overlap. In a narrower table some are made twice.
    last = table.shape[1] - LANES
    second, third = min(LANES, last), min(2 * LANES, last)
    a = b = c = d = splat(0.0)
    for k in range(len(rows)):
        weight, at = splat(weights[np.uint64(k)]), rows[np.uint64(k)]
        a += weight * load(table, (at, 0))
        b += weight * load(table, (at, second))
        c += weight * load(table, (at, third))
        d += weight * load(table, (at, last))
    store(out, (row, 0), a)
    store(out, (row, second), b)
    store(out, (row, third), c)
    store(out, (row, last), d)


class RenewalScratch(NamedTuple):
    weights: F32  # for one user's items
    axes: I32  # 0, 1, 2… for a product by `combine`
    rows: F32
    system: F32  # two matrices side by side

    @classmethod
    def of(cls, items: int, width: int) -> RenewalScratch:
        tables = (zeros(shape, np.float32) for shape in ((2, width), (width, 2 * width)))
        return cls(np.empty(items, np.float32), np.arange(width, dtype=np.int32), *tables)


@kernel()
def follow_pairs(packed: Packed, first: int) -> None:
    edits, tally, by_user, embedding, sketch, scratch = unpacked(packed)
    sweep, news, edited = embedding.sweep, embedding.user_news, tally[EDITED]
    for k in range(first, edited):
        user, item, gained = as_index(edits[k].user), as_index(edits[k].item), edits[k].pairs
        if gained:
            embedding.count[item] += gained
            news[user] += 1
            sweep[PAIRS] += gained
            sweep[CREDIT] += 0 if sweep[PARTIAL] else _SWEEP_RATE
            sweep[USERS], sweep[ITEMS] = max(sweep[USERS], user + 1), max(sweep[ITEMS], item + 1)
            _read_share(embedding, user, np.float64(gained), scratch.rows, 0)
            _push(embedding, sketch, item, scratch.rows)
    cost = sweep[PAIRS] + _ROW_COST * (sweep[USERS] + sweep[ITEMS])
    sweep[CREDIT] = min(sweep[CREDIT], _MOST_SWEEPS * cost)
    # The users of this write whose shares are stale; then the sweep's users, and its items.
    k, swept = first, 0
    while (
        k < edited or sweep[CREDIT] > 0 or (edited and sweep[CURSOR] < 0 and swept < _ITEMS_A_WRITE)
    ):
        row, table, gram, weight = sweep[CURSOR], embedding.vectors, as_index(USER_GRAM), 0.0
        if k < edited:
            row, k = as_index(edits[k].user), k + 1
            if not news[row] or news[row] * _STALE < by_user.count[row] or sweep[CURSOR] < 0:
                continue
        elif row < 0:
            row, gram = ~row, as_index(ITEM_GRAM)
            weight = source_weight(embedding, row) * (embedding.count[row] > 0)
            sweep[CURSOR] = ~(row + 1) if row + 1 < sweep[ITEMS] else 0
            sweep[CREDIT] -= _ROW_COST
            swept += 1
            _copy_source(embedding, row, weight)
        else:
            weight = by_user.count[row] + 1.0
            sweep[CURSOR] = row + 1 if row + 1 < sweep[USERS] else ~0
            sweep[CREDIT] -= _ROW_COST + by_user.count[row]
        if gram == USER_GRAM:
            start = by_user.start[row]
            items = by_user.other[start : start + by_user.count[row]]
            _renew_share(embedding, sketch, scratch, row, items)
            table, row = scratch.rows, 1
        for axis in range(table.shape[1] if weight else 0):
            factor = splat(weight * table[row, axis])
            for lane in lane_starts(table.shape[1]):
                sums = load(embedding.matrices, (gram, axis, lane))
                store(
                    embedding.matrices, (gram, axis, lane), sums + factor * load(table, (row, lane))
                )
        if gram == ITEM_GRAM and not sweep[CURSOR]:
            _renew_matrices(embedding.matrices, embedding.damping[0], scratch.system)
            sweep[SWEPT_PAIRS] = sweep[PAIRS]


@kernel()
def _copy_source(embedding: Embedding, item: int, weight: float) -> None:
    vectors, unit = embedding.vectors, 1e-30
    for axis in range(vectors.shape[1]):
        unit = max(unit, abs(vectors[item, axis]) / GRAINS)
    embedding.grain[item] = unit * weight
    for lane in lane_starts(vectors.shape[1]):
        store(embedding.sources, (item, lane), load(vectors, (item, lane)) * splat(1 / unit))


@kernel()
def _read_share(embedding: Embedding, user: int, sign: float, rows: F32, row: int) -> None:
    grain = splat(sign * embedding.share_grain[user])
    for lane in lane_starts(rows.shape[1]):
        store(rows, (row, lane), grain * load(embedding.shares, (user, lane)))


@kernel()
def _push(embedding: Embedding, sketch: Sketch, item: int, rows: F32) -> None:
    """Add the first of `rows` to an item's vector."""
    vectors = embedding.vectors
    # What is left after an item's last user is rounding, and a trace of its users.
    kept = embedding.count[item] or embedding.assumed[item]
    for lane in lane_starts(vectors.shape[1]):
        moved = load(vectors, (item, lane)) + load(rows, (0, lane))
        store(vectors, (item, lane), moved if kept else splat(0.0))
    embedding.lengths[item] = length(vectors, item)
    draw_vector(sketch, vectors, item, embedding.lengths[item])


@kernel()
def _renew_share(
    embedding: Embedding, sketch: Sketch, scratch: RenewalScratch, user: int, items: I32
) -> None:
    """Leaves the new share in the second of `scratch.rows`."""
    rows, scale = scratch.rows, 1 / (len(items) + 1)
    for k in range(len(items)):
        scratch.weights[k] = scale * embedding.grain[items[k]]
    combine(embedding.sources, items, scratch.weights, rows, as_index(0))
    combine(embedding.matrices[REFOLD], scratch.axes, rows[0], rows, as_index(1))
    _read_share(embedding, user, -1.0, rows, 0)
    embedding.user_news[user], embedding.share_grain[user] = 0, length(rows, 1) / SHARE_GRAINS
    unit = splat(1 / (embedding.share_grain[user] + _LEAST_GRAIN))
    for lane in lane_starts(rows.shape[1]):
        store(embedding.shares, (user, lane), load(rows, (1, lane)) * unit)
    _read_share(embedding, user, 1.0, rows, 1)
    for lane in lane_starts(rows.shape[1]):
        store(rows, (0, lane), load(rows, (0, lane)) + load(rows, (1, lane)))
    for item in items:
        _push(embedding, sketch, as_index(item), rows)


@kernel()
def _renew_matrices(matrices: F32, damping: float, system: F32) -> None:
    """Solve for READOUT and REFOLD by Gauss–Jordan elimination, and clear the two sums."""
    width = len(system)
    for wanted in range(REFOLD + 1):
        ridge = 1e-12
        for row in range(width):
            for lane in lane_starts(width):
                items, users = (
                    load(matrices, (ITEM_GRAM, row, lane)),
                    load(matrices, (USER_GRAM, row, lane)),
                )
                store(system, (row, lane), items if wanted else items + splat(damping) * users)
                store(system, (row, width + lane), users if wanted else splat(0.0))
            system[row, width + row] += wanted == READOUT
            ridge += _RIDGE / width * system[row, row]
        for pivot in range(width):
            diagonal = system[pivot, pivot] = max(system[pivot, pivot], 0.0) + ridge
            for step in range(1, width + 1):  # the pivot's own row comes last
                row = (pivot + step) % width
                factor = splat((system[row, pivot] - (row == pivot)) / diagonal)
                for lane in lane_starts(2 * width):
                    moved = load(system, (row, lane)) - factor * load(system, (pivot, lane))
                    store(system, (row, lane), moved)
        for row in range(width):
            for lane in lane_starts(width):
                store(matrices, (wanted, row, lane), load(system, (row, width + lane)))
                if wanted == REFOLD:
                    store(matrices, (ITEM_GRAM, row, lane), splat(0.0))
                    store(matrices, (USER_GRAM, row, lane), splat(0.0))
