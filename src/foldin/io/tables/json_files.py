"""JSON Lines, a block at a time, and JSON documents."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from foldin.errors import InputError
from foldin.io.tables import names
from foldin.io.tables.headers import Subject
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.rows import RowChunker, mapping_table, rows_table
from foldin.io.tables.table import Chunk, Table
from foldin.io.tables.text import Block, blocks

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,]*")
_TWO_LINES = re.compile(rb"\s*+([^\r\n]*[}\]]),?[ \t]*+[\r\n]\s*+[^\s]")
_OPENING = re.compile(rb"\s*+[\[{]")
_NOT_JSON = (ValueError, RecursionError)


def json_table(
    first: bytes, pieces: Iterator[bytes], file: str, subject: Subject, options: ReadOptions
) -> Table:
    """`first` is the first of `pieces`."""
    if _has_a_value_per_line(first):
        chunker = RowChunker(file, "line", subject, options)
        chunks = (chunk for block in blocks(pieces, file) for chunk in _lines(block, chunker))
        return Table(chunks, file, "line")
    values = _values(b"".join(pieces).decode(), file)
    content = _unwrapped(values[0]) if len(values) == 1 else values
    if isinstance(content, dict):
        return replace(mapping_table(content, subject, options, file), unit="record")
    return replace(rows_table(content, subject, options, file), unit="record")


def _has_a_value_per_line(start: bytes) -> bool:
    if not _OPENING.match(start):
        return True  # a bad first line, to report or skip
    match = _TWO_LINES.match(start)
    if not match:
        return False
    line = match[1].decode()
    return line.count("[") == line.count("]") or isinstance(_parsed(line), dict)


def _parsed(line: str) -> Any:
    """The line's value, or why it has none."""
    try:
        return _DECODER.decode(line.removesuffix(","))
    except _NOT_JSON as error:
        return ValueError(f"The line is not valid JSON ({_reason(error)}).")


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at').lower()} at character {error.colno}"
    return "too deeply nested" if isinstance(error, RecursionError) else "a number is too long"


def _lines(block: Block, chunker: RowChunker) -> Iterator[Chunk]:
    texts = [line.strip() for line in block.data.splitlines()]
    lines = np.flatnonzero(np.fromiter(map(len, texts), np.int64)) + block.line
    texts = list(filter(None, texts))
    rows = _parsed(f"[{b','.join(texts).decode()}]")  # one call is several times faster
    faults = {}
    if not isinstance(rows, list) or len(rows) != len(texts):
        rows = [_parsed(text.decode()) for text in texts]
        faults = {at: str(row) for at, row in enumerate(rows) if isinstance(row, ValueError)}
    if rows:
        yield chunker.chunk(rows, lines, faults)


def _values(text: str, file: str) -> list[Any]:
    """One value, or several one after another."""
    values, at = [], 0
    while (gap := _BETWEEN.match(text, at)) and gap.end() < len(text):
        try:
            value, at = _DECODER.raw_decode(text, gap.end())
        except _NOT_JSON as error:
            line = getattr(error, "lineno", None) or text.count("\n", 0, gap.end()) + 1
            raise InputError(f"{file}, line {line}: Not valid JSON ({_reason(error)}).") from None
        values.append(value)
    return values


def _unwrapped(document: Any) -> Any:
    """The records in a document such as {"ratings": [...]}."""
    if not isinstance(document, dict):
        return document if not document or isinstance(document[0], dict | list) else [document]
    lists = [value for value in document.values() if isinstance(value, list)]
    has_records = len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict)
    is_record = any(names.is_id(key, side) for key in document for side in ("user", "item"))
    return lists[0] if has_records and not is_record else document
