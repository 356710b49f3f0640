"""Learning after the fit. A new rating is a Kalman step on each side, O(rank²).

A changed or deleted rating cannot be taken back that way, so its user and item are solved again
from their stored ratings.
"""

import math
from typing import NamedTuple

import numpy as np

from foldin.data.store import CHANGES, Index
from foldin.models.bayesian.beliefs import LEVERAGE, ROOT_WEIGHT, Beliefs
from foldin.models.bayesian.live import CREDIT, NEXT, ROWS, Live
from foldin.models.bayesian.pattern import (
    CONSTANT,
    CONSTANT_VALUE,
    DETAILS,
    LEVEL,
    PATTERN_RANK,
    fold_pattern,
    pattern_scale,
)
from foldin.models.bayesian.solve import Scratch, solve_row, sum_ratings
from foldin.models.drift import follow_change
from foldin.numerics.arrays import F32, F64, I32, I64, Mask, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES, lane_starts, load, splat, store
from foldin.numerics.packing import Packed, unpacked
from foldin.numerics.small import add_scaled, inner, set_scaled, times

# A row with more ratings than this is not solved again for one change, which hardly moves it.
HEAVY = 2048
_BUSY = 128
_FARTHEST = 50.0
# A belief stops narrowing at this share of the noise: float32 could not keep it positive definite.
_NARROWEST = 2e-4
# In ratings summed: what each new rating pays toward the slow sweep, and what a solve costs.
_SHARE, _SOLVE_COST = 8, 30


class Work(NamedTuple):
    """Scratch space for a step."""

    features: F32
    vectors: F32
    values: F32
    solve: Scratch

    @classmethod
    def of(cls, width: int, features: int) -> "Work":
        shapes = (features,), (2, width), (HEAVY,)
        first, second, third = (zeros(shape, np.float32) for shape in shapes)
        return cls(first, second, third, Scratch.of(width))


@kernel(inline=True)
def standardised(rating: float, mean: float, deviation: float) -> float:
    """Held within reach of the fit's own ratings, since float32 beliefs would overflow."""
    value = (rating - mean) / deviation
    return math.copysign(_FARTHEST, value) if abs(value) > _FARTHEST else value


@kernel(brief=True)
def learn(packed: Packed) -> None:
    ratings, users, items, factors, work = unpacked(packed)
    mean, deviation = factors.mean, factors.scale
    changes = ratings.changes[: ratings.tally[CHANGES]]
    for number, change in enumerate(changes):
        user, item = as_index(change.user), as_index(change.item)
        new = standardised(change.new, mean, deviation)
        error = new - inner(users.beliefs.mean[user], items.beliefs.mean[item])
        follow_change(factors.drift, ratings, number, error * deviation)
        if math.isnan(change.old):
            _gain_partner(users, user, items.pattern_vector[item], work.features, work.vectors)
            _gain_partner(items, item, users.pattern_vector[user], work.features, work.vectors)
            noise = 1 / users.terms.noise_precision
            kalman_step(users.beliefs, user, items.beliefs, item, new, noise, work.vectors)
        else:
            _revise(users, user, items, item, new, work.vectors[0])
            _revise(items, item, users, user, new, work.vectors[0])
    stored, vectors = ratings.value, factors.users.shape[1] // LANES
    # The store holds the whole batch, so solving from it waits until every step is taken.
    for change in changes:
        user, item = as_index(change.user), as_index(change.item)
        for own in (True, False):  # the rating's own rows, then any whose turn has come
            if not own:
                user = _take_turn(users.turn, users.seen, users.stale, user, vectors)
                item = _take_turn(items.turn, items.seen, items.stale, item, vectors)
            if users.stale[user]:
                solve_again(users, user, ratings.by_user, stored, mean, deviation, items, work)
            if items.stale[item]:
                solve_again(items, item, ratings.by_item, stored, mean, deviation, users, work)


