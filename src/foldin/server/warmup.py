"""Running the compiled code once, so that no request waits for it to load."""

import threading

import numpy as np

from foldin.recommender import Recommender

_USERS, _ITEMS = 30, 20  # enough for a model to be fitted in earnest


def warm_up(recommender: Recommender) -> None:
    """Writes go to a small stand-in with the same settings. `recommender` is only read."""
    clicks = recommender.info()["kind"] == "clicks"
    stars = np.random.default_rng(0).integers(1, 6, (_USERS, _ITEMS)).tolist()
    rows = [
        (user, item) if clicks else (user, item, stars[user][item])
        for user in range(_USERS)
        for item in range(_ITEMS)
        if (user + item) % 3
    ]
    items = [{"item": item, "kind": "ab"[item % 2]} for item in range(_ITEMS)]
    users = [{"user": user, "kind": "ab"[user % 2]} for user in range(_USERS)]
    stand_in = Recommender(recommender.model, threads=1)
    stand_in.fit(rows[:-_ITEMS], items[:-1], users[:-1]).update(rows[-_ITEMS:], items, users)
    for _ in range(2):  # the first makes a new kind, which takes another way
        stand_in.record(0, 0)
    stand_in.forget(user=0, item=1)
    stand_in.forget(user=1)
    _read(stand_in)
    _read(recommender)
    # A million titles take seconds to index, for which only searches need wait.
    threading.Thread(None, recommender.find_items, "foldin indexing", ["a"], daemon=True).start()


def _read(recommender: Recommender) -> None:
    with recommender.consistent():
        for item in (each.item for each in recommender.trending(1)):
            recommender.recommend_for([item])
            recommender.similar_items(item)
            for user in (each.user for each in recommender.audience(item, 1, include_rated=True)):
                recommender.recommend(user)
                recommender.recommend(user, exclude=[item], recent=[item])
                recommender.recommend_again(user)
                recommender.similar_users(user)
                recommender.explain(user, item)
                recommender.ratings(user)
                recommender.rating(user, item)
                recommender.knows(user, item)
                if recommender.has_ratings:
                    recommender.predict_interval(user, item)
