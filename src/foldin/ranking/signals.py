"""What is known of each candidate, in a log that has an order. `network.py` names the signals."""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, F64, I32, I64, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import (
    LANES,
    lane_of,
    lane_starts,
    load,
    positive,
    rough_log,
    splat,
    store,
)
from foldin.ranking import candidates
from foldin.ranking import network as net
from foldin.ranking.candidates import LATEST, ROWS, SHRINKAGE, Listable
from foldin.ranking.network import CANDIDATES, COMPONENTS, MOMENT, SIGNALS
from foldin.ranking.products import BLOCK, blank_products, multiply
from foldin.ranking.profile import (
    DETAILS,
    DIRECTION,
    FADING,
    LATELY,
    NEXT,
    RECENT,
    TAKEN,
    WHOLE,
    Profile,
    mean_cosine,
)
from foldin.ranking.selection import item_of
from foldin.ranking.state.lowrank import combine, length
from foldin.ranking.state.transitions import (
    FOLLOWS,
    MASK,
    PRECEDES,
    START,
    Successors,
    Transitions,
    hashed,
)
from foldin.ranking.state.trends import FIRST, LAST, OVERALL, RATES, Trends, per_event

# The signals that are sums over her latest items' rows, and each one's weight for each row.
_SUMS = np.array(
    [
        *(net.FOLLOWS_LAST, net.FOLLOWS_LATEST, net.FOLLOWS_RECENT, net.PRECEDES_RECENT),
        *(net.LOG_FOLLOWS_LATEST, net.LOG_FOLLOWS_RECENT, net.LOG_PRECEDES_LATEST, net.BOTH_WAYS),
    ]
)
_ROW_WEIGHTS = np.array(
    [
        np.arange(ROWS) == 0,
        LATEST,
        *[candidates.RECENT] * 2,
        LATEST,
        candidates.RECENT,
        LATEST,
        np.ones(ROWS),
    ],
    np.float32,
)
_SHARE_AFTER, _SHARE_BEFORE, _LOG_AFTER, _LOG_BEFORE, _BOTH = range(5)
_TERMS = np.array([*[_SHARE_AFTER] * 3, _SHARE_BEFORE, *[_LOG_AFTER] * 2, _LOG_BEFORE, _BOTH])
# The signals that are dot products, and her side of each.
_PRODUCTS = np.array(
    [
        (net.TASTE, WHOLE),
        (net.RECENT_TASTE, RECENT),
        (net.COSINE, DIRECTION),
        (net.SUCCESSOR, NEXT),
        (net.LIKE_DETAILS, DETAILS),
    ]
)
_FOCUS_DECAY = 0.8  # her direction is that of about her last five items


class Evidence(NamedTuple):
    signals: F32  # by signal and candidate
    inputs: F32  # spare, of the same shape
    chosen: I32  # the candidates
    rows: I32  # spare
    products: F32

    @classmethod
    def blank(cls) -> Evidence:
        tables = (zeros((SIGNALS, CANDIDATES), np.float32) for _ in range(2))
        return cls(*tables, *np.zeros((2, CANDIDATES), np.int32), blank_products())  # type: ignore[arg-type, call-arg]


@kernel(inner=True)
def sum_up(
    evidence: Evidence,
    profile: Profile,
    size: int,
    catalogue: Listable,
    successors: Successors,
    features: F32,
) -> None:
    """Where her latest items point, and how far they agree."""
    items, factors, tastes = profile.items[: min(size, ROWS)], profile.factors, profile.tastes
    for taste in range(DIRECTION, DETAILS + 1):
        table = catalogue.vectors if taste == DIRECTION else features
        decay, sizes, squares = 1.0, 0.0, 0.0
        for k in range(len(items)):
            evidence.rows[k], factors[k] = items[k], decay * profile.weights[k]
            if taste == NEXT:
                evidence.rows[k], factors[k] = (
                    successors.embedded[items[k]],
                    LATEST[k] * profile.weights[k],
                )
            elif taste == DIRECTION:
                factors[k] /= catalogue.lengths[items[k]] + 1e-12
            sizes, squares = sizes + abs(factors[k]), squares + factors[k] ** 2
            decay *= _FOCUS_DECAY
        table = successors.leading if taste == NEXT else table
        combine(table, evidence.rows[: len(items)], factors, tastes, taste)
    profile.moment[net.FOCUS] = length(tastes, as_index(DIRECTION))
    profile.moment[net.DETAILS_FOCUS] = length(tastes, as_index(DETAILS))
    profile.coherence[1] = mean_cosine(profile.moment[net.DETAILS_FOCUS], sizes, squares, size)
    profile.moment[net.LAST_COUNT] = catalogue.count[items[0]] if size else 0


