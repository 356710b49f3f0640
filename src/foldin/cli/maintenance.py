"""Commands that look after a stored model."""

from typing import Annotated

from typer import Argument, Option

from foldin.cli.files import check_model_output, loaded, named, say_replaced
from foldin.cli.options import ForceOption, FormatOption, ModelArgument
from foldin.cli.output import notice, progress_bars, show_record
lazy from foldin.io import modelfile


def info(
    model: ModelArgument,
    check: Annotated[bool, Option("--check", help="Verify the whole file first.")] = False,
    format: FormatOption = "table",
) -> None:
    """Show a model's settings and counts.

    Examples:
      foldin info films.foldin
      foldin info films.foldin --check --format json
    """

    if check:
        with progress_bars():
            modelfile.check(model)
    record = loaded(model).info()
    if format == "table":
        record["scale"] = record["scale"] and "{:g} to {:g}".format(*record["scale"])
        record["settings"] = {k: "auto" if v is None else v for k, v in record["settings"].items()}
    if format != "json":
        record["kinds"] = [
            f"{name} {kind['count']} (weight {kind['weight']:g})"
            for name, kind in record["kinds"].items()
        ]
    show_record(record, format)
    if check:
        notice(f"{named(model)} is intact.")


def backup(
    model: ModelArgument,
    copy: Annotated[str, Argument(metavar="COPY", help="A file to write, or a database's URL.")],
    force: ForceOption = False,
) -> None:
    """Copy a model safely, even while it is being written.

    Examples:
      foldin backup films.foldin films-monday.foldin
      foldin backup films.foldin postgresql://db.example.com/films
    """

    check_model_output(copy, force, model)
    with progress_bars():
        say_replaced(modelfile.backup(model, copy, overwrite=force))
    notice(f"Copied {named(model)} to {named(copy)}.")


def repair(model: ModelArgument) -> None:
    """Rebuild what a damaged model had learned, from its stored events.

    Examples:
      foldin repair films.foldin
    """

    with progress_bars():
        modelfile.repair(model)
    notice(f"Rebuilt {named(model)} from its events.")
