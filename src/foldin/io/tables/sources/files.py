"""Finding and opening files, and telling their format from their first bytes."""

import codecs
import glob
import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

from foldin.errors import InputError, shown
from foldin.io.tables.options import ReadOptions, Subject
from foldin.io.tables.sources.delimited import delimited_parts
from foldin.io.tables.sources.frames import parquet_table
from foldin.io.tables.sources.json_files import json_parts
from foldin.io.tables.sources.text import blocks
from foldin.io.tables.sources.workbooks import workbook_table
from foldin.io.tables.table import Table

_GZIP, _ZIP, _OLD_EXCEL, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"
_OTHER_FORMATS = {
    b"SQLite format 3": "a database or a model file",
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "packed in another way",
    (b"%PDF-", b"<?xml", b"<!DOCTYPE", b"<!doctype", b"<html"): "a document",
}
_JSON = re.compile(r'\s*+(\{\s*+"|\[\s*+[\[{"\]])')
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_NO_TABLE = re.compile(r"(^|/)([._]|readme|licen[cs]e)|/$", re.IGNORECASE)


def expanded(source: str | os.PathLike[str]) -> list[Any]:
    """The files that a path, a folder or a pattern such as orders-*.csv stands for."""
    path = os.path.expanduser(source)
    if os.path.isdir(path):
        inside = (each.relative_to(path) for each in Path(path).rglob("*") if each.is_file())
        found = [
            os.path.join(path, each) for each in inside if not _NO_TABLE.search(each.as_posix())
        ]
        if not found:
            raise InputError(f"The folder {shown(path, 500)} has no tables.")
        return sorted([each for each in found if each.endswith(".parquet")] or found)
    pattern = "\0" not in path and not os.path.exists(path)
    return (pattern and sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))) or [source]


def file_parts(
    source: Any, subject: Subject, options: ReadOptions, alone: bool = True
) -> Iterator[Table]:
    """`source` is a path, "-" for standard input, or an open file, which stays open."""
    is_path = isinstance(source, str | os.PathLike) and source != "-"
    file = os.fsdecode(source) if is_path else str(getattr(source, "name", "The file"))
    if isinstance(source, str) and not is_path:
        file, source = "Standard input", getattr(sys.stdin, "buffer", sys.stdin)
    file = file if file.isprintable() and 0 < len(file) < 500 else ascii(file[:60])
    path = Path(source).expanduser() if is_path else None
    try:
        with ExitStack() as stack:
            stream = _opened(path or source, file, stack)
            if stream.peek(2).startswith(_GZIP):
                stream, path = stack.enter_context(gzip.GzipFile(fileobj=stream)), None
            if stream.peek(4).startswith(_ZIP):
                stream, path = _unzipped(stream.read(), file), None
            start = stream.peek(16)
            if start.startswith(_PARQUET):
                yield parquet_table(path if path and path.is_file() else stream.read(), file, alone)
            elif start.startswith((_ZIP, _OLD_EXCEL)):
                yield workbook_table(stream.read(), file, subject, options)
            else:
                yield from _text_parts(stream, start, file, subject, options)
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"{file} is damaged or cut short: {error}.") from error
    except FileNotFoundError:
        raise InputError(f"There is no file {file}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from error


def _opened(source: Any, file: str, stack: ExitStack) -> Any:
    try:
        if isinstance(source, Path):
            return stack.enter_context(source.open("rb"))
        if isinstance(source.read(0), str):
            source = io.BytesIO(source.read().encode("utf-8-sig"))
        stream = io.BufferedReader(source)
    except (ValueError, AttributeError) as error:
        raise InputError(f"Cannot read {file}: {error}.") from error
    stack.callback(stream.detach)
    return stream


def _unzipped(data: bytes, file: str) -> Any:
    """The one table in an archive. A workbook is an archive too, and stays whole."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
    if any(name.startswith(("xl/", "META-INF/")) for name in members):
        return io.BufferedReader(io.BytesIO(data))
    if len(members) != 1:
        raise InputError(f"{file} holds {shown(members, 200)}, not one table. Unpack it first.")
    try:
        return io.BufferedReader(archive.open(members[0]))
    except (RuntimeError, ValueError) as error:  # a password, or a method that Python lacks
        raise InputError(f"{file} cannot be unpacked here. Unpack it first.") from error


def _text_parts(
    stream: Any, start: bytes, file: str, subject: Subject, options: ReadOptions
) -> Iterator[Table]:
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):  # type: ignore[arg-type]
            raise InputError(
                f"{file} is {kind}. Tables can be delimited text, JSON, Parquet or xlsx, "
                "plain or in gzip or zip."
            )
    marks = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
    encoding = marks.get(start[:3]) or marks.get(start[:2]) or options.encoding or "utf-8"
    text = blocks(stream, file, encoding, small=options.baskets)
    first = next((block for block in text if not block.text.isspace()), None)
    if first is None:
        raise InputError(f"{file} is empty.")
    is_json = not options.separator and (_JSON_NAME.search(file) or _JSON.match(first.text))
    parts = json_parts if is_json else delimited_parts
    yield from parts(first, chain([first], text), file, subject, options)
