"""Small synthetic ratings with structure to find, and ratings that are pure noise."""

import numpy as np

DAY = 86_400


def tastes(users=60, items=40, ratings=1200, seed=0):
    """Rows of user, item, rating and time, the earliest first."""
    rng = np.random.default_rng(seed)
    weights = np.tile(1 / np.arange(4, items + 4), users)
    cells = rng.choice(users * items, ratings, replace=False, p=weights / weights.sum())
    user, item = np.divmod(rng.permutation(cells), items)
    p, q = rng.normal(size=(2, users)), rng.normal(size=(2, items))
    level = 3 + 0.7 * (p[0, user] + q[0, item] + p[1, user] * q[1, item])
    values = np.round(level + rng.normal(0, 0.3, ratings)).clip(1, 5)
    times = 1_600_000_000 + DAY * np.arange(ratings)
    return list(zip(*(column.tolist() for column in (user, item, values, times)), strict=True))


def noise(seed=0):
    """Ratings of 1 or 5 by a coin: any RMSE well below 2 has seen the answers."""
    rng = np.random.default_rng(seed)
    return [(u, i, float(rng.choice([1, 5])), time) for u, i, _, time in tastes(seed=seed)]


def clicks():
    return [{"user": u, "item": i, "timestamp": time} for u, i, _, time in tastes()]


def chains(users=30, items=50, length=10):
    """Clicks in which each user takes a run of items in turn, one a day."""
    starts = np.random.default_rng(0).integers(items, size=users).tolist()
    return [
        {"user": user, "item": (start + step) % items, "timestamp": 1_600_000_000 + DAY * step}
        for user, start in enumerate(starts)
        for step in range(length)
    ]


class Follower:
    """A user's own recommender: it lists the items after the one that she took last."""

    def fit(self, events):
        self.last = dict(events.sort("timestamp").select("user", "item").iter_rows())

    def recommend(self, user, n):
        return (self.last.get(user, 0) + np.arange(1, n + 1)) % 50


def pairs_of(table):
    users = [table.users.distinct[code] for code in table.users.codes]
    items = [table.items.distinct[code] for code in table.items.codes]
    return list(zip(users, items, strict=True))
