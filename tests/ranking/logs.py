"""Small synthetic logs whose order means something."""

import numpy as np

STORIES, CHAPTERS = 8, 12


def readers(users=300, seed=0):
    """Each user reads some chapters of two stories in order. Item 100·s + c is chapter c of s."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        time = 1e9 + rng.integers(1e6)
        for story in rng.choice(STORIES, 2, replace=False).tolist():
            first = int(rng.integers(CHAPTERS - 5))
            for chapter in range(first, first + int(rng.integers(3, 7))):
                time += 60
                rows.append({"user": user, "item": 100 * story + chapter, "timestamp": time})
    return sorted(rows, key=lambda row: row["timestamp"])


def tables(rec):
    return rec._writer.engine.ranker._tables


def item_row(rec, item):
    return rec._writer.engine.data.items.ids.find(item)
