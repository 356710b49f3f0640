"""Following each change to the ratings, at an amortised cost that does not grow with the data.

An item's vector is the sum of its raters' shares. A user's share is the mean of her items'
sources, over the squared singular values. Live vectors in their place would feed back into
themselves, and all drift towards the first component.
"""

from typing import NamedTuple

import numpy as np

from foldin.data.store import EDITED
from foldin.numerics.arrays import F32, I32
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import lane_starts, load, splat, store
from foldin.numerics.packing import Packed, unpacked
from foldin.ranking.catalogue import BLOCK, OF_FITTED, TOTAL, Catalogue, length
from foldin.ranking.neighbours import Walk, fill_list, offer, withdraw

# A share or a neighbour list is worked out afresh once one in this many of its ratings is news.
_STALE = 3


class Sums(NamedTuple):
    inverse: F32  # one row: 1 / each squared singular value
    shares: F32
    user_news: I32  # ratings added or deleted since each user's share was worked out
    item_news: I32  # the same for each item's neighbour list


@kernel(inline=True)
def _add(catalogue: Catalogue, item: int, sign: float, table: F32, row: int) -> None:
    vectors, bounds = catalogue.vectors, catalogue.bounds
    # What is left after an item's last rating is rounding, and a trace of its raters.
    kept = 1.0 if catalogue.count[item] or catalogue.assumed[item] else 0.0
    for lane in lane_starts(vectors.shape[1]):
        moved = load(vectors, (item, lane)) + splat(sign) * load(table, (row, lane))
        store(vectors, (item, lane), moved if kept else splat(0.0))
    block = bounds.place[item] // BLOCK
    bounds.block_norm[block] = max(bounds.block_norm[block], length(vectors, item))
    bounds.block_count[block] = max(bounds.block_count[block], catalogue.count[item])


@kernel(inner=True)
def _renew_share(catalogue: Catalogue, sums: Sums, walk: Walk, step: F32, user: int) -> None:
    items = walk.by_user.other
    first = walk.by_user.start[user]
    last = first + walk.by_user.count[user]
    known = 1
    for at in range(first, last):
        known += catalogue.fitted[items[at]] > 0
    for lane in lane_starts(step.shape[1]):
        share = splat(0.0)
        for at in range(first, last):
            share += load(catalogue.sources, (items[at], lane))
        share = share * splat(1 / known) * load(sums.inverse, (0, lane))
        store(step, (0, lane), share - load(sums.shares, (user, lane)))
        store(sums.shares, (user, lane), share)
    for at in range(first, last):
        _add(catalogue, as_index(items[at]), 1.0, step, as_index(0))


@kernel(brief=True)
def learn_vectors(packed: Packed) -> None:
    """A new value for a known rating changes nothing here: the search reads values itself."""
    changes, tally, catalogue, sums, walk, step = unpacked(packed)
    for k in range(tally[EDITED]):
        change = changes[k]
        user, item = as_index(change.user), as_index(change.item)
        gained = as_index(change.pairs)
        if gained:
            catalogue.count[item] += gained
            catalogue.terms[TOTAL] += gained
            catalogue.terms[OF_FITTED] += gained if catalogue.fitted[item] else 0
            sums.user_news[user] += 1
            _add(catalogue, item, np.float64(gained), sums.shares, user)
    for k in range(tally[EDITED]):
        user = as_index(changes[k].user)
        if sums.user_news[user] and sums.user_news[user] * _STALE >= walk.by_user.count[user]:
            sums.user_news[user] = 0
            _renew_share(catalogue, sums, walk, step, user)


@kernel(brief=True)
def learn_with_neighbours(packed: Packed) -> None:
    learn_vectors(packed)
    changes, tally, catalogue, sums, walk, _ = unpacked(packed)
    near, nearness = catalogue.near, catalogue.nearness
    for k in range(tally[EDITED]):
        sums.item_news[changes[k].item] += changes[k].pairs != 0
    for k in range(tally[EDITED]):
        item = changes[k].item
        news, count = sums.item_news[item], catalogue.count[item]
        # A shard that lacks some of an item's raters keeps the list from the whole fit.
        if news and news * _STALE >= count and count == walk.by_item.count[item]:
            sums.item_news[item] = 0
            fill_list(walk, item, near, nearness)
            for place in range(near.shape[1]):
                if nearness[item, place]:
                    withdraw(near, nearness, near[item, place], item)
                    offer(near, nearness, near[item, place], item, nearness[item, place])
