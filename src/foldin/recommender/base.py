"""What every part of the public face stands on."""

from contextlib import AbstractContextManager

from foldin.engine.writer import Writer


class Part:
    _writer: Writer

    def consistent(self) -> AbstractContextManager[object]:
        """A block in which several reads see one state. Writes wait until it ends."""
        return self._writer.reading()
