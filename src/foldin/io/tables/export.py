"""Results as Polars frames, and frames as files."""

import gzip
import os
import re
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Literal, cast

import numpy as np
lazy import polars as pl

from foldin.data.ids import Id
from foldin.data.kinds import CLICK, RATING
from foldin.data.tables import Cell, DetailTable, EventTable, IdColumn
from foldin.errors import InputError, shown
from foldin.io.tables.spreadsheets import (
    AFTER_BREAK,
    BREAK,
    FORMULA,
    GUARDED,
    NEGATIVE_NUMBER,
    WHOLE_FLOAT,
)
from foldin.numerics.arrays import Array
from foldin.polars_pool import require_pool

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet")
_SUFFIXES = {"": "csv", "txt": "csv", "tab": "tsv", "ndjson": "jsonl", "pq": "parquet"}
_TERMINAL_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ROWS_AT_ONCE = 100_000


def id_series(name: str, ids: Sequence[Id | None], rows: Array, all_integers: bool) -> pl.Series:
    """The ids in `rows`: integers if all of their side's ids are, else text."""

    few = len(rows) < len(ids)
    chosen = [ids[row] for row in rows.tolist()] if few else ids
    if all_integers:
        series = pl.Series(name, chosen, pl.Int64)
    else:
        series = pl.Series(
            name, [each if each is None else str(each) for each in chosen], pl.String
        )
    return series if few else series.gather(rows)


def ratings_frame(table: EventTable) -> pl.DataFrame:
    """Columns user, item, rating (null for any other kind) and timestamp."""

    ratings = np.full(len(table), np.nan) if table.values is None else table.values
    if table.kinds is not None:
        rated = np.array([kind == RATING for kind in table.kinds.distinct], bool)
        ratings = np.where(rated[table.kinds.codes], ratings, np.nan)
    return _frame(table, pl.Series("rating", ratings, nan_to_null=True))


def events_frame(table: EventTable) -> pl.DataFrame:
    """Columns user, item, event, value (a rating or an amount) and timestamp."""

    only = CLICK if table.values is None else RATING
    kinds = table.kinds or IdColumn(np.zeros(len(table), np.int32), [only])
    values = np.ones(len(table)) if table.values is None else table.values
    events = id_series("event", kinds.distinct, kinds.codes, all_integers=False)
    return _frame(table, events, pl.Series("value", values, pl.Float64))


def log_frame(table: EventTable) -> pl.DataFrame:
    """A frame that reads back as this table, with its items' details if it holds events."""
    if table.kinds is None:
        return ratings_frame(table)
    details = details_frame(table.details, "item").get_columns()[1:] if table.details else []
    return events_frame(table).hstack([column.gather(table.items.codes) for column in details])


def _frame(table: EventTable, *between: pl.Series) -> pl.DataFrame:
    """Times are epoch seconds or null, and whole numbers where all of them can be."""

    seconds = np.full(len(table), np.nan) if table.times is None else table.times
    times = pl.Series("timestamp", seconds, pl.Float64, nan_to_null=True)
    if not np.any(np.floor(seconds) < seconds):
        times = times.cast(pl.Int64)
    return pl.DataFrame([_ids("user", table.users), _ids("item", table.items), *between, times])


def _ids(name: str, column: IdColumn) -> pl.Series:
    all_integers = all(type(each) is int for each in column.distinct)
    return id_series(name, column.distinct, column.codes, all_integers)


def details_frame(table: DetailTable, side: str) -> pl.DataFrame:
    """The ids, in a column named for their side, and then the details."""

    def series(name: str, cells: list[Cell]) -> pl.Series:
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {tuple}:
            return pl.Series(name, cells, pl.List(pl.String))
        if kinds and kinds <= {int, float}:
            return pl.Series(name, cells, pl.Int64 if kinds == {int} else pl.Float64)
        return pl.Series(name, [cell if cell is None else str(cell) for cell in cells], pl.String)

    all_integers = all(type(each) is int for each in table.ids)
    ids = id_series(side, table.ids, np.arange(len(table.ids)), all_integers)
    taken = {side} if table.hidden is None else {side, "hidden"}
    details = [
        series(f"{name}_detail" if name in taken else name, cells)
        for name, cells in table.columns.items()
    ]
    hidden = [] if table.hidden is None else [pl.Series("hidden", table.hidden, pl.Boolean)]
    return pl.DataFrame([ids, *details, *hidden])


