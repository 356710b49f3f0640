"""Data frames and Parquet files."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
lazy import narwhals as nw

from foldin.data.kinds import CLICK
from foldin.errors import InputError
from foldin.io.tables import names
from foldin.io.tables.columns import Column
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.table import EXPORTED, Table
from foldin.polars_pool import pl, pool_is_lost

_SMALL_ROWS = 2_000  # up to here, lists are as quick as Polars


def frame_table(source: Any, options: ReadOptions) -> Table | None:
    """None if `source` is not a frame."""
    if hasattr(source, "__next__") and not hasattr(source, "__arrow_c_stream__"):
        return None

    if nw.dependencies.is_pandas_series(source) and (source.index.nlevels > 1 or source.index.name):
        counts = source.name is None and source.dtype.kind == "i"  # from groupby(…).size()
        source = source.to_frame("count" if counts else source.name).reset_index(
            allow_duplicates=True
        )
    if nw.dependencies.is_pandas_dataframe(source):
        return _pandas_table(source, options)
    frame = nw.from_native(source, pass_through=True)
    is_frame = isinstance(frame, nw.DataFrame | nw.LazyFrame)
    if not is_frame and (hasattr(source, "dtype") or not hasattr(source, "__arrow_c_stream__")):
        return None
    with _polars_errors("The table"):
        if isinstance(source, pl.LazyFrame):
            source = source.collect()
        elif not hasattr(source, "__arrow_c_stream__"):
            source = frame.lazy().collect().to_polars()
        whole = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)
    if isinstance(source, pl.DataFrame):
        whole = _with_clicks_named(whole, options)
    return _table(whole.columns, whole.height, lambda at: _plain(whole.to_series(at)))


def _with_clicks_named(frame: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """In a frame from `ratings()` a null rating is a click, unless an option says otherwise."""
    told = options.clicks or options.skip_bad_rows or options.unrated is not None
    if (
        told
        or tuple(frame.columns) != EXPORTED
        or not 0 < frame["rating"].null_count() < len(frame)
    ):
        return frame
    return frame.with_columns(event=pl.when(pl.col("rating").is_null()).then(pl.lit(CLICK)))


def parquet_table(source: Path | bytes, file: str, alone: bool) -> Table:
    """A part that is not `alone` may have columns in its path, as in event=view/0.parquet."""
    with _polars_errors(file):
        located = source.absolute() if isinstance(source, Path) else source
        scan = pl.scan_parquet(located, glob=False, hive_partitioning=not alone)
        labels, height = scan.collect_schema().names(), scan.select(pl.len()).collect().item()

    def column(at: int) -> Column:
        with _polars_errors(file):
            series = scan.select(pl.nth(at)).collect().to_series()
        if len(series) != height:
            raise InputError(f"{file} is damaged: its columns differ in length.")
        return _plain(series)

    return _table(labels, height, column, file)


@contextmanager
def _polars_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read: {reason[:200]!r}.") from error


def _table(
    labels: Sequence[Any], height: int, column: Callable[[int], Column], file: str | None = None
) -> Table:
    matrix = _are_numbered(labels)
    header = None if matrix else tuple(str(label).strip() for label in labels)
    return Table(header, len(labels), column, range(1, height + 1), file, matrix=matrix)


def _are_numbered(labels: Sequence[Any]) -> bool:
    """Whether the library numbered the columns for want of names."""
    numbered = (re.fullmatch(r"(column_?|_c?|f)\d+", str(label)) for label in labels)
    return list(labels) == list(range(len(labels))) or all(numbered)


def _plain(series: pl.Series) -> Column:
    """A NumPy array where that loses nothing, and text for categories."""
    dtype = series.dtype
    if dtype in (pl.Categorical, pl.Enum):
        return series.cast(pl.String)
    whole = dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128) and not series.has_nulls()
    return (
        series.to_numpy()
        if whole or dtype.is_float() or dtype in (pl.Date, pl.Datetime)
        else series
    )


def _pandas_table(frame: Any, options: ReadOptions) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif frame.index.nlevels == 1 and _ids_are_in_the_index(frame, options):
        frame = frame.reset_index(names="", allow_duplicates=True)
    return _table(list(frame.columns), len(frame), lambda at: _from_pandas(frame.iloc[:, at]))


def _ids_are_in_the_index(frame: Any, options: ReadOptions) -> bool:
    labels = list(map(str, frame.columns))
    if not labels or any(names.is_id(label, side) for label in labels for side in ("user", "item")):
        return False
    if options.wide and not (options.user or options.item):
        return not names.fits(labels[0], "user") and frame.dtypes.iloc[0].kind in "iuf"
    return frame.index.dtype.kind == "O" and not _are_numbered(frame.columns)


def _from_pandas(series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iufM":
        return np.asarray(series)
    if (
        len(series) > _SMALL_ROWS
        and series.dtype != object
        and find_spec("pyarrow")
        and not pool_is_lost()
    ):
        # A list can hold what Polars can't, such as categories of mixed types.
        with suppress(ValueError, TypeError, RuntimeError, pl.exceptions.PolarsError):
            return _plain(pl.Series(series))
    cells: list[Any] = series.tolist()
    for row in np.flatnonzero(series.isna()).tolist() if series.dtype != object else ():
        cells[row] = None
    return cells
