"""Events of every kind, alone and beside ratings, for every model."""

import copy
import time

import pytest

from foldin import FoldinError, Recommender
from tests.contract.samples import ITEMS, assert_same, listed, logged, shop_log, stored


@pytest.fixture
def shop(model):
    return Recommender(model).fit(shop_log())


def test_a_view_overwrites_no_purchase_and_no_rating(rec):
    rec.rate("ann", 3, 5)
    rec.record("ann", 3, "purchase", amount=2, timestamp=100)
    rec.record("ann", 3, "view", timestamp=200)
    assert logged(rec, "ann")[:2] == [(3, "purchase", 2, 100), (3, "view", 1, 200)]
    assert rec.ratings("ann").rows() == [("ann", 3, 5, None)]


def test_events_leave_predictions_to_the_ratings(rec):
    before = rec.predict_many([0, 1, "ann"], [4, 5, 6]).tolist()
    for user in (0, 1, "ann"):
        for item in (4, 5, 6, "new"):
            rec.record(user, item, "purchase", amount=30)
    assert rec.predict_many([0, 1, "ann"], [4, 5, 6]).tolist() == before
    assert rec.scale == (1, 5)
    assert not {4, 5, 6, "new"} & set(listed(rec.recommend("ann", ITEMS)))
    assert rec.recommend("ann")[0].source == "personal"


def test_the_same_event_again_replaces_its_amount_and_one_table_sums(shop):
    row = {"user": "ann", "item": 3, "event": "Add to cart", "value": 2, "timestamp": 100}
    shop.update([row, row | {"event": "ADD_TO_CART"}, row | {"value": -1}])
    assert logged(shop, "ann") == [(3, "Add to cart", 4, 100), (3, "Add to cart", -1, 100)]
    shop.record("ann", 3, "addtocart", 7, 100)
    before = copy.deepcopy(shop)
    shop.record("ann", 3, "addtocart", 7, 100)
    shop.update(shop.events())
    assert_same(shop, before)
    assert sorted(value for _, _, value, _ in logged(shop, "ann")) == [-1, 7]


def test_each_record_with_no_time_is_stamped_and_adds(shop):
    start = time.time()
    for _ in range(20):
        shop.record("ann", 3)
    shop.record_many([{"user": "ann", "item": 3}] * 5)
    stamps = [stamp for *_, stamp in logged(shop, "ann")]
    assert len(set(stamps)) == 25
    assert start - 1 <= stamps[0] < stamps[-1] <= time.time() + 1


def test_rate_with_no_rating_is_a_click_that_is_never_stamped(shop):
    for _ in range(2):
        shop.rate("ann", 3)
    assert logged(shop, "ann") == [(3, "click", 1, None)]
    shop.record("ann", 3, timestamp=50)
    assert len(shop.ratings("ann")) == 1
    assert shop.ratings("ann")["rating"].to_list() == [None]


