"""Spreadsheet files."""

import io
import re
import zipfile
from dataclasses import replace
from typing import Any

from foldin import limits
from foldin.errors import InputError, require, shown
from foldin.io.tables.options import ReadOptions, Subject, option
from foldin.io.tables.sources.headers import find_start, grid_table
from foldin.io.tables.table import HEAD_ROWS, Table
from foldin.polars_pool import pl

_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,})[0-9]')
_ROW = re.compile(rb'row r="([0-9]{1,18})')


def workbook_table(data: bytes, file: str, subject: Subject, options: ReadOptions) -> Table:
    fastexcel, panic = require("fastexcel", "excel"), pl.exceptions.PanicException
    try:
        _check_size(data, file)
        book = fastexcel.read_excel(data)
        wanted = _wanted(book.sheet_names, options.sheet, file)
        sheets = {name: _sheet(book, name, file, subject, options) for name in wanted}
    except InputError:  # a ValueError too
        raise
    except (fastexcel.FastExcelError, panic, RuntimeError, ValueError) as error:
        raise InputError(f"{file} is not a readable workbook.") from error
    tables = {name: sheet for name, sheet in sheets.items() if sheet}
    if not tables:
        raise InputError(f"{file} is empty.")
    best = max(merit for merit, _ in tables.values())
    name, *others = (name for name, (merit, _) in tables.items() if merit == best)
    if others:
        listed = shown([name, *others], 200)
        raise InputError(f"{file} has tables on the sheets {listed}: give {option('sheet')}.")
    table, note = tables[name][1], f"Read the sheet {shown(name)}."
    return replace(table, notes=(note, *table.notes)) if len(book.sheet_names) > 1 else table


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


def _sheet(
    book: Any, name: str, file: str, subject: Subject, options: ReadOptions
) -> tuple[tuple[bool, ...], Table] | None:
    """A sheet's table, after how likely it is to be the one that is meant."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    frame = sheet.to_polars()
    top = enumerate(frame.head(10 * HEAD_ROWS).fill_null("").rows(), 1)
    filled = [(line, row) for line, row in top if any(map(str.strip, row))][:HEAD_ROWS]
    if not filled:
        return None
    start = find_start([row for _, row in filled], file, subject, options)
    first_line = filled[start.skipped][0] + (start.names is not None)
    table = grid_table(frame, range(1, frame.height + 1), start, first_line, file)
    columns = list(map(table.column, range(table.width)))
    # Numbers too long to be exact become floats, so that they are refused as ids.
    if long := [at for at in range(frame.width) if frame[:, at].str.contains(r"^-?\d{16,}$").any()]:
        above = first_line - 1
        typed = book.load_sheet(name, header_row=None, skip_rows=above, schema_sample_rows=None)
        for at in (at for at in long if typed.to_polars().dtypes[at].is_numeric()):
            columns[at] = columns[at].cast(float, strict=False)  # type: ignore[union-attr]
    merit = sheet.visible == "visible", frame.width > 1, start.recognised
    return merit, replace(table, column=columns.__getitem__)


def _wanted(names: list[str], sheet: str | int | None, file: str) -> list[str]:
    if sheet is None:
        return names
    by_label = {str(at): name for at, name in enumerate(names, 1)}
    by_label |= {name.casefold(): name for name in names}
    if str(sheet).casefold() not in by_label:
        raise InputError(f"{file} has no sheet {shown(sheet)}. It has {shown(names, 200)}.")
    return [by_label[str(sheet).casefold()]]
