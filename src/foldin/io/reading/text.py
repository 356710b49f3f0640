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
from foldin.io.reading.options import option

BLOCK_BYTES = limits.LINE_BYTES // 2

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
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == code))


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
    line, data = 1, next(pieces, b"")
    old_mac = b"\n" not in data and b"\r" in data[:-1]
    while data:
        following = next(filter(None, pieces), b"")
        if old_mac:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if len(data) > limits.LINE_BYTES and data.find(b"\n", 0, limits.LINE_BYTES + 1) < 0:
            raise InputError(
                f"{file}, line {line}: The line is longer than {limits.LINE_BYTES:,} bytes."
            )
        if not following:
            yield Block(data.removesuffix(_END_OF_FILE), line)
            return
        end = _last_row_end(data)
        if end:
            block = Block(data[:end], line)
            yield block
            line += block.breaks
        data = data[end:] + following


def _last_row_end(data: bytes) -> int:
    end = data.rfind(b"\n") + 1
    if b'"' in data and _count(data[:end], _QUOTE) % 2:
        codes = np.frombuffer(data, np.uint8)
        inside = np.logical_xor.accumulate(codes == _QUOTE)
        outside = np.flatnonzero((codes == _NEWLINE) & ~inside)
        if len(outside):  # otherwise the quote is a stray one
            return int(outside[-1]) + 1
    return end
