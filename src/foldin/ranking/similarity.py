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
from foldin.numerics.lanes import LANES, at_least, lane_starts, load, positive, prefetch, splat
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
_CODES_A_STEP = 1 << 16  # so that a common code costs no list of all who have it
# Columns of `Comparison.met`.
_OVERLAP, _SHARED, _SQUARES = range(3)


class Compared(NamedTuple):
    """The items, or the users."""

    vectors: Array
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
    found: I32
    scores: F64


class Similarity:
    """One thread's scratch space, bound to the arrays until they grow."""

    def __init__(
        self, side: Compared, prominent: I32, sketch: Sketch | None, codes: Callable[[], Array]
    ) -> None:
        """A sketch of the vectors saves comparing most of them in full."""
        size, self._side, self._codes = len(side.count), side, codes
        numbers, self._found = np.arange(size, dtype=np.int32), np.zeros(size, np.int32)
        self._order, self._position = sketch[:2] if sketch else (numbers, numbers)
        self._numbers, self._scores = numbers, np.zeros(size)
        self._prominent = self._located(prominent if len(prominent) else numbers[:SCANNED])
        queue, keys = np.zeros(size + 1, np.int32), np.zeros(size + 1, np.int64)
        met, queued = zeros((size, 3), np.float32), np.zeros(size, np.bool_)
        blocks = blank_products(), blank_products(), zeros((RANK,), np.int16)
        scratch = Comparison(met, queued, queue, keys, *blocks, self._found, self._scores)
        directions = sketch.directions if sketch else np.zeros((0, 0), np.int8)
        packed = pack(side, scratch, self._order, directions)
        self._compare = bind(_compare, packed, then=(0, 0, queue, 0, queued))

    def most_like(
        self, row: int, n: int, rows: int, allowed: Mask
    ) -> tuple[list[int], list[float]]:
        """The most like `row` of the first `rows`, with scores of at most 1."""
        scanned, count, whole = self._numbers, rows, rows <= SCANNED
        if not whole:
            whole = bool(len(allowed) and np.count_nonzero(allowed) <= SCANNED)
            scanned = self._located(np.flatnonzero(allowed)) if whole else self._likely(row)
            count = len(scanned)
        size = self._compare(row, n, scanned, count, allowed)
        found, scores = self._found[:size].tolist(), self._scores[:size].tolist()
        if size < n and not whole:  # all the others come after those that were scanned
            rest = allowed.copy() if len(allowed) else np.ones(len(self._found), np.bool_)
            rest[found] = False
            size = self._compare(row, n - size, self._numbers, rows, rest)
            found += self._found[:size].tolist()
            scores += self._scores[:size].clip(max=min(scores, default=1)).tolist()
        return found, scores

    def _located(self, rows: Array) -> I32:
        return np.sort(self._position[rows])

    def _likely(self, row: int) -> I32:
        """The positions of the prominent rows, and of the first few that have like details."""
        parts, wanted = [self._prominent], SCANNED // 4
        codes = self._codes() if self._side.features[row].any() else ()
        for first in range(0, len(codes), _CODES_A_STEP):
            alike = np.flatnonzero(codes[first : first + _CODES_A_STEP] == codes[row])[:wanted]
            parts.append(self._position[first + alike])
            if not (wanted := wanted - len(alike)):
                break
        return np.concatenate(parts[::-1])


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


@kernel(exact=True)  # rows come in the sketch's order, which must change no score
def _compare(packed: Packed, row: int, n: int, scanned: I32, size: int, allowed: Mask) -> int:
    """Score the rows that the walk meets, and those at the first `size` positions `scanned`.

    Returns the list's size.
    """
    side, scratch, order, directions = unpacked(packed)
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
    while first < queued or sifted < size:
        # Queue the next of those whose score could be high enough.
        while queued - first < LANES and sifted < size:
            block = scanned[sifted : min(sifted + BLOCK, size)]
            sifted, passed = sifted + BLOCK, (1 << len(block)) - 1
            if len(directions) and len(block) == BLOCK:
                if by_events < 1:
                    for k in range(BLOCK):
                        scratch.found[k] = order[block[k]]
                        ahead = scanned[min(sifted + k, size - 1)]
                        prefetch(directions, (ahead, 0))
                        for lane in lane_starts(features.shape[1]):
                            prefetch(features, (order[ahead], lane))
                    multiply(features, row, features, scratch.found[:BLOCK], scratch.likeness)
                passed = 0
                for lane in lane_starts(BLOCK):
                    rough = cosines(directions, block, lane, scratch.direction, products)
                    most = by_cosine * positive(rough + splat(ROUNDING))
                    most += splat(1 - by_events) * load(likeness, (lane,))
                    passed |= at_least(most, splat(worst)) << lane
            while passed:
                other = np.uint32(order[np.uint32(block[np.uint64(trailing_zeros(passed))])])
                scratch.queue[np.uint64(queued)], passed = other, passed & (passed - 1)
                wanted = not len(allowed) or allowed[other]
                queued += wanted & ~scratch.queued[other]
                scratch.queued[other] |= wanted
        if first == queued:
            break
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
            if score < worst:
                continue
            keys[np.uint64(found)] = key_of(score + np.float32(2), as_index(other))
            known = ((count > 0) | side.described[other]) & ~side.hidden[other] & (other != row)
            found += known & (not len(allowed) or allowed[other])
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
