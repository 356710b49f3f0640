"""The last step of every list: boosts, novelty, diversity, caps and pages.

Rules work through the ranking in pools of fixed sizes, whatever length is asked for. So a list is
the start of every longer one, and pages neither repeat nor skip.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foldin.data.conditions import Label
from foldin.data.dataset import Side
from foldin.data.features import unit_rows
from foldin.data.filters import cell_labels
from foldin.numerics.arrays import F64, Array, Mask
from foldin.ranking.ranker import Ranked, Ranker

Top = Callable[[int, Mask | None], Ranked]
"""The best so many items among those allowed."""

_FIRST_POOL, _LARGEST_POOL = 100, 6_400  # each pool is twice the last; its cost is its size squared
_FIRST_SEARCH = 16  # items, for boosts: a little more than the usual list
_FIRST_CAPPED = 40  # caps alone keep the order, so they need only enough to fill a page
_DIVERSITY_RATE = 5.0  # at full diversity, a copy of a chosen item keeps under a hundredth
_SHRINKAGE = 0.3  # of the pool's median count: a rare item's likeness is less sure


class Boosts(NamedTuple):
    factors: F64  # the distinct products of boosts, ascending
    levels: Array  # each item's place among them


@dataclass(frozen=True)
class Rules:
    allowed: Mask | None = None
    boosts: Boosts | None = None
    caps: Mapping[str, int] = field(default_factory=dict)  # by column
    novelty: float = 0.0
    diversity: float = 0.0
    offset: int = 0

    @property
    def only_filter(self) -> bool:
        return not (self.boosts or self.caps or self.novelty or self.diversity)

    def apply(self, top: Top, n: int, items: Side, ranker: Ranker) -> Ranked:
        """Places `offset` to `offset + n` of the list."""
        wanted = min(self.offset + n, len(items.ids)) if n else 0
        if self.caps or self.novelty or self.diversity:
            rows, scores, ratings = self._reranked(top, wanted, items, ranker)
        else:
            rows, scores, ratings = self._boosted(top, wanted, self.allowed)
        return rows[self.offset :], scores[self.offset :], ratings[self.offset :]

    def _boosted(self, top: Top, n: int, allowed: Mask | None) -> Ranked:
        """Branch and bound over ranges of factors, so that no item is missed however low.

        A search of one range bounds all that it left out. Only when that bound leads is the range
        halved and searched again, so ten boosts take a few searches, not one for each product.
        """
        if not self.boosts:
            return top(n, allowed)
        factors, levels = self.boosts
        left = np.ones(len(levels), np.bool_) if allowed is None else allowed.copy()
        ranges = [(-np.inf, 0, len(factors) - 1, _FIRST_SEARCH)]  # both heaps, by minus the score
        found: list[tuple[float, int, float]] = []
        chosen: list[tuple[int, float, float]] = []
        while len(chosen) < n and (found or ranges):
            if found and not (ranges and ranges[0][0] < found[0][0]):
                score, row, rating = heapq.heappop(found)
                chosen.append((row, min(-score, chosen[-1][1] if chosen else np.inf), rating))
                continue
            _, low, high, size = heapq.heappop(ranges)
            rows, scores, ratings = top(size, left & (levels >= low) & (levels <= high))
            left[rows] = False
            boosted = _scaled(np.array(scores), factors[levels[rows]])
            for each in zip((-boosted).tolist(), rows, ratings, strict=True):
                heapq.heappush(found, each)
            if len(rows) == size:
                middle = (low + high) // 2
                for first, last in ((low, middle), (middle + 1, high)):
                    if first <= last:
                        bound = float(_scaled(np.array(scores[-1]), factors[last]))
                        heapq.heappush(ranges, (-bound, first, last, 2 * size))
        return _columns(chosen)

    def _reranked(self, top: Top, n: int, items: Side, ranker: Ranker) -> Ranked:
        chosen: list[tuple[int, float, float]] = []
        caps, allowed = _Caps(self.caps, items), self.allowed
        size = _FIRST_POOL if self.novelty or self.diversity else _FIRST_CAPPED
        while len(chosen) < n:
            rows, scores, ratings = self._boosted(top, size, allowed)
            if not rows:
                break
            base = np.array(scores)
            if self.novelty:
                base = _scaled(base, (ranker.item_counts()[rows] + 1.0) ** -self.novelty)
            penalty = _Likeness(ranker, rows, self.diversity) if self.diversity else None
            current = base.copy()
            for row, *_ in chosen if penalty else ():
                current = _scaled(base, penalty.after(row))  # type: ignore[union-attr]
            for _ in rows:
                best = int(current.argmax())
                # A later pool's best can pass the last one's worst, but a list stays sorted.
                score = min(float(current[best]), chosen[-1][1] if chosen else np.inf)
                base[best] = current[best] = -np.inf
                if caps.admit(rows[best]):
                    chosen.append((rows[best], score, ratings[best]))
                    if len(chosen) == n:
                        return _columns(chosen)
                    if penalty:
                        current = _scaled(base, penalty.after(rows[best]))
            if len(rows) < size:
                break
            allowed = caps.still_open() if allowed is None else caps.still_open() & allowed
            allowed[rows] = False
            size = min(2 * size, _LARGEST_POOL)
        return _columns(chosen)


class _Caps:
    """An item with several labels counts towards each, and one with none is never capped."""

    def __init__(self, caps: Mapping[str, int], items: Side) -> None:
        self._caps, self._items = caps, items
        self._taken: Counter[tuple[str, Label]] = Counter()

    def admit(self, row: int) -> bool:
        columns = self._items.details.columns
        groups = {(name, x) for name in self._caps for x in cell_labels(columns[name].get(row))}
        if any(self._taken[group] >= self._caps[group[0]] for group in groups):
            return False
        self._taken.update(groups)
        return True

    def still_open(self) -> Mask:
        """The items that are in no full group."""
        filters, mask = self._items.filters, np.ones(len(self._items.hidden), np.bool_)
        for (name, label), taken in self._taken.items():
            if taken >= self._caps[name]:
                mask[filters.rows_labelled(name, label)] = False
        return mask


class _Likeness:
    """Maximal marginal relevance: an item counts for less, the more like a chosen one it is."""

    def __init__(self, ranker: Ranker, rows: list[int], diversity: float) -> None:
        self._vectors, counts = ranker.item_vectors(), ranker.item_counts()[rows] + 1.0
        self._pool, self._nearest = unit_rows(self._vectors[rows]), np.zeros(len(rows))
        trust = (1 + _SHRINKAGE) * counts / (counts + _SHRINKAGE * np.median(counts))
        self._rates = _DIVERSITY_RATE * diversity * trust

    def after(self, chosen: int) -> F64:
        """The factor on each score of the pool, once one more item has been chosen."""
        cosines = np.einsum("ij,j->i", self._pool, unit_rows(self._vectors[[chosen]])[0])
        np.maximum(self._nearest, cosines, out=self._nearest)
        return np.exp(-self._rates * self._nearest)  # type: ignore[no-any-return]


def _scaled(scores: F64, factor: F64 | float) -> F64:
    """A likeness can be below zero, and a larger factor must still raise it."""
    return np.where(scores > 0, scores * factor, scores / factor)


def _columns(entries: list[tuple[int, float, float]]) -> Ranked:
    return tuple([each[k] for each in entries] for k in range(3))  # type: ignore[return-value]
