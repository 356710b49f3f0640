"""Data frames and Parquet files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from foldin.errors import InputError
from foldin.io.tables import names
from foldin.io.tables.table import CHUNK_ROWS, Chunk, Column, Names, Table, check_width

if TYPE_CHECKING:
    import polars as pl

_SIDES = ("user", "item")
_SMALL_ROWS = 2_000  # up to here, lists are as quick as Polars


def frame_table(source: Any, wide: bool) -> Table | None:
    """None if `source` is not a frame."""
    import narwhals as nw

    if nw.dependencies.is_pandas_dataframe(source):
        return _pandas_table(source, wide)
    frame = nw.from_native(source, pass_through=True)
    is_frame = isinstance(frame, nw.DataFrame | nw.LazyFrame)
    if not is_frame and (hasattr(source, "dtype") or not hasattr(source, "__arrow_c_stream__")):
        return None
    import polars as pl

    with _polars_errors("The table"):
        if isinstance(source, pl.LazyFrame):
            source = source.collect()
        elif not hasattr(source, "__arrow_c_stream__"):
            source = frame.lazy().collect().to_polars()
        whole = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)

    def column(start: int, at: int) -> Column:
        return _plain(whole.to_series(at).slice(start, CHUNK_ROWS))

    return _table(whole.columns, whole.height, column)


def parquet_table(source: Path | bytes, file: str) -> Table:
    import polars as pl

    with _polars_errors(file):
        located = source.absolute() if isinstance(source, Path) else source
        scan = pl.scan_parquet(located, glob=False, hive_partitioning=False)
        labels = scan.collect_schema().names()
        height = scan.select(pl.len()).collect().item()

    def column(start: int, at: int) -> Column:
        with _polars_errors(file):
            series = scan.select(pl.nth(at)).slice(start, CHUNK_ROWS).collect().to_series()
            if len(series) != min(CHUNK_ROWS, height - start):
                raise InputError(f"{file} is damaged: its columns differ in length.")
            return _plain(series)

    return _table(labels, height, column, file)


@contextmanager
def _polars_errors(name: str) -> Iterator[None]:
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read: {reason[:200]!r}.") from error


def _table(
    labels: Sequence[Any],
    height: int,
    column: Callable[[int, int], Column],
    file: str | None = None,
) -> Table:
    check_width(len(labels), file)
    header = _names(labels)
    starts = range(0, max(height, 1), CHUNK_ROWS) if labels else ()
    chunks = (
        Chunk(
            header,
            len(labels),
            partial(column, at),
            range(at + 1, min(at + CHUNK_ROWS, height) + 1),
        )
        for at in starts
    )
    return Table(chunks, file)


def _names(labels: Sequence[Any]) -> Names:
    """None if the library numbered the columns for want of names."""
    numbered = list(labels) == list(range(len(labels))) or all(
        re.fullmatch(r"(column_?|_c?|f)\d+", str(label)) for label in labels
    )
    return None if numbered else tuple(str(label).strip() for label in labels)


def _plain(series: pl.Series) -> Column:
    """A NumPy array where that loses nothing, and text for categories."""
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.Categorical, pl.Enum):
        return series.cast(pl.String)
    if dtype == pl.Date or dtype == pl.Datetime:
        return series.to_numpy()
    if dtype.is_float() or (
        dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128) and not series.has_nulls()
    ):
        return series.to_numpy()
    return series


def _pandas_table(frame: Any, wide: bool) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif frame.index.nlevels == 1 and _ids_are_in_the_index(frame, wide):
        frame = frame.reset_index(names="", allow_duplicates=True)
    columns = [series for _, series in frame.items()]

    def column(start: int, at: int) -> Column:
        series = columns[at]
        return _from_pandas(
            series.iloc[start : start + CHUNK_ROWS] if len(frame) > CHUNK_ROWS else series
        )

    return _table(list(frame.columns), len(frame), column)


def _ids_are_in_the_index(frame: Any, wide: bool) -> bool:
    labels = list(frame.columns)
    if not labels or any(names.is_id(str(label), side) for label in labels for side in _SIDES):
        return False
    if wide:
        return not names.fits(str(labels[0]), "user") and frame.dtypes.iloc[0].kind in "iuf"
    return frame.index.dtype.kind == "O" and _names(labels) is not None


def _from_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufM":
        return np.asarray(series)
    if dtype == np.dtype(object):
        return list(series.tolist())
    if len(series) > _SMALL_ROWS and find_spec("pyarrow"):
        import polars as pl

        try:
            return _plain(pl.Series(series))
        except (ValueError, TypeError, NotImplementedError, pl.exceptions.PolarsError):
            pass  # such as categories of mixed types, which a list can hold
    cells: list[Any] = series.tolist()
    for row in np.flatnonzero(series.isna()).tolist():
        cells[row] = None
    return cells
