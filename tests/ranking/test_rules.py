"""Rules on every list, on a synthetic shop."""

import copy
from collections import Counter

import numpy as np
import pytest

from foldin import FoldinError, Recommender
from foldin.ranking import Ranker

ITEMS = 400


@pytest.fixture(scope="module")
def shop():
    """Each user keeps mostly to one aisle of eight, and low ids sell best."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(300):
        chance = np.where(np.arange(ITEMS) % 8 == user % 8, 12, 1) / (np.arange(ITEMS) + 20)
        rows += [(user, i) for i in rng.choice(ITEMS, 25, p=chance / chance.sum()).tolist()]
    log = [
        {"user": rows[k][0], "item": rows[k][1], "event": "purchase", "timestamp": 1e9 + place}
        for place, k in enumerate(rng.permutation(len(rows)))
    ]
    items = [
        {"item": i, "title": f"Thing {i}", "brand": "Big" if i < 300 else f"B{i % 20}", "price": i}
        for i in range(ITEMS)
    ]
    return Recommender().fit(log, items)


LISTS = {
    "recommend": lambda rec, n, **rules: rec.recommend(0, n, **rules),
    "cart": lambda rec, n, **rules: rec.recommend(0, n, recent=[5, 13], **rules),
    "visitor": lambda rec, n, **rules: rec.recommend_for([8, 16], n, **rules),
    "again": lambda rec, n, **rules: rec.recommend_again(0, n, **rules),
    "trending": lambda rec, n, **rules: rec.trending(n, **rules),
    "similar": lambda rec, n, **rules: rec.similar_items(8, n, **rules),
}
RULES = [
    {},
    {"where": {"price": "30..350"}},
    {"max_per": {"brand": 3}},
    {"boost": {"price>200": 30, "brand=B3": 0.5}},
    {"novelty": 0.6},
    {"diversity": 0.6, "max_per": {"Brand": 150}, "exclude": [0, 8]},
]


def items_of(found):
    return [each.item for each in found]


@pytest.mark.parametrize("rules", RULES, ids=lambda rules: "+".join(rules) or "none")
@pytest.mark.parametrize("ask", LISTS)
def test_pages_neither_repeat_nor_skip(shop, ask, rules):
    whole = LISTS[ask](shop, 10**6, **rules)
    pages = [x for at in range(0, ITEMS, 37) for x in LISTS[ask](shop, 37, offset=at, **rules)]
    assert items_of(pages) == items_of(whole)
    assert len(set(items_of(whole))) == len(whole) > 0
    assert (np.diff([each.score for each in whole]) <= 0).all()
    if not {"where", "max_per"} & set(rules):
        assert set(items_of(whole)) == set(items_of(LISTS[ask](shop, ITEMS)))


@pytest.mark.parametrize("ask", LISTS)
def test_a_capped_list_stays_full_while_enough_items_qualify(shop, ask):
    def brands(found):
        return Counter(shop.details(item)["brand"] for item in items_of(found))

    available, capped = brands(LISTS[ask](shop, ITEMS)), LISTS[ask](shop, 30, max_per={"brand": 2})
    assert max(brands(capped).values()) == 2
    assert len(capped) == min(30, sum(min(count, 2) for count in available.values()))
    assert capped[0] == LISTS[ask](shop, 1)[0]


def test_a_boost_multiplies_scores_and_reaches_the_least_likely_item(shop):
    first, last = shop.recommend(0, 1)[0], shop.recommend(0, ITEMS)[-1]
    doubled = shop.recommend(0, 1, boost={f"price={first.item}": 2})[0]
    assert (doubled.item, doubled.score) == (first.item, pytest.approx(2 * first.score))
    assert shop.recommend(0, 1, boost={f"price={last.item}": 1e9})[0].item == last.item


def test_overlapping_boosts_give_the_exact_order_in_a_few_searches(shop, monkeypatch):
    rng = np.random.default_rng(0)
    flags, factors = rng.integers(2, size=(ITEMS, 10)), rng.uniform(0.5, 3, 10)
    rec = copy.deepcopy(shop)
    rec.update(
        items=[
            {"item": k, **dict(zip("abcdefghij", row, strict=True))}
            for k, row in enumerate(flags.tolist())
        ]
    )
    boost = {
        f"{name}=1": factor for name, factor in zip("abcdefghij", factors.tolist(), strict=True)
    }
    scores = {x.item: x.score * np.prod(factors ** flags[x.item]) for x in rec.recommend(0, ITEMS)}
    expected = sorted(scores, key=scores.get, reverse=True)
    assert [each.item for each in rec.recommend(0, ITEMS, boost=boost)] == expected
    searches, usual = [], Ranker.recommend
    monkeypatch.setattr(Ranker, "recommend", lambda *given: searches.append(1) or usual(*given))
    assert [each.item for each in rec.recommend(0, boost=boost)] == expected[:10]
    assert len(searches) < 20


def test_novelty_reaches_rarer_items_and_diversity_more_aisles(shop):
    def lists(**rules):
        return [items_of(shop.recommend(user, **rules)) for user in range(20)]

    assert np.mean(lists()) < np.mean(lists(novelty=0.5)) < np.mean(lists(novelty=1))
    aisles = [np.mean([len({i % 8 for i in top}) for top in lists(diversity=d)]) for d in (0, 1)]
    assert aisles[0] + 1 < aisles[1]


def test_batches_take_the_rules(shop):
    rules = {"max_per": {"brand": 2}, "offset": 3}
    frame = shop.recommend_many([0, "stranger"], 4, titles=True, reasons=2, **rules)
    singly = [each for user in (0, "stranger") for each in shop.recommend(user, 4, **rules)]
    assert frame.select("item", "title").rows() == [(x.item, x.title) for x in singly]
    assert frame["rank"].to_list() == [4, 5, 6, 7] * 2
    reasons = [[why.title for why in shop.explain(0, x.item, 2)] for x in singly[:4]]
    assert frame["reasons"].to_list() == reasons + [[]] * 4
    for chosen in ({}, rules):
        similar = shop.similar_items_many([8, 9], 4, **chosen)
        assert similar.columns == ["item", "rank", "similar", "score"]
        assert similar["similar"].to_list()[4:] == items_of(shop.similar_items(9, 4, **chosen))


def test_a_changed_price_shows_in_the_next_list():
    rec = Recommender().fit([(1, 1), (1, 2)], [{"item": k, "price": 10 * k} for k in (1, 2)])
    assert items_of(rec.trending(where={"price": "<15"})) == [1]
    rec.update(items=[{"item": 1, "price": 99}, {"item": 2, "price": 3}])
    assert items_of(rec.trending(where={"price": "<15"})) == [2]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"max_per": {"colour": 1}}, "no detail named"),
        ({"max_per": {"brand": 0}}, "cap"),
        ({"max_per": "brand"}, "mapping"),
        ({"boost": {"Acme": 2}}, "COLUMN=VALUE"),
        ({"boost": {"brand=Big": -1}}, "above zero"),
        ({"novelty": 2}, "from 0 to 1"),
        ({"offset": -1}, "offset"),
        ({"where": {"brand": "<5"}}, "no number"),
    ],
)
def test_a_rule_that_cannot_apply_says_why(shop, rules, cause):
    with pytest.raises(FoldinError, match=cause):
        shop.recommend(0, **rules)
