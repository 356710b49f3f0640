"""The stored log: each change since the checkpoint, as rows chained by their checksums."""

from collections.abc import Callable, Iterable
from secrets import token_hex
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from foldin.io.modelfile import entries
from foldin.io.modelfile.database import Connection, Rows, insert
from foldin.io.modelfile.entries import Entry

Query = Callable[..., Rows]

ROW_BYTES = 1 << 20  # a longer entry spans rows, as a database limits the size of one
_SELECT = "SELECT * FROM log WHERE position > ? AND position <= ? ORDER BY position"
_MOVE = "UPDATE tip SET position = ?, stamp = ?, removed = coalesce(?, removed), replaced = NULL"


class Tip(NamedTuple):
    """A place in the log. Its stamp sums up all before it, so it names one state of the model."""

    position: int
    stamp: str

    @classmethod
    def fresh(cls, position: int) -> Tip:
        return cls(position, token_hex(8))

    @classmethod
    def checked(cls, position: object, stamp: object) -> Tip:
        if type(position) is not int or type(stamp) is not str or not 0 <= position < 2**62:
            raise ValueError("its end is not marked")
        return cls(position, stamp)

    def followed_by(self, part: bytes, more: int) -> Tip:
        return Tip(self.position + 1, xxh3_64_hexdigest(part, int(self.stamp, 16) ^ more))


TIP = "SELECT position, stamp FROM tip"


def tip_of(query: Query) -> Tip:
    [row] = query(TIP)
    return Tip.checked(*row)


def append(sql: Connection, tip: Tip, added: Iterable[Entry]) -> Tip:
    """Add entries after `tip`, which is the log's end. Returns the new end."""
    removed, rows = None, []
    for entry in added:
        raw = entries.encoded(entry)
        for start in range(0, len(raw), ROW_BYTES):
            part, more = raw[start : start + ROW_BYTES], int(start + ROW_BYTES < len(raw))
            tip = tip.followed_by(part, more)
            rows.append((tip.position, more, tip.stamp, part))
        if entries.removes(entry):
            removed = tip.position
    insert(sql, "log", rows)
    sql(_MOVE, *tip, removed)
    return tip


def between(query: Query, start: Tip, end: Tip) -> list[tuple[Entry, Tip]]:
    """The entries from one place to another, each with the place after it.

    A ValueError if the log does not lead there: it is damaged, trimmed, or another model's.
    """
    found, parts, tip = [], [], start
    for position, more, stamp, part in query(_SELECT, start.position, end.position):
        tip = tip.followed_by(part, more)
        if tip != Tip(position, stamp):
            raise ValueError(f"entry {tip.position} does not match its checksum")
        parts.append(part)
        if not more:
            found.append((entries.decoded(b"".join(parts)), tip))
            parts.clear()
    if tip != end or parts:
        raise ValueError("its last entries are missing")
    return found


def extent(query: Query) -> tuple[int, int]:
    """Its bytes, and how many of its rows are anything but a single event."""
    others = "count(CASE WHEN substr(bytes, 1, ?) <> ? THEN 1 END)"
    start = entries.EVENT_START
    [(size, count)] = query(f"SELECT sum(length(bytes)), {others} FROM log", len(start), start)
    return size or 0, count


def trim(sql: Connection, position: int) -> None:
    """Drop the entries up to `position`."""
    later = sql(_SELECT, position, 2**62)
    sql("DELETE FROM log")  # in SQLite, only emptying a table zeroes all that its pages ever held
    insert(sql, "log", later)


def holds_removed(query: Query, up_to: int = 2**62) -> bool:
    """Whether the bytes of something that was removed by this position may still be on disk."""
    return bool(query("SELECT 1 FROM tip WHERE erased < removed AND erased < ?", up_to))


def has_just_replaced(query: Query, tip: Tip) -> bool:
    """Whether this model took the place of one that ended at `tip`, and has not changed since."""
    return bool(query("SELECT 1 FROM tip WHERE replaced = ?", tip.stamp))


def mark_erased(sql: Connection, position: int) -> None:
    sql("UPDATE tip SET erased = ? WHERE erased < ?", position, position)