@kernel(inner=True, inline=True)
def kalman_step(
    users: Beliefs, user: int, items: Beliefs, item: int, value: float, noise: float, gains: F32
) -> None:
    """v = noise + h_iᵀ S_u h_i + h_uᵀ S_i h_u;  g = S h;  m += g · error / v;  S −= g gᵀ / v."""
    user_mean, item_mean = users.mean[user], items.mean[item]
    noise /= (users.trust[user, ROOT_WEIGHT] * items.trust[item, ROOT_WEIGHT]) ** 2
    times(users.covariance[user], item_mean, gains[0])
    times(items.covariance[item], user_mean, gains[1])
    user_doubt, item_doubt = inner(gains[0], item_mean), inner(gains[1], user_mean)
    variance = noise + max(user_doubt, 0.0) + max(item_doubt, 0.0)
    step = (value - inner(user_mean, item_mean)) / variance
    add_scaled(gains[0], step, user_mean)
    add_scaled(gains[1], step, item_mean)
    if user_doubt > _NARROWEST * noise:
        _narrow(users.covariance[user], gains[0], variance)
    if item_doubt > _NARROWEST * noise:
        _narrow(items.covariance[item], gains[1], variance)


@kernel(inner=True)
def _narrow(covariance: F32, gain: F32, variance: float) -> None:
    set_scaled(gain, 1 / math.sqrt(variance), gain)  # the same factor on both sides: symmetric
    for lane in lane_starts(len(gain)):
        across = load(gain, (lane,))
        for k in range(len(gain)):
            store(covariance, (k, lane), load(covariance, (k, lane)) - splat(gain[k]) * across)


@kernel(inner=True, inline=True)
def _gain_partner(live: Live, row: int, vector: F32, features: F32, vectors: F32) -> None:
    """Add a partner to the row's pattern. As its prior mean moves by Δ, m += S Λ Δ."""
    beliefs, shared, pattern = live.beliefs, live.shared, live.pattern_sum[row]
    before = as_index(live.seen[row])
    live.seen[row] = count = before + 1
    live.stale[row] |= _due_afresh(count)
    if before == 0:
        set_scaled(vector, 1.0, pattern)
        _fill_features(live, row, features)
        times(shared.weights, features[: len(shared.weights)], beliefs.mean[row])
        beliefs.mean[row, live.terms.side] = 1
        for k in range(len(shared.covariance)):
            set_scaled(shared.covariance[k], 1.0, beliefs.covariance[row, k])
            beliefs.spread[row, k] = shared.covariance[k, k]
        return
    moved = features[:PATTERN_RANK]
    set_scaled(pattern, -pattern_scale(inner(pattern, pattern), before), moved)
    add_scaled(vector, 1.0, pattern)
    add_scaled(pattern, pattern_scale(inner(pattern, pattern), count), moved)
    times(shared.pull, moved, vectors[0])
    level = np.float32(math.log1p(count) / 2)
    if level > live.level[row]:
        add_scaled(shared.pull[LEVEL], float(level - live.level[row]), vectors[0])
        live.level[row] = level
    times(beliefs.covariance[row], vectors[0], vectors[1])
    add_scaled(vectors[1], 1.0, beliefs.mean[row])


@kernel(inner=True)
def _due_afresh(count: int) -> bool:
    """Steps are taken around guesses that later improve, so a growing row is solved afresh.

    That happens at counts of 4, 6, 8, 10, 12, 14, 16, 20, 24…: a constant cost for each rating.
    A busy row has less to gain, and waits twice as long.
    """
    lowest_bit = count & -count
    return (
        4 <= count <= HEAVY and lowest_bit >= 2 and count < (8 if count < _BUSY else 4) * lowest_bit
    )


@kernel(inner=True)
def _take_turn(turn: I64, seen: I32, stale: Mask, touched: int, vectors: int) -> int:
    """A sweep in slow motion, so that quiet rows follow their partners. Each rating pays a share.

    Returns the row that is now stale, or else `touched`.
    """
    turn[ROWS] = max(turn[ROWS], touched + 1)
    turn[CREDIT] += _SHARE
    if turn[CREDIT] < 0:
        return touched
    row = turn[NEXT] = (turn[NEXT] + 1) % turn[ROWS]
    if not 0 < seen[row] <= HEAVY:
        turn[CREDIT] = 0
        return touched
    turn[CREDIT] -= (seen[row] + _SOLVE_COST) * vectors
    stale[row] = True
    return int(row)


@kernel(inner=True)
def _fill_features(live: Live, row: int, features: F32) -> None:
    pattern, count = live.pattern_sum[row], as_index(live.seen[row])
    set_scaled(pattern, pattern_scale(inner(pattern, pattern), count), features[:PATTERN_RANK])
    level = live.level[row] or live.shared.least_level[0]
    features[LEVEL] = live.level[row] = max(level, math.log1p(count) / 2)
    features[CONSTANT] = CONSTANT_VALUE
    for k in range(live.details.shape[1]):
        features[DETAILS + k] = live.details[row, k]


