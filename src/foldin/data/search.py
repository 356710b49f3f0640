"""Finding users or items by their titles and ids, with SQLite's full-text index in memory."""

import json
import os
import sqlite3
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

import numpy as np

from foldin.data.dataset import Side
from foldin.data.ids import Id, id_key
from foldin.data.search_terms import Closeness, SearchText, plain, title_terms
from foldin.numerics.arrays import I32, I64, Mask

_BATCH = 4096  # titles indexed at once: few merges, and other threads run in between
_BLOCK = 250  # matches that are read and sorted together, however many a common word has

_SCHEMA = """
CREATE VIRTUAL TABLE titles USING fts5(
    terms, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '=_'");
INSERT INTO titles(titles, rank) VALUES ('pgsz', 500);  -- small pages skip common words faster
"""
_PLACES_AND_TERMS = "CAST(key AS INT), value FROM json_each(?)"
_ADD = f"INSERT INTO titles(rowid, terms) SELECT {_PLACES_AND_TERMS}"
_DROP = f"INSERT INTO titles(titles, rowid, terms) SELECT 'delete', {_PLACES_AND_TERMS}"
_FIND = "SELECT rowid FROM titles WHERE titles MATCH ? AND rowid > ? ORDER BY rowid LIMIT ?"

# A refresh makes new sides, with new rows, and so new indexes.
_indexes: weakref.WeakKeyDictionary[Side, TitleIndex] = weakref.WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_indexes.clear)  # another thread may have been using one


class TitleSearch:
    """One search of a side. Make it under the model's lock, and call `rows` outside it.

    Only `listed` rows are found. Of equally good matches, higher `counts` come first.
    """

    def __init__(self, side: Side, counts: I32, listed: Mask) -> None:
        size = len(side.ids)
        self._side, self._changes = side, len(side.details.changed)
        self._counts, self._listed = counts[:size].copy(), listed[:size]
        self._index = _indexes.setdefault(side, TitleIndex())
        self._found: set[int] = set()

    def rows(self, text: str, n: int, offset: int) -> list[int]:
        if not text.strip():
            return self._commonest(offset + n)[offset:]
        with self._index.lock:
            self._index.follow(self._side, self._counts, self._changes)
            return list(islice(self._matches(text), offset, offset + n))

    def _commonest(self, n: int) -> list[int]:
        counts = np.where(self._listed, self._counts, -1)
        least = max(0, np.partition(counts, -n)[-n]) if 0 < n < len(counts) else 0
        rows = np.append(np.flatnonzero(counts > least), np.flatnonzero(counts == least)[:n])
        best: list[int] = rows[np.argsort(-counts[rows], kind="stable")[:n]].tolist()
        return best

    def _matches(self, text: str) -> Iterator[int]:
        """Best first, and in one order however far it is read, so that pages fit together."""
        query, index = SearchText(text), self._index
        row = self._side.ids.rows.get(id_key(text.strip()))
        exact = [] if row is None else self._ranked(np.array([row]))
        # "300" is a film before it is another film's id.
        yield from self._new(row for row in exact if row not in self._side.details.titles)
        for expression in query.whole_titles():
            yield from self._new(row for block in self._blocks(expression) for row in block)
        yield from self._new(exact)
        yield from self._new(row for block in self._blocks(query.whole_words()) for row in block)
        typos = "" if self._found else query.near_words(index.vocabulary, index.letters)
        for parts, near in zip_longest(self._blocks(query.parts()), self._blocks(typos)):
            graded = [(query.grade_parts(*index.text(row)), row) for row in parts or ()]
            graded += [(query.grade_typo(index.text(row)[0]), row) for row in near or ()]
            graded.sort(key=lambda pair: pair[0])
            yield from self._new(row for grade, row in graded if grade < Closeness.NONE)

    def _blocks(self, expression: str) -> Iterator[list[int]]:
        return map(self._ranked, self._index.blocks(expression))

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


class TitleIndex:
    """Rows take their places most popular first, so a common word's best matches are read first."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._intact = False

    def _start(self) -> None:
        self._database = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._rows: I64 = np.zeros(0, np.int64)  # by place
        self._places = self._rows  # by row
        self._texts: list[tuple[str, Id] | None] = []  # what each row is indexed under
        self._changes = 0
        self.vocabulary: Counter[str] = Counter()  # the words that a typo may stand for
        self.letters: set[str] = set()

    def follow(self, side: Side, counts: I32, changes: int) -> None:
        """Index the rows that are new, were erased, or have another title."""
        if not self._intact:  # not built yet, or interrupted
            self._start()
        self._intact, known = False, len(self._texts)
        written = side.details.changed[self._changes : changes] if known else []
        changed = {row for row in written if row < known}
        self._changes = max(self._changes, changes)
        new = known + np.argsort(-counts[known:], kind="stable")
        if len(new):
            self._rows = np.append(self._rows, new)
            self._places = np.append(self._places, known + np.argsort(new))
            self._texts += [None] * len(new)
        rows = np.append(self._rows[np.sort(self._places[list(changed)])], new)
        for start in range(0, len(rows), _BATCH):
            self._reindex(side, rows[start : start + _BATCH].tolist())
        if len(new) > known:
            self._database.execute("INSERT INTO titles(titles) VALUES ('optimize')")
        self._intact = True

    def blocks(self, expression: str) -> Iterator[I64]:
        """The rows that match an expression in FTS5's language. An empty one matches none."""
        after = -1
        while expression:
            places = [k for (k,) in self._database.execute(_FIND, (expression, after, _BLOCK))]
            yield self._rows[places]
            if len(places) < _BLOCK:
                return
            after = places[-1]

    def text(self, row: int) -> tuple[str, str]:
        """A row's title and id, made plain."""
        title, key = self._texts[row] or ("", "")
        return plain(title), plain(str(key))

    def _reindex(self, side: Side, rows: list[int]) -> None:
        given, titles, vocabulary = side.ids.given, side.details.titles, self.vocabulary
        dropped, added, learned = {}, {}, []
        for row, place in zip(rows, self._places[rows].tolist(), strict=True):
            key = given[row]
            text = None if key is None else (titles.get(row) or _shown_name(side, key), key)
            if text == self._texts[row]:
                continue
            if self._texts[row]:
                dropped[place], words = title_terms(*self.text(row))
                vocabulary.subtract(words)
                for word in words:
                    if not vocabulary[word]:
                        del vocabulary[word]
            self._texts[row] = text
            if text:
                added[place], words = title_terms(*self.text(row))
                learned += words
        vocabulary.update(learned)
        self.letters.update("".join(learned))
        for statement, terms in ((_DROP, dropped), (_ADD, added)):
            # One statement for all, so that SQLite works without the interpreter's lock.
            self._database.execute(statement, [json.dumps(terms, ensure_ascii=False)])


def _shown_name(side: Side, key: Id) -> str:
    """What the page shows where there is no title: "Item 13"."""
    return key if isinstance(key, str) else f"{side.ids.side} {key}"
