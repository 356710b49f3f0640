"""The fit of a log with no order. Its mix is chosen on users who are left out for a trial."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.metrics import list_gains
from foldin.data.store import RATING_KIND
from foldin.models.protocol import Training
from foldin.numerics.arrays import F64, I32, Array, Arrays
from foldin.ranking.fit.fans import fan_weight
from foldin.ranking.network import FANS, NEIGHBOURS, SHARPNESS, TASTE, TREND, WEIGHTS
from foldin.ranking.profile import Histories
from foldin.ranking.scores import NO_FILTER, Lists, Searcher
from foldin.ranking.state.lowrank import RANK, Decomposition
from foldin.ranking.state.neighbours import neighbour_lists
from foldin.ranking.state.tables import Tables
from foldin.ranking.state.trends import OVERALL, RATES, TOTAL, first_decay, trend_weight


class Mix(NamedTuple):
    """How affinity is put together. The low-rank part has the weight 1."""

    rank: int
    neighbours: float
    popularity: float  # for a stranger, ten times the most popular item's term
    sharpness: float = 0.0  # how far a high cosine to anybody's taste counts besides
    fans: float = 1.0  # the same for a fan's

    def weights(self, count: I32) -> F64:
        pairs, mixture = count.sum(dtype=np.float64), np.zeros(WEIGHTS)
        # The count of a typical pair's item, at which a vote for neighbours has its full weight.
        typical = np.square(count, dtype=np.float64).sum() / max(pairs, 1)
        popularity = self.popularity * (pairs + 1) / (count.max(initial=0) + 1)
        mixture[[TASTE, NEIGHBOURS, TREND]] = 1, self.neighbours * typical**0.25, popularity
        mixture[[SHARPNESS, FANS]] = self.sharpness, self.fans
        return mixture


_UNTRIED = Mix(RANK, neighbours=2.0, popularity=0.5)  # for data too small to choose on
_LOW_RANK_ALONE = _UNTRIED._replace(neighbours=0.0)
# The steps that a trial climbs. Finer ones differ by less than its noise.
_RANKS = (RANK, 32, 16, 8, 4)
_NEIGHBOURS = (0.0, 1.0, 4.0)
_SHARPNESS = (0.0, 8.0, 24.0)

_POPULARITY = (0.1, 0.5, 2.5, 12.0, 100.0)
_FEWEST_USERS = 50  # of whom a fifth are tried
_MOST_LISTS, _MOST_PAIRS = 1500, 80_000  # in a trial, which keeps it to a fraction of a second
_FOLDS = 4
_PASSES = 4  # of the SVD's power iteration; half of that serves a trial
_TOP = 10


def fit_unordered(data: Dataset, training: Training, tune: bool) -> Arrays:
    store, seed, workers = data.store, training.seed, training.workers
    by_user, by_item = store.pairs_by_user(), store.pairs_by_item()
    count, start, mix = by_item.count.copy(), None, _UNTRIED if tune else _LOW_RANK_ALONE
    if tune and np.count_nonzero(by_user.count > 1) >= _FEWEST_USERS:
        trial = Trial.of(data, seed)
        if len(trial.wanted[0]):
            mix, start = _try_mixes(trial, data, training)
    counts = by_user.count, count
    svd = Decomposition.of(by_user, by_item, counts, mix.rank, seed, workers, _PASSES, start)
    arrays = svd.arrays() | overall_trends(_popularity(data)) | {"mixture": mix.weights(count)}
    arrays["mixture"][FANS] *= fan_weight(by_user, arrays)
    if mix.neighbours:
        arrays["near"], arrays["nearness"] = neighbour_lists(by_item, by_user, count, workers)
    return arrays


def overall_trends(popularity: Array) -> Arrays:
    """Trends that have counted these events, and know none of them as recent."""
    rates, decay = (
        np.zeros((len(popularity), RATES), np.float32),
        first_decay(int(abs(popularity).sum())),
    )
    rates[:, OVERALL], decay[TOTAL, OVERALL] = popularity, popularity.sum()
    return {"rates": rates, "decay": decay}


def _popularity(data: Dataset) -> Array:
    store, log = data.store, data.store.arrays
    others = np.flatnonzero(log.kind[: store.slots])
    others = others[log.user[others] >= 0]
    weights = np.array([trend_weight(weight, 1.0) for weight in log.weights])[log.kind[others]]
    weights = np.where(log.value[others] < 0, -abs(weights), weights)
    return store.by_item().count + np.bincount(log.item[others], weights, store.shape[1])


class Trial(NamedTuple):
    """Users with some of their pairs kept back. A user has a list for each fold."""

    users: I32
    known: Histories
    wanted: tuple[Array, Array]  # lists, and the items kept back that she did not turn down

    @classmethod
    def of(cls, data: Dataset, seed: int) -> Trial:
        """A bounded sample of at most a fifth of the users."""
        random, whole = np.random.default_rng(seed), Histories.of(data.store)
        able = np.flatnonzero((whole.count > 1) & (whole.count < _MOST_PAIRS // 20))
        users = random.permutation(able)[: min(len(able) // 5, _MOST_LISTS)]
        users = users[np.cumsum(whole.count[users]) <= _MOST_PAIRS].astype(np.int32)
        sizes = whole.count[users]
        folds = min(_FOLDS, _MOST_PAIRS // max(sizes.sum(), 1), _MOST_LISTS // max(len(users), 1))
        owner = np.repeat(np.arange(len(users)), sizes)
        within = np.arange(len(owner)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        at = (whole.start[users][owner] + within)[np.argsort(owner + random.random(len(owner)))]
        items, slots = whole.item[at], whole.slot[at]
        kept_back = within % _FOLDS == np.arange(folds)[:, None]
        lists = owner + len(users) * np.arange(folds)[:, None]
        known = np.nonzero(~kept_back)[1]
        count = np.bincount(lists[~kept_back], minlength=folds * len(users)).astype(np.int32)
        start = np.cumsum(count, dtype=np.int64) - count

        # Every rating counts, since P(likes it) is the rating model's part.
        wanted = kept_back & ((whole.kind[slots] == RATING_KIND) | (whole.strength[slots] > 0))
        histories = whole._replace(start=start, count=count, item=items[known], slot=slots[known])
        return cls(users, histories, (lists[wanted], items[np.nonzero(wanted)[1]]))

    def searcher(self, tables: Tables) -> Searcher:
        searcher = Searcher(tables, self.known, np.zeros(len(tables["count"]), np.bool_))
        searcher.reset(None, own_items=False)
        return searcher

    def gains(self, searcher: Searcher, mixture: F64) -> F64:
        """The NDCG of each list that wants an item, by affinity alone."""
        rows = np.unique(self.wanted[0]).astype(np.int32)
        lists = searcher.lists(rows, _TOP, NO_FILTER, mixture, None).lists
        sizes, items, _, _ = Lists.joined([lists], _TOP)
        return list_gains((np.repeat(rows, sizes), items), self.wanted, _TOP)


def _try_mixes(trial: Trial, data: Dataset, training: Training) -> tuple[Mix, Array]:
    """The best mix, and singular vectors to start the final fit from."""
    by_user, by_item = data.store.pairs_by_user(), data.store.pairs_by_item()
    spans = zip(by_user.start[trial.users].tolist(), by_user.count[trial.users], strict=True)
    theirs = np.concatenate([by_user.other[start : start + size] for start, size in spans])
    count = by_item.count - np.bincount(theirs, minlength=len(by_item.count)).astype(np.int32)
    others = by_user._replace(count=by_user.count.copy())
    others.count[trial.users] = 0
    seed, workers = training.seed, training.workers
    svd = Decomposition.of(
        others, by_item, (others.count, count), RANK, seed, workers, _PASSES // 2
    )
    near, nearness = neighbour_lists(by_item, others, count, workers, np.unique(theirs))
    common = overall_trends(count) | {"near": near, "nearness": nearness}
    searcher = lru_cache(2)(
        lambda rank: trial.searcher(Tables(data, training, svd.arrays(rank) | common))
    )
    fans = fan_weight(others, svd.arrays())

    @cache
    def gains(mix: Mix) -> F64:
        return trial.gains(searcher(mix.rank), mix._replace(fans=mix.fans * fans).weights(count))

    return _climbed(gains), svd.right


def _climbed(gains: Callable[[Mix], F64]) -> Mix:
    """Climb one setting at a time."""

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

    best = climb(_LOW_RANK_ALONE._replace(fans=0.0), "rank", _RANKS, margin=1)
    best = climb(best, "neighbours", _NEIGHBOURS, margin=0)
    best = climb(best, "sharpness", _SHARPNESS, margin=1)
    # The trial knows less of its users than the final fit will, which flatters popularity.
    best = climb(best, "popularity", _POPULARITY, margin=2)
    if lead(best, best._replace(popularity=_POPULARITY[-1])) < 1:
        # No sign that personal lists beat popular ones, so lean on popularity.
        # Neighbours stay, since they can pick up tastes that show only later.
        return Mix(
            best.rank,
            max(best.neighbours, 1.0),
            max(best.popularity, _POPULARITY[-2]),
            fans=0.0,
        )
    # Fans are too few for a trial to judge. Neighbours serve them where cosines gain nothing.
    return best._replace(fans=float(bool(best.sharpness or not best.neighbours)))
