"""From a user to her list:  score = affinity × P(likes it).

Affinity is the candidates' mixture in a log with no order, and else the network's. Only the
finalists by affinity have their rating predicted. A longer list is made in rounds, each of which
looks further and appends to the last, so that a page never depends on how many are asked for.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldin.models.factors import Factors, predict_pairs
from foldin.models.protocol import State
from foldin.numerics.arrays import F64, I32, Mask
from foldin.numerics.jit import as_index, bind, kernel
from foldin.numerics.packing import Packed, pack, unpacked
from foldin.ranking.candidates import Listable
from foldin.ranking.network import CANDIDATES
from foldin.ranking.profile import GIVEN, OWN_ITEMS, POOL, SIZE, Histories, liking_of
from foldin.ranking.selection import item_of, key_of, score_of, sort_best
from foldin.ranking.stages import NO_FILTER as NO_FILTER
from foldin.ranking.stages import Finalists, Stages
from foldin.ranking.state.tables import Tables

Predict = Factors | Callable[[I32, I32], F64] | None
"""Where the finalists' ratings come from. With None, affinity alone ranks."""

_PLACES, _FINALISTS = 10, 32  # in the first round
_FURTHER = 4  # each round's sizes over the last's, so all earlier rounds cost a third of it
_SURPRISE = 0.02  # errors with a heavy tail: Φ's alone would let noise outweigh all affinity
_KEPT_ROUNDS = 3  # ready for one user: up to 160 places


class Lists(NamedTuple):
    """A row for each user. The first `size` places hold the list, best first."""

    size: I32
    items: I32
    scores: F64
    ratings: F64

    @staticmethod
    def joined(pieces: list[Lists], n: int) -> tuple[I32, I32, F64, F64]:
        """Each list's size up to n; then all their items, scores and ratings, end to end."""
        parts = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0), np.zeros(0))]
        for lists in pieces:
            sizes = lists.size.clip(max=n)
            listed = np.arange(lists.items.shape[1]) < sizes[:, None]
            parts.append((sizes, lists.items[listed], lists.scores[listed], lists.ratings[listed]))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]


class Round:
    def __init__(self, searcher: Searcher, users: int, depth: int, items: int) -> None:
        places, width = (min(size * _FURTHER**depth, items) for size in (_PLACES, _FINALISTS))
        wide = min(CANDIDATES * _FURTHER**depth, items)
        self.users, self.places, self.longest = np.zeros(users, np.int32), places, 0
        rows, numbers = np.zeros((2, users * width), np.int32), np.zeros((2, users * width))
        self.finalists = Finalists(np.zeros(users, np.int32), *rows, *numbers)
        self.lists = Lists(
            np.zeros(users, np.int32),
            np.zeros((users, places), np.int32),
            *np.zeros((2, users, places)),
        )
        self.first = tuple(column[0] for column in self.lists[1:])
        self._nominate = searcher.stages.nominator(self.users, self.finalists, wide)
        self._mixture, search = searcher.stages.mixture, searcher.search
        scratch = search.keys, searcher.where, searcher.profile.liking
        self.append = bind(_append, pack(*scratch, self.finalists, self.lists, depth))
        self._factors: Factors | None = None

    def nominate(self, allowed: Mask, mixture: F64) -> None:
        self._mixture[:] = mixture
        self._nominate(allowed)

    def predict(self, predict: Predict) -> None:
        _, users, items, _, ratings = self.finalists
        if isinstance(predict, Factors):
            if predict is not self._factors:
                self._factors, self._predict = (
                    predict,
                    bind(predict_pairs, predict, users, items, ratings),
                )
            self._predict()
        else:
            ratings[:] = predict(users, items) if predict else np.nan


