"""The titles and ids of one side in SQLite's full-text index, in memory and built on first use."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from foldin.data.details import Details
from foldin.data.ids import Id, Ids
from foldin.data.search_terms import Vocabulary, plain, terms, title_keys
from foldin.numerics.arrays import I32, I64, grown, roomy

_BATCH = 16_384  # titles indexed at once: few merges, and other threads run in between
_BLOCK = 250  # matches that are read and sorted together, however many a common word has
_FEW_ERASED = 1_000  # more are sooner left out of a new index than wiped from this one
_CAN_WIPE = sqlite3.sqlite_version_info >= (3, 42)  # before, a deleted title's words stayed

_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE VIRTUAL TABLE titles USING fts5(
    terms, content='', columnsize=0, tokenize=ascii, prefix='1 2');
CREATE VIRTUAL TABLE words USING fts5vocab(titles, row);
INSERT INTO titles(titles, rank) VALUES ('pgsz', 1000);  -- small pages skip common words faster
"""
_PLACES_AND_TERMS = "CAST(key AS INT), value FROM json_each(?)"
_ADD = f"INSERT INTO titles(rowid, terms) SELECT {_PLACES_AND_TERMS}"
_DROP = f"INSERT INTO titles(titles, rowid, terms) SELECT 'delete', {_PLACES_AND_TERMS}"
_FIND = "SELECT rowid FROM titles WHERE titles MATCH ? ORDER BY rowid"
_WORDS = "SELECT group_concat(term, ' ') FROM (SELECT term FROM words ORDER BY doc DESC)"


class TitleIndex:
    """Rows take their places most popular first, so a common word's best matches are read first.

    It has a lock of its own, so that the model's other calls never wait for it.
    """

    _vocabulary: Vocabulary | None  # made again from the index when it is needed

    def __init__(self, ids: Ids, details: Details) -> None:
        self._ids, self._details = ids, details
        self._lock, self._process = threading.Lock(), os.getpid()
        self._erased: list[int] = []  # rows that are yet to be wiped
        self.in_use = False
        self._clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return TitleIndex, (self._ids, self._details)

    @contextmanager
    def current(self, counts: I32, changes: int) -> Iterator[None]:
        """Hold it, with a row for each of `counts`, and after so many changes to the details."""
        self.in_use = True
        try:
            with self._own_lock():
                with self._changing():
                    self._follow(counts, changes)
                yield
        finally:
            self.erase([])

    def erase(self, rows: list[int]) -> None:
        """Wipe rows whose ids are gone: now or, if a search is under way, when that ends."""
        if self.in_use:
            self._erased += rows
        while self._erased and (lock := self._own_lock()).acquire(blocking=False):
            try:
                with self._changing():
                    self._wipe([self._erased.pop() for _ in range(len(self._erased))])
            except sqlite3.Error, MemoryError:
                pass  # the index is gone whole, which erases them too
            finally:
                lock.release()

    @property
    def vocabulary(self) -> Vocabulary:
        if self._vocabulary is None:
            self._vocabulary = Vocabulary(self._sql(_WORDS).fetchone()[0] or "")
        return self._vocabulary

    def titled(self, key: int) -> I64:
        """The rows with this among their `title_keys`."""
        return np.unique(np.flatnonzero(self.keys[: len(self._titles)].ravel() == key) // 2)

    def blocks(self, expression: str) -> Iterator[I64]:
        """The rows that match an expression in FTS5's language. An empty one matches none."""
        if expression:
            cursor = self._sql(_FIND, expression)
            while places := cursor.fetchmany(_BLOCK):
                yield self._rows[[place for (place,) in places]]

    def _own_lock(self) -> threading.Lock:
        if self._process != os.getpid():  # forked, perhaps while another thread was using it
            self._lock, self._process = threading.Lock(), os.getpid()
            self._clear()
        return self._lock

    def _clear(self) -> None:
        self._database: sqlite3.Connection | None = None
        self._vocabulary = None
        self._rows: I64 = np.zeros(0, np.int64)  # by place
        self._places = self._rows  # by row, as are the rest
        self.keys: I64 = np.zeros((0, 2), np.int64)
        self._titles: list[str | None] = []
        self._names: list[Id | None] = []
        self._changes = 0

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._clear()
            raise

    def _sql(self, statement: str, *values: object) -> sqlite3.Cursor:
        if self._database is None:
            self._database = sqlite3.connect(":memory:", autocommit=True, check_same_thread=False)
            self._database.executescript(_SCHEMA)
            if _CAN_WIPE:
                self._sql("INSERT INTO titles(titles, rank) VALUES ('secure-delete', 1)")
        return self._database.execute(statement, values)

    def _follow(self, counts: I32, changes: int) -> None:
        """Index the rows that are new, or have another title."""
        known = len(self._titles)
        written = self._details.changed[self._changes : changes] if known else []
        changed = [row for row in set(written) if row < known]
        self._changes = max(self._changes, changes)
        new = known + np.argsort(-counts[known:], kind="stable")
        if len(new):
            self._rows = np.append(self._rows, new)
            self._places = np.append(self._places, known + np.argsort(new))
            if len(self.keys) < len(counts):
                self.keys = grown(self.keys, roomy(len(counts)))
            self._titles += [None] * len(new)
            self._names += [None] * len(new)
        rows = np.append(self._rows[np.sort(self._places[changed])], new)
        if len(rows) > _BATCH:
            self._vocabulary = None
        for start in range(0, len(rows), _BATCH):
            self._reindex(rows[start : start + _BATCH].tolist())
        if len(new) > known:
            self._sql("INSERT INTO titles(titles) VALUES ('optimize')")
            self._vocabulary = self.vocabulary

    def _wipe(self, rows: list[int]) -> None:
        if len(rows) > _FEW_ERASED or not _CAN_WIPE:
            self._clear()
        elif rows := [row for row in rows if row < len(self._titles)]:
            self._vocabulary = None
            self._reindex(rows)

    def _reindex(self, rows: list[int]) -> None:
        given, titles = self._ids.given, self._details.titles
        dropped, added, keys = {}, {}, {}
        for row, place in zip(rows, self._places[rows].tolist(), strict=True):
            title, name, old_name = titles.get(row), given[row], self._names[row]
            if name == old_name and title == self._titles[row]:
                continue
            if old_name is not None:
                dropped[place] = self._entry(self._titles[row], old_name)[0]
            if name is None:
                title, keys[row] = None, (0, 0)
            else:
                added[place], keys[row] = self._entry(title, name)
            self._titles[row], self._names[row] = title, name
        if keys:
            self.keys[list(keys)] = list(keys.values())
        if self._vocabulary:
            self._vocabulary.add(" ".join(added.values()))
        for statement, words in ((_DROP, dropped), (_ADD, added)):
            if words:  # one statement for all, so that SQLite works without the interpreter's lock
                self._sql(statement, json.dumps(words, ensure_ascii=False))

    def _entry(self, title: str | None, name: Id) -> tuple[str, tuple[int, int]]:
        """A row's terms and keys. With no title it goes by what the page shows: "Item 13"."""
        is_text = isinstance(name, str)
        text = plain(title or (str(name) if is_text else f"{self._ids.side} {name}"))
        return terms(f"{text} {plain(str(name))}" if title and is_text else text), title_keys(text)