@kernel(inner=True)
def of_items(
    evidence: Evidence,
    keys: I64,
    profile: Profile,
    catalogue: Listable,
    trends: Trends,
    successors: Successors,
    features: F32,
) -> None:
    """The signals that need no transitions. Spare columns repeat the last candidate."""
    signals, tastes, own, now = evidence.signals, profile.tastes, profile.own, trends.now[0]
    chosen = evidence.chosen
    for k in range(len(chosen)):
        chosen[k] = item_of(keys[min(k, len(keys) - 1)])
        evidence.rows[k] = successors.embedded[chosen[k]]
    for at in range(len(_PRODUCTS)):
        signal, taste = _PRODUCTS[at, 0], _PRODUCTS[at, 1]
        table, rows = features if taste == DETAILS else catalogue.vectors, chosen
        if taste == NEXT:
            table, rows = successors.trailing, evidence.rows
        for first in range(0, len(chosen), BLOCK):
            multiply(tastes, taste, table, rows[first : first + BLOCK], evidence.products)
            for lane in lane_starts(BLOCK):
                store(signals, (signal, first + lane), load(evidence.products, (0, lane)))
    for k in range(len(chosen)):
        item = np.uint32(chosen[k])
        signals[net.COSINE, k] /= catalogue.lengths[item] + np.float32(1e-12)
        for rate in range(RATES):
            signals[net.TREND + rate, k] = trends.rates[item, rate] + (rate == OVERALL)
        first = as_index(trends.seen[item, FIRST])
        signals[net.AGE, k] = now - first if first else 0
        signals[net.IDLE, k] = now - as_index(trends.seen[item, LAST])
        signals[net.REPEAT, k] = own[item, FADING] / profile.fading[0]
        signals[net.TIMES_TAKEN, k], signals[net.JUST_TAKEN, k] = (
            own[item, TAKEN],
            own[item, LATELY],
        )
    for lane in lane_starts(signals.shape[1]):
        for rate in range(RATES):
            shares = load(signals, (net.TREND + rate, lane)) * splat(per_event(trends, rate))
            store(signals, (net.TREND + rate, lane), shares)
        for signal in range(MOMENT, SIGNALS):
            store(signals, (signal, lane), splat(profile.moment[signal - MOMENT]))


@kernel(inner=True)
def of_transitions(
    evidence: Evidence, profile: Profile, size: int, table: Transitions, mixture: F64
) -> None:
    """The signals from her latest items' rows, and last the mixture of all components."""
    signals, terms, one, two = evidence.signals, evidence.inputs, splat(1.0), splat(2.0)
    for signal in _SUMS:
        for lane in lane_starts(signals.shape[1]):
            store(signals, (signal, lane), splat(0.0))
    for k in range(min(size, ROWS)):
        item = profile.items[k]
        start, mask = as_index(table.rows[item, START]), as_index(table.rows[item, MASK])
        # Reading the row in order fetches it several times as fast as the look-ups would.
        fetched = splat(0.0)
        for bucket in range(start, start + mask + 1):
            fetched += load(table.counts, (bucket, FOLLOWS, 0)) * load(
                table.counts, (bucket, PRECEDES, 0)
            )
            evidence.rows[0] = table.partners[np.uint64(bucket), 0] ^ evidence.rows[0]
        store(terms, (_BOTH, 0), fetched)
        for at in range(len(evidence.chosen)):
            other = as_index(evidence.chosen[at])
            bucket = np.uint64(start + (hashed(other) & mask))  # type: ignore[assignment]
            lane = lane_of(table.partners, (bucket, 0), other + 1)
            held = np.float32(1 - (lane >> 4))
            terms[_SHARE_AFTER, at] = (
                table.counts[bucket, FOLLOWS, np.uint64(lane & (LANES - 1))] * held
            )
            terms[_SHARE_BEFORE, at] = (
                table.counts[bucket, PRECEDES, np.uint64(lane & (LANES - 1))] * held
            )
        after = table.totals[item, FOLLOWS] + SHRINKAGE
        before = table.totals[item, PRECEDES] + SHRINKAGE
        for lane in lane_starts(signals.shape[1]):
            follows, precedes = (
                load(terms, (_SHARE_AFTER, lane)),
                load(terms, (_SHARE_BEFORE, lane)),
            )
            store(terms, (_SHARE_AFTER, lane), follows * splat(1 / after))
            store(terms, (_SHARE_BEFORE, lane), precedes * splat(1 / before))
            store(terms, (_LOG_AFTER, lane), rough_log(one + two * follows))
            store(terms, (_LOG_BEFORE, lane), rough_log(one + two * precedes))
            store(terms, (_BOTH, lane), (follows + precedes) * splat(1 / np.sqrt(after + before)))
            for at in range(len(_SUMS)):
                added = splat(_ROW_WEIGHTS[at, k] * profile.weights[k]) * load(
                    terms, (_TERMS[at], lane)
                )
                store(signals, (_SUMS[at], lane), load(signals, (_SUMS[at], lane)) + added)
    for lane in lane_starts(signals.shape[1]):
        mixed = floor = splat(0.0)
        for signal in range(COMPONENTS):
            part = splat(mixture[signal]) * load(signals, (signal, lane))
            mixed += part
            floor += part * splat(candidates.FLOOR * (signal >= net.TREND))
        store(signals, (net.MIXTURE, lane), floor + positive(mixed - floor))
