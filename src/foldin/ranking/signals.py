"""What is known of each candidate, in a log that has an order. `network.py` names the signals."""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, I32, I64, zeros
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
from foldin.numerics.packing import Packed, unpacked
from foldin.ranking import candidates
from foldin.ranking import network as net
from foldin.ranking.candidates import LATEST, ROWS, SHRINKAGE
from foldin.ranking.network import CANDIDATES, COMPONENTS, MOMENT, SIGNALS
from foldin.ranking.products import BLOCK, blank_products, multiply
from foldin.ranking.profile import (
    DETAILS,
    DIRECTION,
    FADING,
    FOUND,
    LATELY,
    NEXT,
    SIZE,
    TAKEN,
    mean_cosine,
)
from foldin.ranking.selection import item_of
from foldin.ranking.state.lowrank import combine, length
from foldin.ranking.state.transitions import (
    FOLLOWS,
    INHERITED,
    MASK,
    PRECEDES,
    START,
    fetch_bucket,
    hashed,
)
from foldin.ranking.state.trends import FIRST, LAST, OVERALL, RATES, per_event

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
_BUCKET_COUNTS = (INHERITED + 1) * LANES
# A mask by lane that sends a missing partner to the empty bucket. LLVM makes a test a branch.
_HELD = np.array([-1] * LANES + [0])
_STRIDE = CANDIDATES // BLOCK  # candidates come in whole blocks
_FOCUS_DECAY = 0.8  # her direction is that of about her last five items


class Evidence(NamedTuple):
    signals: F32  # by signal and candidate
    inputs: F32  # spare, of the same shape
    chosen: I32  # the candidates
    rows: I32  # theirs among the successors; before that, spare
    hashes: I32  # theirs
    spots: I64  # where their counts lie in one row of transitions, read flat
    products: F32

    @classmethod
    def blank(cls) -> Evidence:
        signals, inputs = zeros((2, SIGNALS, CANDIDATES), np.float32)
        chosen, rows, hashes = np.zeros((3, CANDIDATES), np.int32)
        spots = np.zeros(CANDIDATES, np.int64)
        return cls(signals, inputs, chosen, rows, hashes, spots, blank_products())


@kernel()
def sum_up(packed: Packed, _: int) -> None:
    """Where her latest items point, and how far they agree."""
    rows, profile, vectors, lengths, count, successors, features = unpacked(packed)
    size = profile.request[SIZE]
    items, factors, tastes = profile.items[: min(size, ROWS)], profile.factors, profile.tastes
    for taste in range(DIRECTION, DETAILS + 1):
        table = vectors if taste == DIRECTION else features
        decay, sizes, squares = 1.0, 0.0, 0.0
        for k in range(len(items)):
            rows[k], factors[k] = items[k], decay * profile.weights[k]
            if taste == NEXT:
                rows[k], factors[k] = (
                    successors.embedded[items[k]],
                    LATEST[k] * profile.weights[k],
                )
            elif taste == DIRECTION:
                factors[k] /= lengths[items[k]] + 1e-12
            sizes, squares = sizes + abs(factors[k]), squares + factors[k] ** 2
            decay *= _FOCUS_DECAY
        table = successors.leading if taste == NEXT else table
        combine(table, rows[: len(items)], factors, tastes, taste)
    profile.moment[net.FOCUS] = length(tastes, as_index(DIRECTION))
    profile.moment[net.DETAILS_FOCUS] = length(tastes, as_index(DETAILS))
    profile.coherence[1] = mean_cosine(profile.moment[net.DETAILS_FOCUS], sizes, squares, size)
    profile.moment[net.LAST_COUNT] = count[items[0]] if size else 0


@kernel()
def choose(packed: Packed, first: int) -> None:
    """The candidates from `first` on. Spare columns repeat the last."""
    evidence, request, keys, embedded = unpacked(packed)
    for k in range(len(evidence.chosen)):
        evidence.chosen[k] = item_of(keys[min(first + k, request[FOUND] - 1)])
        evidence.rows[k] = embedded[evidence.chosen[k]]
        evidence.hashes[k] = hashed(as_index(evidence.chosen[k]))


@kernel()
def of_products(packed: Packed, _: int) -> None:
    """A signal that is the product of one of her tastes with each candidate's row of a table."""
    signal, tastes, taste, table, rows, products = unpacked(packed)
    for first in range(0, len(rows), BLOCK):
        multiply(tastes, taste, table, rows[first : first + BLOCK], products)
        for lane in lane_starts(BLOCK):
            store(signal, (first + lane,), load(products, (0, lane)))


@kernel()
def of_items(packed: Packed, _: int) -> None:
    """The other signals that need no transitions."""
    signals, chosen, profile, lengths, trends = unpacked(packed)
    own, now = profile.own, trends.now[0]
    for k in range(len(chosen)):
        item = np.uint32(chosen[k])
        signals[net.COSINE, k] /= lengths[item] + np.float32(1e-12)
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


@kernel()
def of_transitions(packed: Packed, _: int) -> None:
    """The signals from her latest items' rows, and last the mixture of all components."""
    evidence, request, items, weights, table, counts, mixture = unpacked(packed)
    signals, terms, one, two = evidence.signals, evidence.inputs, splat(1.0), splat(2.0)
    for signal in _SUMS:
        for lane in lane_starts(signals.shape[1]):
            store(signals, (signal, lane), splat(0.0))
    size = min(request[SIZE], ROWS)
    for k in range(size):
        item = items[k]
        start, mask = table.rows[item, START], table.rows[item, MASK]
        for step in range(BLOCK):  # fetching the next row meanwhile
            fetch_bucket(table, items[min(k + 1, size - 1)], step)
            for at in range(step * _STRIDE, (step + 1) * _STRIDE):
                column = np.uint64(at)
                bucket = as_index(start + (evidence.hashes[column] & mask))
                lane = lane_of(table.partners, (np.uint32(bucket), 0), evidence.chosen[column] + 1)
                evidence.spots[column] = (bucket * _BUCKET_COUNTS + lane) & _HELD[np.uint64(lane)]
        for at in range(CANDIDATES):
            terms[_SHARE_AFTER, at] = counts[np.uint64(evidence.spots[at] + FOLLOWS * LANES)]
            terms[_SHARE_BEFORE, at] = counts[np.uint64(evidence.spots[at] + PRECEDES * LANES)]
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
                added = splat(_ROW_WEIGHTS[at, k] * weights[k]) * load(terms, (_TERMS[at], lane))
                store(signals, (_SUMS[at], lane), load(signals, (_SUMS[at], lane)) + added)
    for lane in lane_starts(signals.shape[1]):
        mixed = floor = splat(0.0)
        for signal in range(COMPONENTS):
            part = splat(mixture[signal]) * load(signals, (signal, lane))
            mixed += part
            floor += part * splat(candidates.FLOOR * (signal >= net.TREND))
        store(signals, (net.MIXTURE, lane), floor + positive(mixed - floor))
