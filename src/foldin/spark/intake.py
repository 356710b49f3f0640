"""From a caller's DataFrame to checked pieces, each addressed to its users' partition."""

import pickle
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import AtomicType, IntegralType, StringType

from foldin.data.ids import Id, clean_id, id_key
from foldin.data.tables import EventTable, IdColumn
from foldin.errors import InputError, shown
from foldin.io.tables import ReadOptions, rating_table
from foldin.io.tables.bad_rows import refusal
from foldin.io.tables.cells.ids import BAD, read_ids
from foldin.io.tables.export import events_frame
from foldin.io.tables.options import ROLES
from foldin.io.tables.roles import Roles, choose_roles
from foldin.io.tables.sources import open_parts
from foldin.io.tables.sources.rows import BATCH_ROWS
from foldin.numerics.arrays import I64
from foldin.spark.cluster import each, packed, routed

_ANY_SCALE = (-np.inf, np.inf)  # one piece cannot tell what is a slip
_HEAD = 100  # rows that show whether a column such as "type" holds kinds of event


@dataclass(frozen=True)
class Faults:
    """Bad rows: how many, and one of them."""

    count: int = 0
    example: str = ""

    def __add__(self, other: Faults) -> Faults:
        return Faults(self.count + other.count, max(self.example, other.example))

    def refuse(self) -> None:
        if self.count:
            rows = "1 row is bad:" if self.count == 1 else f"{self.count:,} rows are bad, such as"
            raise InputError(f"{rows} {self.example}")


def roles_of(frame: DataFrame, options: ReadOptions) -> Roles:
    """The columns are chosen as a local model chooses them."""
    head = pa.table([pa.nulls(0)] * len(classic(frame).columns), frame.columns)
    roles = choose_roles(next(open_parts(head, "events", options)), options)
    if options.clicks or len(roles) == len(frame.columns):
        return roles
    plain = (
        column_at(frame, at) if isinstance(field.dataType, AtomicType) else sql.lit("")
        for at, field in enumerate(frame.schema)
    )
    head = frame.select(*plain).limit(_HEAD).toArrow().rename_columns(frame.columns)
    return choose_roles(next(open_parts(head, "events", options)), options)


def classic(frame: object) -> DataFrame:
    if not isinstance(frame, DataFrame):
        raise InputError(f"This takes a Spark DataFrame, not {type(frame).__name__}.")
    if type(frame).__module__.startswith("pyspark.sql.connect"):
        raise InputError("foldin needs a classic Spark session: Spark Connect has no RDDs.")
    if frame.isStreaming:
        raise InputError("This takes a batch DataFrame. For a stream, call it in foreachBatch.")
    return frame


def column_at(frame: DataFrame, position: int) -> Column:
    return frame["`" + frame.columns[position].replace("`", "``") + "`"]


def is_text(frame: DataFrame, position: int) -> bool:
    return isinstance(frame.schema[position].dataType, StringType)


def event_pieces(events: DataFrame, roles: Roles, partitions: int) -> RDD[Any]:
    """Each partition gets a list of Polars frames; the first also gets any `Faults`."""
    read = [role for role in (*ROLES, "order", "status", "time_of_day") if role in roles]
    # Names stay, since they say what an amount counts, and whether 20240131 is a date. The
    # rating's goes, or a piece whose ratings are all missing would pass for exported clicks.
    names = ["stars" if role == "rating" else events.columns[roles[role]] for role in read]
    columns = events.select(*(column_at(events, roles[role]) for role in read)).toDF(*read)
    options = ReadOptions.of({role: at + 1 for at, role in enumerate(read) if role in ROLES})
    return _scattered(columns, partial(_checked_pieces, partitions, options, names), partitions)


def stored_pieces(events: DataFrame, partitions: int) -> RDD[Any]:
    """The same for events that a model saved, which need no checks."""
    return _scattered(events, lambda rows: _by_home(pl.DataFrame(rows), partitions), partitions)


def id_column(cells: pl.Series) -> IdColumn:
    """Of ids that are clean."""
    distinct = cells.unique(maintain_order=True)
    ids = IdColumn.of(distinct.to_list())
    codes = cells.replace_strict(distinct, pl.Series(ids.codes), return_dtype=pl.Int32)
    return IdColumn(codes.to_numpy().astype(np.int32), ids.distinct)


