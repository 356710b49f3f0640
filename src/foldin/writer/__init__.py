"""The one way into an engine: locks, the journal if there is one, the change, then upkeep."""

from foldin.writer.durable import DurableWriter
from foldin.writer.memory import Writer

__all__ = ["DurableWriter", "Writer"]