@kernel(inner=True)
def _revise(live: Live, row: int, partner: Live, other: int, new: float, gain: F32) -> None:
    """Follow a changed rating, or a deleted one, whose `new` is NaN."""
    mean, vector = live.beliefs.mean[row], partner.beliefs.mean[other]
    if math.isnan(new):
        live.seen[row] -= 1
        add_scaled(partner.pattern_vector[other], -1.0, live.pattern_sum[row])
    if _can_solve(live, row, as_index(live.seen[row])):
        live.stale[row] = True
    elif not math.isnan(new):
        # Only step toward the new value: stepping away from the old one can diverge.
        times(live.beliefs.covariance[row], vector, gain)
        variance = 1 / live.terms.noise_precision + max(inner(gain, vector), 0.0)
        add_scaled(gain, (new - inner(mean, vector)) / variance, mean)


@kernel(inner=True, inline=True)
def _can_solve(live: Live, row: int, count: int) -> bool:
    return count <= HEAVY and not (live.shared.partial[0] and live.in_basis[row])


@kernel(inner=True, pasted=True)
def solve_again(
    live: Live,
    row: int,
    lists: Index,
    stored: F64,
    mean: float,
    deviation: float,
    partner: Live,
    work: Work,
) -> None:
    live.stale[row] = False
    start, count = lists.start[row], lists.count[row]
    if _can_solve(live, row, as_index(count)):
        for k in range(count):
            work.values[k] = standardised(stored[lists.slot[start + k]], mean, deviation)
        others = lists.other[start : start + count]
        fold_in(live, row, others, work.values, partner.beliefs, partner.pattern_vector, work)


@kernel()
def solve_each(
    live: Live,
    rows: I32,
    lists: Index,
    stored: F64,
    mean: float,
    deviation: float,
    partner: Live,
    work: Work,
) -> None:
    for row in rows:
        solve_again(live, as_index(row), lists, stored, mean, deviation, partner, work)


@kernel()
def fold_in_guest(
    guest: Live, others: I32, values: F32, partner: Beliefs, vectors: F32, work: Work
) -> None:
    """Python's way in to `fold_in`, compiled only once there is a visitor."""
    fold_in(guest, as_index(0), others, values, partner, vectors, work)


@kernel(inner=True)
def fold_in(
    live: Live, row: int, others: I32, values: F32, partner: Beliefs, vectors: F32, work: Work
) -> None:
    """Set a row from its standardised ratings alone; with none, from its details."""
    beliefs, shared, pattern = live.beliefs, live.shared, live.pattern_sum[row]
    live.seen[row] = len(others)
    set_scaled(pattern, 0.0, pattern)
    for other in others:
        add_scaled(vectors[other], 1.0, pattern)
    if not live.in_basis[row]:
        fold_pattern(pattern, len(others), shared.inverse_values, live.pattern_vector[row])
    if len(others):
        _fill_features(live, row, work.features)
        times(shared.pull, work.features[: len(shared.pull)], work.vectors[0])
        sum_ratings(others, values, partner, live.terms, work.solve.gathered, work.solve.sums)
        solve_row(work.solve.sums, work.vectors[0], live.terms, beliefs, row, work.solve)
        return
    live.level[row] = beliefs.trust[row, LEVERAGE] = 0
    beliefs.trust[row, ROOT_WEIGHT] = 1
    set_scaled(shared.stranger, 1.0, beliefs.mean[row])
    details = live.details[row]
    if inner(details, details) > 0:
        times(shared.by_details, details, work.vectors[0])
        add_scaled(work.vectors[0], 1.0, beliefs.mean[row])
        add_scaled(shared.by_details[len(details)], 1.0, beliefs.mean[row])


@kernel()
def add_doubt(live: Live, rows: I32, partner_means: F32, others: I32, gain: F32, out: F64) -> None:
    """Add hᵀ S h for each pair: what this side's uncertainty adds to its variance."""
    for k in range(len(rows)):
        covariance = live.shared.stranger_covariance
        if live.seen[rows[k]]:
            covariance = live.beliefs.covariance[rows[k]]
        times(covariance, partner_means[others[k]], gain)
        out[k] += max(inner(gain, partner_means[others[k]]), 0.0)
