"""Which items follow which.

When a user takes item a, each of her last ten items j adds distance^−0.7 to FOLLOWS[j, a] and to
PRECEDES[a, j]. An item's row is a hash table with buckets of sixteen partners, which doubles with
the item's events up to 512 places. In a full bucket, a new partner evicts the weakest and
inherits its priority, as in Space-Saving (Metwally, Agrawal and El Abbadi 2005).
"""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, I32, I64, Array, Arrays, zeros
from foldin.numerics.jit import kernel
from foldin.numerics.lanes import LANES, lane_of, prefetch
from foldin.numerics.sparse import Rows
from foldin.numerics.svd import Svd, scaled_svd, widened
from foldin.numerics.threads import Workers

WINDOW = 10
# In sixty-fourths, so that sums are exact and forgetting leaves no rounding behind.
NEARNESS = np.round(64 * np.arange(1, WINDOW + 1) ** -0.7).astype(np.float32) / 64

# The first index of `counts`' last two, and the columns of `totals`.
FOLLOWS, PRECEDES, INHERITED = range(3)
# Columns of `rows`. The mask is one less than the row's buckets.
START, MASK, EVENTS = range(3)

MOST_BUCKETS = 32  # 8 KB; with a quarter of that, MovieLens 1M loses a tenth of its NDCG
_EVENTS_A_BUCKET = 2

_RANK = 64
_FEWEST_EVENTS = 8  # an item with fewer gains nothing from vectors that take 512 bytes
_MOST_EMBEDDED = 20_000  # bounds the SVD's time
_BACKWARD = 0.4  # what precedes an item says less about the next one than what follows it
_SHRINKAGE = 10


class Transitions(NamedTuple):
    """Bucket 0 stays empty: it is the row of every item that has none of its own."""

    rows: I32
    totals: F32
    partners: I32  # by bucket: 1 + the item, or 0
    counts: F32  # by bucket, FOLLOWS to INHERITED, and partner
    used: I64  # one number: the buckets given out


class Successors(NamedTuple):
    """A low-rank copy of the counts, as of the fit: j leads to a by leading[j] · trailing[a]."""

    embedded: I32  # each item's row; row 0 is all zero
    leading: F32
    trailing: F32


def first_rows(events: Array) -> Arrays:
    """An empty table with room for so many events of each item."""
    wanted = np.clip(events / _EVENTS_A_BUCKET, 1, MOST_BUCKETS)
    buckets = np.where(events > 0, 2 ** np.ceil(np.log2(wanted)), 0).astype(np.int64)
    rows, used = np.zeros((len(events), 3), np.int32), 1 + int(buckets.sum())
    rows[:, START] = (1 + np.cumsum(buckets) - buckets) * (buckets > 0)
    rows[:, MASK] = (buckets - 1).clip(min=0)
    return {
        "rows": rows,
        "partners": zeros((used, LANES), np.int32),
        "counts": zeros((used, 3, LANES), np.float32),
        "used": np.array([used]),
    }


