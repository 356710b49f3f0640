"""When to fit again. Fitting at each doubling costs a constant amount for each event."""

from typing import Literal

from foldin.data.store import Store
from foldin.engine.setup import Census

# A fit on fewer events fixes no scale or basis worth keeping, so each doubling fits again, as
# part of the change itself and whether or not refreshes are on.
_SETTLED = 128
_QUICK_FIT = 10_000  # events: the first ratings of a larger log must not wait for its ranking
_DESCRIBED_SHARE = 0.1  # of the rows: new details for fewer are only folded in


def is_small(census: Census) -> bool:
    return census.ratings + census.others < _SETTLED or 0 < census.ratings < _SETTLED


def dwarfs(batch: int, census: Census | None) -> bool:
    """Whether a batch is so much larger than a small fit that learning it first is wasted."""
    return (
        batch >= 2 * _SETTLED and census is not None and census.ratings + census.others < _SETTLED
    )


def first_fit(store: Store, census: Census) -> Literal["all", "model"] | None:
    """What has outgrown its fit, or lost all that it was fitted to."""
    low, high = store.range
    if _outgrown(census.ratings + census.others, store.size):
        return "all"
    if _outgrown(census.ratings, len(store)) or (low < high and not census.spread):
        return "all" if census.others < _QUICK_FIT else "model"
    return None


def edits_to_refresh(store: Store, census: Census, details_changed: int) -> int:
    """The fewest edits after which a refresh can be due; none or less if it is due now."""
    if details_changed >= max(census.described, _DESCRIBED_SHARE * min(store.shape), 2):
        return 0
    room = max(census.ratings + census.others, _SETTLED) - store.edits
    # The ratings can double long before a log that is mostly of other events does.
    return min(room, 2 * census.ratings - len(store)) if census.ratings >= _SETTLED else room


def _outgrown(fitted: int, held: int) -> bool:
    return bool(fitted) != bool(held) or (0 < fitted < _SETTLED and held >= 2 * fitted)
