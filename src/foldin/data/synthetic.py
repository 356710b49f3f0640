"""Invented ratings: a small catalogue of films to show, and as many as a benchmark needs."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldin.errors import InputError
from foldin.numerics.arrays import F64, I32, I64, Array

_START = 1_600_000_000  # epoch seconds
_PERIOD = 3 * 365 * 86_400
_CHUNK = 250_000  # ratings
_TASTES = 8  # both the number of hidden genres and the rank of the hidden factors
_HEAD = 1 / 200  # the share of the catalogue over which popularity halves

# A title is one of a genre's frames around one of its subjects.
_GENRES = {
    "Science fiction": (
        ("Signal from {}", "Last Shuttle to {}", "The {} Paradox", "Orbit of {}", "Robots of {}"),
        ("Europa", "Titan", "Vega", "Andromeda", "Neptune", "Proxima", "Callisto", "Sirius"),
    ),
    "Romance": (
        ("A Summer in {}", "Letters from {}", "Meet Me in {}", "One Kiss in {}", "The {} Wedding"),
        ("Lisbon", "Verona", "Kyoto", "Seville", "Bruges", "Havana", "Trieste", "Galway"),
    ),
    "Horror": (
        ("Whispers in the {}", "Curse of the {}", "The Haunted {}", "Beneath the {}", "Blood {}"),
        ("Cellar", "Marsh", "Chapel", "Orchard", "Lighthouse", "Crypt", "Mill", "Asylum"),
    ),
    "Comedy": (
        ("My Boss, the {}", "The Accidental {}", "Worst {} Ever", "Uncle {}", "Don't Tell the {}"),
        ("Dentist", "Mayor", "Plumber", "Magician", "Referee", "Butler", "Tenor", "Beekeeper"),
    ),
    "Crime": (
        ("The {} Heist", "Murder on {} Street", "The {} Alibi", "Inspector {}", "The {} Files"),
        ("Garnet", "Holloway", "Marlow", "Sterling", "Vesper", "Corbin", "Ashby", "Flint"),
    ),
    "Family": (
        ("The Brave Little {}", "Pip the {}", "A {} for Tilly", "Captain {}", "The {} Who Sang"),
        ("Penguin", "Hedgehog", "Dragon", "Badger", "Llama", "Puffin", "Walrus", "Tortoise"),
    ),
}


class Film(NamedTuple):
    item: int
    title: str
    genres: str
    year: int


class FilmCatalogue(NamedTuple):
    films: list[Film]
    ratings: list[tuple[str, int, float, int]]  # user, item, stars from 1 to 5, time


class Chunk(NamedTuple):
    users: I32  # from 0
    items: I32  # from 0
    ratings: F64  # whole stars from 1 to 5
    times: I64  # epoch seconds


def film_catalogue(seed: int = 0, viewers: int = 600) -> FilmCatalogue:
    """Invented films and viewers. People mostly watch, and rate higher, the genres they like."""
    rng = np.random.default_rng(seed)
    named = [
        (frame.format(subject), genre)
        for genre, (frames, subjects) in _GENRES.items()
        for frame in frames
        for subject in subjects
    ]
    films = [
        Film(number, named[place][0], named[place][1], int(rng.integers(1975, 2025)))
        for number, place in enumerate(rng.permutation(len(named)), 1)
    ]
    genre = np.array([list(_GENRES).index(film.genres) for film in films])
    quality = rng.normal(0, 0.4, len(films))
    fame = rng.normal(0, 0.6, len(films)) + quality

    liking = rng.normal(0, 0.4, (viewers, len(_GENRES)))
    liking[np.arange(viewers), rng.integers(len(_GENRES), size=viewers)] += 1.3
    liking = liking[:, genre]
    counts = np.clip(rng.lognormal(3.2, 0.5, viewers), 5, len(films) // 2)
    appeal = 1.8 * liking + fame + rng.gumbel(size=liking.shape)  # its top n is a weighted sample
    users, items = np.nonzero(np.argsort(np.argsort(-appeal)) < counts[:, None])

    generosity = rng.normal(0, 0.3, viewers)
    stars = 2.9 + liking[users, items] + quality[items] + generosity[users]
    stars = _whole_stars(stars + rng.normal(0, 0.5, len(stars)))
    times = _START + rng.integers(_PERIOD, size=len(stars))
    ratings = [
        (f"viewer{users[k] + 1}", films[items[k]].item, float(stars[k]), int(times[k]))
        for k in np.argsort(times, kind="stable")
    ]
    return FilmCatalogue(films, ratings)


def long_tailed_ratings(ratings: int, users: int, items: int, seed: int = 0) -> Iterator[Chunk]:
    """Exactly `ratings` ratings, user by user, in memory that follows only `users` and `items`.

    No pair repeats. Every user appears, and every item too if there are enough ratings. Activity
    is log-normal and popularity follows Zipf's law. Hidden tastes decide both what a user rates
    and how highly.
    """
    if not 1 <= users <= ratings <= users * items:
        raise InputError(
            f"{users:,} users and {items:,} items cannot give {ratings:,} ratings: "
            "each user needs at least one, and no pair repeats."
        )
    return _chunks(np.random.default_rng(seed), ratings, users, items)


def _chunks(rng: np.random.Generator, ratings: int, users: int, items: int) -> Iterator[Chunk]:
    counts = _activity(rng, ratings, users, items)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    dealt = offsets * min(items, ratings) // ratings
    favourite = rng.integers(_TASTES, size=users)
    user_factors, user_biases = _beliefs(rng, favourite)
    item_factors, item_biases = _beliefs(rng, np.arange(items) % _TASTES)
    item_of_rank = rng.permutation(items).astype(np.int32)
    joined = rng.random(users)

    firsts = np.unique(np.searchsorted(offsets[:-1], np.arange(0, ratings, _CHUNK)))
    for first, end in pairwise([*firsts[firsts < users], users]):
        who = np.repeat(np.arange(first, end, dtype=np.int32), counts[first:end])
        ranks = _choices(
            rng, counts[first:end], dealt[first : end + 1], favourite[first:end], items
        )
        match = np.einsum("rk,rk->r", user_factors.take(who, 0), item_factors.take(ranks, 0))
        noise = 0.7 * rng.standard_normal(len(who), np.float32)
        stars = _whole_stars(3.3 + user_biases[who] + item_biases[ranks] + match + noise)
        since = joined[who]
        moments = since + (1 - since) * rng.random(len(who)) ** 3  # most soon after joining
        yield Chunk(who, item_of_rank[ranks], stars, _START + (moments * _PERIOD).astype(np.int64))


def _activity(rng: np.random.Generator, ratings: int, users: int, items: int) -> I64:
    """Each user's number of ratings, from 1 to `items`, with the right total."""
    weights = rng.lognormal(0, 1.1, users)

    def counts(factor: float) -> I64:
        return np.clip(weights * factor, 1, items).astype(np.int64)

    low, high = 0.0, (items + 1) / weights.min()
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (middle, high) if counts(middle).sum() < ratings else (low, middle)
    return counts(high)  # the total rises by one at a time, so it lands on `ratings`


