"""Three tests of lists in time order: can a recommender name what its users take next?

Every list is drawn from the whole catalogue. Ties in time are shuffled, by the seed.
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from foldin.data.groups import pair_keys, places
from foldin.data.ids import id_key
from foldin.data.metrics import ListQuality
from foldin.data.tables import EventTable
from foldin.errors import InputError
from foldin.evaluation.contender import event_rows
from foldin.evaluation.experiment import Experiment, as_subject, clean_share
from foldin.evaluation.scoring import (
    TIMES,
    Scores,
    chosen_names,
    list_scores,
    timings,
    user_list_scores,
)
from foldin.evaluation.splitting import Split, codes_in, in_time_order, pairs_in, rated_rows

TEST_SHARE = 0.2
_REPEATS = 0.02  # of the rows: where more repeat a pair, taking an item again is usual
_LAST_TIME = 1e9  # for Last out: any time will do that leaves room for a history before it


def judge_lists(
    ratings: Any,
    model: Any = None,
    test: str = "replay",
    *,
    test_share: float = TEST_SHARE,
    **options: Any,
) -> Scores:
    """The list metrics of one model in one test: "replay", "period" or "last_out".

    `model` and the `options` are as for `evaluate`. A log with no times is taken in its order.
    """
    (name,) = chosen_names([test], list(TESTS), "test")
    share = clean_share(test_share, "test share")
    return TESTS[name](Experiment.of(ratings, **options), as_subject(model), share)


def replay_test(experiment: Experiment, subject: Any, share: float) -> Scores:
    """Fit all but the last `share`. Ask for a list before each later liked event; learn all."""
    train, test = cut(experiment, share)
    contender, repeats = experiment.for_streaming().fit(subject, train), has_repeats(experiment)
    started, lists, wanted = perf_counter(), [], []
    for event, liked in zip(event_rows(test), experiment.is_liked(test).tolist(), strict=True):
        if liked:
            lists.append(contender.recommend(event[0], experiment.n, repeats))
            wanted.append([id_key(event[1])])
        contender.learn(event)
    scores = list_scores(lists, wanted, experiment.n, experiment.catalogue(experiment.table))
    return scores | timings(contender, started)


def period_test(experiment: Experiment, subject: Any, share: float) -> Scores:
    """Fit all but the last `share`. A known user gets one list, for all new items she likes."""
    train, test = cut(experiment, share)
    known = codes_in(test.users, train.users) < len(train.users.distinct)
    wanted = test.take(known & experiment.is_liked(test) & ~pairs_in(test, train))
    return _one_list_each(experiment, subject, Split(train, wanted), repeats=False)


def last_out_test(experiment: Experiment, subject: Any, _share: float) -> Scores:
    """The protocol of papers on sequences: fit all but each user's last item, and ask for that.

    Only each user's own order is kept, so neither a rating nor a date can give anything away.
    """
    table = in_time_order(experiment.table, experiment.seed)
    table = table.take(rated_rows(table) | experiment.is_liked(table))  # a return is no next item
    later = places(table.users.codes[::-1])[::-1]
    sequences = EventTable(table.users, table.items, None, _LAST_TIME - later.astype(np.float64))
    split = Split.of(sequences, later == 0)
    if not len(split.train):
        return dict.fromkeys([*ListQuality._fields, *TIMES], math.nan)
    split = Split(in_time_order(split.train, experiment.seed), split.test)
    return _one_list_each(experiment, subject, split, has_repeats(experiment))


TESTS: dict[str, Callable[[Experiment, Any, float], Scores]] = {
    "replay": replay_test,
    "period": period_test,
    "last_out": last_out_test,
}


def cut(experiment: Experiment, share: float) -> Split:
    """The events in time order, with the last `share` of them as the test."""
    table = in_time_order(experiment.table, experiment.seed)
    if len(table) < 2:
        raise InputError("A test in time order needs at least two events.")
    first = int(round((1 - share) * len(table), 6))  # rounded, or 0.7 of 10 would be 6
    return Split.of(table, np.arange(len(table)) >= min(max(first, 1), len(table) - 1))


def has_repeats(experiment: Experiment) -> bool:
    """Whether users take items again so often that lists may hold their own."""
    table = experiment.table
    pairs = np.count_nonzero(np.diff(np.sort(pair_keys(table.users.codes, table.items.codes)))) + 1
    return bool(len(table) - pairs > _REPEATS * len(table))


def _one_list_each(experiment: Experiment, subject: Any, split: Split, repeats: bool) -> Scores:
    train, wanted = split
    contender, catalogue = experiment.fit(subject, train), experiment.catalogue(train)
    started = perf_counter()
    scores = user_list_scores(contender, wanted.users, wanted, experiment.n, catalogue, repeats)
    return scores | timings(contender, started)
