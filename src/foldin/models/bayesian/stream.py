"""Learning after the fit. A new rating is a Kalman step on each side, O(rank²).

A row is solved afresh instead when it has few ratings, and when one of them is changed or deleted,
which no step can take back.
"""

import math

from foldin.data.store import CHANGES, Index
from foldin.models.bayesian.beliefs import FEW, ROOT_WEIGHT, Beliefs
from foldin.models.bayesian.folding import (
    Standardiser,
    StepScratch,
    level,
    solve_again,
    standardised,
)
from foldin.models.bayesian.pattern import LEVEL, PATTERN_RANK, Patterns, add_pattern, pattern_scale
from foldin.models.bayesian.posterior import CREDIT, LAST_ROW, PLACES, ROWS, Posterior
from foldin.models.bayesian.solve import SOLVE_COST
from foldin.models.drift import follow_change
from foldin.numerics.arrays import F32, F64, I32, I64, Mask
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES, lane_starts, load, splat, store, total
from foldin.numerics.packing import Packed, unpacked
from foldin.numerics.small import add_scaled, inner, set_scaled, times

# A row is solved again once one in this many of its ratings has been changed or deleted. That
# bounds the mean cost of a change, and what waits moves a prediction by a 2,048th of the scale.
HEAVY = 2048
_FAR = 0.01  # deviations: a shift of a row's bias that its partners should follow
_QUIET = 48  # ratings: busier partners take up little, and follow only if there are few of them
_MOST_ROUNDS = 8  # of a row and its partners following each other; each about halves what is left
_BUSY = 128  # ratings, from which steps alone stay close to a solve
# A belief stops narrowing at this share of the noise: float32 could not keep it positive definite.
_NARROWEST = 2e-4
_SWEEP_SHARE = 8  # in ratings summed: what each change pays the slow sweep, about a step's cost


@kernel(brief=True)
def learn(packed: Packed) -> None:
    log, users, items, drift, standardiser, work = unpacked(packed)
    changes = log.changes[: log.tally[CHANGES]]
    for number, change in enumerate(changes):
        user, item = as_index(change.user), as_index(change.item)
        new = standardised(change.new, standardiser)
        error = new - inner(users.beliefs.mean[user], items.beliefs.mean[item])
        follow_change(drift, log, number, error * standardiser.deviation)
        added, deleted = math.isnan(change.old), math.isnan(change.new)
        if added:
            _move_prior(users, user, items.patterns, item, work)
            _move_prior(items, item, users.patterns, user, work)
            noise = 1 / users.terms.noise_precision
            kalman_step(users.beliefs, user, items.beliefs, item, new, noise, work.vectors)
        _count(users, user, as_index(added) - as_index(deleted))
        _count(items, item, as_index(added) - as_index(deleted))
    vectors = users.beliefs.mean.shape[1] // LANES
    # The store holds the whole batch, so solving from it waits until every step is taken.
    for change in changes:
        user, item = as_index(change.user), as_index(change.item)
        changed = not math.isnan(change.old + change.new)
        for own in (True, False):  # the rating's own rows, then any whose turn has come
            if not own:
                user = _take_turn(users.counters, users.count, users.stale, user, vectors)
                item = _take_turn(items.counters, items.count, items.stale, item, vectors)
            if users.stale[user]:
                rest = log.by_user, log.by_item, log.value, items, standardiser, work
                _solve_with_partners(users, user, changed, *rest)
            if items.stale[item]:
                rest = log.by_item, log.by_user, log.value, users, standardiser, work
                _solve_with_partners(items, item, changed, *rest)


