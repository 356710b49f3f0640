"""Reasons: the items of hers without which another item's score would be lower."""

import numpy as np

from foldin.data.store import RATING_KIND, head_of
from foldin.models.protocol import State
from foldin.numerics.arrays import F64, I32, I64, Array
from foldin.ranking.candidates import ROWS
from foldin.ranking.network import HISTORY, MIXTURE, NEIGHBOURS
from foldin.ranking.profile import EVERY_ITEM, NO_ITEM, OMITTED, OWN_ITEMS
from foldin.ranking.scores import NO_FILTER, Searcher, chance
from foldin.ranking.state.lowrank import item_scale
from foldin.ranking.state.tables import Tables

# Popularity or a trend put an item there if, with her events counting for nothing, it would be on
# her first page and keep most of its affinity. Or of its mixture: where her events say nothing,
# a network still makes some noise of them.
_PAGE, _MOSTLY = 10, 0.75
_LEAST_SHARE = 0.005  # of the score: less could be undone by what forgetting does to the counters
_SUSPECTS = 20  # of her older items, besides the reasons asked for, that are tried


def reasons(
    searcher: Searcher,
    tables: Tables,
    state: State | None,
    user: int,
    item: int,
    n: int,
    recent: I32,
) -> tuple[I64, F64]:
    """The slots of her events, or −1 − k for `recent[k]`; and what the score loses without each."""
    profile, first, mixture = searcher.profile, searcher.single[0], tables["mixture"]
    profile.request[OMITTED], profile.request[OWN_ITEMS] = EVERY_ITEM, False
    anyway = searcher.lists(user, _PAGE, NO_FILTER, mixture, None)
    listed_anyway = item in anyway.lists.items[0, : anyway.longest]
    searcher.confine(np.array([item], np.int32))
    profile.request[OWN_ITEMS] = True

    def affinity(omitted: int) -> float:
        profile.request[OMITTED] = omitted
        first.nominate(NO_FILTER, mixture)
        return float(first.finalists.affinities[0] * first.finalists.size[0])

    (impersonal, plain), (whole, mixed) = (
        (affinity(each), searcher.evidence.signals[MIXTURE, 0]) for each in (EVERY_ITEM, NO_ITEM)
    )
    mostly = impersonal >= _MOSTLY * whole or plain > _MOSTLY * mixed
    if (listed_anyway and mostly) or impersonal >= (1 - _LEAST_SHARE) * whole:
        return np.zeros(0, np.int64), np.zeros(0)
    size = int(profile.moment[HISTORY])
    suspects = _suspects(tables, profile.items[:size], profile.weights[:size], item, n)
    kept = np.array([affinity(each) for each in suspects.tolist()]) / whole
    best = np.argsort(kept, kind="stable")[: n + _SUSPECTS // 4]
    suspects, kept = suspects[best], kept[best]

    log, given = tables.data.store.arrays, {each: k for k, each in enumerate(recent.tolist())}
    slots = np.array(
        [
            -1 - given[each] if each in given else head_of(log, user, each)
            for each in suspects.tolist()
        ],
        np.int64,
    )
    rated = (slots >= 0) & (log.kind[slots.clip(min=0)] == RATING_KIND)
    level, _, noise = profile.liking
    if state:
        target = np.array([item], np.int32)
        whole *= chance(state.predict(np.array([user], np.int32), target)[0], level, noise)
        # Her rating of an item also moves the prediction, and that can outweigh its affinity.
        ratings = tables.data.store.slots_of_user(user)
        items, values = log.item[ratings], log.value[ratings]

        def liking(without: int) -> float:
            rest = items != without
            return max(
                chance(state.visit(items[rest], values[rest])(target)[0], level, noise), 1e-300
            )

        if rated.any():
            kept[rated] *= np.array([liking(each) for each in suspects[rated]]) / liking(NO_ITEM)
    named = kept < 1 - _LEAST_SHARE
    # That she disliked something unlike it is a reason only where she has no better one.
    against = np.where(
        rated,
        log.value[slots.clip(min=0)] < level,
        (slots >= 0) & (log.strength[slots.clip(min=0)] <= 0),
    )
    chosen = np.flatnonzero(named & ~against if (named & ~against).any() else named)
    chosen = chosen[np.argsort(kept[chosen], kind="stable")[:n]]
    return slots[chosen], whole * (1 - kept[chosen])


def _suspects(tables: Tables, items: I32, weights: Array, item: int, n: int) -> I32:
    """Her latest items, and those that add most by their vectors or as neighbours."""
    vectors, count = tables["vectors"], tables["count"][items]
    terms = np.einsum("ij,j->i", vectors[items], vectors[item]) * item_scale(count) ** 2
    nearness = (tables["nearness"][items] * (tables["near"][items] == item)).sum(axis=1)
    terms += tables["mixture"][NEIGHBOURS] * nearness / (count + 2) ** 0.25
    weighty = items[np.argsort(-terms * weights, kind="stable")[: n + _SUSPECTS]]
    return np.union1d(items[: ROWS * tables.ordered], weighty)
