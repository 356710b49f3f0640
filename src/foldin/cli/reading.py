"""The options that say how to read a table, and `foldin inspect`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from typer import Argument

from foldin import progress
from foldin.cli.options import ScaleOption, in_panel
from foldin.cli.output import notice, printable
from foldin.errors import InputError
lazy from foldin.cli.summary import coverage, details_summary, events_summary
lazy from foldin.data.tables import DetailTable, EventTable
lazy from foldin.io.tables import ReadOptions, default_items, detail_table, rating_table
lazy from foldin.recommender import Recommender

_reading, _details = map(in_panel, ("Reading files", "Item and user details"))

Text = str | None
Say = Callable[..., None]
FilesArgument = Annotated[
    list[str] | None,
    Argument(
        metavar="FILE...",
        help="Ratings or events: files, a folder, a data set's name, or - for standard input.",
    ),
]


@dataclass(frozen=True)
class Reading:
    """How to read a table. The fields are named as in `ReadOptions`."""

    user: Annotated[Text, _reading("--user-column", "NAME", "The users' column.")] = None
    item: Annotated[Text, _reading("--item-column", "NAME", "The items' column.")] = None
    rating: Annotated[Text, _reading("--rating-column", "NAME", "The ratings' column.")] = None
    timestamp: Annotated[Text, _reading("--time-column", "NAME", "The times' column.")] = None
    event: Annotated[Text, _reading("--event-column", "NAME", "The kinds of event.")] = None
    amount: Annotated[Text, _reading("--amount-column", "NAME", "Quantities or counts.")] = None
    ignore: Annotated[
        list[str] | None, _reading("--ignore-column", "NAME", "Leave it out. Repeat for more.")
    ] = None
    as_user: Annotated[Text, _reading("--as-user", "USER", "All rows are this user's.")] = None
    clicks: Annotated[
        bool, _reading("--clicks", None, "Each row is a click: ignore ratings, kinds and amounts.")
    ] = False
    separator: Annotated[Text, _reading("--separator", "TEXT", "Such as ; or tab.")] = None
    encoding: Annotated[Text, _reading("--encoding", "NAME", "If not UTF-8: cp1252, say.")] = None
    header: Annotated[
        bool | None, _reading("--header/--no-header", None, "Whether a row names the columns.")
    ] = None
    sheet: Annotated[Text, _reading("--sheet", "NAME", "A workbook's sheet.")] = None
    date_format: Annotated[Text, _reading("--date-format", "FORMAT", "Such as %d/%m/%Y.")] = None
    wide: Annotated[bool, _reading("--wide", None, "A row per user, a column per item.")] = False
    items_in_rows: Annotated[
        bool, _reading("--items-in-rows", None, "A row per item, a column per user.")
    ] = False
    baskets: Annotated[bool, _reading("--baskets", None, "Each row lists a basket.")] = False
    unrated: Annotated[Text, _reading("--unrated", "VALUE", 'What means "not rated".')] = None
    skip_bad_rows: Annotated[
        bool, _reading("--skip-bad-rows", None, "Take the good rows, and report the others.")
    ] = False

    def ratings(
        self,
        source: str | Sequence[str],
        scale: tuple[float, float] | None = None,
        model: Recommender | None = None,
        say: Say = notice,
    ) -> EventTable:
        """Read ratings or events, for `model` if there is one, and say what was understood."""

        known = model.scale if model else None
        catalogue = model if model and self.as_user and model.info()["items"] else None
        if model and known and not scale and self.skip_bad_rows and not self.as_user:
            scale = model.accepted_range()
        progress.report("Reading")
        options = ReadOptions(**asdict(self), scale=scale)
        table = rating_table(_one(source), options, known, catalogue)
        say(*events_summary(table, model.weight if model else None))
        return table


@dataclass(frozen=True)
class DetailFiles:
    items: Annotated[Text, _details("--items", "FILE", "Titles, genres and other details.")] = None
    users: Annotated[Text, _details("--users", "FILE", "Users' details.")] = None
    id: Annotated[Text, _details("--id-column", "NAME", "The column of ids.")] = None
    title: Annotated[Text, _details("--title-column", "NAME", "The column of titles.")] = None

    def tables(
        self, reading: Reading, ratings: str | Sequence[str] | None = None, say: Say = notice
    ) -> tuple[DetailTable | None, DetailTable | None]:
        """(items, users). Where `ratings` names a data set, its own items are the default."""

        # Beside ratings, the options about one file's layout are meant for those.
        layout = () if ratings else ("separator", "header", "sheet", "ignore")
        shared = ("encoding", "skip_bad_rows", "date_format", *layout)
        options = ReadOptions(
            id=self.id, title=self.title, **{n: getattr(reading, n) for n in shared}
        )

        def read(source: str, side: Literal["item", "user"]) -> DetailTable:
            progress.report(f"Reading {side}s")
            table = detail_table(source, side, options)
            say(*(f"{source}: {line}" for line in details_summary(table, side)))
            return table

        items = (
            default_items(_one(ratings or "")) if self.items is None else read(self.items, "item")
        )
        return items, None if self.users is None else read(self.users, "user")


def inspect(
    files: FilesArgument = None,
    scale: ScaleOption = None,
    *,
    details: DetailFiles,
    reading: Reading,
) -> None:
    """Show how files would be understood, without fitting.

    Examples:
      foldin inspect orders.csv
      foldin inspect ratings.csv --items movies.csv
      foldin inspect --items movies.csv
    """

    def say(*lines: str) -> None:
        sys.stdout.writelines(f"{printable(line)}\n" for line in lines)

    if not (files or details.items or details.users):
        raise InputError("Say what to inspect: a file of ratings or events, --items or --users.")
    table = reading.ratings(files, scale, say=say) if files else None
    described = details.tables(reading, files, say)
    if table is not None:
        say(*coverage(table, *described))


def _one(sources: str | Sequence[str]) -> str | Sequence[str]:
    """Only a source that stands alone can name a data set."""
    return sources[0] if len(sources) == 1 else sources