def test_a_model_of_events_predicts_once_it_has_ratings(shop):
    with pytest.raises(FoldinError, match="predicts no rating"):
        shop.predict(0, 0)
    for k in range(200):
        shop.rate(k % 20, k // 20, 5 if k // 20 < 5 else 1)
    assert shop.predict(0, 0) > shop.predict(0, 9) + 1
    assert shop.recommend(0)[0].rating is not None
    with pytest.raises(FoldinError, match="rating is needed"):
        shop.rate(0, 0)
    shop.forget(users=range(20), event="rating")
    assert shop.recommend(0)[0].rating is None


def test_fit_reads_the_log_back(rec):
    rec.update(shop_log())
    rec.record("ann", "tea", "return", amount=-2)
    assert Recommender().fit(rec.events()).events().equals(rec.events())


def test_forgetting_old_events_is_strict_and_keeps_what_has_no_time(rec):
    rec.update([{"user": "old", "item": 1, "event": "view", "timestamp": 5}])
    rec.rate("ann", 2, 4)
    cut = sorted(rec.events()["timestamp"].drop_nulls())[100]
    assert rec.forget(before=cut) == 100
    assert rec.events()["timestamp"].min() == cut
    assert stored(rec)["ann", 2] == 4
    assert not rec.knows(user="old")
    assert len(rec.recommend(0)) == 10
    with pytest.raises(FoldinError, match="needs a time"):
        rec.forget(before=None)


def test_forgetting_many_users_or_one_event(shop):
    count = sum(len(shop.events(user)) for user in (1, 2))
    assert shop.forget(users=[1, "2", 2, "stranger"]) == count
    assert shop.forget(users=[]) == 0
    assert shop.recommend(1) == shop.recommend("stranger")
    for kind, when in (("view", 1), ("view", 2), ("cart", 2)):
        shop.record("ann", 3, kind, timestamp=when)
    assert shop.forget("ann", 3, event="View", timestamp=2) == 1
    assert logged(shop, "ann") == [(3, "view", 1, 1), (3, "cart", 1, 2)]


def test_a_guest_logs_in(rec):
    rec.update(users=[{"user": "ann", "town": "Ely"}, {"user": "guest", "town": "?", "age": 30}])
    for user, item, rating, when in [("ann", 1, 1, 10), ("ann", 2, 1, 30), ("guest", 1, 5, 20)]:
        rec.rate(user, item, rating, when)
    rec.rate("guest", 2, 5, 25)
    for user, when in (("ann", 40), ("guest", 40), ("guest", 50)):
        rec.record(user, 3, "view", timestamp=when)
    assert rec.merge_users("guest", into="ann") == 4
    expected = [(1, "rating", 5, 20), (2, "rating", 1, 30), (3, "view", 1, 40), (3, "view", 1, 50)]
    assert logged(rec, "ann") == expected
    assert rec.user_details("ann") == {"town": "Ely", "age": 30}
    assert not rec.knows(user="guest")
    before = copy.deepcopy(rec)
    assert rec.merge_users("guest", into="ann") == rec.merge_users("ann", into="ann") == 0
    assert_same(rec, before)
    rec.merge_users("ann", into="a new account")
    assert logged(rec, "a new account") == expected


def test_the_weights_of_kinds(model):
    rec = Recommender(model, events={"Wish List": 2, "purchase": 9}).fit(shop_log())
    for kind in ("wishlist", "Transaction", "REMOVE_FROM_CART", "Rückgabe", "poke"):
        rec.record("ann", 1, kind)
    chosen = {"wishlist": 2, "Transaction": 9, "purchase": 9}
    assert rec.kinds == chosen | {"view": 1, "REMOVE_FROM_CART": -3, "Rückgabe": -5, "poke": 1}
    rec.weigh({"poke": -4})
    assert rec.refresh().kinds["poke"] == -4
    for wrong in ({"rating": 2}, {"view": "much"}, ["view"], {"": 1}):
        with pytest.raises(FoldinError):
            rec.weigh(wrong)


@pytest.mark.parametrize("against", [("return", 1), ("purchase", -1), ("dislike", 1)])
def test_a_return_counts_against(shop, against):
    for item in range(0, 10, 2):
        shop.record("fan", item, "purchase")
        shop.record("foe", item, *against)
    fan, foe = (sum(i % 2 == 0 for i in listed(shop.recommend(u))) for u in ("fan", "foe"))
    assert foe <= 5 < fan


def test_a_rating_is_not_taken_for_a_kind_nor_made_up(rec):
    for arguments, cause in [
        ((5,), "use `rate`"),
        (("4.5",), "use `rate`"),
        (("Rating",), "value"),
    ]:
        with pytest.raises(FoldinError, match=cause):
            rec.record("ann", 3, *arguments)
    assert not rec.knows(user="ann")
    rec.weigh({"2": 3})
    rec.record("ann", 3, 2, timestamp=5)
    assert logged(rec, "ann") == [(3, "2", 1, 5)]


def test_an_audience_leaves_out_guests_unless_they_are_named(shop):
    guests = [f"guest:{order}" for order in range(30)]
    shop.record_many([(guest, item) for guest in guests for item in range(40) if item != 3])
    everyone = [each.user for each in shop.audience(3, 200, among=[*guests, *range(100)])]
    assert set(everyone[:5]) <= set(guests)
    customers = [user for user in everyone if user not in guests]
    assert [each.user for each in shop.audience(3, 4, offset=1)] == customers[1:5]
    assert [each.user for each in shop.audience(3, 200)] == customers


def test_an_audience_takes_filters_on_users(shop):
    shop.update(users=[{"user": user, "mail": user % 3 == 0} for user in range(60)])
    whole = [each.user for each in shop.audience(3, 100)]
    found = shop.audience(3, 4, where={"mail": True}, exclude=[0], offset=1)
    assert [each.user for each in found] == [u for u in whole if u and u % 3 == 0][1:5]
