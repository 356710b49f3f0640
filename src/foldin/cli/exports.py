"""Commands that get a model's data out."""

from typing import Annotated, Literal

from typer import Option
lazy import numpy as np
lazy import polars as pl

from foldin.cli.files import check_output, loaded
from foldin.cli.options import ModelArgument, OutputOption
from foldin.cli.output import counted, notice, show_frame
from foldin.errors import InputError, UnknownIdError, shown
lazy from foldin.data.values import latest_time
lazy from foldin.io.tables.export import details_frame, id_series
lazy from foldin.recommender import Recommender

FileFormatOption = Annotated[
    Literal["table", "csv", "tsv", "json", "jsonl", "parquet"] | None,
    Option("--format", metavar="FORMAT", help="csv, tsv, json, jsonl, parquet or table."),
]


def export(
    model: ModelArgument,
    output: OutputOption = None,
    events: Annotated[bool, Option("--events", help="The whole log, ratings included.")] = False,
    user: Annotated[str | None, Option("--user", metavar="USER", help="Only this user's.")] = None,
    details: Annotated[
        Literal["items", "users"] | None,
        Option("--details", help="Their details, in place of the ratings."),
    ] = None,
    format: FileFormatOption = None,
) -> None:
    """Write out the stored ratings, events or details, in a form that `fit` reads back.

    Examples:
      foldin export films.foldin -o ratings.csv
      foldin export shop.foldin --events -o events.parquet
      foldin export films.foldin --details items -o movies.csv
      foldin export films.foldin --user ann --format table
    """

    if details and (events or user is not None):
        raise InputError("--user and --events choose rows of the log, so not with --details.")
    check_output(output, model)
    recommender = loaded(model, learned=False)
    if user is not None and not recommender.knows(user=user):
        raise UnknownIdError(f"The user {shown(user)} is not known.")
    if details:
        table = recommender.item_table() if details == "items" else recommender.user_table()
        frame = details_frame(table, details.removesuffix("s"))
    else:
        frame = recommender.events(user) if events else _ratings(recommender, user)
    show_frame(frame, format, output)


def _ratings(recommender: Recommender, user: str | None) -> pl.DataFrame:
    """The ratings or, in a model without any, each pair that was clicked."""

    frame, time = recommender.ratings(user), pl.col("timestamp")
    frame = frame.drop_nulls("rating") if recommender.has_ratings else frame.drop("rating")
    held = recommender.info()["events"] if user is None else len(recommender.history(user))
    if held > frame.height:
        kept = "clicks, once for each pair," if frame.width < 4 and frame.height else "ratings,"
        notice(
            f"Plain export writes only {kept} and leaves out "
            f"{counted(held - frame.height, 'event')}. Give --events for the whole log."
        )
    return frame.with_columns(pl.when(time <= latest_time()).then(time))  # or it would be refused


def vectors(
    model: ModelArgument,
    users: Annotated[bool, Option("--users", help="The users', in place of the items'.")] = False,
    output: OutputOption = None,
    format: FileFormatOption = None,
) -> None:
    """Write out a vector for each item or user, for a vector database or a plot.

    Examples:
      foldin vectors films.foldin -o items.parquet
      foldin vectors films.foldin --users -o users.jsonl
    """

    check_output(output, model)
    recommender = loaded(model)
    ids, matrix = recommender.user_vectors() if users else recommender.item_vectors()
    integers = all(type(each) is int for each in ids)
    named = id_series("user" if users else "item", ids, np.arange(len(ids)), integers)
    columns = [pl.Series(f"v{at + 1}", column) for at, column in enumerate(matrix.T)]
    show_frame(pl.DataFrame([named, *columns]), format, output)
