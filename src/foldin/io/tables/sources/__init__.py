"""Any source that a user may give, opened as the parts of one table."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from foldin.errors import InputError, shown
from foldin.io.tables.options import ReadOptions, Subject
from foldin.io.tables.sources.files import expanded, file_parts
from foldin.io.tables.sources.frames import frame_table
from foldin.io.tables.sources.rows import array_parts, mapping_parts, row_parts, sparse_table
from foldin.io.tables.table import Table

__all__ = ["expanded", "open_parts"]


def open_parts(source: Any, subject: Subject, options: ReadOptions) -> Iterator[Table]:
    sparse = sys.modules.get("scipy.sparse")
    listed = isinstance(source, list | tuple)
    paths = source if listed else [source]
    if paths and all(isinstance(each, str | os.PathLike) for each in paths):
        files = [file for path in paths for file in expanded(path)]
        for file in files:
            yield from file_parts(file, subject, options, alone=files == paths)
    elif listed:
        yield from row_parts(source, subject, options)
    elif hasattr(type(source), "read"):
        yield from file_parts(source, subject, options)
    elif sparse and sparse.issparse(source) and subject == "events":
        yield sparse_table(source)
    elif isinstance(source, np.ndarray):
        yield from array_parts(source, subject, options)
    elif isinstance(source, Mapping):
        yield from mapping_parts(source, subject, options)
    elif (table := frame_table(source, options)) is not None:
        yield table
    elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        yield from row_parts(source, subject, options)
    else:
        raise InputError(f"Expected a path, a data frame or rows, not {shown(source)}.")
