"""What is in a list and what is not, for every model."""

import numpy as np
import pytest

from foldin import KMR, PerceptronKMR, Recommender
from tests.contract.samples import ITEMS, USERS, listed, stored, two_camps


def test_an_unknown_user_gets_popular_items(rec):
    for user in range(500, 560):
        rec.rate(user, 7, 5)
    assert rec.recommend("stranger")[0].item == 7
    assert [each.source for each in rec.recommend("stranger")] == ["popular"] * 10
    assert [each.source for each in rec.recommend(0)] == ["personal"] * 10


def test_a_prediction_for_an_unknown_id_uses_the_known_one(model):
    kind = [("kind", item, 5.0, 0.0) for item in range(20)]
    dud = [(user, "dud", 1.0, 0.0) for user in range(20)]
    rec = Recommender(model).fit(two_camps() + kind + dud)
    neither = rec.predict("stranger", "novelty")
    assert neither == pytest.approx(rec.ratings()["rating"].mean(), abs=0.7)
    assert rec.predict("stranger", "dud") < neither < rec.predict("kind", "novelty")


@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({}, range(ITEMS)),
        ({"among": [1, 2, 3, "3", 30, "novelty"]}, [1, 2, 3, 30]),
        ({"among": []}, []),
        ({"exclude": range(4, ITEMS)}, range(4)),
        ({"where": {"genres": "Comedy"}, "exclude": [1]}, range(3, ITEMS, 2)),
    ],
)
def test_a_list_has_as_many_distinct_items_as_are_eligible(rec, filters, passes):
    rec.hide(3)
    rated = set(rec.ratings(0)["item"])
    for n in (0, 1, 5, 10**9):
        lists = [
            (listed(rec.recommend(0, n, **filters)), rated),
            (listed(rec.recommend(0, n, include_rated=True, **filters)), set()),
            (listed(rec.recommend("stranger", n, **filters)), set()),
            (listed(rec.recommend_for({1: 5, 2: 1}, n, **filters)), {1, 2}),
            (rec.recommend_many([0], n, **filters)["item"].to_list(), rated),
            (listed(rec.similar_items(2, n, **filters)), {2}),
        ]
        for items, left_out in lists:
            eligible = set(passes) - left_out - {3}
            assert len(items) == len(set(items) & eligible) == min(n, len(eligible))


def test_all_ways_of_asking_agree(rec):
    rec.rate("ann", 4, 5)
    frame = rec.recommend_many([3, "ann", "stranger"], 5)
    singly = [each for user in (3, "ann", "stranger") for each in rec.recommend(user, 5)]
    assert frame["item"].to_list() == listed(singly)
    assert frame["rating"].to_list() == pytest.approx([each.rating for each in singly], abs=1e-4)
    predicted = [rec.predict(*pair) for pair in frame.select("user", "item").rows()]
    assert predicted == pytest.approx([each.rating for each in singly], abs=1e-4)
    assert rec.predict_many(frame["user"], frame["item"]) == pytest.approx(predicted, abs=1e-6)


def test_an_item_just_rated_or_forgotten_leaves_the_list(rec):
    first, second = listed(rec.recommend(0, 2))
    rec.rate(0, first, 5)
    rec.forget(item=second)
    assert not {first, second} & set(listed(rec.recommend(0, ITEMS)))
    rec.forget(user=0, item=first)
    assert first in listed(rec.recommend(0, ITEMS))


@pytest.mark.parametrize("refreshed", [False, True])
def test_one_five_star_vote_tops_no_list(rec, refreshed):
    rec.rate(0, 999, 5)
    if refreshed:
        rec.refresh()
    assert 999 not in rec.recommend_many([*range(USERS), "stranger"], 1)["item"]


@pytest.mark.parametrize("visitor", [False, True])
def test_a_newcomer_gets_no_more_of_what_they_disliked(rec, visitor):
    def even_items_after(user, rating):
        given = dict.fromkeys(range(0, 10, 2), rating)
        if not visitor:
            rec.update([(user, item, rating) for item in given])
        items = listed(rec.recommend_for(given) if visitor else rec.recommend(user))
        return sum(item % 2 == 0 for item in items)

    usual = sum(each.item % 2 == 0 for each in rec.recommend("stranger"))
    assert even_items_after("foe", 1) <= usual < even_items_after("fan", 5)


def test_an_update_keeps_earlier_ratings_and_moves_popularity_and_neighbours(rec):
    before = stored(rec)
    twins = [(user, item, 5.0) for user in range(0, USERS, 2) for item in (998, 999)]
    rec.update(twins)
    assert stored(rec) == before | {(user, item): rating for user, item, rating in twins}
    assert rec.info()["refreshes"] == 0
    assert {998, 999} <= set(listed(rec.recommend("stranger", 5)))
    assert rec.similar_items(998)[0].item == 999
    rec.update([(900, item, rating) for _, item, rating, _ in rec.ratings(4).rows()])
    assert rec.similar_users(900)[0].user == 4


def test_ties_come_in_a_fixed_order(model):
    alike = [{"item": f"copy {k}", "title": "Same"} for k in range(20)]
    rec = Recommender(model).fit(two_camps(), alike)
    among = [each["item"] for each in alike]
    assert listed(rec.recommend(0, 20, among=among[::-1])) == among
    assert listed(rec.recommend(0, 7, among=among)) == among[:7]


def test_clicks_alone_rank(model):
    rec = Recommender(model).fit([row[:2] for row in two_camps()])
    for item in (1, 3, 5, 7):
        rec.rate("ann", item)
    top = rec.recommend("ann", 5)
    assert [(each.item % 2, each.rating) for each in top] == [(1, None)] * 5
    assert np.isfinite([each.score for each in top]).all()


def test_those_who_agree_are_more_similar_than_those_who_disagree(model):
    tastes = {"ann": (5, 5, 1, 1), "foe": (1, 1, 5, 5), "twin": (5, 5, 1, 1)}
    rows = [(user, *pair) for user, given in tastes.items() for pair in enumerate(given)]
    twin, foe = Recommender(model).fit(rows).similar_users("ann")
    assert (twin.user, foe.user) == ("twin", "foe")
    assert twin.score > 1.5 * foe.score
    rec = Recommender(model).fit(opposed_camps())
    for found in (rec.similar_items(0, 9), rec.similar_users(0, 50)):
        assert {each.id % 2 for each in found} == {0}


@pytest.mark.parametrize("kind", [KMR, PerceptronKMR])
@pytest.mark.parametrize("basis", ["item", "user"])
@pytest.mark.parametrize("noise", [0.0, 1.0])
def test_low_ratings_are_not_taken_for_high_ones_where_all_rate_the_same_items(kind, basis, noise):
    rec = Recommender(kind(basis=basis)).fit(opposed_camps(noise))
    given = dict.fromkeys((0, 2, 4), 1)
    visitor = rec.recommend_for(given, 5)
    for item, rating in given.items():
        rec.rate("foe", item, rating)
    for top in (visitor, rec.recommend("foe", 5)):
        assert [each.item % 2 for each in top] == [1] * 5
    assert rec.predict("foe", 6) < rec.predict("foe", 7) - 0.5


def opposed_camps(noise=0.0):
    """Only the ratings' values tell the even camp from the odd one, not who rated what."""
    rng = np.random.default_rng(0)
    return [
        (user, item, float(np.clip(round(rng.normal(1 if (user + item) % 2 else 5, noise)), 1, 5)))
        for user in range(200)
        for item in range(20)
        if rng.random() < 0.8
    ]
