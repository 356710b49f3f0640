"""Looking users or items up, by id or by the words of their titles."""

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
from foldin.server.responses import EntryJson


class Directory:
    """One side of a model. `search` scans every title, so call it off the event loop."""

    def __init__(self, recommender: Recommender, kind: Literal["user", "item"]) -> None:
        self._recommender, self.kind = recommender, kind

    def entry(self, wanted: Id) -> EntryJson:
        entries = self._entries([wanted])
        if not entries:
            raise UnknownIdError(f"The {self.kind} {shown(wanted)} is not known.")
        return entries[0]

    def search(self, text: str, n: int, where: Mapping[str, object] | None) -> list[EntryJson]:
        """Those that hold every word, in any case or accent: the id itself, then the most rated."""
        with self._recommender._writer.reading() as engine:
            side, counts = self._of(engine.data)
            size = len(side.ids)
            listed = ((counts > 0) | side.details.described)[:size]
            weight = counts[:size].astype(np.int64)
            if where:
                listed &= side.filters.matching(where)[:size]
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

    def _of(self, data: Dataset) -> tuple[Side, I32]:
        if self.kind == "user":
            return data.users, data.store.arrays.by_user.count
        return data.items, data.store.arrays.by_item.count

    def _entries(self, ids: Iterable[Id | None]) -> list[EntryJson]:
        entries: list[EntryJson] = []
        with self._recommender._writer.reading() as engine:
            side, counts = self._of(engine.data)
            # An id is None, or unknown, if it was forgotten during the search.
            for row in side.ids.find_many(each for each in ids if each is not None).tolist():
                if counts[row] or side.details.described[row] or side.hidden[row]:
                    (known,) = side.named([row])
                    entry: EntryJson = {
                        "title": side.details.titles.get(row),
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
        given, title = side.ids.given, side.details.titles.get
        texts = _plain([f"{title(row, '')} {given[row]}" for row in range(size)])
        wanted = _plain([text])[0]
        found = np.ones(size, np.bool_)
        for word in set(words(wanted)) or [wanted.strip()]:
            found &= texts.str.contains(word, literal=True).to_numpy()
        return found


def _plain(texts: list[str]) -> pl.Series:
    """Without case or accents."""
    folded = pl.Series([text.casefold() for text in texts], dtype=pl.String)
    return folded.str.normalize("NFKD").str.replace_all(r"\p{M}", "")
