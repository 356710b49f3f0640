"""CSV and its relatives. Polars parses each large, regular block, and Python the others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from foldin.errors import InputError
from foldin.io.tables import names
from foldin.io.tables.headers import Start, Subject, find_start
from foldin.io.tables.options import ReadOptions, option
from foldin.io.tables.records import find_separator, head, records
from foldin.io.tables.table import Chunk, Lines, Table, check_width, chunk_of_rows, take_lines
from foldin.io.tables.text import Block

if TYPE_CHECKING:
    import polars as pl

SMALL_BYTES = 1 << 14  # below this, Python is done before Polars has started
_HEAD_BYTES = 1 << 16
_PYTHON_ROWS = 1 << 16
_STAND_IN = "\x1f"  # for a separator of several bytes


def delimited_table(
    blocks: Iterator[Block], file: str, subject: Subject, options: ReadOptions
) -> Table:
    first = next((block for block in blocks if not block.data.isspace()), None)
    text = _opening(first.data) if first else ""
    if "\0" in text.partition("\n")[0]:
        raise InputError(f"{file} is not a table of text. If it is, give {option('encoding')}.")
    separator = options.separator or find_separator(text, subject, options)
    top = head(text, separator)
    if not first or not top:
        raise InputError(f"{file} is empty.")
    check_width(max(len(record.cells) for record in top), file)
    start = find_start([record.cells for record in top], subject, options)
    if start.first_row < len(top):
        above = text[: top[start.first_row].start].encode()
    else:
        above = text.encode()
    # An id must stay text, so numbers are parsed early only where no option could make one an id.
    chosen = options.user or options.item or options.rating or options.timestamp
    usual = not (chosen or options.wide or options.date_format)
    parser = _Parser(separator, start, subject == "ratings" and usual)
    chunks = parser.chunks(chain([first.after(above)], blocks))
    return Table(chunks, file, "line", True, separator == ";", start.notes)


def _opening(data: bytes) -> str:
    """Whole lines from the start of a block: at least a few, however long they are."""
    end = len(data) - len(data.lstrip()) + _HEAD_BYTES
    for _ in range(3):
        end = data.find(b"\n", end) + 1 or len(data)
    return data[:end].decode()


@dataclass
class _Parser:
    separator: str
    start: Start
    parse_numbers: bool  # until a cell shows that they are not all plain

    def chunks(self, blocks: Iterator[Block]) -> Iterator[Chunk]:
        empty = True
        for block in blocks:
            quick = self._by_polars(block) if len(block.data) > SMALL_BYTES else None
            for chunk in [quick] if quick else self._by_python(block):
                empty = False
                yield chunk
        if empty:
            yield chunk_of_rows([], self.start.names, self.start.width, range(0))

    def _by_python(self, block: Block) -> Iterator[Chunk]:
        stream = records(block.data.decode(), self.separator)
        while batch := list(islice(stream, _PYTHON_ROWS)):
            lines = np.array([record.line for record in batch]) + block.line
            rows = [record.cells for record in batch]
            chunk = chunk_of_rows(rows, self.start.names, self.start.width, lines)
            chunk.faults |= {at: record.fault for at, record in enumerate(batch) if record.fault}
            yield chunk

    def _by_polars(self, block: Block) -> Chunk | None:
        """None for a block that is not strict CSV."""
        import polars as pl

        # Polars pads every line to the full width, however short it is.
        if block.breaks * self.start.width > 2 * len(block.data) or block.has_bare_returns():
            return None
        data, separator = self._one_byte_separated(block.data)
        quoted = b'"' in data
        if not separator or (quoted and not _is_strict(data, separator)):
            return None
        frame = self._parse(data, separator)
        if frame is None:
            return None
        lines: Lines = range(block.line, block.line + frame.height)
        if quoted and frame.height < block.breaks + (not data.endswith(b"\n")):
            inner = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True))
            spans = frame.select(inner).to_series().to_numpy().astype(np.int64) + 1
            lines = block.line + np.cumsum(spans) - spans
        if frame.to_series(0).has_nulls():
            filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            frame, lines = (
                frame.filter(filled),
                take_lines(lines, np.flatnonzero(filled.to_numpy())),
            )
        return Chunk(self.start.names, self.start.width, frame.to_series, lines)

    def _one_byte_separated(self, data: bytes) -> tuple[bytes, str | None]:
        if self.separator == " ":
            if b'"' in data:
                return data, None
            return _single_spaced(data), " "
        if len(self.separator.encode()) == 1:
            return data, self.separator
        if b'"' in data or _STAND_IN.encode() in data:
            return data, None
        return data.replace(self.separator.encode(), _STAND_IN.encode()), _STAND_IN

    def _parse(self, data: bytes, separator: str) -> pl.DataFrame | None:
        import polars as pl

        numeric = self._numeric_columns() if self.parse_numbers else []
        schema = {
            str(at): pl.Float64 if at in numeric else pl.String for at in range(self.start.width)
        }
        try:
            return pl.read_csv(data, has_header=False, separator=separator, schema=schema)
        except (pl.exceptions.PolarsError, OSError):  # OSError: text that starts like an archive
            if not numeric:
                return None
        self.parse_numbers = False
        return self._parse(data, separator)

    def _numeric_columns(self) -> list[int]:
        if self.start.names is None:
            return [2, 3]
        return names.best(self.start.names, "rating") + names.best(self.start.names, "timestamp")


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ").strip(b" ")
    gaps = np.frombuffer(data, np.uint8) <= ord(" ")
    if (gaps[1:] & gaps[:-1]).any():
        while b"  " in data:
            data = data.replace(b"  ", b" ")
        for padded in (b"\n ", b" \n", b" \r"):
            data = data.replace(padded, padded.strip(b" "))
    return data


def _is_strict(data: bytes, separator: str) -> bool:
    """Whether every quote is where RFC 4180 allows it. Polars promises nothing otherwise."""
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(codes[1:] == ord('"'))
    before, after = codes.take(quotes[0::2]), codes[2:].take(quotes[1::2])
    neighbours = f'{separator}\r\n"'.encode()
    return len(before) == len(after) and not any(
        side.tobytes().translate(None, neighbours) for side in (before, after)
    )
