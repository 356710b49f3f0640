"""The usual names of columns."""

import re
import unicodedata
from functools import lru_cache

_USERS = "user customer reviewer member visitor client account reader listener viewer rater buyer"
_ITEMS = "item movie product book film article song track artist game anime recipe video business"


def _with_ids(nouns: str) -> list[str]:
    ends = ("id", "ids", "idx", "no", "number", "key", "code", "uuid")
    return [name for noun in nouns.split() for name in (f"id{noun}", *(noun + e for e in ends))]


# For each role, groups of names. A name in an earlier group is preferred.
_ROLES = {
    "user": (
        _with_ids("user"),
        [*_with_ids(f"{_USERS} person player student subscriber"), "uid"],
        ["user", "users"],
        [*_USERS.split(), "customers", "person", "player", "student", "subscriber"],
        ["username", "customername", "reviewername", "login", "email"],
        ["sessionid", "session"],
    ),
    "item": (
        _with_ids("item"),
        [*_with_ids(f"{_ITEMS} album show content course joke post place restaurant"), "iid"],
        ["item", "items"],
        ["isbn", "asin", "sku", "stockcode"],
        ["isbn13", "isbn10", "parentasin"],
        [*_ITEMS.split(), "movies", "products", "album", "show", "course", "joke", "restaurant"],
        [noun + end for noun in _ITEMS.split() for end in ("title", "name")],
        ["title"],
    ),
    "rating": (
        ["rating", "ratings", "userrating", "myrating", "ratingvalue"],
        [*(f"{noun}rating" for noun in _ITEMS.split()), "starrating", "reviewrating"],
        ["stars", "star", "score", "overall", "reviewscore", "userscore", "rate", "grade"],
    ),
    "timestamp": (
        ["timestamp", "timestamps", "ts", "unixtime", "unixtimestamp", "unixreviewtime", "epoch"],
        ["datetime", "ratedat", "ratedon", "daterated", "ratingdate", "ratingtime", "eventtime"],
        ["timestampms", "timestamputc", "eventtimestamp", "tstamp", "updatedat"],
        ["date", "reviewdate", "orderdate", "purchasedate", "invoicedate", "eventdate"],
        ["createdat", "created", "reviewtime", "purchasedat", "clickedat", "viewedat"],
        ["time", "when"],
    ),
    "title": (
        ["title"],
        [noun + end for noun in _ITEMS.split() for end in ("title", "name")],
        ["name", "displayname", "fullname", "primarytitle"],
        ["username", "customername"],
    ),
}
_RANKS = {
    role: {name: rank for rank, group in reversed(list(enumerate(groups))) for name in group}
    for role, groups in _ROLES.items()
}
LABELS = frozenset(["genres", "genre", "tags", "categories", "keywords", "labels", "topics"])
_DETAILS = "id tag description category year price author brand age gender occupation country"
_KNOWN = frozenset(_DETAILS.split()).union(LABELS, *_RANKS.values())
_ROW_NUMBERS = frozenset(["", "id", "index", "unnamed0", "row", "rowid"])


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A name without case, punctuation, or a remark in brackets: "User-ID" gives "userid"."""
    name = unicodedata.normalize("NFKC", name[:200]).casefold()
    return re.sub(r"(?<=.)[(\[].*|[\W_]", "", name)


def is_known(name: str) -> bool:
    return plain(name) in _KNOWN


def is_row_number(name: str) -> bool:
    return plain(name) in _ROW_NUMBERS


def is_id(name: str, side: str) -> bool:
    """Whether a name says outright that it holds ids: "id", "item" or "movieId", not "movie"."""
    return plain(name) in ("id", side) or (plain(name).endswith("id") and fits(name, side))


def fits(name: str, role: str) -> bool:
    return plain(name) in _RANKS[role]


def best(names: tuple[str, ...], role: str) -> list[int]:
    """The positions of the names that fit a role best."""
    ranks = {at: _RANKS[role][plain(name)] for at, name in enumerate(names) if fits(name, role)}
    lowest = min(ranks.values(), default=0)
    return [at for at, rank in ranks.items() if rank == lowest]
