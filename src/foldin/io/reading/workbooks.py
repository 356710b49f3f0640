"""Spreadsheet files."""

from typing import Any

import numpy as np
import polars as pl

from foldin.errors import InputError, require, shown
from foldin.io.reading.headers import Start, Subject, find_start
from foldin.io.reading.options import ReadOptions, option
from foldin.io.reading.table import HEAD_ROWS, Chunk, Table
from foldin.numerics.arrays import Array


def workbook_table(data: bytes, file: str, subject: Subject, options: ReadOptions) -> Table:
    fastexcel = require("fastexcel", "excel")
    try:
        book = fastexcel.read_excel(data)
        names = _wanted(book.sheet_names, options.sheet, file)
        sheets = [_Sheet(book, name, subject, options) for name in names]
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{file} is not a readable workbook. If it is a zip archive, unpack it first."
        ) from error
    sheet = _choose([sheet for sheet in sheets if sheet.frame.height], file)
    start = sheet.start
    body = sheet.frame[start.first_row :]
    chunk = Chunk(start.names, body.width, body.to_series, sheet.lines[start.first_row :])
    notes = [f"Read the sheet {shown(sheet.name)}."] if len(book.sheet_names) > 1 else []
    return Table([chunk], file, untyped=True, notes=notes + start.notes)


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
