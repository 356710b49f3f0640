"""The compiled loops against plain NumPy, on synthetic ratings."""

import numpy as np
import pytest
from scipy.special import ndtr

from foldin import Recommender
from foldin.numerics.threads import Workers
from foldin.ranking import Ranker, fitting
from foldin.ranking.catalogue import (
    DEVIATION,
    LIKED,
    NEIGHBOURS,
    POPULARITY,
    TOTAL,
    Histories,
    Mix,
    growth,
)
from foldin.ranking.lowrank import decompose, item_vectors
from foldin.ranking.neighbours import NEAREST, neighbour_lists
from tests.contract.samples import item_details, live_a_little, two_camps


def engine_of(rec):
    with rec.reading() as engine:
        return engine


def pattern(store):
    table = np.zeros(store.shape)
    table[store.columns()[:2]] = 1
    return table


def personal_terms(engine, user):
    """A row for each of the user's ratings: what it adds to each item's affinity."""
    c, store = engine.ranker._learned.catalogue, engine.data.store
    slots = store.slots_of_user(user)
    rated, below = store.arrays.item[slots], c.terms[LIKED] - store.arrays.value[slots]
    dislike = np.clip(below / (2 * c.terms[DEVIATION]), 0, 1.25)
    weights = 1 - dislike * 10 / (10 + np.sum(below <= 0))
    grown = growth(c.terms)
    new = c.vectors / (grown * np.sqrt(grown * (c.count + c.assumed + grown)))[:, None]
    terms = np.where(c.fitted[:, None] > 0, c.sources, new)[rated] @ c.vectors.T / grown
    rows = np.arange(len(rated))[:, None]
    votes = c.terms[NEIGHBOURS] * (grown / (c.count[rated, None] + 2)) ** 0.25
    np.add.at(terms, (rows, c.near[rated]), votes * c.nearness[rated])
    return rated, weights[:, None] * terms


def chances(engine, user):
    items = np.arange(engine.data.store.capacity[1], dtype=np.int32)
    state, liked = engine.state, engine.ranker.arrays()["terms"][LIKED]
    return ndtr((state.predict(np.full_like(items, user), items) - liked) / state.noise)


def every_score(engine, user):
    c = engine.ranker._learned.catalogue
    rated, terms = personal_terms(engine, user)
    base = c.terms[POPULARITY] * (c.count + 1) / (c.terms[TOTAL] + 1) / (10 + len(rated))
    scores = np.maximum(terms.sum(axis=0) + base, base / 1000) * chances(engine, user)
    scores[rated] = -1
    return np.where(((c.count > 0) | c.described) & ~c.hidden, scores, -1)


@pytest.fixture(params=[0.0, 4.0], ids=["low rank", "with neighbours"])
def mix(request, monkeypatch):
    monkeypatch.setattr(fitting, "choose_mix", lambda *_: Mix(16, request.param, 0.5))


def lived(model):
    rec = Recommender(model, auto_refresh=False)
    return live_a_little(rec.fit(two_camps(80, 200, 15), items=item_details(210)))


@pytest.mark.parametrize("model", ["baseline", "kmr"])
def test_the_search_finds_what_scoring_every_item_finds(mix, model):
    engine = engine_of(lived(model))
    allowed = np.arange(engine.data.store.capacity[1]) % 3 > 0
    for user in range(0, engine.data.store.shape[0] + 1, 3):
        for n, mask in ((1, None), (7, allowed), (10**9, None)):
            scores = np.where(True if mask is None else mask, every_score(engine, user), -1)
            best = np.sort(scores[scores >= 0])[::-1][:n]
            items, found, _ = engine.ranker.recommend(engine.state, user, n, mask, False)
            assert len(set(items)) == len(best)
            np.testing.assert_allclose(found, best, rtol=1e-4, atol=1e-6)
            np.testing.assert_allclose(found, scores[items], rtol=1e-4, atol=1e-6)


