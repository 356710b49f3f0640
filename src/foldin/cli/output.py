"""Results go to standard output; notices and progress to standard error. Text stays text."""

import json
import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer
lazy import polars as pl
lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from foldin import progress
lazy from foldin.io.tables.export import write_frame

Row = Mapping[str, Any]

# Control characters, and the marks that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Typer and the system quote what was typed, which may be a database's URL in the wrong place.
_CREDENTIALS = re.compile(r"(postgres\S*?:/+)(?:.*@|\S*?:\S*…)|(?<=password=)\S+", re.IGNORECASE)


def printable(text: str) -> str:
    """With whatever could drive a terminal spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def notice(*lines: str) -> None:
    for line in lines:
        print(printable(_CREDENTIALS.sub(r"\1", line)), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show_rows(
    rows: Sequence[Row], format: str, columns: Sequence[str] | None = None, decimals: int = 3
) -> None:
    """Print a list. `columns` names the columns, so that an empty list has them too."""
    columns = list(columns or dict.fromkeys(name for row in rows for name in row))
    if format == "json":
        print(json.dumps([_finite({name: row.get(name) for name in columns}) for row in rows]))
    elif format == "csv":
        show_frame(frame_of(rows, columns), format)
    elif rows:
        header, *lines = table_lines(rows, columns, decimals)
        print(typer.style(header, bold=True) if sys.stdout.isatty() else header)
        print(*lines, sep="\n")


def show_record(record: Row, format: str, decimals: int = 3) -> None:
    """Print one result: a JSON object, a CSV row, or a line for each field."""
    if format == "json":
        print(json.dumps(_finite(record)))
    elif format == "csv":
        show_rows([{name: _flat(value) for name, value in record.items()}], format)
    else:
        width = max(map(len, record))
        for name, value in record.items():
            print(f"{name.replace('_', ' '):{width}}  {_cell(value, decimals) or '-'}")


def show_frame(frame: pl.DataFrame, format: str | None, path: Path | None = None) -> None:
    """Print a long list, or write it to a file, whose name gives the format unless that is set."""

    if path is not None and str(path) != "-":
        write_frame(frame, path, None if format == "table" else format)
        notice(f"Wrote {counted(frame.height, 'row')} to {path}.")
    elif format == "table":
        show_rows(frame.to_dicts(), format, frame.columns)
    else:
        write_frame(frame, None, format)


def table_lines(rows: Sequence[Row], columns: Sequence[str], decimals: int = 3) -> list[str]:
    """A header and a line for each row. No cell is cut short, and empty columns are left out."""

    laid_out = []
    for name in columns:
        values = [row.get(name) for row in rows]
        if all(value is None for value in values):
            continue
        cells = [printable(name), *(_cell(value, decimals) for value in values)]
        widths = list(map(cell_len, cells))
        widest = max(widths)
        pads = [" " * (widest - width) for width in widths]
        numbers = all(isinstance(value, int | float | None) for value in values)
        left, right = (pads, cells) if numbers else (cells, pads)
        laid_out.append(list(map(str.__add__, left, right, strict=True)))
    return ["  ".join(cells).rstrip() for cells in zip(*laid_out, strict=True)]


def frame_of(rows: Sequence[Row], columns: Sequence[str]) -> pl.DataFrame:
    cells = {name: [row.get(name) for row in rows] for name in columns}
    return pl.DataFrame(cells, strict=False)  # a column of both numbers and text becomes text


def _cell(value: object, decimals: int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        tiny = 0 < abs(value) < 10**-decimals
        return f"{value:.1e}" if tiny else f"{value:.{decimals}f}"
    return "" if value is None else printable(str(_flat(value)))


def _flat(value: object) -> object:
    if isinstance(value, Mapping):
        return " ".join(f"{name}={each}" for name, each in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value


def _finite(row: Row) -> Row:
    """JSON has no NaN."""
    return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}


class _CompileNotice:
    """Says once why the first run is slow, on a terminal or off it."""

    said = False

    def __call__(self, stage: str, done: int = 0, total: int = 0) -> None:
        if stage == progress.COMPILING and not self.said:
            self.said = True
            notice("Compiling for this machine. It takes some seconds, on first use only.")


compile_notice = _CompileNotice()


@contextmanager
def progress_bars() -> Iterator[None]:
    """On a terminal, show how far the work in this block is. Print results after the block."""
    if not sys.stderr.isatty():
        yield
        return

    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bars.add_task("Starting", total=None)

    def watch(stage: str, done: int, total: int) -> None:
        compile_notice(stage)
        bars.tasks[0].total = total or None  # `update` cannot go back to an unknown total
        bars.update(task, description=printable(stage), completed=done)

    with bars, progress.watching(watch):
        yield
