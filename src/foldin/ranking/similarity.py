"""How alike two items, or two users, are: by vectors, shared users, agreement and details.

    overlap(i, j) = Σ_u (n_u + 1)^−½ / √(n_j + 2) over the users of both, as a share of the largest
    agreement(i, j) = (1 − mean (r_ui − r_uj)² / 2 variance) · n / (n + 3),  over n shared raters

Both come from a short walk item → user → item, and count by how much of the whole walk it is:
fully for a rare item, whose vector says little, and hardly for a common one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from foldin.data.store import Index
from foldin.numerics.arrays import F32, F64, I32, I64, Array, Mask, zeros
from foldin.numerics.jit import as_index, bind, kernel
from foldin.numerics.lanes import at_least, lane_starts, load, positive, splat
from foldin.numerics.packing import Packed, pack, unpacked
from foldin.ranking.products import BLOCK, blank_products, multiply
from foldin.ranking.selection import item_of, keep_best, key_of, score_of, sort_best
from foldin.ranking.state.lowrank import RANK, length
from foldin.ranking.state.neighbours import sampled
from foldin.ranking.state.sketch import ROUNDING, Sketch, cosines, set_direction

SCANNED = 16_384  # rows whose vectors are compared: about a third of a millisecond

_MOST_USERS, _MOST_STEPS = 32, 2048  # of a walk, which then takes about 10 µs
_LEAST_COVER = 1 / 4  # a walk over less is mostly noise, unless it sees enough for agreement
_TRUST = 3  # after this many users, a vector or an agreement counts half
_DETAILS = 0.2  # their share of the score for a row with many users
_SIGNS = 12  # of a row's features; rows that share them all have like details
# Columns of `Comparison.met`.
_OVERLAP, _SHARED, _SQUARES = range(3)


class Compared(NamedTuple):
    """The items, or the users."""

    vectors: F32
    lengths: F32
    count: I32  # type: ignore[assignment]  # hides tuple.count
    features: F32
    described: Mask
    hidden: Mask
    rows: Index
    other_side: Index
    ratings: F64


class Comparison(NamedTuple):
    met: F32  # by row; zero between calls
    queued: Mask  # by row; false between calls
    queue: I32
    keys: I64
    products: F32
    likeness: F32
    direction: Array
    positions: I32
    found: I32
    scores: F64


class Similarity:
    """One thread's scratch space, bound to the arrays until they grow."""

    def __init__(self, side: Compared, prominent: I32, sketch: Sketch | None) -> None:
        """A sketch of the vectors saves comparing most of them in full."""
        size, self._side, self._prominent = len(side.count), side, prominent
        self._every = sketch.order if sketch else np.arange(size, dtype=np.int32)
        self._found, self._scores = np.zeros(size, np.int32), np.zeros(size)
        queue, keys = np.zeros(size + 1, np.int32), np.zeros(size + 1, np.int64)
        met, queued = zeros((size, 3), np.float32), np.zeros(size, np.bool_)
        blocks = (
            blank_products(),
            blank_products(),
            zeros((RANK,), np.int16),
            zeros((BLOCK,), np.int32),
        )
        scratch = Comparison(met, queued, queue, keys, *blocks, self._found, self._scores)
        sketched = (
            (sketch.position, sketch.directions) if sketch else (queue[:0], zeros((0, 0), np.int8))
        )
        self._compare = bind(_compare, pack(side, scratch, *sketched), then=(0, 0, queue, queued))

    def most_like(
        self, row: int, n: int, rows: int, allowed: Mask, codes: Callable[[], Array]
    ) -> tuple[list[int], list[float]]:
        """The most like `row` of the first `rows`, with scores of at most 1."""
        scanned, whole = self._every[:rows], rows <= SCANNED
        if not whole and len(allowed) and np.count_nonzero(allowed) <= SCANNED:
            scanned, whole = np.flatnonzero(allowed).astype(np.int32), True
        elif not whole:
            scanned = (
                self._prominent if len(self._prominent) else np.arange(SCANNED, dtype=np.int32)
            )
            if self._side.features[row].any():
                alike = np.flatnonzero(codes() == codes()[row])[: SCANNED // 4]
                scanned = np.concatenate([scanned, alike], dtype=np.int32)
        size = self._compare(row, n, scanned, allowed)
        found, scores = self._found[:size].tolist(), self._scores[:size].tolist()
        if size < n and not whole:  # all the others come after those that were scanned
            rest = allowed.copy() if len(allowed) else np.ones(len(self._found), np.bool_)
            rest[found] = False
            size = self._compare(row, n - size, self._every[:rows], rest)
            found += self._found[:size].tolist()
            scores += self._scores[:size].clip(max=min(scores, default=1)).tolist()
        return found, scores


def detail_codes(features: F32) -> Array:
    """A locality-sensitive hash. It leaves out the first feature, whose sign most rows share."""
    signs = np.packbits(features[:, 1 : _SIGNS + 1] > 0, axis=1)
    return np.ascontiguousarray(signs).view(np.uint16)[:, 0]


@kernel()
def _walk(side: Compared, scratch: Comparison, row: int) -> tuple[int, float, float, float]:
    """Fill `met`. Returns the rows queued, the shares seen of users and of their items, and the
    variance of the ratings met."""
    rows, others, met, ratings = side.rows, side.other_side, scratch.met, side.ratings
    users = as_index(rows.total[row])
    visits, queued, steps, whole = min(users, _MOST_USERS), 0, 0, 0
    rated, summed, squares = 0, 0.0, 0.0
    for visit in range(visits):
        total = as_index(others.total[rows.other[rows.start[row] + visit * users // visits]])
        steps, whole = steps + min(total, _MOST_STEPS // visits), whole + total
    of_users, of_items = visits / max(users, 1), steps / max(whole, 1)
    if of_users * of_items < _LEAST_COVER and of_items < 0.5:
        return 0, 0.0, 0.0, 0.0
    origin = ratings[rows.slot[rows.start[row]]]  # so that equal ratings have no variance at all
    for visit in range(visits):
        at = visit * users // visits
        user, own = (
            as_index(rows.other[rows.start[row] + at]),
            ratings[rows.slot[rows.start[row] + at]],
        )
        first, total = others.start[user], as_index(others.total[user])
        start, size = sampled(row, user, first, total, _MOST_STEPS // visits)
        last_rated = first + others.count[user] if at < rows.count[row] else 0
        weight = np.float32(1 / np.sqrt(total + 1.0))
        for step in range(start, start + size):
            other = np.uint32(others.other[np.uint64(step)])
            scratch.queue[np.uint64(queued)] = other
            queued += not scratch.queued[other]
            scratch.queued[other] = True
            met[other, _OVERLAP] += weight
            if step < last_rated:
                value = ratings[others.slot[np.uint64(step)]]
                met[other, _SHARED] += 1
                met[other, _SQUARES] += (value - own) ** 2
                rated, summed, squares = (
                    rated + 1,
                    summed + value - origin,
                    squares + (value - origin) ** 2,
                )
    variance = squares / rated - (summed / rated) ** 2 if rated else 0.0
    return queued, of_users, of_items, variance


@kernel()
def _compare(packed: Packed, row: int, n: int, scanned: I32, allowed: Mask) -> int:
    """Score the rows that the walk meets, and those `scanned`. Returns the list's size."""
    side, scratch, position, directions = unpacked(packed)
    vectors, features, met, keys = side.vectors, side.features, scratch.met, scratch.keys
    queued, of_users, of_items, variance = _walk(side, scratch, row)
    walked, largest = queued, 1e-30
    for other in scratch.queue[:walked]:
        largest = max(largest, met[other, _OVERLAP] ** 2 / (side.count[other] + 2))
    by_overlap = np.float32(np.sqrt(of_users * of_items) / 2 if walked else 0.0)
    by_vector = np.float32((side.count[row] > 0) * (1 - by_overlap) / (side.lengths[row] + 1e-30))
    by_events = np.float32(1)
    if length(features, row):
        by_events = np.float32(side.count[row] / (side.count[row] + _TRUST) * (1 - _DETAILS))
    by_overlap /= np.float32(np.sqrt(largest))
    agreeing, opposed = (
        np.float32(of_items * (variance > 0)),
        np.float32(0.5 / max(variance, 1e-30)),
    )
    found, worst = 0, np.float32(-np.inf)
    products, likeness = scratch.products[0], scratch.likeness[0]
    set_direction(vectors, row, side.lengths[row], scratch.direction)
    by_cosine, first, sifted = splat(by_events * by_vector * side.lengths[row]), 0, 0
    while first < queued or sifted < len(scanned):
        if queued - first < BLOCK and sifted < len(scanned):
            # Queue those of the next block whose score could be high enough.
            block, passed = scanned[sifted : sifted + BLOCK], -1
            sifted += BLOCK
            if len(position) and len(block) == BLOCK:
                for k in range(BLOCK):
                    scratch.positions[k] = position[np.uint32(block[k])]
                if by_events < 1:
                    multiply(features, row, features, block, scratch.likeness)
                passed = 0
                for lane in lane_starts(BLOCK):
                    rough = cosines(
                        directions, scratch.positions, lane, scratch.direction, products
                    )
                    most = by_cosine * positive(rough + splat(ROUNDING))
                    most += splat(1 - by_events) * load(likeness, (lane,))
                    passed |= at_least(most, splat(worst)) << lane
            passed &= (1 << len(block)) - 1
            while passed:
                other, passed = (
                    np.uint32(block[np.uint64(trailing_zeros(passed))]),
                    passed & (passed - 1),
                )
                scratch.queue[np.uint64(queued)] = other
                if not scratch.queued[other] and (not len(allowed) or allowed[other]):
                    queued, scratch.queued[other] = queued + 1, True
            continue
        block = scratch.queue[first : min(first + BLOCK, queued)]
        multiply(vectors, row, vectors, block, scratch.products)
        if by_events < 1:
            multiply(features, row, features, block, scratch.likeness)
        for k in range(len(block)):
            other = np.uint32(block[k])
            count = np.float32(side.count[other])
            score = by_vector * products[k] * count
            score /= (count + np.float32(_TRUST)) * side.lengths[other] + np.float32(1e-30)
            if first + k < walked:
                score += by_overlap * met[other, _OVERLAP] / np.sqrt(count + np.float32(2))
                shared = met[other, _SHARED]
                agreement = max(shared - met[other, _SQUARES] * opposed, -shared)
                agreement *= agreeing / (shared + np.float32(_TRUST)) * max(score, np.float32(0))
                # Opposition takes a score towards 0, and agreement takes it towards 1.
                score += agreement - max(agreement, np.float32(0)) * score
                met[other, _OVERLAP] = met[other, _SHARED] = met[other, _SQUARES] = 0
            score = by_events * score + (np.float32(1) - by_events) * likeness[k]
            if score < worst or other == row or side.hidden[other]:
                continue
            keys[np.uint64(found)] = key_of(score + np.float32(2), as_index(other))
            found += (count > 0 or side.described[other]) and (not len(allowed) or allowed[other])
        first += len(block)
        if found >= n + n // 2 + 4:
            found, least = keep_best(keys[:found], n, n + 2)
            worst = score_of(least) - np.float32(2.001)
    for other in scratch.queue[:queued]:
        scratch.queued[np.uint32(other)] = False
    found = sort_best(keys[:found], n)
    for k in range(found):
        scratch.found[k], scratch.scores[k] = (
            item_of(keys[k]),
            min(max(score_of(keys[k]) - 2, -1), 1),
        )
    return found
