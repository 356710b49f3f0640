"""A stored model: a checkpoint and a log, in SQLite or PostgreSQL. See docs/model-file.md."""

from foldin.io.modelfile.locations import Location, display_name, is_model_file, is_url
lazy from foldin.engine.maintenance import backup, check, repair  # they need an engine

__all__ = ["Location", "backup", "check", "display_name", "is_model_file", "is_url", "repair"]
