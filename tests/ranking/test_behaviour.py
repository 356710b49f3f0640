"""What users see in lists, on small synthetic ratings."""

import numpy as np
import pytest

from foldin import Recommender
from tests.contract.samples import item_details, learned, listed, two_camps
from tests.ranking.logs import readers

TINY = [("a", "tea", 5), ("a", "scone", 5), ("b", "beer", 5), ("b", "crisps", 4), ("c", "gin", 2)]


@pytest.mark.parametrize(("rated", "first"), [("tea", "scone"), ("beer", "crisps")])
def test_one_rating_steers_a_list_in_tiny_data(rated, first):
    rec = Recommender("baseline").fit(TINY)
    assert listed(rec.recommend_for({rated: 5}, 1)) == [first]
    rec.rate("ann", rated, 5)
    assert listed(rec.recommend("ann", 1)) == [first]


@pytest.mark.parametrize(("rating", "camp"), [(5, 1), (1, 0)])
def test_high_ratings_pull_their_like_and_low_ones_push_it_away(rating, camp):
    rec = Recommender("baseline").fit(two_camps(200))
    ratings = dict.fromkeys((1, 3, 5, 7, 9), rating)
    rec.update([("ann", *pair) for pair in ratings.items()])
    for top in (rec.recommend("ann", 5), rec.recommend_for(ratings, 5)):
        assert [item % 2 for item in listed(top)] == [camp] * 5


def test_a_new_item_reaches_the_camp_that_rates_it():
    rec = Recommender("baseline", auto_refresh=False).fit(two_camps(200, 60))
    for user in range(0, 100, 2):
        rec.rate(user, "new", 5)
    reached = [user for user in range(100, 200) if "new" in listed(rec.recommend(user))]
    assert sum(user % 2 == 0 for user in reached) > max(15, 0.7 * len(reached))


def test_items_that_only_newcomers_rate_find_each_other():
    rec = Recommender("baseline", auto_refresh=False).fit(two_camps(30))
    for user in "abcde":
        for item in ("tea", "scone", "jam"):
            rec.rate(user, item, 5)
    assert set(listed(rec.recommend_for({"tea": 5}, 2))) == {"scone", "jam"}
    assert set(listed(rec.similar_items("tea", 2))) == {"scone", "jam"}


def test_an_item_with_only_details_goes_with_its_like():
    rec = Recommender("baseline").fit(two_camps(), items=item_details())
    rec.update(items=[{"item": g, "genres": g} for g in ("Drama", "Comedy")])
    for user in range(6):
        liked = listed(rec.recommend(user, 1, among=["Drama", "Comedy"]))
        assert liked == [["Drama", "Comedy"][user % 2]]
    assert [item % 2 for item in listed(rec.similar_items("Comedy", 5))] == [1] * 5


def test_similar_users_and_items_share_a_camp():
    rec = Recommender("baseline").fit(two_camps())
    for found in (rec.similar_users(3, 5), rec.similar_items(3, 5)):
        assert [each.id % 2 for each in found] == [1] * 5


def test_a_long_history_and_a_much_rated_item_fit_the_same_on_two_threads():
    rng = np.random.default_rng(0)
    pairs = rng.integers(1500, size=(30_000, 2)).tolist()
    rows = [*pairs, *((0, k) for k in range(1500)), *((k, 0) for k in range(1500))]
    one, two = (Recommender(threads=threads).fit(rows) for threads in (1, 2))
    assert learned(one) == learned(two)
    assert one.recommend_many().equals(two.recommend_many())
    assert len(one.recommend(0, 10, include_rated=True)) == 10


def test_a_disliked_item_is_no_reason_where_a_liked_one_is():
    rec = Recommender("baseline").fit(two_camps(200))
    rec.update([("ann", item, 1) for item in (1, 3, 5)])
    rec.rate("ann", 0, 5)
    assert [(each.item, each.rating) for each in rec.explain("ann", 2)] == [(0, 5)]


@pytest.mark.parametrize("timed", [False, True])
def test_a_newcomer_with_only_details_gets_her_groups_items(timed):
    rows = readers() if timed else [row[:2] for row in two_camps(200)]
    group = (lambda item: item // 400) if timed else (lambda item: item % 2)
    if timed:
        rows = [row for row in rows if group(row["item"]) == row["user"] % 2]
    users = [{"user": user, "town": f"town{user % 2}"} for user in range(300)]
    rec = Recommender().fit(rows, users=users)
    rec.update(users=[{"user": f"new {k}", "town": f"town{k}"} for k in range(2)])
    for k in range(2):
        assert [group(item) for item in listed(rec.recommend(f"new {k}", 5))] == [k] * 5


@pytest.mark.parametrize(
    ("odd", "even", "camp"),
    [
        (("purchase", 1), ("view", 1), 1),
        (("play", 1), ("play", 200), 0),
        (("purchase", -1), ("view", 1), 0),
        (("view", 1), ("dislike", 1), 1),
    ],
)
def test_kinds_amounts_and_returns_weigh_her_history(odd, even, camp):
    rec = Recommender().fit([row[:2] for row in two_camps(200)])
    for item in range(8):
        rec.record("ann", item, *(odd if item % 2 else even))
    assert [item % 2 for item in listed(rec.recommend("ann", 4))] == [camp] * 4


def test_a_large_catalogue_gives_full_lists_under_any_filter():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(500, size=20_000), rng.permutation(20_000)]).tolist()
    rec = Recommender(tune_lists=False).fit(rows)
    for among in (range(0, 20_000, 1000), range(17_000)):
        assert len(rec.recommend(0, 12, among=among, include_rated=True)) == 12
        assert set(listed(rec.similar_items(1, 12, among=among))) <= set(among)
    similar = rec.similar_items(1, 10**6)
    assert len(set(listed(similar))) == 19_999
    assert similar[:50] == rec.similar_items(1, 50)
