"""Opening a file, and telling its format from its first bytes."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

from foldin.errors import InputError
from foldin.io.tables.delimited import delimited_table
from foldin.io.tables.headers import Subject
from foldin.io.tables.json_files import json_table
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.table import Table
from foldin.io.tables.text import blocks, utf8_pieces

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {
    b"SQLite format 3": "a database or a model file",
    b"BZh91AY": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"%PDF-": "a PDF",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
}
_JSON = re.compile(rb'\s*+(\{\s*+"|\[\s*+[\[{"\]])')
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)


@contextmanager
def file_table(source: Any, subject: Subject, options: ReadOptions) -> Iterator[Table]:
    """`source` is a path, "-" for standard input, or an open file."""
    is_path = isinstance(source, str | os.PathLike) and source != "-"
    if is_path:
        file = _printable(os.fsdecode(source))
    elif isinstance(source, str):
        file, source = "Standard input", getattr(sys.stdin, "buffer", sys.stdin)
    else:
        file = _printable(str(getattr(source, "name", "The file")))
    try:
        with ExitStack() as stack:
            path = Path(os.path.expanduser(os.fsdecode(source))) if is_path else None
            stream: Any = stack.enter_context(_open(path, file) if path else _borrow(source, file))
            if stream.peek(2).startswith(_GZIP):
                stream, path = stack.enter_context(gzip.GzipFile(fileobj=stream)), None
            yield _by_format(stream, path, file, subject, options)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file} is damaged or cut short: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from error


def _printable(name: str) -> str:
    return name if name.isprintable() and 0 < len(name) < 500 else ascii(name[:60])


def _open(path: Path, file: str) -> IO[bytes]:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise InputError(f"There is no file {file}.") from None
    except ValueError:
        raise InputError(f"{file} is not a file name.") from None


@contextmanager
def _borrow(source: Any, file: str) -> Iterator[IO[bytes]]:
    """An open file as buffered bytes. It stays open."""
    try:
        if isinstance(source.read(0), str):
            source = io.BytesIO(source.read().encode("utf-8-sig"))
        stream = io.BufferedReader(source)
    except (ValueError, AttributeError) as error:
        raise InputError(f"Cannot read {file}: {error}.") from error
    try:
        yield stream
    finally:
        stream.detach()


def _by_format(
    stream: io.BufferedReader, path: Path | None, file: str, subject: Subject, options: ReadOptions
) -> Table:
    start = stream.peek(16)
    if start.startswith(_PARQUET):
        from foldin.io.tables.frames import parquet_table

        return parquet_table(path if path and path.is_file() else stream.read(), file)
    if start.startswith(_WORKBOOKS):
        from foldin.io.tables.workbooks import workbook_table

        return workbook_table(stream.read(), file, subject, options)
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise InputError(
                f"{file} is {kind}. Tables can be delimited text, JSON, Parquet or xlsx, "
                "plain or in gzip."
            )
    pieces = utf8_pieces(cast("IO[bytes]", stream), file, options.encoding)
    first = next(pieces, b"")
    pieces = chain([first], pieces)
    named_json = _JSON_NAME.search(file) and first.strip()
    if not options.separator and (named_json or _JSON.match(first)):
        return json_table(first, pieces, file, subject, options)
    return delimited_table(blocks(pieces, file), file, subject, options)
