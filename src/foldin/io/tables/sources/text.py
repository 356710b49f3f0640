"""A file of text as blocks of whole rows."""

import codecs
from collections.abc import Iterator
from io import BufferedReader
from typing import NamedTuple

from foldin import limits
from foldin.errors import InputError
from foldin.io.tables.options import option

BLOCK_BYTES = 1 << 21  # a block and its cells stay in the processor's cache
_LINES_IN_A_CELL = 1000  # a quote that is open for longer is a stray one


class Block(NamedTuple):
    text: str
    line: int  # of its first line, from 1


def blocks(stream: BufferedReader, file: str, encoding: str, small: bool) -> Iterator[Block]:
    """`small` is for rows of any length, each of which a parser pads to the longest."""
    size = BLOCK_BYTES // 32 if small else BLOCK_BYTES
    line, carried = 1, ""
    try:
        for piece in codecs.iterdecode(
            iter(lambda: stream.read(size) + stream.readline(size), b""), encoding
        ):
            text = carried + piece.replace("\ufeff", "")  # files joined end to end have several
            if "\n" not in text and "\r" in text[:-1]:  # old Mac line ends
                text = text.replace("\r", "\n")
            end = _last_row_end(text) if stream.peek(1) else 0  # the last block takes all
            if (text.find("\n") + 1 or len(text)) > limits.LINE_BYTES:
                limit = f"{limits.LINE_BYTES:,} characters"
                raise InputError(f"{file}, line {line}: The line is longer than {limit}.")
            if end:
                yield Block(text[:end], line)
                line += text.count("\n", 0, end)
            carried = text[end:]
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += carried.count("\n") + error.object[: error.start].count(b"\n")
        raise InputError(
            f"{file}, line {line}: The text is not {encoding.upper()}. "
            f"Name its encoding, such as cp1252 or latin-1, with {option('encoding')}."
        ) from None
    if carried := carried.removesuffix("\x1a"):  # some Windows tools still append this
        yield Block(carried, line)


def _last_row_end(text: str) -> int:
    """After the last line break that is not in quotes."""
    last = end = text.rfind("\n") + 1
    quotes = text.count('"', 0, end) if '"' in text else 0
    for _ in range(_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            return end
        start = text.rfind("\n", 0, end - 1) + 1
        quotes, end = quotes - text.count('"', start, end), start
    return last
