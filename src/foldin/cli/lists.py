"""Commands that list items or users. None of them changes the model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from foldin.cli.files import check_output, loaded
from foldin.cli.options import (
    CountOption,
    FormatOption,
    ItemArgument,
    ModelArgument,
    OutputOption,
    assignment,
)
from foldin.cli.output import Row, frame_of, notice, progress_bars, show_frame, show_rows
from foldin.cli.rules import RuleOptions, listed_items, mention_unknown, rule
from foldin.errors import InputError, shown
lazy from foldin.recommender import Recommender, Similar

_LIST_COLUMNS = ("rank", "item", "score", "rating", "source", "title")
_NO_REASON = "(popular or trending)"

IncludeRatedOption = Annotated[
    bool, rule("--include-rated", None, "Also where the user has had the item.")
]
RecentOption = Annotated[
    list[str] | None,
    Option("--recent", "--cart", metavar="ITEMS", help="Count these as her latest. Not stored."),
]


def recommend(
    model: ModelArgument,
    user: Annotated[str | None, Argument(metavar="USER", help="A user's id.")] = None,
    n: CountOption = 10,
    everyone: Annotated[bool, Option("--all", help="A list for every user.")] = False,
    again: Annotated[bool, Option("--again", help="Her own items, to take again.")] = False,
    recent: RecentOption = None,
    rated: Annotated[
        list[str] | None,
        Option("--rated", metavar="ITEM=RATING", help="For a visitor. Repeat it for more."),
    ] = None,
    reasons: Annotated[
        int, Option("--reasons", metavar="N", min=0, help="Name up to N of her items for each.")
    ] = 0,
    titles: Annotated[bool, Option("--titles", help="With --all: add the titles.")] = False,
    include_rated: IncludeRatedOption = False,
    format: FormatOption = "table",
    output: OutputOption = None,
    *,
    rules: RuleOptions,
) -> None:
    """List the best items for a user, for a visitor, or for everyone.

    Examples:
      foldin recommend films.foldin ann -n 5 --reasons 2
      foldin recommend films.foldin --rated 318=5 --rated 50=2
      foldin recommend shop.foldin ann --cart A55,B12 --where 'price<20' --max-per brand=2
      foldin recommend shop.foldin ann --again
      foldin recommend shop.foldin --all --titles --reasons 2 -o lists.csv
    """
    visitor = bool(rated or (recent and user is None))
    if (user is not None) + everyone + visitor != 1:
        raise InputError("Say whom the list is for, in one way: a user, --rated, --cart or --all.")
    if (again and user is None) or (reasons and (again or visitor)):
        raise InputError("--again needs a user. --reasons needs a user or --all, without --again.")
    check_output(output, model)
    recommender = loaded(model)
    keywords = rules.keywords(recommender)
    if not again:
        keywords["include_rated"] = include_rated
    cart = listed_items(recommender, recent or [], "--cart")
    if everyone:
        with progress_bars():
            lists = recommender.recommend_many(n=n, titles=titles, reasons=reasons, **keywords)
        if reasons:
            notice("Where there are no reasons, popularity or a trend put the item there.")
        show_frame(lists, format, output)
        return
    if user is None:
        events = _visitor(recommender, rated or []) | dict.fromkeys(cart)
        found = recommender.recommend_for(events, n, **keywords)
    elif again:
        found = recommender.recommend_again(user, n, recent=cart, **keywords)
    else:
        found = recommender.recommend(user, n, recent=cart, **keywords)
        if found and found[0].source == "popular":
            notice(f"User {shown(user)} has no ratings or events, so these are popular items.")
    rows, columns = [each._asdict() for each in found], list(_LIST_COLUMNS)
    if reasons and user is not None:
        columns.append("reasons")
        unexplained = [_NO_REASON] if format == "table" and output is None else []
        for row in rows:
            because = recommender.explain(user, row["item"], reasons, recent=cart)
            row["reasons"] = [each.title or str(each.item) for each in because] or unexplained
    empty = "No item is left to recommend." if n else ""
    _show_list(rows, columns, rules.offset, empty, format, output)


def trending(
    model: ModelArgument,
    n: CountOption = 10,
    format: FormatOption = "table",
    output: OutputOption = None,
    *,
    rules: RuleOptions,
) -> None:
    """List what is being taken now, for nobody in particular.

    Examples:
      foldin trending shop.foldin --where category=Tea --max-per brand=1
    """
    check_output(output, model)
    recommender = loaded(model)
    rows = [each._asdict() for each in recommender.trending(n, **rules.keywords(recommender))]
    empty = "No item is left to list." if n else ""
    _show_list(rows, ("rank", "item", "score", "title"), rules.offset, empty, format, output)


def similar(
    model: ModelArgument,
    subject: Annotated[
        str | None, Argument(metavar="ITEM", help="An item's id or, with --user, a user's.")
    ] = None,
    of_user: Annotated[bool, Option("--user", "--users", help="Compare users.")] = False,
    everything: Annotated[bool, Option("--all", help="A list for every item.")] = False,
    n: CountOption = 10,
    format: FormatOption = "table",
    output: OutputOption = None,
    *,
    rules: RuleOptions,
) -> None:
    """List the items most like an item, or the users most like a user.

    Examples:
      foldin similar films.foldin 318 --where genres=Crime
      foldin similar films.foldin --user ann
      foldin similar films.foldin --all -o similar.parquet
    """
    if everything == (subject is not None) or (everything and of_user):
        raise InputError("Say what to compare, in one way: an item, --user and a user, or --all.")
    if of_user and rules != RuleOptions(offset=rules.offset):
        raise InputError("Rules such as --among and --where are about items, not users.")
    check_output(output, model)
    recommender = loaded(model)
    keywords = rules.keywords(recommender)
    if subject is None:
        with progress_bars():
            lists = recommender.similar_items_many(n=n, **keywords)
        show_frame(lists, format, output)
        return
    side = "user" if of_user else "item"
    found = (recommender.similar_users if of_user else recommender.similar_items)(
        subject, n, **keywords
    )
    empty = f"No {side} is known to be like {shown(subject)}." if n else ""
    _show_neighbours(found, side, rules.offset, empty, format, output)


def audience(
    model: ModelArgument,
    item: ItemArgument,
    n: CountOption = 10,
    offset: Annotated[int, rule("--offset", "N", "Skips so many, for the next page.")] = 0,
    include_rated: IncludeRatedOption = False,
    format: FormatOption = "table",
    output: OutputOption = None,
) -> None:
    """List the users who have not had an item, and are most likely to take it.

    Examples:
      foldin audience shop.foldin A55 -n 200 -o mailing.csv
    """
    check_output(output, model)
    found = loaded(model).audience(item, n, offset=offset, include_rated=include_rated)
    _show_neighbours(found, "user", offset, "No user is left to list." if n else "", format, output)


def _visitor(recommender: Recommender, rated: list[str]) -> dict[str, Any]:
    """Her ratings by item; in a model without ratings, just her items."""
    if not recommender.has_ratings:
        return dict.fromkeys(listed_items(recommender, rated, "--rated"))
    ratings = dict(assignment(text, "--rated", "318=5", last=True) for text in rated)
    mention_unknown(recommender, list(ratings), "--rated")
    return ratings


def _show_neighbours(
    found: list[Similar], side: str, offset: int, empty: str, format: str, output: Path | None
) -> None:
    rows = [{side: each.id, **each._asdict()} for each in found]
    _show_list(rows, ("rank", side, "score", "title"), offset, empty, format, output)


def _show_list(
    rows: Sequence[Row],
    columns: Sequence[str],
    offset: int,
    empty: str,
    format: str,
    output: Path | None,
) -> None:
    """`empty` is what to say if there are no rows."""
    if empty and not rows:
        notice(empty)
    ranked = [{"rank": rank, **row} for rank, row in enumerate(rows, offset + 1)]
    if output is None:
        show_rows(ranked, format, columns)
    else:
        show_frame(frame_of(ranked, columns), format, output)
