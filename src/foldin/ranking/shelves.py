"""Two lists that look weeks ahead rather than one event, and so use counts and not the network."""

import numpy as np

from foldin.data.store import RATING_KIND
from foldin.numerics.arrays import F64, I32
from foldin.ranking.state.sequences import PLACE
from foldin.ranking.state.tables import Tables
from foldin.ranking.state.trends import GAIN, GROWTH, OVERALL, SLOW, TOTAL

# By rate. Mostly the slow one, which is steady; the quick ones let a sudden hit through.
_TRENDING = np.array([0.01, 0.65, 0.33, 0.01])
_HABIT_HALF_LIFE = 6  # in the SLOW rate's: two fifths of the log, as orders are months apart
_TREND_POWER = 0.6  # below 1, since her own count already reflects popularity


def trending_weights(tables: Tables) -> F64:
    """For each rate's share. What a rate would draw from before the order began is OVERALL's."""
    weights = _TRENDING * (1 - tables["decay"][GROWTH] ** -float(tables["now"][0]))
    weights[OVERALL] = 1 - weights.sum()
    return weights  # type: ignore[no-any-return]


def habits(tables: Tables, user: int, recent: I32) -> tuple[I32, F64]:
    """Her own items, and her fading count of each × a power of its trend.

    Items that she has only skipped, disliked or sent back are left out.
    """
    log, slots, decay = (
        tables.data.store.arrays,
        tables.data.store.events_of_user(user),
        tables["decay"],
    )
    kinds = log.kind[slots]
    weights = np.where(kinds == RATING_KIND, 1.0, log.weights[kinds])
    weights = np.where((kinds != RATING_KIND) & (log.value[slots] < 0), -abs(weights), weights)
    if not tables.ordered:  # a count of plays stands for as many events
        weights *= np.where(kinds == RATING_KIND, 1.0, np.log2(1 + abs(log.value[slots])))
    ages = tables["now"][0] - tables["steps"][slots, PLACE].astype(np.float64)
    faded = weights * decay[GROWTH, SLOW] ** (-ages / _HABIT_HALF_LIFE)
    items, which = np.unique(np.append(log.item[slots], recent), return_inverse=True)
    net, counts = (np.bincount(which, np.append(x, np.ones(len(recent)))) for x in (weights, faded))
    per_event = trending_weights(tables) / (decay[TOTAL].clip(min=0) + decay[GAIN])
    trends = (tables["rates"][items] * per_event).sum(axis=1).clip(min=0) + per_event[OVERALL]
    return items[net > 0], (counts * trends**_TREND_POWER)[net > 0]
