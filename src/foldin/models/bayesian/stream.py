"""Learning after the fit. A new rating is a Kalman step on each side, O(rank²).

A row is solved afresh instead when it has few ratings, and when one of them is deleted, which no
step can take back. A changed rating solves its user, and only nudges its item's bias: were both
solved, each would take up the other's error, and keep it once the change is undone.
"""

import math

from foldin.data.store import CHANGES, Events
from foldin.models.bayesian.beliefs import FEW, ROOT_WEIGHT, USERS, Beliefs
from foldin.models.bayesian.folding import (
    Standardiser,
    StepScratch,
    level,
    solve_again,
    standardised,
)
from foldin.models.bayesian.pattern import LEVEL, PATTERN_RANK, Patterns, add_pattern, pattern_scale
from foldin.models.bayesian.posterior import CREDIT, FIRST_SLOT, LAST_ROW, PLACES, ROWS, Posterior
from foldin.models.bayesian.solve import SOLVE_COST
from foldin.models.drift import follow_change
from foldin.numerics.arrays import F32
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES, lane_starts, load, splat, store, total
from foldin.numerics.packing import Packed, unpacked
from foldin.numerics.small import add_scaled, inner, set_scaled, times

# A row is solved again once one in this many of its ratings has been changed or deleted. That
# bounds the mean cost of a change, and what waits moves a prediction by a 2,048th of the scale.
HEAVY = 2048
_WILD = 8.0  # deviations: a value so far out has bent its item's factors too, which no nudge mends
_FAR = 0.01  # deviations: a shift of a row's bias that its partners should follow
_QUIET = 48  # ratings: busier partners take up little, and follow only if there are few of them
_MOST_ROUNDS = 8  # of a row and its partners following each other; each about halves what is left
_FOLLOWERS = 16_384  # partners that may follow in one write, which so stays quicker than a fit
_BUSY = 128  # ratings, from which steps alone stay close to a solve
# A belief stops narrowing at this share of the noise: float32 could not keep it positive definite.
_NARROWEST = 2e-4
_SWEEP_SHARE = 8  # in ratings summed: what each new rating pays the slow sweep, about a step's cost


@kernel(brief=True)
def learn(packed: Packed) -> None:
    """`penalty` is the prior's hold on an item's mean prediction, in ratings."""
    log, users, items, drift, standardiser, work, penalty = unpacked(packed)
    changes, first_slot = log.changes[: log.tally[CHANGES]], items.counters[FIRST_SLOT]
    for number in range(len(changes)):
        change = changes[number]
        user, item = as_index(change.user), as_index(change.item)
        new = standardised(change.new, standardiser)
        error = new - inner(users.beliefs.mean[user], items.beliefs.mean[item])
        follow_change(drift, log, number, error * standardiser.deviation)
        gained = as_index(math.isnan(change.old)) - as_index(math.isnan(change.new))
        if gained > 0:
            _move_prior(users, user, items.patterns, item, work)
            _move_prior(items, item, users.patterns, user, work)
            noise = 1 / users.terms.noise_precision
            kalman_step(users.beliefs, user, items.beliefs, item, new, noise, work.vectors)
        _count(users, user, gained)
        old = standardised(change.old, standardiser)
        if gained or abs(old) > _WILD or item < len(items.anchors):
            _count(items, item, gained)
        else:
            nudge = (new - old) / (items.count[item] + penalty)
            items.beliefs.mean[item, USERS] += nudge
            items.nudge[item] += nudge
    # The store holds the whole batch, so solving from it waits until every step is taken.
    followers = _FOLLOWERS
    for change in changes:
        fitted, deleted = change.slot < first_slot, math.isnan(change.new)
        for turn in range(4):  # the rating's own rows, then any whose turn has come
            side, partner = (items, users) if turn % 2 else (users, items)
            row = as_index(change.item if turn % 2 else change.user)
            if turn > 1 and math.isnan(change.old):
                row = _take_turn(side, row)
            elif turn > 1 and deleted and not fitted:  # it takes back what it paid
                side.counters[CREDIT] -= _SWEEP_SHARE
            if side.stale[row]:
                allowed = followers * deleted
                rest = log, partner, standardiser, work
                followers -= _solve_with_partners(side, row, allowed, fitted, *rest)


