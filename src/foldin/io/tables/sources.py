"""Any source that a user may give, opened as a table."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from foldin.errors import InputError, shown
from foldin.io.tables.files import file_table
from foldin.io.tables.frames import frame_table
from foldin.io.tables.headers import Subject
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.rows import array_table, mapping_table, rows_table, sparse_table
from foldin.io.tables.table import Table


def resolve(
    source: Any, subject: Subject, options: ReadOptions
) -> tuple[Any, ReadOptions, tuple[str, ...]]:
    """A data set's name as its file, with the options that it needs and its credit."""
    if not isinstance(source, str):
        return source, options, ()
    from foldin.io.tables import datasets  # which itself reads tables

    if not datasets.is_named(source):
        return source, options, ()
    found = datasets.locate(source)
    if subject == "ratings":
        return found.ratings, options, (found.notice,)
    path = found.items if subject == "item" else found.users
    if path is None:
        raise InputError(f"The data set {source} has no details of {subject}s.")
    return path, replace(options, encoding=found.items_options.encoding), ()


def open_table(
    source: Any, subject: Subject, options: ReadOptions
) -> AbstractContextManager[Table]:
    if isinstance(source, list | tuple):
        return nullcontext(rows_table(source, subject, options))
    if isinstance(source, str | os.PathLike) or hasattr(type(source), "read"):
        return file_table(source, subject, options)
    return nullcontext(_in_memory(source, subject, options))


def _in_memory(source: Any, subject: Subject, options: ReadOptions) -> Table:
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(source) and subject == "ratings":
        return sparse_table(source)
    if isinstance(source, np.ndarray):
        return array_table(source, subject, options)
    if isinstance(source, Mapping):
        return mapping_table(source, subject, options)
    plain_stream = hasattr(source, "__next__") and not hasattr(source, "__arrow_c_stream__")
    if not plain_stream and (table := frame_table(source, options.wide and not options.user)):
        return table
    if isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
        return rows_table(source, subject, options)
    raise InputError(f"Expected a path, a data frame or rows, not {shown(source)}.")