def write_frame(
    frame: pl.DataFrame, path: str | os.PathLike[str] | None, format: str | None = None
) -> None:
    """Write to a file, whole or not at all, or to standard output if `path` is None or "-"."""
    require_pool()
    if path is None or path == "-":
        _print(frame, _checked_format(format or "csv"))
        return
    target = Path(path).expanduser()
    name = target.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix[1:]
    format = _checked_format(format or _SUFFIXES.get(suffix, suffix))
    try:
        with (
            _replacing(target) as file,
            gzip.GzipFile("", "wb", 6, file) if name.endswith(".gz") else nullcontext(file) as out,
        ):
            _write(frame, cast("IO[bytes]", out), format)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error


def _checked_format(format: str) -> str:
    if format not in FORMATS:
        raise InputError(f"Cannot write the format {shown(format)}: use {', '.join(FORMATS)}.")
    return format


def _print(frame: pl.DataFrame, format: str) -> None:
    on_terminal = sys.stdout.isatty()
    if on_terminal and format == "parquet":
        raise InputError("Parquet cannot be shown on a terminal: name a file to write.")
    if on_terminal:
        for text in _texts(frame, format):
            sys.stdout.write(_TERMINAL_CODE.sub(lambda code: f"\\u{ord(code[0]):04x}", text))
    elif hasattr(sys.stdout, "buffer"):  # UTF-8, whatever the locale
        sys.stdout.flush()
        _write(frame, sys.stdout.buffer, format)
    else:
        sys.stdout.writelines(_texts(frame, format))
    sys.stdout.flush()


def _write(frame: pl.DataFrame, out: IO[bytes], format: str) -> None:
    if format == "parquet":
        frame.write_parquet(out)
    else:
        for text in _texts(frame, format):
            out.write(text.encode())


def _texts(frame: pl.DataFrame, format: str) -> Iterator[str]:
    semicolons = any(each.str.contains(";").any() for each in frame if each.dtype == pl.String)
    quoting: Literal["non_numeric", "necessary"] = "non_numeric" if semicolons else "necessary"
    for start in range(0, max(frame.height, 1), _ROWS_AT_ONCE):
        part = frame.slice(start, _ROWS_AT_ONCE)
        if format == "jsonl":
            yield part.write_ndjson()
        elif format == "json":
            yield ("," if start else "[") + part.write_json()[1:-1]
        else:
            separator = "\t" if format == "tsv" else ","
            yield _guarded(part).write_csv(
                separator=separator, include_header=not start, quote_style=quoting
            )
    if format == "json":
        yield "]\n"


def _guarded(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with flat cells, none of which a spreadsheet would run."""

    labels = pl.selectors.list().cast(pl.List(pl.String)).list.join("|")
    text = pl.col(pl.String)
    formula = text.str.contains(f"^{FORMULA}") & ~text.str.contains(f"^{NEGATIVE_NUMBER}$")
    floats = text.str.contains(f"^{WHOLE_FLOAT}$").all()  # would be read back as integers
    unsafe = formula | floats | text.str.contains(f"^{GUARDED}")
    inner = f"{BREAK}{AFTER_BREAK}"
    return (
        frame.with_columns(labels)
        .with_columns(text.str.replace_all(inner, "${1}'${2}"))
        .with_columns(pl.when(unsafe).then("'" + text).otherwise(text).name.keep())
        .rename(lambda name: re.sub(f"^(?='*{FORMULA})", "'", re.sub(inner, r"\1'\2", name)))
    )


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
