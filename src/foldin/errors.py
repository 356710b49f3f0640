"""The errors that foldin raises on purpose. Each message is one plain sentence or two."""

from importlib import import_module
from types import ModuleType


class FoldinError(Exception):
    """The base of every error that foldin raises on purpose."""


class InputError(FoldinError, ValueError):
    """A file, table, setting or argument cannot be used. Nothing was changed."""


class UnknownIdError(InputError):
    """The call needs a user or an item that the model does not know."""


class FitError(FoldinError):
    """A fit gave no usable model, so it replaced none."""


class ModelFileError(FoldinError):
    """A model file cannot be read or written."""


class DamagedFileError(ModelFileError):
    """A model file is cut short, or its bytes have changed."""


class FileInUseError(ModelFileError):
    """Another program has kept the model locked for too long."""


class ReadOnlyError(ModelFileError):
    """The model was opened only to read, or may not be written."""


class UnavailableError(ModelFileError):
    """The database cannot be reached. A write that meets this may or may not have been stored."""


class OverwriteError(ModelFileError):
    """The call would replace a file, or the ratings in one, and was not told that it may."""


class MissingExtraError(FoldinError, ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs the "{extra}" extra: run pip install ".[{extra}]" in foldin\'s folder.'
        ) from error


def shown(value: object, width: int = 60) -> str:
    """A user's value as a message may quote it: short, with control characters escaped."""
    if isinstance(value, int) and value.bit_length() > 1000:
        return "a huge number"  # repr refuses very long integers
    text = repr(value)
    return text if len(text) <= width else text[: width - 1] + "…"
