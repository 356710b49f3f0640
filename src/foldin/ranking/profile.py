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
from foldin.numerics.lanes import lane_starts, load, prefetch, splat, store
from foldin.numerics.packing import Packed, unpacked
from foldin.ranking.network import BURST, DETAILS_FOCUS, GAP, HISTORY, REPEATS
from foldin.ranking.state.lowrank import (
    RANK,
    READOUT,
    combine,
    growth,
    length,
    source_weight,
)
from foldin.ranking.state.sequences import CODE, ITEM, PLACE, PREVIOUS
from foldin.ranking.state.trends import FAST, GROWTH, SLOW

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
WIDE, NARROW = 4, 5  # how many candidates go on to be scored, and how many finalists are kept
# The stages set the rest: how many items she has, how many candidates are wanted and found, and
# whether they are scored again by signals.
SIZE, WANTED, FOUND, RESCORED = range(6, 10)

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
    given: I32  # oldest first
    given_values: F64  # a rating, or NaN for a click
    liking: F64  # the rating from which it is likelier liked than not, the lowest, and the noise
    items: I32  # latest first, where the log has an order
    slots: U32  # of the events behind them, until they are weighed
    ages: U32  # in places
    weights: F32
    rated: NDArray[np.bool_]
    factors: F32  # spare weights
    axes: I32  # 0, 1, 2… for a product by `combine`
    own: F32  # by item; zero but for her items
    coherence: F64  # the mean cosine among her items: by their vectors, and by their details
    fading: F32  # one number: the sum of her FADING counts, and some for new items
    tastes: F32
    moment: F32

    @classmethod
    def blank(cls, items: int) -> Profile:
        size = 2 * items + LATEST_EVENTS
        return cls(
            np.array([0, NO_ITEM, 0, -1, *[0] * (RESCORED - POOL)]),
            np.zeros(items, np.int32),
            np.zeros(items),
            np.zeros(3),
            np.zeros(size, np.int32),
            np.zeros(size, np.uint32),
            np.zeros(size, np.uint32),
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


@kernel()
def list_pairs(packed: Packed, user: int) -> None:
    """Her stored items, after room for the given ones."""
    request, items, slots, histories = unpacked(packed)
    size, first = request[GIVEN], histories.start[user]
    for at in range(first, first + histories.count[user]):
        items[size], slots[size] = histories.item[at], histories.slot[at]
        prefetch(histories.value, (slots[size],))
        prefetch(histories.kind, (slots[size],))
        size += 1
    request[SIZE] = size


@kernel()
def list_events(packed: Packed, user: int) -> None:
    """The same in an ordered log: her latest events, the very latest first."""
    profile, histories, steps, latest, now = unpacked(packed)
    request, items = profile.request, profile.items
    for k in range(request[SIZE]):  # whoever came before her
        item = np.uint32(max(items[k], 0))
        profile.own[item, TAKEN] = profile.own[item, FADING] = profile.own[item, LATELY] = 0
    # Each link waits for the last. Fetching her events by the index first lets the misses overlap.
    end = histories.start[user] + histories.count[user]
    for at in range(max(histories.start[user], end - 2 * LATEST_EVENTS), end):
        prefetch(steps, (histories.slot[np.uint64(at)], PREVIOUS))
    size, link = request[GIVEN], latest[user]
    while link and size < request[GIVEN] + LATEST_EVENTS:
        slot = np.uint32(link - 1)
        prefetch(histories.value, (slot,))
        prefetch(histories.kind, (slot,))
        items[size], profile.slots[size] = as_index(steps[slot, CODE] // ITEM) - 1, slot
        profile.ages[size] = now[0] - steps[slot, PLACE]
        size, link = size + 1, steps[slot, PREVIOUS]
    request[SIZE] = size


@kernel()
def weigh(packed: Packed, _: int) -> None:
    """Put the given items first, drop deleted and omitted ones, and say what each counts for."""
    profile, histories, ordered = unpacked(packed)
    request, items, weights, rated = profile.request, profile.items, profile.weights, profile.rated
    given, omitted = request[GIVEN], request[OMITTED]
    level, lowest = profile.liking[0], profile.liking[1]
    slope = _FULL_DISLIKE / (level - lowest) if level > lowest else 0.0
    size = liked = events = 0
    strengths = 0.0
    for k in range(request[SIZE]):
        item, age, strength = items[k], profile.ages[k], 1.0
        if k < given:
            item, value = profile.given[given - 1 - k], profile.given_values[given - 1 - k]
            age = np.uint32(0)
        else:
            slot = profile.slots[k]
            value, kind = histories.value[slot], histories.kind[slot]
            if kind != RATING_KIND:
                strength = histories.strength[slot]
                if ordered:
                    strength = strength_of(histories.kind_weights[kind], value)
                value = np.nan
        if item < 0 or item == omitted:
            continue
        items[size], profile.ages[size], rated[size] = item, age, value == value
        if value == value:
            weights[size] = min(max((level - value) * slope, 0.0), _FULL_DISLIKE)
            liked += value >= level
        else:
            weights[size] = math.copysign(math.sqrt(abs(strength)), strength)
            if k >= given:
                events, strengths = events + 1, strengths + abs(weights[size])
            liked += strength > 0
        size += 1
    # A newcomer's low ratings count against. Other events count by their share of her strengths.
    fade, unit = NEWCOMER / (NEWCOMER + liked), events / strengths if strengths else 1.0
    for k in range(size):
        weight = 1 - weights[k] * fade if rated[k] else weights[k] * (1.0 if k < given else unit)
        weights[k] = weight * (omitted != EVERY_ITEM)
    request[SIZE] = profile.moment[HISTORY] = size


@kernel()
def count_own(packed: Packed, _: int) -> None:
    """How often and how lately she took each of her items, and how busy she is just now."""
    profile, decay = unpacked(packed)
    request, own, moment = profile.request, profile.own, profile.moment
    own_rate = np.float32(-math.log(decay[GROWTH, SLOW]) / _OWN_HALF_LIFE)
    burst_rate = np.float32(math.log(decay[GROWTH, FAST]) / _BURST_HALF_LIFE)
    size, counted, listed = request[SIZE], request[OMITTED] != EVERY_ITEM, request[OWN_ITEMS]
    burst, repeats, fading = 0.0, 0, NEWCOMER
    for k in range(size):
        item, age = np.uint32(profile.items[k]), as_index(profile.ages[k])
        if k < _RECENT_ITEMS:
            burst += 1 / (1 + burst_rate * age) ** 2  # type: ignore[assignment]
        if counted and (profile.rated[k] or profile.weights[k] > 0):
            repeats += own[item, TAKEN] > 0
            own[item, TAKEN] += 1
            if listed:
                faded = math.exp(own_rate * np.float32(age)) * age / (age + _BASKET / burst_rate)
                own[item, LATELY] = max(own[item, LATELY], 1 / (age + 1))
                own[item, FADING], fading = own[item, FADING] + faded, fading + faded  # type: ignore[assignment]
        profile.factors[k] = np.float32(1) / max(own[item, TAKEN], np.float32(1))
    moment[GAP] = profile.ages[0] + 1 if size else 0
    moment[BURST], moment[REPEATS], profile.fading[0] = burst, repeats / (size + 1), fading


@kernel(inline=True)
def mean_cosine(summed: float, sizes: float, squares: float, items: int) -> float:
    """The mean cosine among vectors, from the length of their sum and the sums of their lengths
    and squares. It is shrunk to a typical one, which stands for a single item's."""
    cosine = min(max(summed * summed - squares, 0.0) / max(sizes * sizes - squares, 1e-30), 1.0)
    pairs = items * (items - 1) / 2
    return (cosine * pairs + TYPICAL_COSINE) / (pairs + 1)


@kernel()
def fold_in(packed: Packed, user: int) -> None:
    """Her WHOLE and RECENT taste. In an ordered log they are means, and a repeat adds less."""
    profile, embedding, groups, ordered = unpacked(packed)
    tastes, factors, items, size = (
        profile.tastes,
        profile.factors,
        profile.items,
        profile.request[SIZE],
    )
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
