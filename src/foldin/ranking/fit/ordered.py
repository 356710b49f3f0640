"""The fit of a log that has an order: replay it, and learn from its last stretch what comes next.

Each example is a user's candidates as they stood just before one of her events.
"""

import numpy as np

from foldin.data.dataset import Dataset
from foldin.data.groups import pair_keys
from foldin.data.store import EDITED, RATING_KIND, Index
from foldin.data.store.layout import CHANGE
from foldin.models.protocol import Training
from foldin.numerics.arrays import F64, I32, Array, Arrays, Mask
from foldin.numerics.lanes import LANES
from foldin.numerics.sparse import Rows, product
from foldin.ranking.fit.details import guesses
from foldin.ranking.fit.fans import fan_weight
from foldin.ranking.fit.training import Examples
from foldin.ranking.network import CANDIDATES, FANS, SIGNALS, Network
from foldin.ranking.profile import OWN_ITEMS, Histories
from foldin.ranking.scores import NO_FILTER, Searcher
from foldin.ranking.state.lowrank import RANK, Decomposition, folded_in
from foldin.ranking.state.sequences import Feed
from foldin.ranking.state.tables import Tables
from foldin.ranking.state.transitions import Transitions, first_rows, fit_successors
from foldin.ranking.state.trends import first_decay

# A tenth of the events are examples, within these bounds. Each costs about 0.1 ms and 4 KB.
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 8_000, 30_000
_STRETCH_SHARE = 0.15  # of a middling log; a short one gives up to half, for enough examples
_LONG_STRETCH, _LONG_SHARE = 48_000, 0.01  # of a long one, whose end is most like now
_REPEATS = 0.005  # with fewer among the events, own items are not learned about
_WITH_OWN = 0.75  # of the lists where items are repeated; each also teaches about new items
_MIXTURE_FITS = (200, 800, 3200)  # after so many examples, so that later candidates are better
_LISTS = 100  # recorded at a time, which stay in the processor's cache
_MOST_TIED = 16  # events that one list is judged by: half of the candidates that it keeps
_PASSES = 3  # of an SVD's power iteration
_CHUNK = 1 << 16  # events laid out as edits at a time
_KEPT = "ordered", "rates", "seen", "activity", "decay", "now", "steps", "latest"


def fit_ordered(data: Dataset, training: Training) -> Arrays:
    store, seed, workers, log = data.store, training.seed, training.workers, data.store.arrays
    order = store.order(seed).astype(np.uint32)
    stretch = min(max(_STRETCH_SHARE * len(order), _FEWEST_EXAMPLES), len(order) / 2)
    cut = len(order) - int(min(stretch, max(_LONG_STRETCH, _LONG_SHARE * len(order))))

    earlier, svd = _before(data, training, order[cut:])
    events = np.zeros(store.shape[1], np.int64)
    for first in range(0, len(order), _CHUNK << 6):
        events += np.bincount(log.item[order[first : first + (_CHUNK << 6)]], minlength=len(events))
    blank = {"ordered": np.ones(1, np.int64), "decay": first_decay(len(order))}
    tables = Tables(
        data, training, earlier | blank | first_rows(events) | Network.untrained()._asdict()
    )
    replay = _Replay(tables, order)
    replay.until(cut)
    tables.held |= fit_successors(tables.group(Transitions), seed, workers, _PASSES - 1)._asdict()
    examples = _record(tables, replay, cut)
    replay.until(len(order))

    by_user, by_item = store.pairs_by_user(), store.pairs_by_item()
    counts = by_user.count, by_item.count
    svd = Decomposition.of(by_user, by_item, counts, RANK, seed, workers, _PASSES - 1, svd.right)
    mixture, arrays = examples.mixture(), svd.arrays()
    mixture[FANS] = fan_weight(by_user, arrays)
    return (
        {name: tables[name] for name in (*_KEPT, *Transitions._fields)}
        | arrays
        | fit_successors(tables.group(Transitions), seed, workers, _PASSES - 1)._asdict()
        | examples.network(mixture)._asdict()
        | {"mixture": mixture}
    )


def _before(data: Dataset, training: Training, stretch: Array) -> tuple[Arrays, Decomposition]:
    """The low-rank part without the stretch's pairs, which would give their examples away."""
    store, workers = data.store, training.workers
    early = np.ones(store.slots, np.float32)
    early[stretch] = 0

    def masked(rows: Rows, side: Index, columns: int) -> tuple[Rows, I32]:
        rows = rows._replace(value=early[side.slot[: side.used[0]]])
        ones = np.ones((columns, LANES), np.float32)
        return rows, product(rows, ones, workers)[:, 0].astype(np.int32)

    by_user, user_count = masked(store.pairs_by_user(), store.arrays.by_user, store.shape[1])
    by_item, count = masked(store.pairs_by_item(), store.arrays.by_item, store.shape[0])
    svd = Decomposition.of(
        by_user, by_item, (user_count, count), RANK, training.seed, workers, _PASSES
    )
    arrays = svd.arrays()
    if training.user_features.width:
        means = folded_in(by_user, arrays["vectors"], count, workers)
        means *= ((by_user.count + 1) / (user_count + 1))[:, None]
        arrays |= guesses(training, arrays, means, user_count)
    return arrays, svd


