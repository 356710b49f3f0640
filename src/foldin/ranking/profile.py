"""Whom a list is for: her items, what each counts for, and her taste. Visitors are no different."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.data.liked import liked_from
from foldin.data.scale import Scale
from foldin.data.store import RATING_KIND, Store, strength_of
from foldin.models.protocol import State
from foldin.numerics.arrays import F32, F64, I32, I64, U32, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import lane_starts, load, splat, store
from foldin.ranking.network import BURST, DETAILS_FOCUS, GAP, HISTORY, REPEATS
from foldin.ranking.state.lowrank import (
    RANK,
    READOUT,
    Embedding,
    combine,
    growth,
    length,
    source_weight,
)
from foldin.ranking.state.sequences import CODE, ITEM, PLACE, PREVIOUS, Sequences
from foldin.ranking.state.trends import FAST, GROWTH, SLOW, Trends

NEWCOMER = 10.0  # after this many liked items, popularity and dislikes count half
LATEST_EVENTS = 512  # of an ordered log; older ones only keep her own items out of the list

# Rows of `Profile.tastes`.
WHOLE, RECENT, SEARCHED, SPARE, DIRECTION, NEXT, DETAILS = range(7)
# Columns of `Profile.own`: her events of an item, the same fading, and 1 / the places since.
TAKEN, FADING, LATELY = range(3)
# Places in `Profile.request`.
GIVEN = 0  # how many items stand at the front of the profile, as her latest
OMITTED = 1  # an item that she is taken not to have had, or one of the next two
NO_ITEM, EVERY_ITEM = -1, -2
OWN_ITEMS = 2  # whether they may be listed
POOL = 3  # how many items the search is confined to; -1 for all
TARGET = 4  # an item whose signals are wanted even if it is no candidate, or NO_ITEM
MISSED, FOUND = 5, 6  # set to whether it was none, and to how many candidates there are

_ROUNDING = 1 / 12  # of the scale: ratings are whole steps, so a lower prediction rounds to a like
_FULL_DISLIKE = 1.25  # what the lowest rating takes from a newcomer's weight of 1
_RECENT_ITEMS, _RECENT_DECAY = 40, 0.85  # the fortieth counts a five-hundredth
TYPICAL_COSINE = 0.2  # among one user's items, on MovieLens
_GROUP_ITEMS, _GROUP_FADE = 10.0, 2.0  # her details count as 10 items, and half that after 2
_BASKET = 2.0  # in bursts: what she took this recently is not yet due again
_OWN_HALF_LIFE, _BURST_HALF_LIFE = 2.5, 1 / 8  # in half-lives of the SLOW and the FAST rate


class Histories(NamedTuple):
    """Row r has the items `item[at]`, with their pairs' heads `slot[at]`, from `start[r]` on."""

    start: I64
    count: I32  # type: ignore[assignment]  # hides tuple.count
    item: I32
    slot: U32
    kind: NDArray[np.uint16]
    value: F64
    strength: F64
    kind_weights: F64

    @classmethod
    def of(cls, store: Store) -> Histories:
        log = store.arrays
        pairs = log.by_user.start, log.by_user.total, log.by_user.other, log.by_user.slot
        return cls(*pairs, log.kind, log.value, log.strength, log.weights)


class Groups(NamedTuple):
    """What a user's details say of her taste."""

    features: F32
    guess: F32


class Profile(NamedTuple):
    request: I64
    given: I32  # latest first
    given_values: F64  # a rating, or NaN for a click
    liking: F64  # the rating from which it is likelier liked than not, the lowest, and the noise
    items: I32  # latest first, where the log has an order
    weights: F32
    rated: NDArray[np.bool_]
    factors: F32  # spare weights
    axes: I32  # 0, 1, 2… for a product by `combine`
    own: F32  # by item; zero between calls
    coherence: F64  # the mean cosine among her items: by their vectors, and by their details
    fading: F32  # one number: the sum of her FADING counts, and some for new items
    tastes: F32
    moment: F32

    @classmethod
    def blank(cls, items: int) -> Profile:
        size = 2 * items + LATEST_EVENTS
        return cls(
            np.array([0, NO_ITEM, 0, -1, NO_ITEM, 0, 0]),
            np.zeros(items, np.int32),
            np.zeros(items),
            np.zeros(3),
            np.zeros(size, np.int32),
            np.zeros(size, np.float32),
            np.zeros(size, np.bool_),
            np.zeros(size, np.float32),
            np.arange(RANK, dtype=np.int32),
            np.zeros((items, 3), np.float32),
            np.zeros(2),
            np.ones(1, np.float32),
            zeros((DETAILS + 1, RANK), np.float32),
            np.zeros(DETAILS_FOCUS + 1, np.float32),
        )


def liking_of(scale: Scale, state: State | None) -> tuple[float, float, float]:
    """What `Profile.liking` holds."""
    if not scale.known:
        return 0.0, 0.0, 1.0
    level = liked_from(scale.low, scale.high) - _ROUNDING * (scale.high - scale.low)
    return level, scale.low, float(state.noise) if state else 1.0