def user_pieces(users: DataFrame, partitions: int) -> RDD[Any]:
    """Each partition gets a list of its users' keys, from a column of `key_column`."""

    def split(table: pa.Table) -> Iterator[tuple[int, list[Id]]]:
        keys = [id_key(text) for text in table.column(0).to_pylist()]
        for home, rows in _groups(homes(keys, partitions)):
            yield home, [keys[row] for row in rows.tolist()]

    pieces = _scattered(users, split, partitions)
    return each(pieces, lambda lists: packed([key for keys in lists for key in keys]))


def homes(ids: list[Id], partitions: int) -> I64:
    """The partition of each user. 196 and "196" have the same."""
    return np.array([zlib.crc32(str(key).encode()) for key in ids], np.int64) % partitions


def key_column(frame: DataFrame, position: int, side: str) -> Column:
    """Ids as text that equal ids share. Bad ones are refused now, not when a job meets them."""
    given = column_at(frame, position)

    def keys(cells: pd.Series) -> pd.Series:
        found = read_ids(pl.Series(pa.array(cells)), side, untyped=False)
        texts = np.array([*map(str, found.distinct), None], object)
        return pd.Series(texts[np.where(found.codes == BAD, -1, found.codes)], dtype=object)

    integers = isinstance(frame.schema[position].dataType, IntegralType)
    key: Column = given.cast("string") if integers else sql.pandas_udf(keys, "string")(given)  # type: ignore[attr-defined]
    [(count, cell)] = frame.where(key.isNull()).agg(sql.count("*"), sql.first(given)).collect()
    Faults(count, f"{shown(cell)}. {refusal(partial(clean_id, side=side), cell)}").refuse()
    return key


def _scattered(
    frame: DataFrame, split: Callable[[pa.Table], Iterable[tuple[int, Any]]], partitions: int
) -> RDD[Any]:
    def addressed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in _gathered(batches):
            for home, piece in split(table):
                yield pa.record_batch({"home": [home], "piece": [pickle.dumps(piece)]})

    rows = frame.mapInArrow(addressed, "home long, piece binary").rdd
    return routed(rows.map(lambda row: (row.home, pickle.loads(row.piece))), partitions)


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        if (rows := rows + len(batch)) >= BATCH_ROWS:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
    if rows:
        yield pa.Table.from_batches(waiting)


def _checked_pieces(
    partitions: int, options: ReadOptions, names: list[str], rows: pa.Table
) -> Iterable[tuple[int, pl.DataFrame | Faults]]:
    rows = rows.rename_columns(names)
    try:
        return _by_home(_narrow(rating_table(rows, options, _ANY_SCALE)), partitions)
    except InputError as error:
        return [(0, _faults(rows, options, str(error)))]


def _by_home(frame: pl.DataFrame, partitions: int) -> Iterator[tuple[int, pl.DataFrame]]:
    users = id_column(frame["user"])
    for home, chosen in _groups(homes(users.distinct, partitions)[users.codes]):
        yield home, frame[chosen]


def _narrow(table: EventTable) -> pl.DataFrame:
    """The fewest columns and smallest types that lose nothing, since every byte is shuffled."""
    frame = events_frame(table)
    if table.kinds is None and table.values is not None:
        frame = frame.drop("event")
    if (frame["value"].cast(pl.Float32).cast(pl.Float64) == frame["value"]).all():
        frame = frame.cast({"value": pl.Float32})
    return pl.DataFrame(
        [each.shrink_dtype() if each.dtype.is_integer() else each for each in frame]
    )


def _faults(rows: pa.Table, options: ReadOptions, message: str) -> Faults:
    try:
        good = len(rating_table(rows, replace(options, skip_bad_rows=True), _ANY_SCALE))
    except InputError:
        good = 0
    # A row's number means nothing in a cluster, so the message shows the row itself.
    example = re.sub(r"^Row (\d+):", lambda at: _shown_row(rows, int(at[1]) - 1) + ".", message)
    return Faults(len(rows) - good, example)


def _shown_row(rows: pa.Table, row: int) -> str:
    return f"({', '.join(shown(column[int(row)].as_py()) for column in rows.columns)})"


def _groups(numbers: I64) -> Iterator[tuple[int, I64]]:
    """Each number that occurs, and where."""
    order = np.argsort(numbers.astype(np.min_scalar_type(numbers.max())), kind="stable")
    for number, rows in enumerate(np.split(order, np.cumsum(np.bincount(numbers))[:-1])):
        if len(rows):
            yield number, rows