class _Replay:
    """Feeds the log to the counters, as if each event were being written."""

    def __init__(self, tables: Tables, order: Array) -> None:
        self._log = log = tables.data.store.arrays
        self.order, self._done, self._loaded = order, 0, range(0)
        edits, never_late = np.zeros(min(_CHUNK, len(order)), CHANGE), np.array([-np.inf])
        self._feed = Feed(edits, log.tally.copy(), never_late, log.time, log.weights)
        self._count = tables.counter(self._feed)

    def until(self, place: int) -> None:
        edits, log = self._feed.edits, self._log
        while self._done < place:
            if self._done not in self._loaded:
                slots = self.order[self._done : self._done + _CHUNK]
                part, self._loaded = edits[: len(slots)], range(self._done, self._done + len(slots))
                part["slot"], part["old"], part["new"] = slots, np.nan, log.value[slots]
                for name in ("user", "item", "time", "kind"):
                    part[name] = getattr(log, name)[slots]
            first, self._done = self._done, min(place, self._loaded.stop)
            self._feed.tally[EDITED] = self._done - self._loaded.start
            self._count(first - self._loaded.start)


def _record(tables: Tables, replay: _Replay, cut: int) -> Examples:
    log, order, seed = tables.data.store.arrays, replay.order, tables.training.seed
    random, slots = np.random.default_rng(seed), order[cut:]
    rated = log.kind[slots] == RATING_KIND
    # Every rating is an example, since P(likes it) is the rating model's part.
    weights = np.where(rated, 1.0, log.weights[log.kind[slots]] * (log.value[slots] > 0))
    weights, items = np.sqrt(weights.clip(min=0), dtype=np.float32), log.item[slots]
    repeated = _repeated(tables, order, cut)
    # Most lists may hold her own items, and the others are judged by new items alone.
    with_own = (random.random(len(slots)) < _WITH_OWN) & (repeated.mean() > _REPEATS)
    chosen = np.flatnonzero((weights > 0) & (with_own | ~repeated))
    chosen = np.sort(
        random.permutation(chosen)[: np.clip(len(order) // 10, _FEWEST_EXAMPLES, _MOST_EXAMPLES)]
    )
    wanted, tied = _ties(log.user[slots], log.time[slots], chosen)
    tied &= with_own[chosen, None] | ~repeated[wanted]
    examples = Examples(items[wanted], weights[wanted] * tied, bool(with_own.any()), seed)

    # The store's pairs include her future, so her sequence alone says what is her own.
    histories = Histories.of(tables.data.store)
    listable = np.zeros(len(tables["count"]), np.bool_)
    searcher = Searcher(tables, histories._replace(count=np.zeros_like(histories.count)), listable)
    searcher.reset(None, own_items=False)
    first, evidence, mixture = searcher.single[0], searcher.evidence, examples.mixture()
    listable[tables["seen"][:, 0] > 0] = True
    signals = np.zeros((SIGNALS, _LISTS, CANDIDATES), np.float32)
    candidates, done = np.zeros((_LISTS, CANDIDATES), np.int32), 0
    for start in range(0, len(chosen), _LISTS):
        part = chosen[start : start + _LISTS]
        for k, (at, user) in enumerate(zip(part.tolist(), log.user[slots[part]], strict=True)):
            replay.until(cut + at)
            listable[items[done:at]], done = True, at
            first.users[0], searcher.request[OWN_ITEMS] = user, with_own[at]
            first.nominate(NO_FILTER, mixture)
            signals[:, k] = evidence.signals
            candidates[k] = evidence.chosen if first.finalists.size[0] else -1
        candidates[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = -1  # spare columns
        examples.add(signals, candidates[: len(part)])
        if examples.size in _MIXTURE_FITS:
            mixture = examples.mixture()
    return examples


def _ties(users: I32, times: F64, chosen: Array) -> tuple[Array, Mask]:
    """Each chosen event and her next ones, and which of those share its time.

    A tie, such as a basket, is in a random order: any of its later events might have come first.
    """
    by_user = np.argsort(users, kind="stable")
    steps = np.argsort(by_user)[chosen, None] + np.arange(_MOST_TIED)
    following = by_user[steps.clip(max=len(users) - 1)]
    tied = (users[following] == users[chosen, None]) & (times[following] == times[chosen, None])
    tied[:, 0] = True
    return following, tied & (steps < len(users))


def _repeated(tables: Tables, order: Array, cut: int) -> Mask:
    """For each event from `cut` on, whether its pair had an earlier one."""
    store, log = tables.data.store, tables.data.store.arrays
    repeated = np.zeros(len(order) - cut, np.bool_)
    if store.size > store.pairs_by_user().count.sum():
        active = np.zeros(store.shape[0], np.bool_)
        active[log.user[order[cut:]]] = True
        theirs = order[active[log.user[order]]]
        again = np.ones(len(theirs), np.bool_)
        again[np.unique(pair_keys(log.user[theirs], log.item[theirs]), return_index=True)[1]] = (
            False
        )
        repeated = again[-len(repeated) :]
    return repeated