@kernel(inline=True)
def _solve_with_partners(
    side: Posterior,
    row: int,
    allowed: int,
    fitted: bool,
    log: Events,
    partner: Posterior,
    standardiser: Standardiser,
    work: StepScratch,
) -> int:
    """Solve a row. Once deletions have moved it far, its quiet partners follow it.

    They may have taken up part of its error: in the fit, if the rating was `fitted`, or else when
    they were touched. Returns how many followed, of about `allowed` at most.
    """
    mean, bias, followers = side.beliefs.mean[row], 1 - side.terms.side, 0
    index = log.by_user if side.terms.side == USERS else log.by_item
    revised = side.revisions[row] > 0 and allowed > 0
    for _ in range(_MOST_ROUNDS):
        before = mean[bias]
        solve_again(side, row, log, partner, standardiser, work)
        side.shift[row] += revised * (mean[bias] - before)
        if not revised or abs(side.shift[row]) < _FAR or followers >= allowed:
            break
        side.shift[row] = 0
        for at in range(index.start[row], index.start[row] + index.count[row]):
            other = as_index(index.other[at])
            quiet = partner.count[other] < max(_QUIET, HEAVY // index.count[row])
            if quiet and (fitted or partner.touched[other]):
                solve_again(partner, other, log, side, standardiser, work)
                followers += 1
    return followers


@kernel(inline=True)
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


@kernel()
def _narrow(covariance: F32, gain: F32, variance: float) -> None:
    set_scaled(gain, 1 / math.sqrt(variance), gain)  # the same factor on both sides: symmetric
    for lane in lane_starts(len(gain)):
        across = load(gain, (lane,))
        for k in range(len(gain)):
            store(covariance, (k, lane), load(covariance, (k, lane)) - splat(gain[k]) * across)


@kernel()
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


@kernel()
def _count(side: Posterior, row: int, gained: int) -> None:
    """Count a new, changed or deleted rating: mark a row that is due, and give it its place."""
    beliefs, counters = side.beliefs, side.counters
    side.count[row] = count = side.count[row] + gained
    side.revisions[row] += gained <= 0
    side.touched[row] = True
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
        _copy_place(beliefs, side.pattern_sum, 0, 0.0, last)
        beliefs.place[row], side.owner[last] = count, 0
    elif free < len(side.owner):
        counters[PLACES] += 1
        _copy_place(beliefs, side.pattern_sum, place, 1.0, free)
        beliefs.place[row], side.owner[free] = free, row


@kernel()
def _copy_place(beliefs: Beliefs, sums: F32, source: int, factor: float, target: int) -> None:
    for k in range(beliefs.mean.shape[1]):
        set_scaled(beliefs.covariance[source, k], factor, beliefs.covariance[target, k])
    set_scaled(beliefs.variances[source], factor, beliefs.variances[target])
    set_scaled(sums[source], factor, sums[target])


@kernel(inline=True)
def _due(count: int) -> bool:
    """Steps are taken around guesses that later improve, so a growing row is solved afresh.

    That happens at each count up to 16, then at 20, 24, 28, 32, 40…: a constant cost for each
    rating. A busy row has less to gain, and waits twice as long.
    """
    return count <= FEW or count < (8 if count < _BUSY else 4) * (count & -count)


@kernel()
def _take_turn(side: Posterior, rated: int) -> int:
    """A sweep in slow motion, so that quiet rows follow their partners. Each rating pays a share.

    Returns the row that is now stale, or else `rated`.
    """
    counters, count = side.counters, side.count
    counters[ROWS] = max(counters[ROWS], rated + 1)
    counters[CREDIT] += _SWEEP_SHARE
    if counters[CREDIT] < 0:
        return rated
    row = counters[LAST_ROW] = (counters[LAST_ROW] + 1) % counters[ROWS]
    if not 0 < count[row] <= HEAVY:
        counters[CREDIT] = 0
        return rated
    counters[CREDIT] -= (count[row] + SOLVE_COST) * (side.beliefs.mean.shape[1] // LANES)
    side.stale[row] = True
    return int(row)


@kernel(brief=True)
def pair_variance(packed: Packed, user: int, item: int) -> float:
    """The v of `kalman_step`, in the ratings' own units."""
    users, items, noise, scale = unpacked(packed)
    noise /= (users.reliability[user, ROOT_WEIGHT] * items.reliability[item, ROOT_WEIGHT]) ** 2
    noise += _quadratic(users.covariance[users.place[user]], items.mean[item])
    noise += _quadratic(items.covariance[items.place[item]], users.mean[user])
    return float(noise * scale)


@kernel()
def _quadratic(matrix: F32, vector: F32) -> float:
    sums = splat(0.0)
    for lane in lane_starts(len(vector)):
        across = load(vector, (lane,))
        for k in range(len(vector)):
            sums += load(matrix, (k, lane)) * splat(vector[k]) * across
    return max(float(total(sums)), 0.0)
