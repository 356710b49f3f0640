"""Arguments and options that several commands share, each declared once.

A command takes a whole group of options through one keyword-only parameter: `reading: Reading`.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from foldin import progress
from foldin.cli.output import notice
from foldin.errors import InputError, shown
from foldin.models import DEFAULT_MODEL, MODELS, PAPER_SUFFIX, model_named

if TYPE_CHECKING:
    from foldin.data.tables import DetailTable, EventTable
    from foldin.models.protocol import Model
    from foldin.recommender import Recommender


def in_panel(panel: str) -> Any:
    """Declares options that the help lists under one heading."""

    def option(flag: str, metavar: str | None, help: str) -> Any:
        return Option(flag, metavar=metavar, help=help, rich_help_panel=panel)

    return option


_model, _reading, _details = map(in_panel, ("Model", "Reading files", "Item and user details"))

ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
RatingsArgument = Annotated[
    str,
    Argument(
        metavar="RATINGS", help="A file of ratings, a data set's name, or - for standard input."
    ),
]
UserArgument = Annotated[str, Argument(metavar="USER", help="A user's id.")]
ItemArgument = Annotated[str, Argument(metavar="ITEM", help="An item's id.")]

CountOption = Annotated[int, Option("-n", metavar="N", help="How many to list.")]
ForceOption = Annotated[bool, Option("--force", help="Replace the file if it exists.")]
FormatOption = Annotated[
    Literal["table", "csv", "json"], Option("--format", help="How to print the results.")
]
OutputOption = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write a file: .csv, .tsv, .json, .jsonl or .parquet.",
    ),
]
ModelOption = Annotated[
    str,
    _model(
        "--model",
        "NAME",
        f"One of {', '.join(MODELS)}. A name such as kmr{PAPER_SUFFIX} gives the published method.",
    ),
]
SetOption = Annotated[
    list[str] | None, _model("--set", "KEY=VALUE", "A setting of the model. Repeat it for more.")
]
SeedOption = Annotated[int, _model("--seed", "N", "The same seed gives the same results.")]
ThreadsOption = Annotated[int | None, _model("--threads", "N", "By default, one for each core.")]
ScaleOption = Annotated[
    tuple[float, float] | None,
    _model("--scale", "LOW HIGH", "Declare the rating scale. Ratings off it are refused."),
]


@dataclass(frozen=True)
class ModelChoice:
    """Which model to fit, and how."""

    name: ModelOption = DEFAULT_MODEL
    assignments: SetOption = None
    scale: ScaleOption = None
    seed: SeedOption = 0
    threads: ThreadsOption = None

    def model(self) -> "Model":
        return model_named(self.name, settings_from(self.assignments))

    def recommender(self, auto_refresh: bool = True) -> "Recommender":
        from foldin.recommender import Recommender

        return Recommender(
            self.model(),
            scale=self.scale,
            seed=self.seed,
            threads=self.threads,
            auto_refresh=auto_refresh,
        )


@dataclass(frozen=True)
class Reading:
    """How to read a table. The fields are named as in `ReadOptions`."""

    user: Annotated[str | None, _reading("--user-column", "NAME", "The users' column.")] = None
    item: Annotated[str | None, _reading("--item-column", "NAME", "The items' column.")] = None
    rating: Annotated[str | None, _reading("--rating-column", "NAME", "The ratings' column.")] = (
        None
    )
    timestamp: Annotated[str | None, _reading("--time-column", "NAME", "The times' column.")] = None
    clicks: Annotated[
        bool, _reading("--clicks", None, "Read clicks or purchases, and ignore any ratings.")
    ] = False
    separator: Annotated[
        str | None, _reading("--separator", "TEXT", "What is between cells, such as ; or tab.")
    ] = None
    encoding: Annotated[
        str | None, _reading("--encoding", "NAME", "Such as latin-1, for text that is not UTF-8.")
    ] = None
    header: Annotated[
        bool | None, _reading("--header/--no-header", None, "Whether a row names the columns.")
    ] = None
    sheet: Annotated[str | None, _reading("--sheet", "NAME", "A workbook's sheet.")] = None
    date_format: Annotated[str | None, _reading("--date-format", "FORMAT", "Such as %d/%m/%Y.")] = (
        None
    )
    wide: Annotated[
        bool, _reading("--wide", None, "The table has a row per user and a column per item.")
    ] = False
    unrated: Annotated[
        str | None, _reading("--unrated", "VALUE", 'What means "not rated", such as 0.')
    ] = None
    skip_bad_rows: Annotated[
        bool, _reading("--skip-bad-rows", None, "Take the good rows, and report the others.")
    ] = False

    def ratings(self, source: str, scale: tuple[float, float] | None = None) -> "EventTable":
        """Read ratings, and say on standard error what the reader chose or skipped."""
        from foldin.io.tables import ReadOptions, rating_table

        progress.report("Reading")
        table = rating_table(source, ReadOptions(**asdict(self), scale=scale))
        notice(*table.notes)
        return table


@dataclass(frozen=True)
class DetailFiles:
    items: Annotated[
        str | None, _details("--items", "FILE", "Items' titles, genres and other details.")
    ] = None
    users: Annotated[str | None, _details("--users", "FILE", "Users' details.")] = None
    id: Annotated[str | None, _details("--id-column", "NAME", "The column of ids.")] = None
    title: Annotated[str | None, _details("--title-column", "NAME", "The column of titles.")] = None

    def tables(
        self, reading: Reading, ratings: str | None = None
    ) -> "tuple[DetailTable | None, DetailTable | None]":
        """(items, users). Where `ratings` names a data set, its own items are the default."""
        from foldin.io.tables import ReadOptions, default_items, detail_table

        # Beside ratings, the options about one file's layout are meant for those.
        layout = reading if ratings is None else Reading()
        options = ReadOptions(
            id=self.id,
            title=self.title,
            encoding=reading.encoding,
            skip_bad_rows=reading.skip_bad_rows,
            separator=layout.separator,
            header=layout.header,
            sheet=layout.sheet,
        )

        def read(source: str, side: Literal["item", "user"]) -> "DetailTable":
            progress.report(f"Reading {side}s")
            table = detail_table(source, side, options)
            notice(*(f"{source}: {note}" for note in table.notes))
            return table

        items = default_items(ratings) if self.items is None else read(self.items, "item")
        return items, None if self.users is None else read(self.users, "user")


def assignment(text: str, flag: str, example: str, last: bool = False) -> tuple[str, str]:
    """KEY=VALUE, split at the first equals sign, or at the last."""
    key, equals, value = text.rpartition("=") if last else text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{flag} takes a pair such as {example}, not {shown(text)}.")
    return key.strip(), value.strip()


def settings_from(assignments: list[str] | None) -> dict[str, Any]:
    pairs = (assignment(each, "--set", "rank=32") for each in assignments or ())
    return {key.replace("-", "_"): _setting_value(value) for key, value in pairs}


def _setting_value(text: str) -> object:
    words = {"true": True, "false": False, "none": None, "null": None}
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return words.get(text.lower(), text)
