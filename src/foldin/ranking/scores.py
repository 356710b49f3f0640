"""From a user to her list:  score = affinity × P(likes it).

Affinity is the candidates' mixture in a log with no order, and else the network's. Only the
finalists by affinity have their rating predicted. A longer list is made in rounds, each of which
looks further and appends to the last, so that a page never depends on how many are asked for.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from foldin.models.factors import Factors, predict_pairs
from foldin.models.protocol import State
from foldin.numerics.arrays import F64, I32, I64, Array, Mask
from foldin.numerics.jit import as_index, bind, kernel
from foldin.numerics.lanes import lane_starts, load, splat, store
from foldin.numerics.packing import Packed, pack, unpacked
from foldin.ranking import candidates, signals
from foldin.ranking.candidates import BARRED, FREE, Listable, Search
from foldin.ranking.network import (
    CANDIDATES,
    COSINE,
    DETAILS_FOCUS,
    FANS,
    FOCUS,
    LIKE_DETAILS,
    RECENT_TASTE,
    SHARPNESS,
    TASTE,
    TREND,
    Network,
    forward,
)
from foldin.ranking.profile import (
    FADING,
    FOUND,
    GIVEN,
    LATELY,
    MISSED,
    NEWCOMER,
    OWN_ITEMS,
    POOL,
    RECENT,
    SEARCHED,
    TAKEN,
    TARGET,
    WHOLE,
    Groups,
    Histories,
    Profile,
    fold_in,
    gather,
    liking_of,
)
from foldin.ranking.selection import item_of, keep_best, key_of, score_of, sort_best
from foldin.ranking.signals import Evidence
from foldin.ranking.state.lowrank import Embedding
from foldin.ranking.state.neighbours import Neighbours
from foldin.ranking.state.sequences import Sequences
from foldin.ranking.state.tables import Tables
from foldin.ranking.state.transitions import Successors, Transitions
from foldin.ranking.state.trends import RATES, Trends, per_event

Predict = Factors | Callable[[I32, I32], F64] | None
"""Where the finalists' ratings come from. With None, affinity alone ranks."""

NO_FILTER = np.zeros(0, np.bool_)

_PLACES, _FINALISTS = 10, 32  # in the first round
_FURTHER = 4  # each round's sizes over the last's, so all earlier rounds cost a third of it
# A log has too few fans to learn from. So where her items' mean cosine is c, affinity is raised by
# up to _FAN · c² for an item like them, fading as her history grows. The sizes are the least with
# which five horror films or westerns bring mostly their like on MovieLens.
_FAN, _DETAILS_FAN = 300.0, 150.0
_SEARCH_FAN = 0.1  # of that, in an ordered log's search, where more would crowd out what follows
_LEAST_FAN = 0.5  # a smaller one is not worth the signals
_SURPRISE = 0.02  # errors with a heavy tail: Φ's alone would let noise outweigh all affinity
_KEPT_ROUNDS = 3  # ready for one user: up to 160 places


