"""Spreadsheet files."""

import io
import re
import zipfile
from typing import Any

import numpy as np
import polars as pl

from foldin import limits
from foldin.errors import InputError, require, shown
from foldin.io.tables.headers import Start, Subject, find_start
from foldin.io.tables.options import ReadOptions, option
from foldin.io.tables.table import HEAD_ROWS, Chunk, Table
from foldin.numerics.arrays import Array

_BAD_ZIP = (zipfile.BadZipFile, NotImplementedError, RuntimeError, ValueError)
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,})[0-9]')
_ROW = re.compile(rb'row r="([0-9]{1,18})')


def workbook_table(data: bytes, file: str, subject: Subject, options: ReadOptions) -> Table:
    fastexcel = require("fastexcel", "excel")
    try:
        _check_size(data, file)
        book = fastexcel.read_excel(data)
        names = _wanted(book.sheet_names, options.sheet, file)
        sheets = [_Sheet(book, name, subject, options) for name in names]
    except InputError:  # a ValueError too
        raise
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, *_BAD_ZIP) as error:
        raise InputError(
            f"{file} is not a readable workbook. If it is a zip archive, unpack it first."
        ) from error
    sheet = _choose([sheet for sheet in sheets if sheet.frame.height], file)
    start = sheet.start
    body = sheet.frame[start.first_row :]
    body = body.with_columns(_huge_numbers(book, sheet, body))
    chunk = Chunk(start.names, body.width, body.to_series, sheet.lines[start.first_row :])
    notes = [f"Read the sheet {shown(sheet.name)}."] if len(book.sheet_names) > 1 else []
    return Table([chunk], file, untyped=True, notes=notes + start.notes)


def _check_size(data: bytes, file: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner can fill memory."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise InputError(f"{file} unpacks to more than {limits.WORKBOOK_BYTES:,} bytes.")
        for name in archive.namelist():
            xml = archive.read(name) if "worksheets/" in name else b""
            far = max(_FAR_COLUMN.findall(xml), key=lambda name: (len(name), name), default=b"Z")
            width = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(far[:5])))
            if width * max(map(int, _ROW.findall(xml)), default=0) > limits.CELLS:
                raise InputError(f"{file} has a sheet that spans more than {limits.CELLS:,} cells.")


class _Sheet:
    """A sheet's filled rows, as text."""

    def __init__(self, book: Any, name: str, subject: Subject, options: ReadOptions) -> None:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        frame: pl.DataFrame = sheet.to_polars()
        filled = np.zeros(frame.height, bool)
        for column in frame:
            filled |= (column.str.strip_chars() != "").fill_null(False).to_numpy()
        self.name = name
        self.visible: bool = sheet.visible == "visible"
        self.frame = frame.filter(filled) if frame.width else frame
        self.lines: Array = np.flatnonzero(filled) + 1
        top = self.frame.head(HEAD_ROWS).fill_null("").rows()
        self.start: Start = find_start(top, subject, options)


def _huge_numbers(book: Any, sheet: _Sheet, body: pl.DataFrame) -> list[pl.Series]:
    """Columns of numbers too long to be exact, as floats, so that they are refused as ids."""
    long = [at for at, column in enumerate(body) if column.str.contains("^-?[0-9]{16,}$").any()]
    if not long:
        return []
    above = int(sheet.lines[sheet.start.first_row]) - 1
    typed = book.load_sheet(sheet.name, header_row=None, skip_rows=above, schema_sample_rows=None)
    dtypes = typed.to_polars().dtypes
    return [body.to_series(at).cast(float, strict=False) for at in long if dtypes[at].is_numeric()]


def _wanted(names: list[str], sheet: str | int | None, file: str) -> list[str]:
    if sheet is None:
        return names
    for labels in (names, [str(at + 1) for at in range(len(names))]):
        for name, label in zip(names, labels, strict=True):
            if label.casefold() == str(sheet).casefold():
                return [name]
    raise InputError(f"{file} has no sheet {shown(sheet)}. It has {shown(names, 200)}.")


def _choose(sheets: list[_Sheet], file: str) -> _Sheet:
    if not sheets:
        raise InputError(f"{file} is empty.")
    sheets = [sheet for sheet in sheets if sheet.visible] or sheets
    sheets = [sheet for sheet in sheets if sheet.frame.width > 1] or sheets
    sheets = [sheet for sheet in sheets if sheet.start.recognised] or sheets
    if len(sheets) > 1:
        names = shown([sheet.name for sheet in sheets], 200)
        raise InputError(
            f"{file} has tables on the sheets {names}: choose one with {option('sheet')}."
        )
    return sheets[0]
