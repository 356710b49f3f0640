"""Fitting the item-side tables, with the mix chosen on users who are left out for a trial."""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, F64, I32, I64, Mask
from foldin.numerics.sparse import Rows
from foldin.numerics.threads import Workers, even_spans
from foldin.ranking.catalogue import Catalogue, Histories, Mix, Tables
from foldin.ranking.lowrank import RANK, decompose, item_vectors
from foldin.ranking.neighbours import neighbour_lists
from foldin.ranking.search import AFFINITY_ALONE, EVERY_ITEM, Lists, Scratch, search

UNTRIED = Mix(RANK, neighbours=2.0, popularity=0.5)
"""For data too small to choose on."""

_LOW_RANK_ALONE = UNTRIED._replace(neighbours=0.0)
_RANKS = (RANK, 32, 16, 8, 4)
_NEIGHBOURS = (0.0, 1.0, 4.0)
_POPULARITY = (0.1, 0.5, 2.5, 12.0, 100.0)
_FEWEST_USERS, _MOST_USERS = 10, 1500
_MOST_RATINGS = 80_000  # in all of the trial's lists together
_FOLDS = 4
_PASSES = 4
_TOP = 10
_DISCOUNT = 1 / np.log2(np.arange(_TOP) + 2)


class Trial(NamedTuple):
    """Users with some of their ratings kept back. A user may appear once for each fold."""

    users: I32
    known: Histories
    wanted: I64  # row · 2³² + item for the liked items among those kept back, sorted

    @classmethod
    def of(cls, histories: Histories, mean: float, seed: int) -> "Trial":
        """A bounded sample of at most a fifth of the users."""
        random = np.random.default_rng(seed)
        able = np.flatnonzero((histories.count > 1) & (histories.count < _MOST_RATINGS // 20))
        users = random.permutation(able)[: min(len(able) // 5, _MOST_USERS)]
        users = users[np.cumsum(histories.count[users]) <= _MOST_RATINGS].astype(np.int32)
        sizes = histories.count[users]
        folds = min(_FOLDS, _MOST_RATINGS // max(sizes.sum(), 1), _MOST_USERS // max(len(users), 1))
        owner = np.repeat(np.arange(len(users)), sizes)
        within = np.arange(len(owner)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        at = (histories.start[users][owner] + within)[np.argsort(owner + random.random(len(owner)))]
        items, values = histories.item[at], histories.value[histories.slot[at]]
        kept_back = within % _FOLDS == np.arange(folds)[:, None]
        rows = owner + len(users) * np.arange(folds)[:, None]
        known = np.nonzero(~kept_back)[1]
        count = np.bincount(rows[~kept_back], minlength=folds * len(users)).astype(np.int32)
        wanted = np.sort((rows << 32 | items)[kept_back & (values >= mean)])
        return cls(users, Histories.packed(count, items[known], values[known]), wanted)

    def lists(self, catalogue: Catalogue, workers: Workers) -> tuple[I32, Lists]:
        """The rows that want an item, and their best items by affinity."""
        rows = np.unique(self.wanted >> 32).astype(np.int32)
        lists = Lists.blank(len(rows), _TOP)

        def fill(first: int, last: int) -> None:
            scratch, part = Scratch.of(catalogue), lists.rows(slice(first, last))
            users = rows[first:last]
            search(catalogue, self.known, AFFINITY_ALONE, scratch, users, part, EVERY_ITEM, False)

        workers.over(fill, even_spans(len(rows), 200))
        return rows, lists

    def gains(self, rows: I32, lists: Lists) -> F64:
        """Each list's NDCG."""
        listed = rows.astype(np.int64)[:, None] << 32 | lists.items
        found = self.wanted[np.searchsorted(self.wanted, listed).clip(max=len(self.wanted) - 1)]
        hits: Mask = (found == listed) & (lists.scores >= 0)
        most = np.bincount(self.wanted >> 32)[rows].clip(max=_TOP)
        return (hits * _DISCOUNT).sum(axis=1) / np.cumsum(_DISCOUNT)[most - 1]  # type: ignore[no-any-return]


def fit_tables(
    histories: Histories,
    by_user: Rows,
    by_item: Rows,
    mean: float,
    deviation: float,
    seed: int,
    workers: Workers,
    tune: bool = True,
) -> Tables:
    """`histories` are the rows of `by_user`, with their ratings."""
    count, start, mix = by_item.count.copy(), None, UNTRIED if tune else _LOW_RANK_ALONE
    rank = min(RANK, int(np.count_nonzero(count)), int(np.count_nonzero(by_user.count)))
    values, right = np.zeros(0, np.float32), np.zeros((len(count), 0), np.float32)
    if rank:
        if tune and np.count_nonzero(by_user.count > 1) >= 5 * _FEWEST_USERS:
            trial = Trial.of(histories, mean, seed)
            if len(trial.wanted):
                mix, start = _try_mixes(trial, by_user, by_item, mean, deviation, seed, workers)
        rank = min(rank, mix.rank)
        start = None if start is None else start[:, :rank]
        values, right = decompose(by_user, by_item, count, rank, seed, workers, _PASSES, start)
    near = _no_neighbours(len(count))
    if mix.neighbours:
        near = neighbour_lists(by_item, by_user, count, workers)
    return Tables(count, *item_vectors(values, right, count, rank), *near, mix, mean, deviation)


def _no_neighbours(items: int) -> tuple[I32, F32]:
    return np.zeros((items, 0), np.int32), np.zeros((items, 0), np.float32)


def _try_mixes(
    trial: Trial,
    by_user: Rows,
    by_item: Rows,
    mean: float,
    deviation: float,
    seed: int,
    workers: Workers,
) -> tuple[Mix, F32]:
    """The best mix, and singular vectors to start the final fit from."""
    spans = zip(by_user.start[trial.users].tolist(), by_user.count[trial.users], strict=True)
    theirs = np.concatenate([by_user.other[start : start + size] for start, size in spans])
    count = by_item.count - np.bincount(theirs, minlength=len(by_item.count)).astype(np.int32)
    others = by_user._replace(count=by_user.count.copy())
    others.count[trial.users] = 0
    values, right = decompose(others, by_item, count, RANK, seed, workers, passes=2)
    near = neighbour_lists(by_item, others, count, workers, np.unique(theirs))
    tables = Tables(
        count, *item_vectors(values, right, count, RANK), *near, UNTRIED, mean, deviation
    )
    return choose_mix(trial, tables, values, right, workers), right


def choose_mix(trial: Trial, tables: Tables, values: F32, right: F32, workers: Workers) -> Mix:
    """Climb one setting at a time. `tables` come from a fit without the trial's users."""
    catalogues = {RANK: Catalogue.of(tables)}
    tried: dict[Mix, F64] = {}

    def gains(mix: Mix) -> F64:
        if mix not in tried:
            if mix.rank not in catalogues:
                vectors, _ = item_vectors(values, right, tables.count, mix.rank)
                catalogues[mix.rank] = Catalogue.of(tables._replace(vectors=vectors))
            catalogue = catalogues[mix.rank]._replace(terms=tables._replace(mix=mix).terms())
            if not mix.neighbours:
                near, nearness = _no_neighbours(len(tables.count))
                catalogue = catalogue._replace(near=near, nearness=nearness)
            tried[mix] = trial.gains(*trial.lists(catalogue, workers))
        return tried[mix]

    def lead(mix: Mix, other: Mix) -> float:
        """How far `mix` is ahead of `other`, in standard errors."""
        gain = gains(mix) - gains(other)
        return float(gain.mean() * np.sqrt(len(gain)) / max(gain.std(), 1e-9))

    def climb(best: Mix, setting: str, steps: tuple[float, ...], margin: float) -> Mix:
        """Keep each step that leads by `margin`, and stop at one that clearly loses."""
        at = steps.index(getattr(best, setting))
        for onward in (steps[at + 1 :], steps[:at][::-1]):
            before = best
            for step in onward:
                mix = best._replace(**{setting: step})  # type: ignore[arg-type]
                if lead(mix, best) < -1:
                    break
                # Neighbours make every call slower, so having any must clearly gain.
                if lead(mix, best) > max(margin, bool(mix.neighbours and not best.neighbours)):
                    best = mix
            if best != before:
                break
        return best

    best = climb(_LOW_RANK_ALONE, "rank", _RANKS, margin=1)
    best = climb(best, "neighbours", _NEIGHBOURS, margin=0)
    # The trial knows less of its users than the final fit will, which flatters popularity.
    best = climb(best, "popularity", _POPULARITY, margin=2)
    if lead(best, best._replace(popularity=_POPULARITY[-1])) < 1:
        # No sign that personal lists beat popular ones, so lean on popularity.
        # Neighbours stay, since they can pick up tastes that show only later.
        return Mix(best.rank, max(best.neighbours, 1.0), max(best.popularity, _POPULARITY[-2]))
    return best
