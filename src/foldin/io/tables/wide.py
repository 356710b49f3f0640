"""A table with one row per user and one column per item, as one row per rating."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldin.data.ids import Id, id_key
from foldin.errors import InputError, shown
from foldin.io.tables import names
from foldin.io.tables.numbers import RatingReader
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.roles import position
from foldin.io.tables.table import Chunk, Column, Table, cells, take, take_lines

_NAMES = ("user", "item", "rating")


def lengthened(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """The long table, and the options that still apply to it."""
    long = replace(table, chunks=_chunks(table, options))
    still = ReadOptions(
        skip_bad_rows=options.skip_bad_rows, clicks=options.clicks, scale=options.scale
    )
    return long, still


def _chunks(table: Table, options: ReadOptions) -> Iterator[Chunk]:
    reader = RatingReader(table.decimal_comma, options.unrated, wide=True)
    rows_before = 0
    for chunk in table.chunks:
        if not chunk.width:
            yield chunk
            continue
        user = _user_column(chunk, table, options)
        # A bare matrix has no ids, so rows and columns are numbered, as in a sparse matrix.
        users = np.arange(len(chunk)) + rows_before if user is None else chunk.column(user)
        rows_before += len(chunk)
        positions = [at for at in range(chunk.width) if at != user]
        if not positions:
            raise InputError(f"{table.name} has no columns of items.")
        items = _items(chunk, positions)
        yield _long(chunk, users, items, positions, reader)


def _items(chunk: Chunk, positions: list[int]) -> list[Id]:
    """A header holds only text, so its names are integers if all of them are plain ones."""
    if chunk.names is None:
        return list(range(len(positions)))
    texts: list[Id] = [chunk.names[at] for at in positions]
    keys = list(map(id_key, texts))
    return keys if all(type(key) is int for key in keys) else texts


def _user_column(chunk: Chunk, table: Table, options: ReadOptions) -> int | None:
    if options.user is not None:
        return position(options.user, chunk.names, chunk.width, table.name)
    if chunk.names is None:
        return None
    return next(iter(names.best(chunk.names[:2], "user")), 0)


def _long(
    chunk: Chunk,
    users: Column,
    items: list[Id],
    positions: list[int],
    reader: RatingReader,
) -> Chunk:
    found = []
    for code, at in enumerate(positions):
        column = chunk.column(at)
        values = reader.values(column)
        rated = np.flatnonzero(~np.isnan(values))
        found.append((rated, np.full(len(rated), code), values[rated]))
    # A row that could not be split must be seen even if it has no rating.
    broken = np.array(list(chunk.faults), np.int64)
    found.append((broken, np.zeros(len(broken), np.int64), np.zeros(len(broken))))
    rows, codes, values = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(rows, kind="stable")
    rows, codes, values = rows[order], codes[order], values[order]
    faults = {at: chunk.faults[rows[at]] for at in np.flatnonzero(np.isin(rows, broken)).tolist()}
    bad = np.flatnonzero(np.isinf(values))
    texts = {code: cells(chunk.column(positions[code])) for code in set(codes[bad].tolist())}
    for at in bad.tolist():
        cell, item = texts[codes[at]][rows[at]], items[codes[at]]
        faults.setdefault(at, f"The rating of {shown(item)} must be a number, not {shown(cell)}.")
    columns = [take(users, rows), take(items, codes), values]
    return Chunk(_NAMES, 3, columns.__getitem__, take_lines(chunk.lines, rows), faults)
