"""Bytes of text as blocks of whole lines, in UTF-8."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import numpy as np

from foldin import limits
from foldin.errors import InputError
from foldin.io.tables.options import option

BLOCK_BYTES = 1 << 21

_CACHED_BYTES = 1 << 17
_NEWLINE, _RETURN, _QUOTE = b'\n\r"'
_END_OF_FILE = b"\x1a"  # some Windows tools still append it


@dataclass
class Block:
    data: bytes
    line: int  # of its first line, from 1

    @cached_property
    def breaks(self) -> int:
        return _count(self.data, _NEWLINE) + self._bare_returns

    @cached_property
    def _bare_returns(self) -> int:
        if b"\r" not in self.data:
            return 0
        codes = np.frombuffer(self.data, np.uint8)
        bare = (codes[:-1] == _RETURN) & (codes[1:] != _NEWLINE)
        return int(np.count_nonzero(bare)) + self.data.endswith(b"\r")

    def has_bare_returns(self) -> bool:
        return self._bare_returns > 0

    def after(self, start: bytes) -> "Block":
        return Block(self.data[len(start) :], self.line + Block(start, 0).breaks)


def _count(data: bytes, code: int) -> int:
    codes = np.frombuffer(data, np.uint8)
    parts = (codes[at : at + _CACHED_BYTES] for at in range(0, len(codes), _CACHED_BYTES))
    return sum(int(np.count_nonzero(part == code)) for part in parts)


def utf8_pieces(stream: IO[bytes], file: str, encoding: str | None) -> Iterator[bytes]:
    """The text in pieces of any length. A byte-order mark outranks `encoding`."""
    piece = stream.read(BLOCK_BYTES)
    marked = json.detect_encoding(piece)
    encoding = encoding if encoding and marked == "utf-8" else marked
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    while True:
        if encoding == "utf-8" and piece.isascii() and not decoder.getstate()[0]:
            text = piece
        else:
            try:
                text = decoder.decode(piece, final=not piece).encode()
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += Block(error.object[: error.start], 0).breaks
                name = encoding.removesuffix("-sig").upper()
                raise InputError(
                    f"{file}, line {line}: The text is not {name}. "
                    f"Name its encoding, such as cp1252 or latin-1, with {option('encoding')}."
                ) from None
            text = text.replace(b"\n" + codecs.BOM_UTF8, b"\n")  # from files joined end to end
        if not piece:
            return
        yield text
        line += _count(text, _NEWLINE)
        piece = stream.read(BLOCK_BYTES)


def blocks(pieces: Iterator[bytes], file: str) -> Iterator[Block]:
    """Regroup text so that no line, and no quoted cell, is cut in two."""
    pieces = filter(None, pieces)
    line, carried, piece = 1, b"", next(pieces, b"")
    old_mac = b"\n" not in piece and b"\r" in piece[:-1]
    while piece:
        if old_mac:
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        first_break = piece.find(b"\n")
        unbroken = len(carried) - carried.rfind(b"\n") - 1
        if unbroken + (first_break if first_break >= 0 else len(piece)) > limits.LINE_BYTES:
            raise InputError(
                f"{file}, line {line}: The line is longer than {limits.LINE_BYTES:,} bytes."
            )
        following = next(pieces, b"")
        if not following:
            yield Block(carried + piece.removesuffix(_END_OF_FILE), line)
        elif end := _last_row_end(piece, in_quotes=_count(carried, _QUOTE) % 2 == 1):
            block = Block(b"".join([carried, memoryview(piece)[:end]]), line)
            yield block
            line, carried = line + block.breaks, piece[end:]
        else:
            carried += piece
        piece = following


def _last_row_end(piece: bytes, in_quotes: bool) -> int:
    end = piece.rfind(b"\n") + 1
    if b'"' in piece and (in_quotes + _count(piece, _QUOTE) - piece.count(b'"', end)) % 2:
        codes = np.frombuffer(piece, np.uint8)
        inside = np.logical_xor.accumulate(codes == _QUOTE) ^ in_quotes
        outside = np.flatnonzero((codes == _NEWLINE) & ~inside)
        if len(outside):  # otherwise the quote is a stray one
            return int(outside[-1]) + 1
    return end
