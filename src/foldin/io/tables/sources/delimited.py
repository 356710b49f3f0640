"""CSV and its relatives. Polars parses them all, once they are in the one dialect that it reads."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldin import limits
from foldin.errors import InputError
from foldin.io.tables.options import ReadOptions, Subject, option
from foldin.io.tables.sources.headers import Rows, find_start, grid_table, is_number, usual_width
from foldin.io.tables.sources.text import Block
from foldin.io.tables.table import HEAD_ROWS, Lines, Table, check_width, overlapped, table_of
from foldin.polars_pool import pl

SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_SEPARATOR, _QUOTE = "\x1f", "\x1e"  # control characters, which stand in for the file's own
# Within quotes, a quote is doubled or, as MySQL writes it, follows a backslash.
_DOUBLED = re.compile(r'(?:[^"]++|"")*+')
_IN_QUOTES = rf'{_DOUBLED.pattern}|(?:[^"\\]++|\\.)*+'
_LONE_RETURN = re.compile(r"\r(?![\r\n])")
_HEAD = re.compile(rf"(?:\s*+[^\r\n]*+){{{HEAD_ROWS}}}")
_ITEM_BLOCKS = re.compile(r"\s*\w*\d\w*:\s+[^,\n]+,[\d.]+(,\d{4}-|\s)")  # as in the Netflix Prize


def delimited_parts(
    first: Block, blocks: Iterator[Block], file: str, subject: Subject, options: ReadOptions
) -> Iterator[Table]:
    text = _HEAD.match(first.text)[0]  # type: ignore[index]
    if "\0" in text.partition("\n")[0]:
        raise InputError(f"{file} is not a table of text. If it is, give {option('encoding')}.")
    separator = options.separator or _find_separator(text, file, subject, options)
    rows, lines = _rows(Block(text, first.line), separator, file)
    if not rows:
        raise InputError(f"{file} is empty.")
    if subject == "events" and _ITEM_BLOCKS.match(text):
        yield from _item_blocks(blocks, file)
        return
    start = find_start(rows, file, subject, options)
    first_line = lines[start.first_row] if start.first_row < len(lines) else lines[-1] + 1

    def part(block: Block) -> Table:
        # One column more than the table has shows which rows are too long.
        width = 0 if options.baskets else start.width + 1
        standard = _is_standard(block.text, separator)
        frame, numbers, _ = _parse(block, separator, width, file, standard)
        own = replace(start, width=max(frame.width, start.width)) if options.baskets else start
        table = grid_table(frame, numbers, own, first_line, file, spaces=" " in block.text)
        if separator in ",;" and not standard:
            table.faults |= _open_quotes(table)
        return replace(table, unit="line", semicolons=separator == ";")

    yield from overlapped(part, blocks)


def _parse(
    block: Block, separator: str, width: int, file: str, standard: bool = False
) -> tuple[pl.DataFrame, Lines, list[int]]:
    """A block's cells as text, and each row's line. With no `width`, also each row's width."""
    text, quote, widths = block.text, '"', []
    if not width or not standard:
        text, separator, quote = _standardised(text, separator), _SEPARATOR, _QUOTE
    if not width:
        bare = "".join(text.split(quote)[::2])
        widths = [line.count(separator) + 1 for line in bare.split("\n")]
        check_width(width := max(widths), file)
    if width * len(text) > limits.CELLS and width * text.count("\n") > limits.CELLS:
        raise InputError(f"{file} has {width - 1:,} columns, but most of its lines have few cells.")
    frame = pl.read_csv(
        f"{separator.join(map(str, range(width)))}\n{text}".encode(),
        separator=separator,
        quote_char=quote,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    lines: Lines = range(block.line, block.line + frame.height)
    if quote in text and frame.height < text.count("\n") + (text[-1] != "\n"):
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        inner = frame.select(breaks).to_series().to_numpy().astype(np.int64)
        lines = lines + np.cumsum(inner) - inner
    return frame, lines, widths


def _is_standard(text: str, separator: str) -> bool:
    """Whether it is CSV as RFC 4180 has it. Polars promises nothing for other text."""
    if len(separator.encode()) > 1 or separator == " ":
        return False
    if '"' not in text:
        return "\r" not in text or not _LONE_RETURN.search(text)
    mark = rf"\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n]*)'
    return bool(pl.Series([text]).str.contains(rf"^(?:{cell}(?:{mark}|\r?\n))*{cell}$")[0])


def _standardised(text: str, separator: str) -> str:
    """With stand-ins for separators, and for the quotes around whole cells. Others are text."""
    text = text.replace(_QUOTE, "\ufffd")
    if separator != _SEPARATOR:
        text = text.replace(_SEPARATOR, "\ufffd")
    mark, pad = (r"[ \t]", "") if separator == " " else (re.escape(separator), " *+")
    quoted = rf'(?:(?<![^\r\n])|(?<={mark})){pad}"({_IN_QUOTES})"{pad}(?={mark}|[\r\n]|\Z)'
    pieces = re.split(quoted, text) if '"' in text else [text]
    bare = _QUOTE.join(pieces[::2])
    if "\r" in bare:
        bare = _LONE_RETURN.sub("\n", bare).replace("\r", "")
    if separator == " ":
        bare = bare.replace("\t", " ").strip(" ")
        while "  " in bare:
            bare = bare.replace("  ", " ")
        bare = bare.replace("\n ", "\n").replace(" \n", "\n")
    pieces[::2] = bare.replace(separator, _SEPARATOR).split(_QUOTE)
    pieces[1::2] = [_unescaped(cell) if '"' in cell else cell for cell in pieces[1::2]]
    return _QUOTE.join(pieces)


def _unescaped(cell: str) -> str:
    return cell.replace('""' if _DOUBLED.fullmatch(cell) else '\\"', '"')


def _open_quotes(table: Table) -> dict[int, str]:
    """Programs that write commas and semicolons also quote properly, so text was lost here."""
    found = (table.column(at).str.contains('^ *"[^"]*$') for at in range(table.width))  # type: ignore[union-attr]
    return {row: "A quote is opened and never closed." for each in found for row in each.arg_true()}


def _rows(block: Block, separator: str, file: str) -> tuple[Rows, list[int]]:
    """The rows that are not blank, and their lines."""
    frame, lines, widths = _parse(block, separator, 0, file)
    rows = [[cell or "" for cell in row[:n]] for row, n in zip(frame.rows(), widths, strict=False)]
    filled = [at for at, row in enumerate(rows) if any(map(str.strip, row))]
    return [rows[at] for at in filled], [int(lines[at]) for at in filled]


def _find_separator(text: str, file: str, subject: Subject, options: ReadOptions) -> str:
    """The separator under which the first rows look most like a table."""
    present = [separator for separator in SEPARATORS if separator in text]
    if options.baskets:  # rows have no usual width, and names may hold spaces
        return max(present, key=lambda each: (each != " ", text.count(each)), default=",")
    if len(present) == 1 and present != [" "]:
        return present[0]
    rows = {each: _rows(Block(text, 1), each, file)[0] for each in [",", *present]}
    if " " in present and usual_width(rows.get("\t", [])) > 2:
        present.remove(" ")  # which would split at the tabs too
    candidates = present if "," in present else [",", *present]
    return max(candidates, key=lambda each: _merit(rows[each], each, subject, options))


def _merit(rows: Rows, separator: str, subject: Subject, options: ReadOptions) -> tuple[float, ...]:
    start = find_start(rows, None, subject, options)
    body = rows[start.skipped :]
    width = usual_width(body)
    if width < 2 and start.width < 2:
        return (0,)
    regular = sum(len(row) == width for row in body) / len(body)
    named = start.recognised and start.width > 1
    if separator == " ":  # also found inside titles, and beside other separators
        alone = not any(other in "".join(body[0]) for other in SEPARATORS[:-1])
        rated = subject == "events" and width in (3, 4) and is_number(body[-1][-1])
        if not ((named and alone) or (rated and regular > 0.8)):
            return (1 if subject == "events" or (regular == 1 and not start.skipped) else -1,)
    # Details hold lists and prose, full of commas and bars, but seldom of tabs.
    rare = subject != "events" and regular == 1 and separator in ("::", "\t")
    numbers = sum(is_number(cell) for row in body for cell in row[:100])
    tabular = regular > 0.5 and width > 1
    return 2, named and tabular, rare, tabular, named, numbers, regular


def _item_blocks(blocks: Iterator[Block], file: str) -> Iterator[Table]:
    """A line such as "17:" names the item of the lines below it: user, rating, date."""
    item = ""
    for block in blocks:
        frame, lines, _ = _parse(block, ",", 3, file)
        first = pl.nth(0).str.strip_chars().fill_null("")
        heading = first.str.ends_with(":") & pl.nth(1).is_null()
        items = pl.when(heading).then(first.str.head(-1)).forward_fill().fill_null(item)
        frame = frame.with_columns(
            item=items, kept=~heading & (first != "") | pl.nth(1).is_not_null()
        )
        item, kept = frame["item"][-1], frame["kept"].to_numpy()
        columns, rows = frame.filter("kept").get_columns()[:4], np.asarray(lines)[kept]
        header = ("user", "rating", "date", "item")
        yield table_of(header, columns, lines=rows, file=file, unit="line", untyped=True)