class Searcher:
    """One thread's scratch space, bound to the tables until they grow."""

    def __init__(
        self,
        tables: Tables,
        histories: Histories | None = None,
        listable: Mask | None = None,
        ordered: bool | None = None,
    ) -> None:
        """With `listable`, nothing is hidden, and those items are listed as if described."""
        items, training, self._items = tables.data.items, tables.training, len(tables["count"])
        masks = items.details.described, items.hidden
        if listable is not None:
            masks = listable, np.zeros_like(listable)
        self.stages = stages = Stages(
            tables,
            histories or Histories.of(training.store),
            Listable(tables["count"], *masks),
            tables.ordered if ordered is None else ordered,
        )
        self.profile, self.search, self.evidence = stages.profile, stages.search, stages.evidence
        self.request, self._liking_for, self._data = self.profile.request, object(), tables.data
        self._asked = self.request[:SIZE]
        self._requests = [self._asked.copy(), self._asked.copy()]
        self._requests[True][OWN_ITEMS] = True
        self.where = np.zeros(self._items, np.int32)  # by item: its place among the finalists
        self.single = [Round(self, 1, depth, self._items) for depth in range(_KEPT_ROUNDS)]

    def reset(self, state: State | None, own_items: bool) -> None:
        """Start a request for whole users, among all items."""
        data, self._asked[:] = self._data, self._requests[own_items]
        if self._liking_for != (
            wanted := (data.declared or data.store.range, state and state.noise)
        ):
            self.profile.liking[:], self._liking_for = liking_of(data.scale, state), wanted

    def give(self, items: I32, values: F64 | float) -> None:
        """Let these items, oldest first, be the latest of whoever is asked about next.

        Items that each have a value are distinct.
        """
        if len(items) > self._items:  # a cart that repeats its items
            items = items[-self._items :]
        size = self.request[GIVEN] = len(items)
        self.profile.given[:size], self.profile.given_values[:size] = items, values

    def confine(self, items: I32, scores: F64 | float = 0.0) -> None:
        """Search only these distinct items, each with a score to start from."""
        self.request[POOL] = len(items)
        self.search.pool[: len(items)], self.search.pool_scores[: len(items)] = items, scores

    def lists(
        self, users: I32 | int, n: int, allowed: Mask, mixture: F64, predict: Predict
    ) -> Round:
        """The round that has filled at least n places, or listed all that it may."""
        last, depth, single = None, 0, isinstance(users, int)
        while True:
            if single and depth < _KEPT_ROUNDS:
                current = self.single[depth]
            else:
                current = Round(self, np.size(users), depth, self._items)
            current.users[:] = users
            current.nominate(allowed, mixture)
            current.predict(predict)
            if last:
                current.lists.size[:] = last.lists.size
                for column, earlier in zip(current.lists[1:], last.lists[1:], strict=True):
                    column[:, : last.places] = earlier  # type: ignore[index]
            longest = current.longest = current.append()
            if current.places >= min(n, self._items) or longest < current.places:
                return current
            last, depth = current, depth + 1


@kernel(inline=True)
def chance(rating: float, level: float, noise: float) -> float:
    lead = (rating - level) / noise
    normal, cauchy = 0.5 * math.erfc(-lead / math.sqrt(2.0)), 0.5 + math.atan(lead) / math.pi
    return normal + _SURPRISE * (cauchy - normal)


@kernel()
def _append(packed: Packed) -> int:
    """Fill each list with its best finalists that it lacks. Returns the longest list's size."""
    keys, where, liking, finalists, lists, depth = unpacked(packed)
    width, longest = len(finalists.items) // len(lists.size), 0
    for row in range(len(lists.size)):
        size, found = as_index(lists.size[row]) if depth else 0, 0
        first, last = row * width, row * width + finalists.size[row]
        for at in range(first, last):
            where[finalists.items[at]] = at
        for place in range(size):
            where[lists.items[row, place]] = -1
        for at in range(first, last):
            item, score = as_index(finalists.items[at]), finalists.affinities[at]
            if not np.isnan(finalists.ratings[at]):
                score *= chance(finalists.ratings[at], liking[0], liking[2])
            keys[found] = key_of(np.float32(score), item)  # type: ignore[arg-type]
            found += where[item] >= 0
        for key in keys[: sort_best(keys[:found], lists.items.shape[1] - size)]:
            # A later round can find a better item than the last one's worst, but scores fall.
            score = min(score_of(key), lists.scores[row, size - 1] if size else np.inf)
            lists.items[row, size], lists.scores[row, size] = item_of(key), score
            lists.ratings[row, size] = finalists.ratings[where[item_of(key)]]
            size += 1
        lists.size[row], longest = size, max(longest, size)
    return longest
