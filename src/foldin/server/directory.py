"""Looking users or items up, by id or by the words of their titles."""

import threading
import weakref
from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np
import polars as pl

from foldin.data.dataset import Dataset, Side
from foldin.data.ids import Id
from foldin.data.text import words
from foldin.errors import UnknownIdError, shown
from foldin.numerics.arrays import I32, Mask
from foldin.recommender import Recommender
from foldin.recommender.results import titles_of
from foldin.server.answers import Entry

_PAGE = 8192  # rows whose text is prepared together, so that a new title redoes only its own page


class Directory:
    """One side of a model. `search` scans every title, so call it off the event loop."""

    def __init__(self, recommender: Recommender, kind: Literal["user", "item"]) -> None:
        self._recommender, self.kind = recommender, kind
        self._searching = threading.Lock()
        self._pages: weakref.WeakKeyDictionary[Side, dict[int, pl.Series]]
        self._pages = weakref.WeakKeyDictionary()  # a refresh brings a new side, with new rows
        self._stale: set[int] = set()

    def entry(self, wanted: Id) -> Entry:
        entries = self._entries([wanted])
        if not entries:
            raise UnknownIdError(f"The {self.kind} {shown(wanted)} is not known.")
        return entries[0]

    def search(self, text: str, n: int, where: Mapping[str, object] | None) -> list[Entry]:
        """Those that hold every word, in any case or accent: the id itself, then the most rated."""
        with self._recommender.reading() as engine:
            side, counts = self._of(engine.data)
            size = len(side.ids)
            listed = ((counts > 0) | side.details.described)[:size]
            weight = counts[:size].astype(np.int64)
            if where:
                listed &= side.details.matching(where)[:size]
            exact = side.ids.find(text) if text.strip() else size
        if text.strip() and size:
            matches = self._matches(side, size, text)
            if exact < size:
                matches[exact], weight[exact] = True, weight.max() + 1
            listed &= matches
        rows = np.flatnonzero(listed)
        order = rows - weight[rows] * size  # ties go to the earlier row
        best = np.argpartition(order, n)[:n] if n < len(rows) else np.arange(len(rows))
        return self._entries(side.named(rows[best[np.argsort(order[best])]].tolist()))

    def retitled(self, ids: Iterable[Id]) -> None:
        """Call after the details of `ids` have changed."""
        with self._recommender.reading() as engine:
            self._stale.update(self.side(engine.data).ids.find_many(ids) // _PAGE)

    def side(self, data: Dataset) -> Side:
        return self._of(data)[0]

    def _of(self, data: Dataset) -> tuple[Side, I32]:
        if self.kind == "user":
            return data.users, data.store.arrays.by_user.count
        return data.items, data.store.arrays.by_item.count

    def _entries(self, ids: Iterable[Id | None]) -> list[Entry]:
        entries: list[Entry] = []
        with self._recommender.reading() as engine:
            side, counts = self._of(engine.data)
            # An id is None, or unknown, if it was forgotten during the search.
            for row in side.ids.find_many(each for each in ids if each is not None).tolist():
                if counts[row] or side.details.described[row] or side.hidden[row]:
                    (known,) = side.named([row])
                    entry: Entry = {
                        "title": titles_of(side).get(row),
                        "ratings": int(counts[row]),
                        "details": side.details.of(row),
                    }
                    entries.append(
                        {"user": known, **entry}
                        if self.kind == "user"
                        else {"item": known, **entry, "hidden": bool(side.hidden[row])}
                    )
        return entries

    def _matches(self, side: Side, size: int, text: str) -> Mask:
        with self._searching:
            pages = self._pages.setdefault(side, {})
            while self._stale:
                pages.pop(self._stale.pop(), None)
            numbers = range(-(-size // _PAGE))
            for number in numbers:
                rows = range(number * _PAGE, min(size, (number + 1) * _PAGE))
                if number not in pages or len(pages[number]) < len(rows):
                    given, title = side.ids.given, titles_of(side).get
                    pages[number] = _plain([f"{title(row, '')} {given[row]}" for row in rows])
            texts = pl.concat([pages[number] for number in numbers]).head(size)
        wanted = _plain([text])[0]
        found = np.ones(size, np.bool_)
        for word in set(words(wanted)) or [wanted.strip()]:
            found &= texts.str.contains(word, literal=True).to_numpy()
        return found


def _plain(texts: list[str]) -> pl.Series:
    """Without case or accents."""
    folded = pl.Series([text.casefold() for text in texts], dtype=pl.String)
    return folded.str.normalize("NFKD").str.replace_all(r"\p{M}", "")
