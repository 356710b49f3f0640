"""Five films of one kind, on MovieLens: does a fan recognise half of her ten?"""

from functools import cache

import numpy as np
import polars as pl
import pytest

from foldin import Recommender
from tests.contract.samples import listed

TITLE, GENRES = pl.col("title").str.contains, pl.col("genres").str.contains
# The patterns are model-written. Most anime has its Japanese title in brackets.
ANIME = GENRES("Animation") & TITLE(r"\(.* (no|wo|to) .*\)|Mononoke|Kaze|Akira|Paprika|Ghost in")
GHIBLI = ANIME & TITLE("Spirited|Totoro|Mononoke|Howl|Nausica|Laputa|Kiki|Fireflies|Porco|Ponyo")
AVENGERS = TITLE(r"^(Iron Man|Avengers|Captain America|Thor\b|Guardians of the G|Ant-Man).*\(20")
MARVEL = AVENGERS | TITLE("X-Men|Spider-Man|Deadpool|Wolverine|Hulk|Doctor Strange")
# What her five are drawn from, and what she would recognise.
KINDS = {"ghibli": (GHIBLI, ANIME), "marvel": (AVENGERS, MARVEL)} | {
    genre.lower(): (GENRES(genre),) * 2 for genre in ("Horror", "Western", "Musical", "Film-Noir")
}
BY_RATINGS_ALONE = "ghibli", "marvel", "musical"  # too few users here are fans of the others


@cache
def fitted(folder, timed, described):
    ratings = pl.read_csv(folder / "ratings.csv").drop([] if timed else "timestamp")
    items = folder / "movies.csv" if described else None
    return Recommender(auto_refresh=False).fit(ratings, items=items)


@cache
def films(folder):
    """The most rated first."""
    counts = pl.read_csv(folder / "ratings.csv").group_by("movieId").len()
    joined = pl.read_csv(folder / "movies.csv").join(counts, on="movieId")
    return joined.sort("len", "movieId", descending=True)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    ("kind", "described"), [*((k, True) for k in KINDS), *((k, False) for k in BY_RATINGS_ALONE)]
)
def test_fans_get_their_kind(real_data, kind, described, timed):
    folder, rng = real_data / "ml-latest-small", np.random.default_rng(0)
    rec = fitted(folder, timed, described)
    pool, wanted = (films(folder).filter(each)["movieId"].to_list() for each in KINDS[kind])
    found = []
    for _ in range(12):
        ratings = dict.fromkeys(rng.choice(pool[:25], 5, replace=False).tolist(), 5)
        visitor = rec.recommend_for(ratings)
        for film in ratings:
            rec.rate("fan", film, 5)
        found.append(
            [np.isin(listed(top), wanted).sum() for top in (visitor, rec.recommend("fan"))]
        )
        rec.forget(user="fan")
    assert np.mean(found, axis=0).min() >= 5
