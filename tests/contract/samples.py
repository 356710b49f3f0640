"""Every model, small synthetic ratings, and ways to compare two recommenders."""

from dataclasses import replace

import numpy as np

import foldin
from foldin.models import MODELS

USERS, ITEMS = 60, 40


def _variants():
    for name, class_name in MODELS.items():
        kind = getattr(foldin, class_name)
        made = {name: kind()} | ({f"{name}-paper": kind.paper()} if hasattr(kind, "paper") else {})
        for label, model in made.items():
            if hasattr(model, "basis"):
                for basis in ("item", "user"):
                    yield f"{label}-{basis}", replace(model, basis=basis)
            else:
                yield label, model


EVERY_MODEL = dict(_variants())


def two_camps(users=USERS, items=ITEMS, each=12, seed=0):
    """Even users mostly rate, and like, even items; odd users odd ones. Rows have times."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        own = np.arange(items) % 2 == user % 2
        weights = np.where(own, 8.0, 1.0)
        for item in rng.choice(items, each, replace=False, p=weights / weights.sum()).tolist():
            rating = np.clip(round(rng.normal(4.2 if own[item] else 2.0, 0.8)), 1, 5)
            rows.append((user, item, float(rating)))
    order = rng.permutation(len(rows)).tolist()
    return [(*rows[k], 1e9 + 60.0 * place) for place, k in enumerate(order)]


def shop_log(seed=0):
    """`two_camps` as views, with a purchase half a minute later in place of each high rating."""
    return [
        {"user": user, "item": item, "event": kind, "timestamp": time + delay}
        for user, item, rating, time in two_camps(seed=seed)
        for kind, delay in [("view", 0), ("purchase", 30)][: 1 + (rating >= 4)]
    ]


def item_details(items=ITEMS):
    return [
        {"item": i, "title": f"Film {i}", "genres": ["Drama", "Comedy"][i % 2], "year": 1990 + i}
        for i in range(items)
    ]


def later_ratings(count=80, seed=1):
    """New ratings and changed ones, of known and of new users and items."""
    rng = np.random.default_rng(seed)
    users, items = rng.integers(USERS + 25, size=count), rng.integers(ITEMS + 20, size=count)
    values = rng.integers(1, 6, size=count).astype(float)
    times = 1.6e9 + 600.0 * np.arange(count) + 1e6 * seed
    return list(zip(*(column.tolist() for column in (users, items, values, times)), strict=True))


def live_a_little(rec, seed=1):
    """One of each kind of change."""
    rows = later_ratings(seed=seed)
    for row in rows[:40]:
        rec.rate(*row)
    rec.forget(user=seed)
    rec.update(rows[40:60], items=[{"item": f"new {seed}", "title": "Nouveauté", "year": 2020}])
    rec.forget(item=seed + 10)
    rec.forget(*rows[0][:2])
    rec.hide(seed + 20)
    rec.update(users=[{"user": seed + 30, "job": "cook"}], scale=(0, 5 + seed))
    for user, item, rating, time in rows[:10]:
        rec.record(user, item + 1, ["view", "purchase", "return"][item % 3], rating, time)
    rec.merge_users(seed + 40, into=seed + 41)
    rec.forget(before=1e9 + 600 * seed)
    for row in rows[60:]:
        rec.rate(*row)
    return rec


def stored(rec):
    return {(user, item): rating for user, item, rating, _ in rec.ratings().rows()}


def logged(rec, user):
    return [row[1:] for row in rec.events(user).rows()]


def listed(recommendations):
    return [each.item for each in recommendations]


def learned(rec):
    """Every learned array, bit for bit."""
    with rec._writer.reading() as engine:
        return {name: (a.dtype, a.shape, a.tobytes()) for name, a in engine.learned().items()}


def answers(rec):
    """What a caller can see, for some known and unknown ids."""
    ratings, events = rec.ratings(), rec.events()
    users = [*dict.fromkeys(events["user"])]
    items = [*dict.fromkeys(events["item"])]
    users, items = [*users[:4], *users[-3:]], [*items[:4], *items[-3:]]
    info = rec.info()
    seen = {
        "info": {key: value for key, value in info.items() if not key.startswith("refresh")},
        "ratings": ratings.rows(),
        "events": events.rows(),
        "lists": [rec.recommend(user, 8) for user in [*users, "stranger"]],
        "visitor": rec.recommend_for(dict.fromkeys(items[:3], (rec.scale or (1, 1))[1]), 8),
        "similar": [rec.similar_items(item, 5) for item in items],
        "neighbours": [rec.similar_users(user, 5) for user in users],
        "reasons": [rec.explain(user, item) for user, item in zip(users, items, strict=False)],
        "details": [rec.details(item) for item in items],
    }
    if info["kind"] == "ratings":
        pairs = [(user, item) for user in [*users, "stranger"] for item in [*items, "novelty"]]
        seen["predictions"] = rec.predict_many(*zip(*pairs, strict=True)).tolist()
        seen["intervals"] = [rec.predict_interval(*pair) for pair in pairs[::9]]
    return seen


def assert_same(one, other):
    assert answers(one) == answers(other)
    first, second = learned(one), learned(other)
    assert [name for name in first | second if first.get(name) != second.get(name)] == []
