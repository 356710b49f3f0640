"""The growable event log, by user and by item."""

from foldin.data.store.columns import EventColumns
from foldin.data.store.layout import (
    CHANGES,
    EDITED,
    EDITS,
    HELD,
    LIVE,
    RATING_KIND,
    SLOTS,
    Events,
    Index,
)
from foldin.data.store.pairs import following, head_of, strength_of
from foldin.data.store.store import Store

__all__ = [
    "CHANGES",
    "EDITED",
    "EDITS",
    "HELD",
    "LIVE",
    "RATING_KIND",
    "SLOTS",
    "EventColumns",
    "Events",
    "Index",
    "Store",
    "following",
    "head_of",
    "strength_of",
]
