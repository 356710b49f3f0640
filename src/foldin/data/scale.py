"""Which ratings are accepted, and the range that predictions are clipped to."""

import math
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass

import numpy as np

from foldin import limits
from foldin.data.kinds import RATING, clean_kind, kind_names
from foldin.data.tables import EventTable
from foldin.data.values import clean_rating
from foldin.errors import InputError, shown
from foldin.numerics.arrays import F64
lazy from foldin.data.store import Store

RATINGS_TO_TRUST_THE_RANGE = 100

_SAMPLE = 50_000
# How many outer values may be slips, and how far in to look to see whether the rest thin out.
_EDGES = ((3, 30), (10, 300), (30, 900), (100, 3000), (300, 9000))
_ROWS_FOR_EACH_SLIP = 50  # more than one value in this many is no longer a few
_TAIL_POWER = 6  # a true power law then passes its bound in about one table in 5,000
_FURTHEST = 1e4  # widths of the range: no real tail jumps further, but a time does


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
    """A declared scale, or else the range of the ratings held."""

    low: float = math.inf
    high: float = -math.inf
    declared: bool = False

    @property
    def known(self) -> bool:
        return self.low <= self.high

    def including(self, lowest: float, highest: float) -> Scale:
        return Scale(min(self.low, lowest), max(self.high, highest), self.declared)


def plausible_range(ratings: F64, one_in: int = 1) -> tuple[float, float]:
    """The lowest and highest value that could belong with these. One beyond them is a slip.

    Leave out the few outermost values, and the rest have a range. On a bounded scale they pile
    up at its end, and a value more than the range's width beyond it is far off. In a long tail
    they thin out, and the faster they do, the further the tail may reach. `one_in` is for a
    sample, which holds only one in so many ratings.
    """
    if len(ratings) < RATINGS_TO_TRUST_THE_RANGE:
        return -limits.RATING_SIZE, limits.RATING_SIZE
    step = len(ratings) // _SAMPLE + 1
    ordered = np.sort(ratings[::step])
    return -_upper_bound(-ordered[::-1], step * one_in), _upper_bound(ordered, step * one_in)


def _upper_bound(ordered: F64, step: int) -> float:
    """`ordered` holds one value in `step`, and those that it lacks reach further."""
    size, power = len(ordered), _TAIL_POWER + 2 * math.log10(step)
    lowest, highest = ordered[[_EDGES[0][0], -1 - _EDGES[0][0]]].tolist()
    bound = lowest + (highest - lowest) * _FURTHEST * step if lowest < highest else math.inf
    for few, many in _EDGES[: 1 + sum(size >= _ROWS_FOR_EACH_SLIP * few for few, _ in _EDGES[1:])]:
        places = [few, size // 20, -min(many, size // 5), -1 - few]
        lowest, origin, inner, highest = ordered[places].tolist()
        if lowest < highest and (origin < inner or inner == highest):
            thinning = 1.0 if inner == highest else (highest - origin) / (inner - origin)
            widths = max(2, min(thinning, _FURTHEST) ** power)
            bound = min(bound, lowest + (highest - lowest) * widths)
    return min(bound, limits.RATING_SIZE)


def first_refused(
    ratings: F64, declared: tuple[float, float] | None, store: Store | None = None
) -> tuple[int, str] | None:
    """The first of `ratings` that may not join those in `store`, and why."""
    low, high = declared or (store.range if store else (math.inf, -math.inf))
    if not len(ratings) or (low <= ratings.min() and ratings.max() <= high):
        return None
    others = store.columns()[2] if store and not declared else ratings
    if store and len(store) < RATINGS_TO_TRUST_THE_RANGE:
        others = np.concatenate([others, ratings])
    low, high = declared or plausible_range(others)
    off = (ratings < low) | (ratings > high)
    if not off.any():
        return None
    usual, first = others[(others >= low) & (others <= high)], int(off.argmax())
    low, high = declared or (usual.min(), usual.max())
    return first, refusal(ratings[first], low, high, bool(declared))


def check_table(
    table: EventTable, declared: tuple[float, float] | None, store: Store | None = None
) -> None:
    """Refuse a table that holds a rating off the declared scale, or a slip."""
    rated = np.array([clean_kind(name) == RATING for name in kind_names(table)])
    if not rated.any():
        return
    if table.values is None:
        raise InputError('Events of the kind "rating" need a column with their values.')
    rows = None if table.kinds is None else np.flatnonzero(rated[table.kinds.codes])
    ratings = table.values if rows is None else table.values[rows]
    if refused := first_refused(ratings, declared, store):
        row, why = refused
        raise InputError(f"{table.place(row if rows is None else int(rows[row]))}: {why}")


def refusal(rating: float, low: float, high: float, declared: bool) -> str:
    """Why a rating is refused, where the scale or the other ratings run from `low` to `high`."""
    span = f"{low:g} to {high:g}"
    cause = (
        f"is off the scale of {span}"
        if declared
        else f"is far outside the range of the others, {span}, so it looks like a slip"
    )
    low, high = min(low, rating), max(high, rating)
    return (
        f"the rating {rating:g} {cause}. If it is right, widen the scale first: "
        f"rec.scale = ({low:g}, {high:g}), or --scale {low:g} {high:g}."
    )
