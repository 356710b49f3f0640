"""The changes that a model can undergo. They name users' own ids, so they outlive a refresh."""

from dataclasses import dataclass

from foldin.data.ids import Id
from foldin.data.tables import DetailTable, EventTable


@dataclass(frozen=True)
class Update:
    ratings: EventTable | None = None
    items: DetailTable | None = None
    users: DetailTable | None = None
    scale: tuple[float, float] | None = None  # declared first, as part of the same change


@dataclass(frozen=True)
class Forget:
    """A user, an item or, given both, one rating."""

    user: Id | None = None
    item: Id | None = None


@dataclass(frozen=True)
class Hide:
    item: Id
    hidden: bool = True


@dataclass(frozen=True)
class Rescale:
    """Declare a scale, or with None go back to the range seen."""

    scale: tuple[float, float] | None


Change = Update | Forget | Hide | Rescale
