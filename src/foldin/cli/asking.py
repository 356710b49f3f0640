"""Commands that ask a model something. None of them changes it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from foldin.cli.files import check_output, loaded
from foldin.cli.options import (
    CountOption,
    FormatOption,
    ItemArgument,
    ModelArgument,
    OutputOption,
    UserArgument,
    assignment,
    in_panel,
)
from foldin.cli.output import (
    counted,
    frame_of,
    notice,
    progress_bars,
    show_frame,
    show_record,
    show_rows,
)
from foldin.cli.typed_ids import item_id, knows_item, knows_user, listed_items, user_id
from foldin.errors import InputError, shown

if TYPE_CHECKING:
    from foldin.recommender import Recommender

_filter = in_panel("Filters")
_USUAL_LEVEL = 0.9
_LIST_COLUMNS = ("rank", "item", "score", "rating", "source", "title")


@dataclass(frozen=True)
class Filters:
    among: Annotated[
        list[str] | None, _filter("--among", "ITEMS", "Only these items, such as 1,50,318.")
    ] = None
    exclude: Annotated[list[str] | None, _filter("--exclude", "ITEMS", "Not these items.")] = None
    where: Annotated[
        list[str] | None,
        _filter(
            "--where",
            "DETAIL=VALUE",
            "Only items with this detail. Repeat a detail to allow any of its values.",
        ),
    ] = None

    def keywords(self, recommender: "Recommender") -> dict[str, Any]:
        """As the library's calls take them."""
        keywords: dict[str, Any] = {}
        for name, texts in (("among", self.among), ("exclude", self.exclude)):
            if texts:
                keywords[name] = listed_items(recommender, texts)
                _mention_unknown(recommender, keywords[name], f"--{name}")
        for text in self.where or ():
            detail, value = assignment(text, "--where", "genres=Comedy")
            keywords.setdefault("where", {}).setdefault(detail.casefold(), []).append(value)
        return keywords


def recommend(
    model: ModelArgument,
    user: Annotated[str | None, Argument(metavar="USER", help="A user's id.")] = None,
    n: CountOption = 10,
    everyone: Annotated[bool, Option("--all", help="A list for every user.")] = False,
    rated: Annotated[
        list[str] | None,
        Option(
            "--rated",
            metavar="ITEM=RATING",
            help="For a visitor, who is not stored. Repeat it for more. For clicks, just ITEM.",
        ),
    ] = None,
    include_rated: Annotated[
        bool, _filter("--include-rated", None, "Also list what the user has rated.")
    ] = False,
    format: FormatOption = "table",
    output: OutputOption = None,
    *,
    filters: Filters,
) -> None:
    """List the best items for a user, for a visitor, or for everyone.

    Examples:
      foldin recommend films.foldin ann -n 5
      foldin recommend films.foldin ann --where genres=Comedy --exclude 1,50
      foldin recommend films.foldin --rated 318=5 --rated 50=2
      foldin recommend films.foldin --all -o lists.csv
    """
    if (user is not None) + everyone + bool(rated) != 1:
        raise InputError("Say whom the list is for, in one way: a user, --rated or --all.")
    check_output(output, model)
    recommender = loaded(model)
    keywords = filters.keywords(recommender)
    keywords["include_rated"] = include_rated
    if everyone:
        with progress_bars():
            lists = recommender.recommend_many(n=n, **keywords)
        show_frame(lists, format, output)
        return
    if user is None:
        found = recommender.recommend_for(_visitor(recommender, rated or []), n, **keywords)
    else:
        found = recommender.recommend(user, n, **keywords)
        if found and found[0].source == "popular":
            notice(f"User {shown(user)} has no ratings, so these are popular items.")
    if n and not found:
        notice("No item is left to recommend.")
    rows = [{"rank": rank, **each._asdict()} for rank, each in enumerate(found, 1)]
    if output is None:
        show_rows(rows, format, _LIST_COLUMNS)
    else:
        show_frame(frame_of(rows, _LIST_COLUMNS), format, output)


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
    who, what = user_id(recommender, user), item_id(recommender, item)
    rating = recommender.predict(who, what)
    record, line = {"user": who, "item": what, "rating": rating}, f"{rating:.3f}"
    if interval or level is not None:
        level = _USUAL_LEVEL if level is None else level
        low, high = recommender.predict_interval(who, what, level)
        record |= {"low": low, "high": high, "level": level}
        line += f" ({100 * level:g}% interval: {low:.3f} to {high:.3f})"
    for side, name, knows in (("User", who, knows_user), ("Item", what, knows_item)):
        if not knows(recommender, name):
            notice(f"{side} {shown(name)} is not known, so this is a general estimate.")
    if format == "table":
        print(line)
    else:
        show_record(record, format)


def explain(
    model: ModelArgument,
    user: UserArgument,
    item: ItemArgument,
    n: CountOption = 5,
    format: FormatOption = "table",
) -> None:
    """List the user's own ratings that did most for an item's place.

    Examples:
      foldin explain films.foldin ann 858
    """
    reasons = loaded(model).explain(user, item, n)
    if n and not reasons:
        notice(f"No rating by user {shown(user)} speaks for item {shown(item)}.")
    columns = ("item", "rating", "contribution", "title")
    show_rows([each._asdict() for each in reasons], format, columns)


def similar(
    model: ModelArgument,
    subject: Annotated[
        str, Argument(metavar="ITEM", help="An item's id or, with --user, a user's.")
    ],
    of_user: Annotated[bool, Option("--user", "--users", help="Compare users.")] = False,
    n: CountOption = 10,
    format: FormatOption = "table",
    *,
    filters: Filters,
) -> None:
    """List the items most like an item, or the users most like a user.

    Examples:
      foldin similar films.foldin 318 --where genres=Crime
      foldin similar films.foldin --user ann
    """
    if of_user and filters != Filters():
        raise InputError("--among, --exclude and --where filter items, not users.")
    recommender = loaded(model)
    if of_user:
        side, found = "user", recommender.similar_users(subject, n)
    else:
        side, found = "item", recommender.similar_items(subject, n, **filters.keywords(recommender))
    if n and not found:
        notice(f"No {side} is known to be like {shown(subject)}.")
    rows = [{"rank": rank, side: each.id, **each._asdict()} for rank, each in enumerate(found, 1)]
    show_rows(rows, format, ("rank", side, "score", "title"))


def _visitor(recommender: "Recommender", rated: list[str]) -> Any:
    ratings: Any
    if recommender.info()["kind"] == "clicks":
        ratings = listed_items(recommender, rated)
    else:
        ratings = dict(assignment(text, "--rated", "318=5", last=True) for text in rated)
    _mention_unknown(recommender, list(ratings), "--rated")
    return ratings


def _mention_unknown(recommender: "Recommender", items: list[str], flag: str) -> None:
    if unknown := [each for each in items if not knows_item(recommender, each)]:
        some = ", ".join(map(shown, unknown[:3])) + (", …" if len(unknown) > 3 else "")
        notice(f"Ignored {counted(len(unknown), 'unknown item')} in {flag}: {some}.")