@kernel(inner=True)
def gather(
    profile: Profile,
    histories: Histories,
    sequences: Sequences,
    trends: Trends,
    user: int,
    ordered: int,
) -> int:
    """Fill in her items and their weights, and count them. Given items come before stored ones."""
    items, weights, own, moment = profile.items, profile.weights, profile.own, profile.moment
    given, omitted, steps = profile.request[GIVEN], profile.request[OMITTED], sequences.steps
    level, lowest = profile.liking[0], profile.liking[1]
    slope = _FULL_DISLIKE / (level - lowest) if level > lowest else 0.0
    own_rate = np.float32(-math.log(trends.decay[GROWTH, SLOW]) / _OWN_HALF_LIFE)
    burst_rate = np.float32(math.log(trends.decay[GROWTH, FAST]) / _BURST_HALF_LIFE)
    link, size, liked, events, strengths, burst, repeats = (
        sequences.latest[user],
        0,
        0,
        0,
        0.0,
        0.0,
        0,
    )
    moment[GAP], fading = 0, NEWCOMER
    # Each link waits for the last. Fetching her events by the index first lets the misses overlap.
    for k in range(
        histories.count[user] if ordered and histories.count[user] <= LATEST_EVENTS else 0
    ):
        slot = as_index(histories.slot[histories.start[user] + k])
        profile.factors[k] = steps[slot, PREVIOUS] + histories.value[slot]
    for k in range(given + (LATEST_EVENTS if ordered else histories.count[user])):
        age, strength = 0, 1.0
        if k < given:
            item, value = as_index(profile.given[k]), profile.given_values[k]
        else:
            if not ordered:
                at = histories.start[user] + k - given
                item, slot = as_index(histories.item[at]), as_index(histories.slot[at])
            elif link:
                slot = as_index(link) - 1
                item, link = as_index(steps[slot, CODE] // ITEM) - 1, steps[slot, PREVIOUS]
                age = trends.now[0] - as_index(steps[slot, PLACE])
            else:
                break
            value, kind = histories.value[slot], histories.kind[slot]
            if kind != RATING_KIND:
                strength = histories.strength[slot]
                if ordered:
                    strength = strength_of(histories.kind_weights[kind], value)
                value = np.nan
        if item < 0 or item == omitted:
            continue
        items[size], profile.rated[size] = item, not np.isnan(value)
        if np.isnan(value):
            weights[size] = math.copysign(math.sqrt(abs(strength)), strength)
            if k >= given:
                events, strengths = events + 1, strengths + abs(weights[size])
            liked += strength > 0
        else:
            weights[size] = min(max((level - value) * slope, 0.0), _FULL_DISLIKE)
            liked += value >= level
        if ordered:
            moment[GAP] = moment[GAP] or age + 1
            if size < _RECENT_ITEMS:
                burst += 1 / (1 + burst_rate * age) ** 2  # type: ignore[assignment]
            if strength > 0 and omitted != EVERY_ITEM:
                repeats += own[item, TAKEN] > 0
                own[item, TAKEN] += 1
                if profile.request[OWN_ITEMS]:
                    faded = (
                        math.exp(own_rate * np.float32(age)) * age / (age + _BASKET / burst_rate)
                    )
                    own[item, LATELY] = max(own[item, LATELY], 1 / (age + 1))
                    own[item, FADING], fading = own[item, FADING] + faded, fading + faded  # type: ignore[assignment]
            profile.factors[size] = np.float32(1) / max(own[item, TAKEN], np.float32(1))
        size += 1
    # A newcomer's low ratings count against. Other events count by their share of her strengths.
    fade, unit = NEWCOMER / (NEWCOMER + liked), events / strengths if strengths else 1.0
    for k in range(size):
        weight = 1 - weights[k] * fade if profile.rated[k] else weights[k] * (k < given or unit)
        weights[k] = weight * (omitted != EVERY_ITEM)
    moment[HISTORY], moment[BURST], moment[REPEATS] = size, burst, repeats / (size + 1)
    profile.fading[0] = fading
    return size


@kernel(inline=True)
def mean_cosine(summed: float, sizes: float, squares: float, items: int) -> float:
    """The mean cosine among vectors, from the length of their sum and the sums of their lengths
    and squares. It is shrunk to a typical one, which stands for a single item's."""
    cosine = min(max(summed * summed - squares, 0.0) / max(sizes * sizes - squares, 1e-30), 1.0)
    pairs = items * (items - 1) / 2
    return (cosine * pairs + TYPICAL_COSINE) / (pairs + 1)


@kernel(inner=True)
def fold_in(
    profile: Profile, embedding: Embedding, groups: Groups, user: int, size: int, ordered: int
) -> None:
    """Her WHOLE and RECENT taste. In an ordered log they are means, and a repeat adds less."""
    tastes, factors, items = profile.tastes, profile.factors, profile.items
    axes, scale = profile.axes[: embedding.vectors.shape[1]], growth(embedding) ** -1.5
    combine(
        groups.guess,
        profile.axes[: len(groups.guess)],
        groups.features[user],
        tastes,
        as_index(SEARCHED),
    )
    for taste in range(RECENT + 1 if ordered else RECENT):
        used, decay = min(size, _RECENT_ITEMS) if taste else size, 1.0
        group = 0.0 if taste else _GROUP_ITEMS * _GROUP_FADE / (_GROUP_FADE + size)
        mass = group * (tastes[SEARCHED, 0] != 0) + 1e-9
        sizes = squares = 0.0
        for k in range(used):
            share = decay if taste or not ordered else factors[k]
            factors[k] = share * profile.weights[k] * source_weight(embedding, as_index(items[k]))
            mass, decay = mass + share, decay * _RECENT_DECAY if taste else decay
            part = factors[k] * embedding.lengths[items[k]]
            sizes, squares = sizes + abs(part), squares + part * part
        combine(embedding.vectors, items[:used], factors, tastes, as_index(SPARE))
        if taste == WHOLE:
            profile.coherence[0] = mean_cosine(
                length(tastes, as_index(SPARE)), sizes, squares, size
            )
        for lane in lane_starts(len(axes)):
            summed = load(tastes, (SPARE, lane)) + splat(group) * load(tastes, (SEARCHED, lane))
            store(tastes, (SPARE, lane), summed * splat(scale / mass if ordered else scale))
        combine(embedding.matrices[READOUT], axes, tastes[SPARE], tastes, taste)
