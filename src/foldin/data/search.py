"""Finding users or items by their titles and ids."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice

import numpy as np

from foldin.data.dataset import Dataset, Side
from foldin.data.ids import id_key
from foldin.data.search_terms import SearchText
from foldin.numerics.arrays import I32, I64, Mask


def index_alike(old: Dataset, new: Dataset) -> None:
    """Before `new` takes over, build the indexes that `old` has, so that no search waits then."""
    log = new.store.arrays
    for was, side, index in (
        (old.users, new.users, log.by_user),
        (old.items, new.items, log.by_item),
    ):
        if was.search.in_use:
            with side.search.current(index.total[: len(side.ids)], len(side.details.changed)):
                pass


class TitleSearch:
    """One search of a side. Make it under the model's lock, and call `rows` outside it.

    Only `listed` rows are found. Of equally good matches, higher `counts` come first.
    """

    def __init__(self, side: Side, counts: I32, listed: Mask) -> None:
        size = len(side.ids)
        self._side, self._changes = side, len(side.details.changed)
        self._counts, self._listed = counts[:size].copy(), listed[:size]
        self._found: set[int] = set()

    def rows(self, text: str, n: int, offset: int) -> list[int]:
        if not text.strip():
            return self._commonest(offset + n)[offset:]
        with (
            self._side.search.current(self._counts, self._changes),
            closing(self._matches(text)) as matches,
        ):
            return list(islice(matches, offset, offset + n))

    def _commonest(self, n: int) -> list[int]:
        counts = np.where(self._listed, self._counts, -1)
        least = max(0, np.partition(counts, -n)[-n]) if 0 < n < len(counts) else 0
        rows = np.append(np.flatnonzero(counts > least), np.flatnonzero(counts == least)[:n])
        best: list[int] = rows[np.argsort(-counts[rows], kind="stable")[:n]].tolist()
        return best

    def _matches(self, text: str) -> Generator[int]:
        """Best first, and in one order however far it is read, so that pages fit together."""
        query, index = SearchText(text), self._side.search
        row = self._side.ids.rows.get(id_key(text.strip()))
        exact = [] if row is None else self._ranked(np.array([row]))
        # "300" is a film before it is another film's id.
        yield from self._new(row for row in exact if row not in self._side.details.titles)
        for key in query.keys:
            yield from self._new(self._ranked(index.titled(key)))
        yield from self._new(exact)
        yield from self._matching(query.whole_words())
        may_be_mistyped, words = not self._found, index.vocabulary
        yield from self._matching(query.respaced(words))
        yield from self._matching(query.starts(words))
        if may_be_mistyped:
            whole_titles = query.near_titles(words)
            for rows in index.blocks(query.near_words(words)):
                is_whole = np.isin(index.keys[rows], whole_titles).any(axis=1)
                yield from self._new([*self._ranked(rows[is_whole]), *self._ranked(rows)])
        yield from self._matching(query.insides(words))
        if not self._found:
            yield from self._matching(query.unfinished(words))

    def _matching(self, expression: str) -> Iterator[int]:
        for rows in self._side.search.blocks(expression):
            yield from self._new(self._ranked(rows))

    def _ranked(self, rows: I64) -> list[int]:
        rows = rows[rows < len(self._listed)]  # a later search may have indexed more
        rows = rows[self._listed[rows]]
        ranked: list[int] = rows[np.argsort(-self._counts[rows], kind="stable")].tolist()
        return ranked

    def _new(self, rows: Iterable[int]) -> Iterator[int]:
        for row in rows:
            if row not in self._found:
                self._found.add(row)
                yield row
