"""The small network that weighs a candidate's signals.

    x = sign(s) · log₂(1 + scale · |s|),    affinity = exp(w · x + Σ_h v_h · max(W_h · x + b_h, 0))

An affinity is the odds of the item being her next, against its being no candidate at all.
"""

import math
from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32
from foldin.numerics.jit import kernel
from foldin.numerics.lanes import lane_starts, load, positive, rough_log, splat, store
from foldin.numerics.packing import Packed, unpacked

HIDDEN = 32  # an even number
CANDIDATES = 96  # that are scored at a time, and for a first page

# The signals. The first are the components of a mixture, each about a share of her next events.
FOLLOWS_LATEST, FOLLOWS_RECENT, PRECEDES_RECENT, TASTE, RECENT_TASTE, REPEAT, TREND = range(7)
COMPONENTS = TREND + 4
# A mixture has a weight for each, then one for neighbours' votes, and two for how far a high cosine
# counts besides: to anybody's taste, and to a fan's.
NEIGHBOURS, SHARPNESS, FANS, WEIGHTS = range(COMPONENTS, COMPONENTS + 4)
(
    MIXTURE,
    FOLLOWS_LAST,
    LOG_FOLLOWS_LATEST,
    LOG_FOLLOWS_RECENT,
    LOG_PRECEDES_LATEST,
    BOTH_WAYS,
    SUCCESSOR,
    COSINE,
    LIKE_DETAILS,
    AGE,
    IDLE,
    TIMES_TAKEN,
    JUST_TAKEN,
    MOMENT,  # from here on they are the same for all candidates
) = range(COMPONENTS, COMPONENTS + 14)
HISTORY, GAP, BURST, LAST_COUNT, REPEATS, FOCUS, DETAILS_FOCUS = range(7)
SIGNALS = MOMENT + DETAILS_FOCUS + 1

MIXTURE_SCALE = 1e12  # so large that x is the mixture's logarithm
_LARGEST_LOGIT = 60.0  # an affinity must fit in a float32


class Network(NamedTuple):
    scales: F32
    layer: F32  # a row for each hidden unit and one for the linear term; the last column is b
    output: F32

    @classmethod
    def untrained(cls) -> Network:
        """Its affinity is the mixture."""
        scales, layer = np.zeros(SIGNALS, np.float32), np.zeros((HIDDEN + 1, SIGNALS + 1), "f4")
        scales[MIXTURE] = MIXTURE_SCALE
        layer[HIDDEN, [MIXTURE, SIGNALS]] = math.log(2), -math.log(MIXTURE_SCALE)
        return cls(scales, layer, np.zeros(HIDDEN, np.float32))


@kernel()
def compress(signals: F32, scales: F32, out: F32) -> None:
    """x from s. Both have a row for each signal, in whole vectors."""
    one = splat(1.0)
    for signal in range(len(scales)):
        up, down = splat(scales[signal]), splat(-scales[signal])
        for lane in lane_starts(signals.shape[1]):
            raw = load(signals, (signal, lane))
            above, below = (
                rough_log(one + positive(up * raw)),
                rough_log(one + positive(down * raw)),
            )
            store(out, (signal, lane), above - below)


@kernel()
def forward(packed: Packed, _: int) -> None:
    """The candidates' affinities, in the first row of `inputs`."""
    network, signals, inputs = unpacked(packed)
    layer = network.layer
    compress(signals, network.scales, inputs)
    for lane in lane_starts(signals.shape[1] // 2):  # two vectors and two units, whose sums overlap
        other, first, second = lane + signals.shape[1] // 2, splat(0.0), splat(0.0)
        for unit in range(0, len(layer), 2):
            mate = min(unit + 1, HIDDEN)
            a = b = splat(layer[unit, SIGNALS])
            c = d = splat(layer[mate, SIGNALS])
            for signal in range(SIGNALS):
                left, right = load(inputs, (signal, lane)), load(inputs, (signal, other))
                weight, its = splat(layer[unit, signal]), splat(layer[mate, signal])
                a, b, c, d = a + weight * left, b + weight * right, c + its * left, d + its * right
            if unit < HIDDEN:
                weight, its = splat(network.output[unit]), splat(network.output[mate])
                first, second = first + its * positive(c), second + its * positive(d)
                a, b = weight * positive(a), weight * positive(b)
            first, second = first + a, second + b
        store(inputs, (0, lane), first)
        store(inputs, (0, other), second)
    for k in range(signals.shape[1]):
        inputs[0, k] = math.exp(min(max(inputs[0, k], -_LARGEST_LOGIT), _LARGEST_LOGIT))