def _beliefs(rng: np.random.Generator, genres: I64) -> tuple[Array, Array]:
    """Factors that lean toward each row's genre, and biases."""
    factors = 0.35 * rng.standard_normal((len(genres), _TASTES), np.float32)
    factors[np.arange(len(genres)), genres] += 0.7
    return factors, 0.4 * rng.standard_normal(len(genres), np.float32)


def _choices(rng: np.random.Generator, counts: I64, dealt: I64, favourite: I64, items: int) -> I64:
    """Distinct items for each user, as ranks by popularity.

    User u is dealt the ranks from `dealt[u]` to `dealt[u + 1]`, so that every item is rated.
    The others are drawn in rising order, and a repeat moves on to the next free rank.
    """
    user = np.repeat(np.arange(len(counts)), counts)
    start, given = dealt[user], np.diff(dealt)[user]
    step = np.arange(len(user)) - (np.cumsum(counts) - counts)[user] - given  # negative if dealt
    draws = np.maximum(counts[user] - given, 1)

    quantile = (step + rng.random(len(user))) / draws
    ranks = (items * _HEAD * ((1 + 1 / _HEAD) ** quantile - 1)).astype(np.int64)
    ranks += (rng.random(len(user)) < 0.6) * (favourite[user] - ranks % _TASTES)

    ranks -= np.clip(ranks - start, 0, given)  # count only the ranks that were not dealt
    lead = np.clip(ranks - step, 0, items - counts[user]) * (step >= 0)
    apart = user * items  # keeps one user's running maximum from reaching the next
    ranks = np.maximum.accumulate(lead + apart) - apart + step
    ranks += given * (ranks >= start)
    chosen: I64 = np.where(step < 0, start + given + step, ranks)
    return chosen


def _whole_stars(stars: Array) -> F64:
    return np.clip(np.rint(stars), 1, 5).astype(np.float64)
