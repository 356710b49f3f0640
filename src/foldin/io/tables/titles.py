"""Finding items by title: "The Matrix" of 1999 is "Matrix, The (1999)"."""

import re
from collections import defaultdict
from typing import NamedTuple

from foldin.data.ids import Id, id_key
from foldin.data.search_terms import plain
from foldin.data.tables import Cell, DetailTable

_BRACKETS = re.compile(r"(?: \([^()]*\))+$")
_YEAR = re.compile(r"(18|19|20)\d\d")
_LATE_ARTICLE = re.compile(r"(.*), (the|an?|l[aeo']s?|el|il|der|die|das|une?)$")
_NO_LETTER = re.compile(r"^a\.k\.a\.|[\W_]+")


class Title(NamedTuple):
    name: str  # its letters, with an article in front
    other_names: list[str]
    year: int | None


def parsed_title(text: Cell, year: Cell = None) -> Title:
    """From such as "Seven (a.k.a. Se7en) (1995)". A `year` may also be given beside it."""
    bare = plain(str(text))
    name = _BRACKETS.sub("", bare)
    remarks = re.findall(r"\(([^()]*)\)", bare[len(name) :])
    years = [int(each) for each in (*remarks, str(year)[:4]) if _YEAR.fullmatch(each)]
    name, *others = (
        _NO_LETTER.sub("", _LATE_ARTICLE.sub(r"\2\1", each)) or each
        for each in (name, *(each for each in remarks if not _YEAR.fullmatch(each)))
    )
    return Title(name, others, years[0] if years else None)


class TitledItems:
    """A model's items by title."""

    def __init__(self, items: DetailTable) -> None:
        columns = {name.casefold(): column for name, column in items.columns.items()}
        titles, years = (columns.get(name) or [None] * len(items.ids) for name in ("title", "year"))
        self.titled: set[Id] = set()
        self._named: defaultdict[str, list[tuple[Id, Title]]] = defaultdict(list)
        for item, text, year in zip(items.ids, titles, years, strict=True):
            if text:
                self.titled.add(id_key(item))
                title = parsed_title(text, year)
                for name in {title.name, *title.other_names}:
                    self._named[name].append((item, title))

    def find(self, wanted: Title) -> list[Id]:
        """The closest items. Sources often differ by one in a film's year."""
        found: defaultdict[tuple[int, bool], list[Id]] = defaultdict(list)
        for item, title in self._named.get(wanted.name, ()):
            other = title.name != wanted.name
            if title.year and wanted.year:
                if (gap := abs(title.year - wanted.year)) <= 1:
                    found[gap, other].append(item)
            elif not other:
                found[2, other].append(item)
        return found[min(found)] if found else []
