"""The changes that a model can undergo. They name users' own ids, so they outlive a refresh."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from foldin.data.ids import Id
from foldin.data.tables import DetailTable, EventTable

NOW = math.inf
"""As an event's time: `Engine.admit` is to stamp it. No stored change holds it."""


class Event(NamedTuple):
    """An update of one event, without the cost of a table."""

    user: Id
    item: Id
    kind: str
    value: float  # the rating, or the amount
    time: float  # NaN for none


@dataclass(frozen=True)
class Update:
    events: EventTable | None = None
    items: DetailTable | None = None
    users: DetailTable | None = None
    scale: tuple[float, float] | None = None  # declared first, as part of the same change


@dataclass(frozen=True)
class Forget:
    """The events that meet every condition given. Users alone, or an item alone, are erased."""

    users: tuple[Id, ...] | None = None
    item: Id | None = None
    kind: str | None = None
    times: tuple[float, float] | None = None  # from the first, up to but not at the second

    @property
    def erases_users(self) -> bool:
        return self.item is None and self.kind is None and self.times is None

    @property
    def erases_item(self) -> bool:
        return self.users is None and self.kind is None and self.times is None


@dataclass(frozen=True)
class Merge:
    """All that is known of `visitor` goes to `into`, and the visitor's id is erased."""

    visitor: Id
    into: Id


@dataclass(frozen=True)
class Hide:
    item: Id
    hidden: bool = True


@dataclass(frozen=True)
class Rescale:
    """Declare a scale, or with None go back to the range of the ratings held."""

    scale: tuple[float, float] | None


@dataclass(frozen=True)
class Reweigh:
    """Choose the weights of some kinds of event."""

    weights: dict[str, float]


Change = Event | Update | Forget | Merge | Hide | Rescale | Reweigh
