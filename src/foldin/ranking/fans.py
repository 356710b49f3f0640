"""A fan's few items are much alike, and so is what she wants.

A log has too few fans to learn from. So where her items' mean cosine is c, affinity is raised by up
to _FAN · c² for an item like them, fading as her history grows.
"""

import numpy as np

from foldin.numerics.jit import as_index, kernel
from foldin.numerics.packing import Packed, unpacked
from foldin.ranking.candidates import SHARP, STEEP, TASTE_LENGTH, add_extra
from foldin.ranking.network import (
    CANDIDATES,
    COSINE,
    DETAILS_FOCUS,
    FANS,
    FOCUS,
    LIKE_DETAILS,
    SHARPNESS,
)
from foldin.ranking.products import BLOCK, multiply
from foldin.ranking.profile import DETAILS, FOUND, NARROW, RESCORED, SIZE, WANTED, WIDE
from foldin.ranking.selection import item_of, key_of, score_of

# The least with which five horror films or westerns bring mostly their like on MovieLens.
_FAN, _DETAILS_FAN = 300.0, 150.0
POPULAR = 2048  # items whose details are compared with a keen fan's, in about 10 µs
_SEARCH_FAN = 0.1  # of that, in an ordered log's search, where more would crowd out what follows
_FEW = 7  # items, at which it halves. It must fade fast: longer histories are what a fit learns on
_DEVOTED = 0.25  # a mean cosine from which the very nearest items go before the better known
_KEEN = 5.0  # with this much by details, one newcomer in ten, they bring candidates of their own
_ALIKE = 0.6  # the least cosine of such a candidate's details to hers
_AS_COSINE = 0.1  # what each unit of that raise then counts for
_LEAST_FAN = 0.5  # a smaller one is not worth the signals


@kernel()
def judge(packed: Packed, _: int) -> None:
    """Set how far likeness raises an item: in the search, and after it by vectors and details."""
    request, coherence, terms, raises, mixture, ordered, described = unpacked(packed)
    fade = mixture[FANS] / (1 + (request[SIZE] / _FEW) ** 2)
    fan = _FAN * coherence[0] ** 2 * fade
    by_details = _DETAILS_FAN * coherence[1] ** 4 * fade * described
    terms[SHARP] = fan * _SEARCH_FAN if ordered else fan + coherence[0] * mixture[SHARPNESS]
    terms[STEEP] = 0.0 if ordered else fan * (coherence[0] * mixture[FANS] / _DEVOTED) ** 4
    raises[0], raises[1] = fan * ordered, by_details
    request[RESCORED] = ordered or by_details > _LEAST_FAN
    request[WANTED] = request[WIDE] if request[RESCORED] else request[NARROW]


@kernel()
def spread_details(packed: Packed, _: int) -> None:
    """Popular items with her items' details. Too few users may share her taste to link them."""
    tastes, moment, raises, terms, extras, popular, features, lengths, products = unpacked(packed)
    for first in range(0, len(popular) if raises[1] > _KEEN else 0, BLOCK):
        items = popular[first : first + BLOCK]
        multiply(tastes, as_index(DETAILS), features, items, products)
        for k in range(len(items)):
            alike = products[0, k] / moment[DETAILS_FOCUS]
            if alike > _ALIKE:
                amount = _AS_COSINE * raises[1] * alike**4 * terms[TASTE_LENGTH] * lengths[items[k]]
                add_extra(extras, items[k], np.float32(amount))  # type: ignore[arg-type]


@kernel(exact=True)
def raise_alike(packed: Packed, first: int) -> None:
    """Give the candidates from `first` on their affinities. In an ordered log, the network's."""
    request, keys, signals, inputs, moment, raises, ordered = unpacked(packed)
    for k in range(min(CANDIDATES, request[FOUND] - first)):
        key = keys[first + k]
        affinity = inputs[0, k] if ordered else score_of(key)
        cosine = max(signals[COSINE, k], 0) / (moment[FOCUS] + 1e-9)
        alike = max(signals[LIKE_DETAILS, k], 0) / (moment[DETAILS_FOCUS] + 1e-9)
        factor = (1 + raises[0] * cosine**4) * (1 + raises[1] * alike**4)
        keys[first + k] = key_of(np.float32(affinity * factor), item_of(key))  # type: ignore[arg-type]
