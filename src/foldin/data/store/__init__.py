"""The growable rating store, by user and by item."""

from foldin.data.store.layout import CHANGES, EDITS, LIVE, SLOTS, Events, Index
from foldin.data.store.store import Store

__all__ = ["CHANGES", "EDITS", "LIVE", "SLOTS", "Events", "Index", "Store"]
