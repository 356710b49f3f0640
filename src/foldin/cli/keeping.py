"""Commands that look after a model file, and get its data out."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from foldin.cli.files import check_model_output, check_output, loaded
from foldin.cli.options import ForceOption, FormatOption, ModelArgument, OutputOption
from foldin.cli.output import notice, progress_bars, show_frame, show_record
from foldin.cli.typed_ids import knows_user
from foldin.errors import InputError, UnknownIdError, shown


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
    from foldin.io import modelfile

    if check:
        with progress_bars():
            modelfile.check(model)
    record = loaded(model).info()
    if format == "table":
        record["scale"] = record["scale"] and "{:g} to {:g}".format(*record["scale"])
        record["settings"] = {k: "auto" if v is None else v for k, v in record["settings"].items()}
    show_record(record, format)
    if check:
        notice(f"{model} is intact.")


def export(
    model: ModelArgument,
    output: OutputOption = None,
    user: Annotated[
        str | None, Option("--user", metavar="USER", help="Only this user's ratings.")
    ] = None,
    details: Annotated[
        Literal["items", "users"] | None,
        Option("--details", help="Their details, in place of the ratings."),
    ] = None,
    format: Annotated[
        Literal["table", "csv", "tsv", "json", "jsonl", "parquet"] | None,
        Option("--format", metavar="FORMAT", help="csv, tsv, json, jsonl, parquet or table."),
    ] = None,
) -> None:
    """Write out the stored ratings or details, in a form that `fit` reads back.

    Examples:
      foldin export films.foldin -o ratings.csv
      foldin export films.foldin --details items -o movies.parquet
      foldin export films.foldin --user ann --format table
    """
    from foldin.io.tables.export import details_frame

    if details and user is not None:
        raise InputError("--user chooses ratings, so it cannot go with --details.")
    check_output(output, model)
    recommender = loaded(model)
    if details:
        with recommender.reading() as engine:
            table = getattr(engine.data, details).detail_table()
        frame = details_frame(table, details.removesuffix("s"))
    elif user is not None and not knows_user(recommender, user):
        raise UnknownIdError(f"The user {shown(user)} is not known.")
    else:
        frame = recommender.ratings(user)
        if recommender.info()["kind"] == "clicks":
            frame = frame.drop("rating")
    show_frame(frame, format, output)


def backup(
    model: ModelArgument,
    copy: Annotated[Path, Argument(metavar="COPY", help="The file to write.")],
    force: ForceOption = False,
) -> None:
    """Copy a model safely, even while it is being written.

    Examples:
      foldin backup films.foldin films-monday.foldin
    """
    from foldin.io import modelfile

    check_model_output(copy, force, model)
    with progress_bars():
        modelfile.backup(model, copy, overwrite=force)
    notice(f"Copied {model} to {copy}.")


def repair(model: ModelArgument) -> None:
    """Rebuild what a damaged model had learned, from its stored ratings.

    Examples:
      foldin repair films.foldin
    """
    from foldin.io import modelfile

    with progress_bars():
        modelfile.repair(model)
    notice(f"Rebuilt {model} from its ratings.")