@kernel(inner=True)
def _solve_with_partners(
    side: Posterior,
    row: int,
    changed: bool,
    index: Index,
    partner_index: Index,
    ratings: F64,
    partner: Posterior,
    standardiser: Standardiser,
    work: StepScratch,
) -> None:
    """Solve a row. Once changes and deletions have moved it far, its quiet partners follow it.

    They may have taken up part of its error while it was elsewhere, and would keep that. A change
    solves its partner, so does that to all of them; deletions leave it to the slow sweep, whose
    few partners matter only to a quiet row.
    """
    mean, bias = side.beliefs.mean[row], 1 - side.terms.side
    followed = side.revisions[row] > 0 and (changed or index.count[row] < _QUIET)
    for _ in range(_MOST_ROUNDS):
        before = mean[bias]
        solve_again(side, row, index, ratings, partner, standardiser, work)
        side.shift[row] += followed * (mean[bias] - before)
        if abs(side.shift[row]) < _FAR:
            return
        side.shift[row] = 0
        for other in index.other[index.start[row] : index.start[row] + index.count[row]]:
            if partner.count[other] < max(_QUIET, HEAVY // index.count[row]):
                solve_again(
                    partner, as_index(other), partner_index, ratings, side, standardiser, work
                )


@kernel(inner=True, inline=True)
def kalman_step(
    users: Beliefs, user: int, items: Beliefs, item: int, value: float, noise: float, gains: F32
) -> None:
    """v = noise + h_iᵀ S_u h_i + h_uᵀ S_i h_u;  g = S h;  m += g · error / v;  S −= g gᵀ / v."""
    user_mean, item_mean = users.mean[user], items.mean[item]
    user_place, item_place = users.place[user], items.place[item]
    noise /= (users.reliability[user, ROOT_WEIGHT] * items.reliability[item, ROOT_WEIGHT]) ** 2
    times(users.covariance[user_place], item_mean, gains[0])
    times(items.covariance[item_place], user_mean, gains[1])
    user_variance, item_variance = inner(gains[0], item_mean), inner(gains[1], user_mean)
    variance = noise + max(user_variance, 0.0) + max(item_variance, 0.0)
    step = (value - inner(user_mean, item_mean)) / variance
    add_scaled(gains[0], step, user_mean)
    add_scaled(gains[1], step, item_mean)
    if user_place >= users.fixed and user_variance > _NARROWEST * noise:
        _narrow(users.covariance[user_place], gains[0], variance)
    if item_place >= items.fixed and item_variance > _NARROWEST * noise:
        _narrow(items.covariance[item_place], gains[1], variance)


@kernel(inner=True)
def _narrow(covariance: F32, gain: F32, variance: float) -> None:
    set_scaled(gain, 1 / math.sqrt(variance), gain)  # the same factor on both sides: symmetric
    for lane in lane_starts(len(gain)):
        across = load(gain, (lane,))
        for k in range(len(gain)):
            store(covariance, (k, lane), load(covariance, (k, lane)) - splat(gain[k]) * across)


@kernel(inner=True, inline=True)
def _move_prior(
    side: Posterior, row: int, patterns: Patterns, other: int, work: StepScratch
) -> None:
    """Add a partner to the row's pattern. As its prior mean moves by Δ, m += S Λ Δ."""
    beliefs, pull, place = side.beliefs, side.population.pull, side.beliefs.place[row]
    if place < beliefs.fixed or side.stale[row]:  # it has no pattern sum, or will get a new one
        return
    pattern, moved = side.pattern_sum[place], work.features[:PATTERN_RANK]
    count, vectors = as_index(side.count[row]), work.vectors
    set_scaled(pattern, -pattern_scale(inner(pattern, pattern), count), moved)
    add_pattern(patterns, other, pattern)
    add_scaled(pattern, pattern_scale(inner(pattern, pattern), count + 1), moved)
    times(pull, moved, vectors[0])
    in_basis, least = side.in_basis[row], side.population.least_level
    rise = level(count + 1, in_basis, least) - level(count, in_basis, least)
    add_scaled(pull[LEVEL], rise, vectors[0])
    times(beliefs.covariance[place], vectors[0], vectors[1])
    add_scaled(vectors[1], 1.0 if in_basis else side.population.newcomer_share, beliefs.mean[row])


@kernel(inner=True, inline=True)
def _count(side: Posterior, row: int, gained: int) -> None:
    """Count a new, changed or deleted rating: mark a row that is due, and give it its place."""
    beliefs, counters = side.beliefs, side.counters
    side.count[row] = count = side.count[row] + gained
    side.revisions[row] += gained <= 0
    side.stale[row] |= as_index(side.revisions[row]) * HEAVY >= count or (
        gained > 0 and _due(count)
    )
    place, free = as_index(beliefs.place[row]), counters[PLACES]
    if row < len(side.anchors) or (place >= beliefs.fixed) == (count >= FEW):
        if place < FEW:
            beliefs.place[row] = count
    elif count < FEW:  # the pool's last place fills the hole, and is blanked
        counters[PLACES] = last = free - 1
        side.owner[place] = side.owner[last]
        beliefs.place[side.owner[last]] = place
        _copy_place(beliefs, side.pattern_sum, last, 1.0, place)
        _copy_place(beliefs, side.pattern_sum, as_index(0), 0.0, last)
        beliefs.place[row], side.owner[last] = count, 0
    elif free < len(side.owner):
        counters[PLACES] += 1
        _copy_place(beliefs, side.pattern_sum, place, 1.0, free)
        beliefs.place[row], side.owner[free] = free, row


@kernel(inner=True)
def _copy_place(beliefs: Beliefs, sums: F32, source: int, factor: float, target: int) -> None:
    for k in range(beliefs.mean.shape[1]):
        set_scaled(beliefs.covariance[source, k], factor, beliefs.covariance[target, k])
    set_scaled(beliefs.variances[source], factor, beliefs.variances[target])
    set_scaled(sums[source], factor, sums[target])


@kernel(inner=True, inline=True)
def _due(count: int) -> bool:
    """Steps are taken around guesses that later improve, so a growing row is solved afresh.

    That happens at each count up to 16, then at 20, 24, 28, 32, 40…: a constant cost for each
    rating. A busy row has less to gain, and waits twice as long.
    """
    return count <= FEW or count < (8 if count < _BUSY else 4) * (count & -count)


@kernel(inner=True)
def _take_turn(counters: I64, count: I32, stale: Mask, touched: int, vectors: int) -> int:
    """A sweep in slow motion, so that quiet rows follow their partners. Each change pays a share.

    Returns the row that is now stale, or else `touched`.
    """
    counters[ROWS] = max(counters[ROWS], touched + 1)
    counters[CREDIT] += _SWEEP_SHARE
    if counters[CREDIT] < 0:
        return touched
    row = counters[LAST_ROW] = (counters[LAST_ROW] + 1) % counters[ROWS]
    if not 0 < count[row] <= HEAVY:
        counters[CREDIT] = 0
        return touched
    counters[CREDIT] -= (count[row] + SOLVE_COST) * vectors
    stale[row] = True
    return int(row)


@kernel(brief=True)
def pair_variance(packed: Packed, user: int, item: int) -> float:
    """The v of `kalman_step`, in the ratings' own units."""
    users, items, noise, scale = unpacked(packed)
    noise /= (users.reliability[user, ROOT_WEIGHT] * items.reliability[item, ROOT_WEIGHT]) ** 2
    noise += _quadratic(users.covariance[users.place[user]], items.mean[item])
    noise += _quadratic(items.covariance[items.place[item]], users.mean[user])
    return float(noise * scale)


@kernel(inner=True)
def _quadratic(matrix: F32, vector: F32) -> float:
    sums = splat(0.0)
    for lane in lane_starts(len(vector)):
        across = load(vector, (lane,))
        for k in range(len(vector)):
            sums += load(matrix, (k, lane)) * splat(vector[k]) * across
    return max(float(total(sums)), 0.0)
