"""Which ratings are accepted, and the range that predictions are clipped to."""

import math
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, replace

from foldin import limits
from foldin.data.values import clean_rating
from foldin.errors import InputError, shown

RATINGS_TO_TRUST_THE_RANGE = 100


def clean_scale(scale: object) -> tuple[float, float] | None:
    if scale is None:
        return None
    if (
        not isinstance(scale, Collection)
        or isinstance(scale, str | Mapping | Set)
        or len(scale) != 2
    ):
        raise InputError(f"The scale must be a pair (lowest, highest), not {shown(scale)}.")
    low, high = map(clean_rating, scale)
    if low >= high:
        raise InputError(f"The scale must run from low to high, not from {low:g} to {high:g}.")
    return low, high


@dataclass(frozen=True)
class Scale:
    """A declared scale, or else the range seen so far."""

    low: float = math.inf
    high: float = -math.inf
    declared: bool = False

    @property
    def known(self) -> bool:
        return self.low <= self.high

    def including(self, lowest: float, highest: float) -> "Scale":
        return replace(self, low=min(self.low, lowest), high=max(self.high, highest))

    def accepted(self, ratings_held: int) -> tuple[float, float]:
        """The lowest and highest rating to take next. One far outside the range is a slip."""
        if self.declared:
            return self.low, self.high
        width = self.high - self.low
        if ratings_held < RATINGS_TO_TRUST_THE_RANGE or width <= 0:
            return -limits.RATING_SIZE, limits.RATING_SIZE
        return self.low - width, self.high + width

    def refusal(self, rating: float) -> str:
        span = f"{self.low:g} to {self.high:g}"
        cause = (
            f"is off the scale of {span}"
            if self.declared
            else f"is far outside the range seen so far, {span}, so it looks like a slip"
        )
        wider = self.including(rating, rating)
        return (
            f"the rating {rating:g} {cause}. If it is right, widen the scale first: "
            f"rec.scale = ({wider.low:g}, {wider.high:g}), or --scale {wider.low:g} {wider.high:g}."
        )
