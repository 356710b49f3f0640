"""Opening a model, and making sure that an output destroys nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foldin.cli.output import counted, notice, progress_bars
from foldin.errors import InputError
lazy from foldin.io.modelfile import display_name, is_model_file, is_url
lazy from foldin.io.tables.sources import expanded
lazy from foldin.recommender import Recommender

_SIDE_FILES = ("-wal", "-shm")  # where SQLite keeps the newest changes of a model in use


def loaded(model: str, learned: bool = True) -> Recommender:
    """The model as it is now, for reading."""

    return Recommender.load(model, learned=learned)


@contextmanager
def changing(model: str) -> Iterator[Recommender]:
    """The model tied to its store, beside any other process."""

    with progress_bars(), Recommender.open(model) as recommender:
        yield recommender


def named(model: str) -> str:
    """As a message may show it: a URL loses its password."""

    return display_name(model)


def say_replaced(events: int) -> None:
    if events:
        notice(f"This replaced a model, and {counted(events, 'event')} went with it.")


def check_output(path: Path | None, *inputs: Path | str | None) -> None:
    """Before any work: results may replace an ordinary file, but no model and no input."""

    if path is None or str(path) == "-":
        return
    target = _checked_target(path, inputs)
    if target.is_file() and is_model_file(target):
        raise InputError(f"{path} is a model, and results never replace one. Name another file.")


def check_model_output(model: str, force: bool, *inputs: Path | str | None) -> None:
    """Before any work: a model replaces a file only by force, and never an input."""

    if model == "-":
        raise InputError("A model cannot go to standard output. Name a file.")
    if model in inputs and is_url(model):
        raise InputError(f"{named(model)} is an input of this command. Name another place.")
    exists = (
        is_model_file(model) if is_url(model) else _checked_target(Path(model), inputs).exists()
    )
    if exists and not force:
        raise InputError(
            f"{named(model)} exists, and may hold events that are nowhere else. "
            "Give --force to replace it."
        )


def _checked_target(path: Path, inputs: tuple[Path | str | None, ...]) -> Path:
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if not target.parent.is_dir() and not path.exists():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    sources = (file for each in inputs if each is not None for file in expanded(each))
    if target.exists() and any(_same_file(target, each) for each in sources):
        raise InputError(f"{path} is an input of this command. Name another file.")
    for ending in _SIDE_FILES:
        owner = Path(str(target).removesuffix(ending))
        if owner != target and owner.is_file() and is_model_file(owner):
            raise InputError(f"{path} belongs to the model {owner.name}. Name another file.")
    return target


def _same_file(target: Path, source: Path | str) -> bool:
    """Whether by one name or through a link. "-" is standard input."""
    with suppress(OSError):
        given = os.fstat(0) if source == "-" else os.stat(os.path.expanduser(source))
        return target.is_file() and os.path.samestat(target.stat(), given)
    return False
