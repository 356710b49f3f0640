"""From a caller's DataFrame to checked pieces, each addressed to its users' partition."""

import pickle
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import IntegralType, StringType

from foldin.data.ids import Id, clean_id, id_key
from foldin.data.scale import Scale
from foldin.data.scale import refusal as off_scale
from foldin.data.tables import EventTable
from foldin.errors import InputError, shown
from foldin.io.tables import ReadOptions, rating_table
from foldin.io.tables.bad_rows import refusal
from foldin.io.tables.cells.ids import BAD, read_ids
from foldin.io.tables.export import ratings_frame
from foldin.io.tables.roles import Roles, choose_roles
from foldin.io.tables.sources import open_parts
from foldin.io.tables.sources.rows import BATCH_ROWS
from foldin.numerics.arrays import I64
from foldin.spark.cluster import each, packed, routed

ANY_SCALE = (-np.inf, np.inf)  # one partition cannot tell what is a slip
_BY_POSITION = ReadOptions(user=1, item=2, rating=3)


@dataclass(frozen=True)
class Faults:
    """Bad rows: how many, and one of them."""

    count: int = 0
    example: str = ""

    def __add__(self, other: "Faults") -> "Faults":
        return Faults(self.count + other.count, max(self.example, other.example))

    def refuse(self) -> None:
        if self.count:
            rows = "1 row is bad:" if self.count == 1 else f"{self.count:,} rows are bad, such as"
            raise InputError(f"{rows} {self.example}")


def roles_of(frame: object, options: ReadOptions) -> Roles:
    """The columns are chosen by name, as a local model chooses them."""
    names = pa.table([pa.nulls(0)] * len(classic(frame).columns), classic(frame).columns)
    return choose_roles(next(open_parts(names, "events", options)), options)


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


def rating_columns(ratings: DataFrame, options: ReadOptions) -> DataFrame:
    """User, item, rating and, if there is one, time."""
    roles = roles_of(ratings, options)
    if "rating" not in roles:
        raise InputError("On Spark, foldin needs a column of ratings. Name it with rating=.")
    # The time keeps its name, which says whether 20240131 is a date.
    time = ratings.columns[roles["timestamp"]] if "timestamp" in roles else ""
    places = map(roles.get, ("user", "item", "rating", "timestamp"))
    named = zip(places, ("user", "item", "rating", f"{time} time"), strict=True)
    return ratings.select(*(column_at(ratings, at).alias(n) for at, n in named if at is not None))


def is_text(frame: DataFrame, position: int) -> bool:
    return isinstance(frame.schema[position].dataType, StringType)


def rating_pieces(ratings: DataFrame, partitions: int, scale: Scale, held: int) -> RDD[Any]:
    """Each partition gets a list of Polars frames; the first also gets any `Faults`."""
    return _scattered(ratings, partial(_split_ratings, partitions, scale, held), partitions)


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

    def keys(cells: pa.Array) -> pa.Array:
        found = read_ids(pl.Series(cells), side, untyped=False)
        codes, texts = found.codes, list(map(str, found.distinct))
        return pa.array(texts, pa.string()).take(pa.array(codes, mask=codes == BAD))

    integers = isinstance(frame.schema[position].dataType, IntegralType)
    key = given.cast("string") if integers else sql.arrow_udf(keys, "string")(given)  # type: ignore[attr-defined]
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


def _split_ratings(
    partitions: int, scale: Scale, held: int, rows: pa.Table
) -> Iterator[tuple[int, pl.DataFrame | Faults]]:
    options = replace(_BY_POSITION, timestamp=4 if rows.num_columns > 3 else None)
    try:
        table = rating_table(rows, options, ANY_SCALE)
    except InputError as error:
        yield 0, _faults(rows, options, str(error))
        return
    values, width = np.asarray(table.values), 0 if scale.declared else scale.high - scale.low
    trusted = scale.declared or (held >= 100 and width > 0)
    low, high = (scale.low - width, scale.high + width) if trusted else (-np.inf, np.inf)
    if len(off := np.flatnonzero((values < low) | (values > high))):
        why = off_scale(values[off[0]], scale.low, scale.high, scale.declared)
        yield 0, Faults(len(off), f"{_shown_row(rows, off[0])}: {why}")
        return
    frame = _narrow(table)
    for home, chosen in _groups(homes(table.users.distinct, partitions)[table.users.codes]):
        yield home, frame[chosen]


def _narrow(table: EventTable) -> pl.DataFrame:
    """The smallest types that lose nothing, since every byte is shuffled."""
    frame = ratings_frame(table)
    exact = (frame["rating"].cast(pl.Float32).cast(pl.Float64) == frame["rating"]).all()
    return pl.DataFrame(
        [
            column.shrink_dtype() if column.dtype.is_integer() or (exact and at == 2) else column
            for at, column in enumerate(frame)
        ]
    )


def _faults(rows: pa.Table, options: ReadOptions, message: str) -> Faults:
    try:
        good = len(rating_table(rows, replace(options, skip_bad_rows=True), ANY_SCALE))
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
