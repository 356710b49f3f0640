"""A stored model: a checkpoint and a log, in SQLite or PostgreSQL. See docs/model-file.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldin.io.modelfile.locations import Location, display_name, is_model_file, is_url

if TYPE_CHECKING:
    from foldin.engine.maintenance import backup, check, repair

__all__ = ["Location", "backup", "check", "display_name", "is_model_file", "is_url", "repair"]


def __getattr__(name: str) -> Any:
    # These need an engine, which is built on this package.
    if name in ("backup", "check", "repair"):
        return getattr(import_module("foldin.engine.maintenance"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