class Finalists(NamedTuple):
    """A stretch of equal length for each user, of which the first `size` places count."""

    size: I32
    users: I32
    items: I32
    affinities: F64
    ratings: F64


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
        own = self.users, self.finalists, wide
        self.nominate = partial(searcher.nominate, *own)
        self.append = partial(searcher.append, self.finalists, self.lists)
        self._factors: Factors | None = None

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
        self.profile, self.search = Profile.blank(self._items), Search.blank(self._items)
        self.evidence, self._data = Evidence.blank(), tables.data
        self.request, self._liking_for = self.profile.request, object()
        self._requests = [self.request.copy(), self.request.copy()]
        self._requests[True][OWN_ITEMS] = True
        packed = pack(
            self.profile,
            self.search,
            self.evidence,
            histories or Histories.of(training.store),
            Listable(
                tables["vectors"],
                tables["lengths"],
                tables["count"],
                tables["rates"],
                *masks,
                tables.bounds,
            ),
            Groups(training.user_features.matrix, tables["user_guess"]),
            training.item_features.matrix,
            *map(tables.group, (Embedding, Neighbours, Trends, Sequences)),
            *map(tables.group, (Transitions, Successors, Network)),
            int(tables.ordered if ordered is None else ordered),
        )
        rows, numbers = np.zeros(0, np.int32), np.zeros(0)
        finalists = Finalists(rows, rows, rows, numbers, numbers)
        lists = Lists(rows, rows[None], numbers[None], numbers[None])
        self.nominate = bind(_nominate, packed, then=(rows, finalists, 0, NO_FILTER, numbers))
        scratch = pack(self.search, self.profile.liking)
        self.append = bind(_append, scratch, then=(finalists, lists, 0))
        self.single = [Round(self, 1, depth, self._items) for depth in range(_KEPT_ROUNDS)]

    def reset(self, state: State | None, own_items: bool) -> None:
        """Start a request for whole users, among all items."""
        data, self.request[:] = self._data, self._requests[own_items]
        if self._liking_for != (
            wanted := (data.declared or data.store.range, state and state.noise)
        ):
            self.profile.liking[:], self._liking_for = liking_of(data.scale, state), wanted

    def give(self, items: I32, values: F64 | float) -> None:
        """Let these items, oldest first, be the latest of whoever is asked about next."""
        size = self.request[GIVEN] = min(len(items), self._items)
        self.profile.given[:size] = items[::-1][:size]
        self.profile.given_values[:size] = (
            values if isinstance(values, float) else values[::-1][:size]
        )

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
            longest = current.longest = current.append(depth)
            if current.places >= min(n, self._items) or longest < current.places:
                return current
            last, depth = current, depth + 1


@kernel()
def _nominate(
    packed: Packed, users: I32, finalists: Finalists, wide: int, allowed: Mask, mixture: F64
) -> None:
    """Each user's finalists: her candidates with the highest affinities."""
    profile, search, evidence, histories, catalogue, groups, features = unpacked(packed)[:7]
    embedding, neighbours, trends, sequences, table, successors, network, ordered = unpacked(
        packed
    )[7:]
    request, tastes, keys, mark = profile.request, profile.tastes, search.keys, search.mark
    width = len(finalists.items) // len(users)
    for row in range(len(users)):
        user, pooled = as_index(users[row]), max(request[POOL], 0)
        size = gather(profile, histories, sequences, trends, user, ordered)
        fold_in(profile, embedding, groups, user, size, ordered)
        for lane in lane_starts(tastes.shape[1]):
            whole = splat(mixture[TASTE]) * load(tastes, (WHOLE, lane))
            recent = splat(mixture[RECENT_TASTE]) * load(tastes, (RECENT, lane))
            store(tastes, (SEARCHED, lane), whole + recent)
        for rate in range(RATES):
            weight = mixture[TREND + rate] * per_event(trends, rate)
            search.trend[rate] = weight if ordered else weight / (NEWCOMER + size)

        first = histories.start[user]
        stored = histories.item[first : first + histories.count[user]]
        if not request[OWN_ITEMS]:
            _fill(mark, stored, as_index(BARRED))
            _fill(mark, profile.items[:size], as_index(BARRED))
        reached = as_index(0)
        for k in range(pooled):
            reached = candidates.reach(
                search, reached, as_index(search.pool[k]), search.pool_scores[k]
            )
        searched = reached
        if ordered:
            reached = candidates.spread_transitions(search, reached, profile, size, table, mixture)
        else:
            reached = candidates.spread_neighbours(
                search, reached, profile, size, neighbours, catalogue.count, mixture
            )
        # A fan's few items are much alike, and so is what she wants: see `_FAN`.
        fade, coherence = NEWCOMER / (NEWCOMER + size), profile.coherence
        fade *= mixture[FANS]
        fan, by_details = _FAN * coherence[0] ** 2 * fade, 0.0
        if ordered or features.shape[1]:
            signals.sum_up(evidence, profile, size, catalogue, successors, features)
            by_details = _DETAILS_FAN * coherence[1] ** 4 * fade * (features.shape[1] > 0)
        rescored = ordered or by_details > _LEAST_FAN
        sharpness = fan * _SEARCH_FAN if ordered else fan + coherence[0] * mixture[SHARPNESS]
        confined, wanted = request[POOL] >= 0, wide if rescored else width
        found = candidates.best_items(
            search,
            searched if confined else reached,
            confined,
            tastes,
            sharpness,
            catalogue,
            allowed,
            wanted,
        )
        if request[TARGET] >= 0:
            found = _include(keys, found, wanted, request)

        if rescored:
            for at in range(0, found, CANDIDATES):
                part = keys[at : min(at + CANDIDATES, found)]
                signals.of_items(evidence, part, profile, catalogue, trends, successors, features)
                if ordered:
                    signals.of_transitions(evidence, profile, size, table, mixture)
                    forward(network, evidence.signals, evidence.inputs)
                for k in range(len(part)):
                    affinity = evidence.inputs[0, k] if ordered else score_of(part[k])
                    cosine = max(evidence.signals[COSINE, k], 0) / (profile.moment[FOCUS] + 1e-9)
                    alike = max(evidence.signals[LIKE_DETAILS, k], 0) / (
                        profile.moment[DETAILS_FOCUS] + 1e-9
                    )
                    factor = (1 + ordered * fan * cosine**4) * (1 + by_details * alike**4)
                    part[k] = key_of(np.float32(affinity * factor), item_of(part[k]))  # type: ignore[arg-type]
            keep_best(keys[:found], width)
        finalists.size[row] = min(found, width)
        for k in range(width):
            at, key = row * width + k, keys[k] if k < found else key_of(0.0, as_index(0))
            finalists.users[at], finalists.items[at] = user, item_of(key)
            finalists.affinities[at] = score_of(key)

        for item in search.reached[:reached]:
            mark[np.uint32(item)], search.extra[np.uint32(item)] = FREE, 0
        for item in stored:
            mark[np.uint32(item)], search.extra[np.uint32(item)] = FREE, 0
        for item in profile.items[:size]:
            mark[item], search.extra[item] = FREE, 0
            if ordered:
                profile.own[item, TAKEN] = profile.own[item, FADING] = profile.own[item, LATELY] = 0


