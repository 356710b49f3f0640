"""Commands about one user and one item."""

from typing import Annotated

from typer import Option

from foldin.cli.files import loaded
from foldin.cli.lists import RecentOption
from foldin.cli.options import CountOption, FormatOption, ItemArgument, ModelArgument, UserArgument
from foldin.cli.output import notice, show_record, show_rows
from foldin.cli.rules import listed_items
from foldin.errors import shown

_USUAL_LEVEL = 0.9


def predict(
    model: ModelArgument,
    user: UserArgument,
    item: ItemArgument,
    interval: Annotated[
        bool, Option("--interval", help="Add the range that is likely to hold the real rating.")
    ] = False,
    level: Annotated[
        float | None,
        Option("--level", metavar="P", help=f"How likely: {_USUAL_LEVEL} unless given."),
    ] = None,
    format: FormatOption = "table",
) -> None:
    """Predict the rating that a user would give an item.

    Examples:
      foldin predict films.foldin ann 318
      foldin predict films.foldin ann 318 --interval --level 0.8
    """
    recommender = loaded(model)
    who, what = recommender.parse_user(user), recommender.parse_item(item)
    rating = recommender.predict(who, what)
    record, line = {"user": who, "item": what, "rating": rating}, f"{rating:.3f}"
    if interval or level is not None:
        level = _USUAL_LEVEL if level is None else level
        low, high = recommender.predict_interval(who, what, level)
        record |= {"low": low, "high": high, "level": level}
        line += f" ({100 * level:g}% interval: {low:.3f} to {high:.3f})"
    for side, name in (("user", who), ("item", what)):
        if not recommender.knows(**{side: name}):
            notice(f"{side.title()} {shown(name)} is not known, so this is a general estimate.")
    if format == "table":
        print(line)
    else:
        show_record(record, format)


def explain(
    model: ModelArgument,
    user: UserArgument,
    item: ItemArgument,
    n: CountOption = 5,
    recent: RecentOption = None,
    format: FormatOption = "table",
) -> None:
    """List the user's own ratings and events that did most for an item's place.

    Examples:
      foldin explain films.foldin ann 858
    """
    recommender = loaded(model)
    cart = listed_items(recommender, recent or [], "--cart")
    reasons = recommender.explain(user, item, n, recent=cart)
    if n and not reasons:
        notice(
            f"Nothing that user {shown(user)} did speaks for item {shown(item)}. "
            "If it is in her list, popularity or a trend put it there."
        )
    columns = ("item", "event", "rating", "contribution", "title")
    show_rows([each._asdict() for each in reasons], format, columns)
