"""Lists on real logs, with default settings: in time order, and on fold 0 with no times."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from foldin import Recommender
from foldin.evaluation import Popularity, Trending, judge_lists
from foldin.evaluation.splitting import in_time_order
from foldin.ranking.network import FANS, TASTE
from tests import real_data as sets
from tests.contract.samples import listed
from tests.ranking.logs import tables
from tests.real_data import log, score


def fold(folder, name):
    return sets.fold(folder, name).untimed()


@cache
def fitted(folder, name, model=None):
    return Recommender(model, threads=1).fit(fold(folder, name)[0])


def ndcg(rec, test):
    return score(rec, test, "ndcg")["ndcg"]


def ids(column):
    return np.array(column.distinct)[column.codes]


@pytest.mark.parametrize(
    ("name", "model", "target"),
    [
        ("ml-100k", None, 0.39),
        ("ml-1m", None, 0.385),
        ("filmtrust", None, 0.49),
        ("amazon-music", None, 0.16),
        ("ml-100k", "kmr", 0.37),
    ],
)
def test_lists_reach_their_target(real_data, name, model, target):
    assert ndcg(fitted(real_data, name, model), fold(real_data, name)[1]) >= target


@pytest.mark.parametrize("clicks", [False, True])
@pytest.mark.parametrize("name", ["ml-latest-small", "movietweetings", "filmtrust"])
def test_lists_beat_popularity(real_data, name, clicks):
    train, test = (replace(t, values=None) if clicks else t for t in fold(real_data, name))
    rec = Recommender(threads=1).fit(train)
    popular = Recommender(threads=1, tune_lists=False).fit(replace(train, values=None))
    tables(popular)["mixture"][[TASTE, FANS]] = 0
    wanted = test if clicks else test.take(test.values >= 0.75 * test.values.max())
    wanted = replace(wanted, values=None)
    assert ndcg(rec, wanted) > ndcg(popular, wanted)


def test_a_tenth_of_the_items_streamed_in_rank_almost_as_after_a_refit(real_data):
    train, test = fold(real_data, "ml-100k")
    late = ids(train.items) % 10 == 0
    rec = Recommender(auto_refresh=False).fit(train.take(~late)).update(train.take(late))
    assert ndcg(rec, test) > ndcg(fitted(real_data, "ml-100k"), test) - 0.01


def test_details_rank_items_that_nobody_has_rated(real_data):
    train, test = fold(real_data, "ml-latest-small")
    warm, cold = train.take(ids(train.items) % 10 > 0), test.take(ids(test.items) % 10 == 0)
    described = Recommender().fit(warm, items=real_data / "ml-latest-small" / "movies.csv")
    # Shuffled: ties go to the earlier item, and in this set low ids are the popular ones.
    among = np.random.default_rng(0).permutation(np.unique(ids(cold.items))).tolist()
    bare = Recommender().fit(warm, items=[{"item": item} for item in among])
    pairs = set(zip(ids(cold.users).tolist(), ids(cold.items).tolist(), strict=True))
    with_details, without = (
        len(pairs & set(rec.recommend_many(among=among).select("user", "item").rows()))
        for rec in (described, bare)
    )
    assert with_details > without


def test_one_top_vote_on_an_obscure_item_tops_no_list(real_data):
    rec = Recommender().fit(fold(real_data, "ml-100k")[0])
    rec.rate(1, 9999, 5)
    for _ in range(2):
        assert 9999 not in rec.recommend_many(n=1)["item"]
        rec.refresh()


def test_untuned_lists_still_beat_popularity_and_stay_untuned(real_data, tmp_path):
    train, test = fold(real_data, "ml-100k")
    rec = Recommender(tune_lists=False).fit(train)
    rec.save(tmp_path / "model.foldin")
    refreshed = Recommender.load(tmp_path / "model.foldin").refresh()
    assert refreshed.recommend(1) == rec.recommend(1)
    assert score(rec, test, "ndcg")["ndcg"] > 0.37


@pytest.mark.parametrize(
    ("name", "test", "target"),
    [
        ("ml-100k", "replay", 0.135),
        ("ml-100k", "period", 0.20),
        ("deskdrop", "replay", 0.57),
        ("amazon-music", "replay", 0.14),
        ("beauty", "last_out", 0.07),
    ],
)
def test_lists_name_what_comes_next(real_data, name, test, target):
    assert judge_lists(log(real_data, name), test=test, threads=1)["ndcg"] >= target


@pytest.mark.parametrize("name", ["ml-100k", "ml-latest-small", "amazon-music", "deskdrop"])
def test_small_logs_beat_popularity_and_trending(real_data, name):
    whole = in_time_order(log(real_data, name), 0)
    parts = [whole.take(slice(first, first + 1500)) for first in range(0, 60_000, 10_000)]
    ours, *rivals = (
        np.mean([judge_lists(part, model, threads=1)["ndcg"] for part in parts])
        for model in (None, Popularity(), Trending())
    )
    assert ours > max(rivals)


def test_a_sudden_hit_is_listed_with_no_refresh(real_data):
    rec = Recommender(auto_refresh=False).fit(log(real_data, "ml-100k"))
    for user in range(1, 31):
        rec.rate(user, "hit", 5, 9e8 + user)
    assert sum("hit" in listed(rec.recommend(user)) for user in range(100, 150)) > 25
