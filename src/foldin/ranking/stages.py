"""The stages from a user to her finalists. A log runs, and compiles, only those that it needs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F64, I32, Mask, zeros
from foldin.numerics.chain import Stage, chain, run_chain
from foldin.numerics.jit import as_index, bind, kernel
from foldin.numerics.lanes import LANES
from foldin.numerics.packing import Packed, pack, unpacked
from foldin.ranking import candidates, fans, profile, signals
from foldin.ranking import network as net
from foldin.ranking.candidates import Extras, Listable, Search
from foldin.ranking.products import BLOCK
from foldin.ranking.profile import FOUND, NARROW, RESCORED, WIDE, Groups, Histories, Profile
from foldin.ranking.selection import item_of, keep_best, score_of
from foldin.ranking.signals import Evidence
from foldin.ranking.state.lowrank import Embedding
from foldin.ranking.state.tables import Tables
from foldin.ranking.state.transitions import MOST_BUCKETS, Successors, Transitions
from foldin.ranking.state.trends import RATES, Trends

NO_FILTER = np.zeros(0, np.bool_)


class Finalists(NamedTuple):
    """A stretch of equal length for each user, of which the first `size` places count."""

    size: I32
    users: I32
    items: I32
    affinities: F64
    ratings: F64


class Stages:
    """One thread's scratch space, and the chains that work in it until the tables grow."""

    def __init__(
        self, tables: Tables, histories: Histories, listable: Listable, ordered: bool
    ) -> None:
        sketch, self._tables, self._ordered = tables.sketch, tables, int(ordered)
        self.profile, self.search = Profile.blank(len(sketch.position)), Search.blank(sketch)
        self.evidence, self.mixture = Evidence.blank(), np.zeros(net.WEIGHTS)
        sizes = sketch.traits.shape[1:], sketch.highest.shape[1:]
        self._extras = Extras(sketch.position, *(zeros(size, np.float32) for size in sizes))
        self._features, self._raises = tables.training.item_features.matrix, np.zeros(2)
        self._chains = (
            chain(self._profiling(histories), 0),
            chain(self._searching(listable), NO_FILTER),
            chain(self._scoring(), 0),
        )

    def nominator(self, users: I32, finalists: Finalists, wide: int) -> Callable[[Mask], None]:
        """A call that finds the `users`' finalists: the best of `wide` candidates each."""
        packed = pack(self.profile.request, self.search.keys, users, finalists, wide)
        return bind(_nominate, *self._chains, packed, then=(NO_FILTER,))

    def _profiling(self, histories: Histories) -> list[Stage]:
        """Each is given the user."""
        tables, her, ordered, mixture = self._tables, self.profile, self._ordered, self.mixture
        extras, terms, features = self._extras, self.search.terms, self._features
        groups = Groups(tables.training.user_features.matrix, tables["user_guess"])
        stages: list[Stage] = [
            (profile.list_events, her, histories, tables["steps"], tables["latest"], tables["now"])
            if ordered
            else (profile.list_pairs, her.request, her.items, her.slots, histories),
            (profile.weigh, her, histories, ordered),
            *[(profile.count_own, her, tables["decay"])] * ordered,
            (profile.fold_in, her, tables.group(Embedding), groups, ordered),
            (candidates.aim, her, terms, extras, histories, tables.group(Trends), mixture, ordered),
        ]
        if ordered:
            table, amounts = tables.group(Transitions), zeros((MOST_BUCKETS, LANES), np.float32)
            stages.append((candidates.spread_transitions, her, extras, table, amounts, mixture))
        elif tables["near"].size:
            lists = tables["near"], tables["nearness"], tables["count"]
            history = her.request, her.items, her.weights
            stages.append((candidates.spread_neighbours, *history, extras, *lists, mixture))
        if ordered or features.size:
            items = tables["vectors"], tables["lengths"], tables["count"], tables.group(Successors)
            stages.append((signals.sum_up, self.evidence.rows, her, *items, features))
        given = her.request, her.coherence, terms, self._raises, mixture
        stages.append((fans.judge, *given, ordered, int(features.size > 0)))
        if features.size:
            fan = her.tastes, her.moment, self._raises, terms, extras
            popular = tables["popular"], features, tables["lengths"], self.evidence.products
            stages.append((fans.spread_details, *fan, *popular))
        return stages

    def _searching(self, listable: Listable) -> list[Stage]:
        """Each is given the filter."""
        tables, request, search = self._tables, self.profile.request, self.search
        given = request, self.profile.tastes, search, self._extras, tables.sketch, listable
        held = zeros((RATES + 3, BLOCK), np.float32)
        return [
            (candidates.sift, *given),
            (candidates.settle, *given, tables["vectors"], held, 1 - self._ordered),
        ]

    def _scoring(self) -> list[Stage]:
        """Each is given the first of CANDIDATES candidates."""
        tables, her, evidence, keys = self._tables, self.profile, self.evidence, self.search.keys
        known, inputs, chosen = evidence.signals, evidence.inputs, evidence.chosen

        def products(signal: int, taste: int, table: object, rows: I32 = chosen) -> Stage:
            given = known[signal], her.tastes, taste, table, rows, evidence.products
            return signals.of_products, *given

        stages = [products(net.LIKE_DETAILS, profile.DETAILS, self._features)] * (
            self._features.size > 0
        )
        if self._ordered:
            history, table = (her.request, her.items, her.weights), tables.group(Transitions)
            flat = table.counts.reshape(-1)
            stages += [
                products(net.TASTE, profile.WHOLE, tables["vectors"]),
                products(net.RECENT_TASTE, profile.RECENT, tables["vectors"]),
                products(net.COSINE, profile.DIRECTION, tables["vectors"]),
                products(net.SUCCESSOR, profile.NEXT, tables["trailing"], evidence.rows),
                (signals.of_items, known, chosen, her, tables["lengths"], tables.group(Trends)),
                (signals.of_transitions, evidence, *history, table, flat, self.mixture),
                (net.forward, tables.group(net.Network), known, inputs),
            ]
        given = her.request, keys, known, inputs, her.moment, self._raises, self._ordered
        first = signals.choose, evidence, her.request, keys, tables["embedded"]
        return [first, *stages, (fans.raise_alike, *given)] if stages else []


@kernel()
def _nominate(
    profiling: Packed, searching: Packed, scoring: Packed, packed: Packed, allowed: Mask
) -> None:
    request, keys, users, finalists, request[WIDE] = unpacked(packed)
    width = request[NARROW] = len(finalists.items) // len(users)
    for row in range(len(users)):
        run_chain(profiling, as_index(users[row]))
        run_chain(searching, allowed)
        for first in range(0, request[FOUND] * request[RESCORED], net.CANDIDATES):
            run_chain(scoring, first)
        size = finalists.size[row] = keep_best(keys[: request[FOUND]], width, width)[0]
        for k in range(width):
            at = row * width + k
            finalists.users[at], finalists.items[at] = users[row], item_of(keys[k]) * (k < size)
            finalists.affinities[at] = score_of(keys[k])