def test_an_explanation_holds_the_terms_of_the_score(mix):
    engine = engine_of(lived("baseline"))
    for user in (0, 5, 81):
        item = engine.ranker.recommend(engine.state, user, 1, None, False)[0][0]
        expected = personal_terms(engine, user)[1][:, item] * chances(engine, user)[item]
        terms = engine.ranker.explain(engine.state, user, item)[1]
        np.testing.assert_allclose(terms, expected, rtol=1e-4, atol=1e-6)


def test_vectors_give_the_filtered_reconstruction():
    store = engine_of(Recommender("baseline").fit(two_camps())).data.store
    table, count = pattern(store), store.by_item().count
    columns = (count + 1) ** -0.25
    _, values, right = np.linalg.svd(table * columns / np.sqrt(table.sum(1) + 1)[:, None])
    weights = values[:8] ** 2 / (values[:8] ** 2 + 2 * values[7] ** 2)
    expected = (right[:8].T * weights) @ right[:8] / np.outer(columns, columns)
    svd = decompose(store.by_user(), store.by_item(), count, 32, 0, Workers(1), passes=3)
    vectors, _ = item_vectors(*svd, count, 8)
    np.testing.assert_allclose(vectors @ vectors.T, expected, atol=1e-3)


def test_neighbour_lists_hold_the_largest_overlaps():
    store = engine_of(Recommender("baseline").fit(two_camps())).data.store
    table, count = pattern(store), store.by_item().count
    overlap = table.T / np.sqrt(table.sum(1) + 1) @ table / np.sqrt(np.outer(count + 2, count + 2))
    np.fill_diagonal(overlap, 0)
    near, nearness = neighbour_lists(store.by_item(), store.by_user(), count, Workers(1))
    np.testing.assert_allclose(nearness, np.sort(overlap)[:, ::-1][:, :NEAREST] ** 1.5, 1e-4)
    np.testing.assert_allclose(nearness, np.take_along_axis(overlap, near, 1) ** 1.5, 1e-4)


def test_a_new_items_vector_stays_the_sum_of_its_raters_shares(mix):
    rec = Recommender("baseline", auto_refresh=False).fit(two_camps())
    for user in range(40):
        rec.rate(f"new {user % 9}", user, 4)
        rec.rate(user, f"new {user % 3}", 4)
        rec.rate(f"new {user % 9}", f"new {user % 2}", 1 + user % 5)
    rec.forget(user=3)
    rec.forget(user=4, item="new 1")
    engine = engine_of(rec)
    learned, table = engine.ranker.arrays(), pattern(engine.data.store)
    assert learned["count"].tolist() == table.sum(axis=0).tolist()
    expected = (table.T @ learned["shares"])[-3:]
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(learned["vectors"][-3:], expected, atol=1e-5)


def test_forgetting_leaves_no_trace(mix):
    rec = Recommender("baseline").fit(two_camps())
    engine = engine_of(rec)
    user, item = engine.data.users.ids.find(7), engine.data.items.ids.find(9)
    rec.forget(user=7)
    rec.forget(item=9)
    learned = engine.ranker.arrays()
    assert not learned["shares"][user].any()
    assert not any(learned[name][item].any() for name in ("vectors", "sources", "near", "fitted"))
    assert not learned["nearness"][learned["near"] == item].any()


def test_tables_from_a_whole_fit_serve_a_store_with_few_of_its_users(mix):
    rec = Recommender("baseline", auto_refresh=False).fit([row[:2] for row in two_camps()])
    engine = engine_of(rec)
    store = engine.data.store
    rows = Histories.of(store), store.by_user(), store.by_item()
    tables = fitting.fit_tables(*rows, 1.0, 1.0, 0, Workers(1))
    user = engine.data.users.ids.find(0)
    whole = engine.ranker.recommend(None, user, 30, None, False)[:2]
    for other in range(1, 60):
        rec.forget(user=other)
    shard = Ranker.of(engine.data, engine.training, tables)
    assert shard.recommend(None, user, 30, None, False)[:2] == whole
