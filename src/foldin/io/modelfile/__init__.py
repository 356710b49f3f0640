"""The model file: one SQLite file with a checkpoint and a journal. See docs/model-file.md."""

from foldin.io.modelfile.database import is_model_file
from foldin.io.modelfile.loading import check, load
from foldin.io.modelfile.open_file import OpenFile
from foldin.io.modelfile.saving import backup, repair, save

__all__ = ["OpenFile", "backup", "check", "is_model_file", "load", "repair", "save"]
