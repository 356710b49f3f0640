"""What a column's name says that it holds. The names themselves are in names.toml."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product

_REMARK = re.compile(r"(?<=.)([(\[].*|:(token|float)(_seq)?$)")  # Stars (1-5), user_id:token
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_ACCENT = re.compile("[\u0300-\u036f]")
_ENDING = 100  # added to the rank of a match with only the end of a name


@cache
def _patterns() -> dict[str, dict[str, int]]:
    """For each name, the roles that it fits, and its rank in each: the lower the better."""
    data = tomllib.loads(files(__package__).joinpath("names.toml").read_text("utf-8"))
    words = {f"{{{key}}}": text.split() for key, text in data["words"].items()}
    found: dict[str, dict[str, int]] = {}
    for role, lines in data["roles"].items():
        for rank, line in enumerate(lines):
            for pattern in line.split():
                pieces = [words.get(piece, [piece]) for piece in re.split(r"(\{\w+\})", pattern)]
                for name in map("".join, product(*pieces)):
                    found.setdefault(name.lstrip("*"), {}).setdefault(role, rank)
                    if name[0] == "*":
                        found.setdefault(name, {}).setdefault(role, rank + _ENDING)
    return found


def _words(name: str) -> list[str]:
    bare = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", name[:200])))
    return [word.casefold() for word in _WORD_BREAK.split(_REMARK.sub("", bare)) if word]


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A name without case, accents, punctuation or remarks: "User-ID" gives "userid"."""
    return "".join(_words(name))


@lru_cache(maxsize=1024)
def _ranks(name: str) -> dict[str, int]:
    patterns, words = _patterns(), _words(name)
    ranks = dict(patterns.get("".join(words), {}))
    if not ranks and not any("other" in patterns.get(word, ()) for word in words):
        for start in range(1, len(words)):
            ranks = patterns.get("*" + "".join(words[start:]), {}) | ranks
    return ranks


def fits(name: str, *roles: str) -> bool:
    return any(role in _ranks(name) for role in roles)


def is_known(name: str) -> bool:
    return fits(name, "user", "item", "rating", "timestamp", "title", "labels", "detail") or fits(
        name, "event", "amount", "order", "item_title", "price"
    )


def is_id(name: str, side: str) -> bool:
    """Whether a name says outright that it holds ids: "id", "item" or "movieId", not "movie"."""
    return plain(name) in ("id", side) or _ranks(name).get(side, 2) < 2


def best(names: Sequence[str], role: str) -> list[int]:
    """The positions of the names that fit a role best."""
    ranks = {at: _ranks(name)[role] for at, name in enumerate(names) if fits(name, role)}
    lowest = min(ranks.values(), default=0)
    return [at for at, rank in ranks.items() if rank == lowest]
