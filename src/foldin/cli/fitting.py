"""Commands that fit a model, or add whole tables to one."""

import time
from typing import Annotated, Any

from typer import Argument, Option

from foldin import progress
from foldin.cli.files import changing, check_model_output, loaded, named, say_replaced
from foldin.cli.options import (
    ForceOption,
    FormatOption,
    ModelArgument,
    ModelChoice,
    NewScaleOption,
    WeightOption,
    weights_from,
)
from foldin.cli.output import counted, notice, progress_bars, show_rows
from foldin.cli.reading import DetailFiles, FilesArgument, Reading
from foldin.errors import InputError
lazy from foldin.cli.summary import coverage
lazy from foldin.data.tables import EventTable


def fit(
    files: FilesArgument,
    output: Annotated[
        str, Option("--output", "-o", metavar="MODEL", help="A file to write, or a database's URL.")
    ],
    force: ForceOption = False,
    weights: WeightOption = None,
    auto_refresh: Annotated[
        bool, Option(help="Refit by itself whenever enough has changed.")
    ] = True,
    *,
    choice: ModelChoice,
    details: DetailFiles,
    reading: Reading,
) -> None:
    """Learn a model from ratings, or from events such as views and purchases.

    Examples:
      foldin fit ratings.csv --items movies.csv --scale 1 5 -o films.foldin
      foldin fit orders-2023.csv orders-2024.csv -o shop.foldin
      foldin fit events.csv --weight wishlist=2 -o shop.foldin
      foldin fit ml-100k --model kmr --set basis=user -o kmr.foldin
    """

    check_model_output(output, force, *files or (), details.items, details.users)
    started = time.perf_counter()
    with progress_bars():
        recommender = choice.recommender(auto_refresh, weights_from(weights))
        items, users = details.tables(reading, files)

        def read() -> EventTable:
            table = reading.ratings(files or (), choice.scale, recommender)
            notice(*coverage(table, items, users))
            return table

        recommender.fit(read(), items, users)  # with no name here, its memory is free for the fit
        progress.report("Saving")
        say_replaced(recommender.save(output, overwrite=force))
    notice(
        f"Fitted {recommender.model.name} to {_holdings(recommender.info())} "
        f"in {time.perf_counter() - started:.1f} s, and saved {named(output)}."
    )


def update(
    model: ModelArgument,
    files: FilesArgument = None,
    scale: NewScaleOption = None,
    *,
    details: DetailFiles,
    reading: Reading,
) -> None:
    """Add ratings, events or details from files: all of them, or none.

    Examples:
      foldin update shop.foldin today.csv
      foldin update films.foldin --items new-movies.csv
      foldin update films.foldin my-ratings.csv --as-user ann
    """

    if not files and all(each is None for each in (details.items, details.users, scale)):
        raise InputError(
            "Say what to add: a file of ratings or events, --items, --users or --scale."
        )
    with changing(model) as recommender:
        table = reading.ratings(files, scale, recommender) if files else None
        items, users = details.tables(reading, files)
        if table is not None:
            notice(*coverage(table, items, users))
        brought = table.items.distinct if table is not None else items.ids if items else []
        if new := sum(not recommender.knows(item=each) for each in brought):
            notice(f"Items that are new to the model: {new:,} of {len(brought):,}.")
        info = recommender.update(table, items, users, scale=scale).info()
    read = "" if table is None else f"Learned {counted(len(table), 'row')}. "
    notice(f"{read}{named(model)} holds {_holdings(info)}.")


def refresh(model: ModelArgument) -> None:
    """Fit again from the stored events.

    Examples:
      foldin refresh films.foldin
    """
    with changing(model) as recommender:
        info = recommender.refresh().info()
    notice(f"Refitted {named(model)} to {_holdings(info)}.")


def weigh(
    model: ModelArgument,
    weights: Annotated[
        list[str] | None, Argument(metavar="KIND=N...", help="New weights. They cause a refit.")
    ] = None,
    format: FormatOption = "table",
) -> None:
    """Show or choose how much each kind of event says about taste.

    Examples:
      foldin weigh shop.foldin
      foldin weigh shop.foldin wishlist=2 skip=-1
    """
    if chosen := weights_from(weights):
        with changing(model) as recommender:
            recommender.weigh(chosen)
    else:
        recommender = loaded(model, learned=False)
    kinds = {name: {"weight": recommender.weight(name), "count": 0} for name in chosen}
    rows = [{"event": name, **kind} for name, kind in (kinds | recommender.info()["kinds"]).items()]
    if not rows:
        notice(f"{named(model)} holds no events but ratings, which have no weight.")
    show_rows(rows, format, ("event", "weight", "count"), decimals=1)


def _holdings(info: dict[str, Any]) -> str:
    noun = info["kind"].removesuffix("s") if info["events"] == info["ratings"] else "event"
    users, items = counted(info["users"], "user"), counted(info["items"], "item")
    return f"{counted(info['events'], noun)}, {users} and {items}"
