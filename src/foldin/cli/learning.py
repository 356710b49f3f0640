"""Commands that make a model or change one."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from foldin import progress
from foldin.cli.files import changing, check_model_output
from foldin.cli.options import (
    DetailFiles,
    ForceOption,
    ItemArgument,
    ModelArgument,
    ModelChoice,
    RatingsArgument,
    Reading,
    UserArgument,
)
from foldin.cli.output import counted, notice, progress_bars
from foldin.cli.typed_ids import item_id, knows_item, knows_user, user_id
from foldin.errors import InputError, UnknownIdError, shown

NewScaleOption = Annotated[
    tuple[float, float] | None,
    Option("--scale", metavar="LOW HIGH", help="Declare or widen the scale, with this change."),
]


def fit(
    ratings: RatingsArgument,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    force: ForceOption = False,
    auto_refresh: Annotated[
        bool, Option(help="Refit by itself whenever enough has changed.")
    ] = True,
    *,
    choice: ModelChoice,
    details: DetailFiles,
    reading: Reading,
) -> None:
    """Learn a model from a table of ratings, clicks or purchases.

    Examples:
      foldin fit ratings.csv -o films.foldin
      foldin fit ratings.csv --items movies.csv --scale 1 5 -o films.foldin
      foldin fit ml-100k --model kmr --set basis=user -o kmr.foldin
    """
    check_model_output(output, force, ratings, details.items, details.users)
    started = time.perf_counter()
    with progress_bars():
        recommender = choice.recommender(auto_refresh)
        items, users = details.tables(reading, ratings)
        # Passed on without a name, so that the table's memory is free for the fit.
        recommender.fit(reading.ratings(ratings, choice.scale), items, users)
        progress.report("Saving")
        recommender.save(output, overwrite=force)
    notice(
        f"Fitted {recommender.model.name} to {_holdings(recommender.info())} "
        f"in {time.perf_counter() - started:.1f} s, and saved {output}."
    )


def update(
    model: ModelArgument,
    ratings: Annotated[
        str | None, Argument(metavar="RATINGS", help="A file of ratings, or - for standard input.")
    ] = None,
    scale: NewScaleOption = None,
    *,
    details: DetailFiles,
    reading: Reading,
) -> None:
    """Add ratings or details from files: all of them, or none.

    Examples:
      foldin update films.foldin today.csv
      foldin update films.foldin --items new-movies.csv
      foldin update films.foldin --scale 0 10
    """
    if all(each is None for each in (ratings, details.items, details.users, scale)):
        raise InputError("Say what to add: a file of ratings, --items, --users or --scale.")
    with changing(model) as recommender:
        with recommender.reading() as engine:
            accepted = scale or engine.data.scale.accepted(len(engine.data.store))
        table = None if ratings is None else reading.ratings(ratings, accepted)
        items, users = details.tables(reading, ratings)
        info = recommender.update(table, items, users, scale=scale).info()
    read = "" if table is None else f"Learned {counted(len(table), 'row')}. "
    notice(f"{read}{model} holds {_holdings(info)}.")


def rate(
    model: ModelArgument,
    user: UserArgument,
    item: ItemArgument,
    rating: Annotated[
        str | None, Argument(metavar="RATING", help="Leave it out for a click or a purchase.")
    ] = None,
    timestamp: Annotated[
        str | None, Option("--time", metavar="TIME", help="When: ISO 8601, or epoch seconds.")
    ] = None,
    scale: NewScaleOption = None,
) -> None:
    """Learn one rating. It is on disk when the command returns.

    Examples:
      foldin rate films.foldin ann 318 5
      foldin rate jokes.foldin ann 12 -7.5 --time 2024-05-01
      foldin rate shop.foldin ann teapot
    """
    from foldin.data.values import clean_rating

    value = None if rating is None else clean_rating(rating)
    with changing(model) as recommender:
        who, what = user_id(recommender, user), item_id(recommender, item)
        new_user = "" if knows_user(recommender, who) else "new "
        new_item = "" if knows_item(recommender, what) else "new "
        if scale is None:
            recommender.rate(who, what, value, timestamp)
        else:
            row = {"user": who, "item": what, "rating": value, "timestamp": timestamp}
            recommender.update([row], scale=scale)
        with recommender.reading() as engine:
            data = engine.data
            slot = data.store.find(data.users.ids.find(who), data.items.ids.find(what))
            kept = data.store.arrays.value[slot]
    if value is not None and kept != value:
        notice(f"Nothing changed: user {shown(who)} gave that item {kept:g} at a later time.")
        return
    did = "chose" if value is None else f"gave {value:g} to"
    notice(f"Learned that {new_user}user {shown(who)} {did} {new_item}item {shown(what)}.")


def forget(
    model: ModelArgument,
    user: Annotated[str | None, Option("--user", metavar="USER", help="A user's id.")] = None,
    item: Annotated[str | None, Option("--item", metavar="ITEM", help="An item's id.")] = None,
) -> None:
    """Erase a user, an item or, given both, one rating.

    Examples:
      foldin forget films.foldin --user ann
      foldin forget films.foldin --user ann --item 318
    """
    given = {side: text for side, text in (("user", user), ("item", item)) if text is not None}
    if not given:
        raise InputError("Say what to forget: --user, --item, or both for one rating.")
    with changing(model) as recommender:
        known = (item is None and knows_user(recommender, user)) or (
            user is None and knows_item(recommender, item)
        )
        removed = recommender.forget(**given)
    named = " for ".join(f"{side} {shown(text)}" for side, text in given.items())
    what = f"rating by {named}" if len(given) == 2 else named
    if not known and not removed:
        raise UnknownIdError(f"{model} has no {what}, so there is nothing to forget.")
    notice(f"Forgot the {what}" + (f", with {counted(removed, 'rating')}." if known else "."))


def hide(
    model: ModelArgument,
    item: ItemArgument,
    undo: Annotated[bool, Option("--undo", help="Let the item back into lists.")] = False,
) -> None:
    """Keep an item out of every list. Its ratings stay.

    Examples:
      foldin hide films.foldin 318
      foldin hide films.foldin 318 --undo
    """
    with changing(model) as recommender:
        what = item_id(recommender, item)
        (recommender.unhide if undo else recommender.hide)(what)
    notice(f"Item {shown(what)} is {'no longer ' if undo else ''}hidden.")


def refresh(model: ModelArgument) -> None:
    """Fit again from the stored ratings.

    Examples:
      foldin refresh films.foldin
    """
    with changing(model) as recommender:
        info = recommender.refresh().info()
    notice(f"Refitted {model} to {_holdings(info)}.")


def _holdings(info: dict[str, Any]) -> str:
    ratings = counted(info["ratings"], info["kind"].removesuffix("s"))
    return f"{ratings}, {counted(info['users'], 'user')} and {counted(info['items'], 'item')}"
