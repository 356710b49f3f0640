"""Moving arrays through Spark: a partition holds a few large objects, not a record per rating."""

import operator
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, cast

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

Totals = dict[str, Any]

_PIECE_BYTES = 4 << 20  # a JVM with a small heap has no room for one array per partition
_FRAME_ROWS = 100_000
_FAN_IN = 5  # partitions for each task that adds their results
_DIRECT = 2  # the driver adds up the results of at most this many partitions itself


def packed(content: object) -> Iterator[Any]:
    """An object as records: its outline, then its arrays' bytes in pieces."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(content, protocol=5, buffer_callback=buffers.append)
    views = [buffer.raw() for buffer in buffers]
    yield outline, [len(view) for view in views]
    for view in views:
        for first in range(0, len(view), _PIECE_BYTES):
            yield bytes(view[first : first + _PIECE_BYTES])


def unpacked(records: Iterable[Any]) -> Iterator[Any]:
    """The objects that `packed` cut up."""
    records = iter(records)
    for outline, sizes in records:
        buffers = [np.empty(size, np.uint8).data for size in sizes]
        for buffer in buffers:
            for first in range(0, len(buffer), _PIECE_BYTES):
                buffer[first : first + _PIECE_BYTES] = next(records)
        yield pickle.loads(outline, buffers=buffers)


def routed(addressed: RDD[tuple[int, Any]], partitions: int) -> RDD[Any]:
    """Send each object to the partition that it names, which packs all that it gets as a list."""
    return addressed.partitionBy(partitions, int).mapPartitions(
        lambda pairs: packed([content for _, content in pairs]), preservesPartitioning=True
    )


def each(parts: RDD[Any], work: Callable[..., Iterable[Any]]) -> RDD[Any]:
    """The records that `work` makes of each partition's objects."""
    return parts.mapPartitions(lambda records: work(*unpacked(records)), preservesPartitioning=True)


def kept(parts: RDD[Any], work: Callable[..., object]) -> RDD[Any]:
    """What `work` makes of each partition's objects, cached from its first use."""
    made = each(parts, lambda *objects: packed(work(*objects)))
    return made.persist(StorageLevel.MEMORY_AND_DISK_DESER)


def total(parts: RDD[Any], work: Callable[..., Mapping[str, Any]]) -> Totals:
    """One pass: the sum over the partitions of each thing that `work`, no lambda, returns."""
    shared = parts.context.broadcast(work)
    try:
        pieces = each(parts, lambda *objects: _sliced(shared.value(*objects)))
        if parts.getNumPartitions() > _DIRECT:
            pieces = pieces.reduceByKey(operator.add, parts.getNumPartitions() // _FAN_IN + 1)
        return _joined(pieces.collect())
    finally:
        shared.destroy()


def data_frame(frames: RDD[pl.DataFrame], columns: str) -> DataFrame:
    """Polars frames on the executors as one Spark DataFrame."""
    schema = cast(StructType, StructType.fromDDL(columns))
    arrow_schema = to_arrow_schema(schema)

    def encoded(frame: pl.DataFrame) -> Iterator[tuple[bytes]]:
        return ((part.write_ipc(None).getvalue(),) for part in frame.iter_slices(_FRAME_ROWS))

    def decoded(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for cell in batch.column(0):
                yield from pl.read_ipc(cell.as_py()).to_arrow().cast(arrow_schema).to_batches()

    blobs = SparkSession.active().createDataFrame(frames.flatMap(encoded), "frame binary")
    return blobs.mapInArrow(decoded, schema)


def _sliced(results: Mapping[str, Any]) -> Iterator[tuple[tuple[str, int], Any]]:
    """Tables go in slices, so that all executors share the adding."""
    for name, value in results.items():
        if isinstance(value, np.ndarray) and value.nbytes > _PIECE_BYTES:
            slices = np.array_split(value, value.nbytes // _PIECE_BYTES + 1)
            yield from (((name, number), rows) for number, rows in enumerate(slices))
        else:
            yield (name, 0), value


def _joined(pieces: list[tuple[tuple[str, int], Any]]) -> Totals:
    sums: dict[str, dict[int, Any]] = {}
    while pieces:
        (name, number), value = pieces.pop()
        slices = sums.setdefault(name, {})
        slices[number] = slices[number] + value if number in slices else value
    return {
        name: slices[0] if len(slices) == 1 else np.concatenate([slices[k] for k in sorted(slices)])
        for name, slices in sums.items()
    }