@kernel(inner=True)
def _fill(mark: Array, items: I32, value: int) -> None:
    for item in items:
        mark[np.uint32(item)] = value


@kernel(inner=True)
def _include(keys: I64, found: int, most: int, request: I64) -> int:
    """Make the target the first candidate. Returns how many there are then."""
    at = 0
    while at < found and item_of(keys[at]) != request[TARGET]:
        at += 1
    request[MISSED] = at == found
    at = min(at, most - 1)
    keys[at], keys[0] = keys[0], key_of(0.0, request[TARGET])
    request[FOUND] = max(found, at + 1)
    return request[FOUND]  # type: ignore[no-any-return]


@kernel(inline=True)
def chance(rating: float, level: float, noise: float) -> float:
    lead = (rating - level) / noise
    normal, cauchy = 0.5 * math.erfc(-lead / math.sqrt(2.0)), 0.5 + math.atan(lead) / math.pi
    return normal + _SURPRISE * (cauchy - normal)


@kernel()
def _append(packed: Packed, finalists: Finalists, lists: Lists, depth: int) -> int:
    """Fill each list with its best finalists that it lacks. Returns the longest list's size."""
    search, liking = unpacked(packed)
    width, longest = len(finalists.items) // len(lists.size), 0
    for row in range(len(lists.size)):
        size, found = as_index(lists.size[row]) if depth else 0, 0
        _fill(search.mark, lists.items[row, :size], as_index(BARRED))
        for at in range(row * width, row * width + finalists.size[row]):
            item, score = as_index(finalists.items[at]), finalists.affinities[at]
            if not np.isnan(finalists.ratings[at]):
                score *= chance(finalists.ratings[at], liking[0], liking[2])
            search.keys[found], search.reached[item] = key_of(score, item), at
            found += search.mark[item] == FREE
        _fill(search.mark, lists.items[row, :size], as_index(FREE))
        for key in search.keys[: sort_best(search.keys[:found], lists.items.shape[1] - size)]:
            # A later round can find a better item than the last one's worst, but scores fall.
            score = min(score_of(key), lists.scores[row, size - 1] if size else np.inf)
            lists.items[row, size], lists.scores[row, size] = item_of(key), score
            lists.ratings[row, size] = finalists.ratings[search.reached[item_of(key)]]
            size += 1
        lists.size[row], longest = size, max(longest, size)
    return longest