def buckets_needed(used: int, items: int, events: int) -> int:
    """Enough for any `events` more. A row that doubles leaves its old buckets behind."""
    return used + min(2 * MOST_BUCKETS * items, 4 * used + 4 * events // _EVENTS_A_BUCKET)


@kernel(inline=True)
def hashed(item: int) -> int:
    return (item * 2_654_435_761) >> 16  # Knuth's multiplier


@kernel(inline=True)
def _bucket_of(rows: I32, item: int, partner: int) -> int:
    return np.uint32(rows[item, START] + (hashed(partner) & rows[item, MASK]))  # type: ignore[return-value]


@kernel(inline=True)
def fetch(table: Transitions, item: int, partner: int) -> None:
    """Call this for all of an event's additions first, so that their cache misses overlap."""
    bucket = _bucket_of(table.rows, item, partner)
    prefetch(table.partners, (bucket, 0))
    prefetch(table.counts, (bucket, FOLLOWS, 0))
    prefetch(table.counts, (bucket, PRECEDES, 0))
    prefetch(table.counts, (bucket, INHERITED, 0))


@kernel(inline=True)
def fetch_bucket(table: Transitions, item: np.int32, step: int) -> None:
    """One of a row's buckets, for reading. Steps past its end start again."""
    row = np.uint32(item)
    bucket = np.uint32(table.rows[row, START] + (step & table.rows[row, MASK]))
    prefetch(table.partners, (bucket, 0))
    prefetch(table.counts, (bucket, FOLLOWS, 0))
    prefetch(table.counts, (bucket, PRECEDES, 0))


@kernel()
def make_room(table: Transitions, item: int) -> None:
    """Note one more event of the item, and double its row if that is due."""
    rows, partners, counts = table.rows, table.partners, table.counts
    rows[item, EVENTS] += 1
    old, size = rows[item, START], rows[item, MASK] + 1 if rows[item, START] else 0
    start, larger = table.used[0], max(2 * size, 1)
    due = size < MOST_BUCKETS and rows[item, EVENTS] > size * _EVENTS_A_BUCKET
    if not (due or size == 0) or start + larger > len(partners):
        return
    rows[item, START], rows[item, MASK] = start, larger - 1
    table.used[0] += larger
    for at in range(size * LANES):
        source, lane = old + at // LANES, at % LANES
        partner = partners[source, lane]
        if partner:
            target = start + (hashed(partner - 1) & (larger - 1))
            partners[target, lane], partners[source, lane] = partner, 0
            for kind in range(3):
                counts[target, kind, lane] = counts[source, kind, lane]
                counts[source, kind, lane] = 0


@kernel(inline=True)
def add(table: Transitions, item: int, partner: int, way: int, amount: float) -> None:
    """It has no branch, since none could be predicted."""
    partners, counts = table.partners, table.counts
    table.totals[item, way] += amount
    bucket = _bucket_of(table.rows, item, partner)
    weakest = np.int32(2**31 - 1)
    for lane in range(LANES):  # a priority's bits sort as it does; an empty place has 0
        priority = counts[bucket, FOLLOWS, lane] + counts[bucket, PRECEDES, lane]
        priority += counts[bucket, INHERITED, lane]
        weakest = min(weakest, np.int32(np.float32(priority).view(np.int32) & -LANES | lane))
    found = lane_of(partners, (bucket, 0), partner + 1)
    new = found // LANES
    at, kept = np.uint32((found | weakest * new) & (LANES - 1)), np.float32(1 - new)
    follows, precedes = counts[bucket, FOLLOWS, at], counts[bucket, PRECEDES, at]
    counts[bucket, INHERITED, at] += (follows + precedes) * np.float32(new)
    counts[bucket, FOLLOWS, at], counts[bucket, PRECEDES, at] = follows * kept, precedes * kept
    counts[bucket, way, at] += amount
    partners[bucket, at] = partner + 1


@kernel()
def take_back(table: Transitions, item: int, partner: int, way: int, amount: float) -> None:
    """Undo `add`, as far as the row still holds it."""
    partners, counts = table.partners, table.counts
    table.totals[item, way] = max(table.totals[item, way] - amount, 0.0)
    bucket = _bucket_of(table.rows, item, partner)
    lane = lane_of(partners, (bucket, 0), partner + 1)
    if lane < LANES:
        counts[bucket, way, lane] = max(counts[bucket, way, lane] - amount, 0.0)
        if not counts[bucket, FOLLOWS, lane] + counts[bucket, PRECEDES, lane]:
            partners[bucket, lane], counts[bucket, INHERITED, lane] = 0, 0


def fit_successors(table: Transitions, seed: int, workers: Workers, passes: int) -> Successors:
    events = table.rows[:, EVENTS]
    items = np.argsort(-events, kind="stable")[:_MOST_EMBEDDED]
    items = items[events[items] >= _FEWEST_EVENTS]
    embedded = np.zeros(len(events), np.int32)
    embedded[items] = np.arange(1, len(items) + 1)

    sizes = table.rows[items, MASK] + 1
    owners = np.repeat(embedded[items], sizes)
    buckets = np.repeat(table.rows[items, START] - (np.cumsum(sizes) - sizes), sizes)
    buckets += np.arange(len(buckets))
    columns = np.append(0, embedded).astype(np.uint16)[table.partners[buckets]]
    values = (
        table.counts[buckets, FOLLOWS] + np.float32(_BACKWARD) * table.counts[buckets, PRECEDES]
    )
    held = columns > 0
    owners, columns, values = np.repeat(owners, held.sum(axis=1)), columns[held], values[held]

    size = len(items) + 1
    svd = Svd(np.zeros((size, 0), np.float32), np.zeros(0, np.float32), np.zeros((size, 0), "f4"))
    if len(values):
        counted = np.bincount(owners, minlength=size).astype(np.int32)
        by_row = Rows.packed(counted, columns.astype(np.int32), values)
        by_column = Rows.grouped(columns, owners, size, values)
        row_scale, column_scale = (
            ((np.bincount(side, values, size) + _SHRINKAGE) ** -0.5).astype(np.float32)
            for side in (owners, columns)
        )
        rank = min(_RANK, size)
        svd = scaled_svd(by_row, by_column, row_scale, column_scale, rank, seed, workers, passes)
    return Successors(embedded, widened(svd.left * svd.values), widened(svd.right))
