"""JSON Lines, a block at a time, and JSON documents."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from foldin.errors import InputError
from foldin.io.tables import names
from foldin.io.tables.options import ReadOptions, Subject
from foldin.io.tables.sources.rows import RowReader, mapping_parts, row_parts
from foldin.io.tables.sources.text import Block
from foldin.io.tables.table import Table

_LINE_END = re.compile(r"\r\n?|\n")
# A document is one line, or starts with a bracket that its first line leaves open.
_DOCUMENT = re.compile(r"\s*+[\[{]([^\r\n]*+\s*+\Z|(?![^\r\n]*[}\]],?[ \t]*[\r\n])|\s*+[\[{])")
_DECODE = json.JSONDecoder(strict=False).decode


def json_parts(
    first: Block, blocks: Iterator[Block], file: str, subject: Subject, options: ReadOptions
) -> Iterator[Table]:
    if not _DOCUMENT.match(first.text):
        reader = RowReader(subject, options)
        parts = (_lines(block, reader) for block in blocks if not block.text.isspace())
        return (replace(part, file=file, unit="line") for part in parts)
    document = _parsed("".join(block.text for block in blocks))
    if isinstance(document, Exception):
        line = getattr(document, "lineno", 1) + first.line - 1
        raise InputError(f"{file}, line {line}: Not valid JSON ({_reason(document)}).")
    content = _unwrapped(document)
    read = mapping_parts if isinstance(content, dict) else row_parts
    return (replace(part, file=file, unit="record") for part in read(content, subject, options))


def _parsed(text: str) -> Any:
    """The value, or the error."""
    try:
        return _DECODE(text)
    except (ValueError, RecursionError) as error:
        return error


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at').lower()} at character {error.colno}"
    return "too deeply nested" if isinstance(error, RecursionError) else "a number is too long"


def _lines(block: Block, reader: RowReader) -> Table:
    texts = [line.strip().removesuffix(",") for line in _LINE_END.split(block.text)]
    rows = [_parsed(text) for text in texts if text]
    faults = {
        at: f"The line is not valid JSON ({_reason(row)})."
        for at, row in enumerate(rows)
        if isinstance(row, Exception)
    }
    return reader.table(rows, np.flatnonzero(list(map(bool, texts))) + block.line, faults)


def _unwrapped(document: Any) -> Any:
    """The records in a document such as {"ratings": [...]}."""
    if not isinstance(document, dict):
        return document if not document or isinstance(document[0], dict | list) else [document]
    lists = [value for value in document.values() if isinstance(value, list)]
    has_records = len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict)
    is_record = any(names.is_id(key, side) for key in document for side in ("user", "item"))
    return lists[0] if has_records and not is_record else document
