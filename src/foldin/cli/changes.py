"""Commands that make one change to a model. It is stored when the command returns."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from foldin.cli.files import changing, named
from foldin.cli.options import ItemArgument, ModelArgument, NewScaleOption, UserArgument
from foldin.cli.output import counted, notice
from foldin.errors import InputError, UnknownIdError, shown
lazy from foldin.data.ids import Id
lazy from foldin.data.kinds import RATING, default_weight, kind_key
lazy from foldin.data.values import clean_rating
lazy from foldin.recommender import Recommender

TimeOption = Annotated[
    str | None, Option("--time", metavar="TIME", help="When: ISO 8601, or epoch seconds.")
]


def rate(
    model: ModelArgument,
    user: UserArgument,
    item: ItemArgument,
    rating: Annotated[
        str | None, Argument(metavar="RATING", help="Leave it out in a model of clicks.")
    ] = None,
    timestamp: TimeOption = None,
    scale: NewScaleOption = None,
) -> None:
    """Learn one rating.

    Examples:
      foldin rate films.foldin ann 318 5
      foldin rate jokes.foldin ann 12 -7.5 --time 2024-05-01
    """

    value = None if rating is None else clean_rating(rating)
    if scale and value is None:
        raise InputError("--scale goes with a rating.")
    with changing(model) as recommender:
        who, what, (actor, target) = _pair(recommender, user, item)
        if scale is None:
            recommender.rate(who, what, value, timestamp)
        else:
            row = {"user": who, "item": what, "rating": value, "timestamp": timestamp}
            recommender.update([row], scale=scale)
        kept = recommender.rating(who, what)
    if value is not None and kept not in (value, None):
        notice(f"Nothing changed: user {shown(who)} gave that item {kept:g} at a later time.")
    else:
        notice(
            f"Learned that {actor} {'chose' if value is None else f'gave {value:g} to'} {target}."
        )


def record(
    model: ModelArgument,
    user: UserArgument,
    item: ItemArgument,
    event: Annotated[str, Argument(metavar="EVENT", help="Such as view or purchase.")] = "click",
    amount: Annotated[
        float | None,
        Option("--amount", metavar="N", help="How many, if not 1. A negative one is a return."),
    ] = None,
    timestamp: TimeOption = None,
) -> None:
    """Learn one event. With no time it is stamped now, so each such command adds one.

    Examples:
      foldin record shop.foldin ann A55 view
      foldin record shop.foldin ann A55 purchase --amount 2 --time 2024-05-01T10:30
    """

    with changing(model) as recommender:
        who, what, (actor, target) = _pair(recommender, user, item)
        usual = {RATING, *map(kind_key, recommender.kinds)}
        given = {} if amount is None else {"amount": amount}
        recommender.record(who, what, event, **given, timestamp=timestamp)
        if (
            kind_key(event) not in usual
            and not default_weight(event)
            and recommender.weight(event) == 1
        ):
            notice(f"The kind {shown(event)} is not known, so it counts 1. See foldin weigh.")
    times = "" if amount in (None, 1) else f" × {amount:g}"
    notice(f"Recorded {shown(event)}{times} for {actor} and {target}.")


def forget(
    model: ModelArgument,
    users: Annotated[
        list[str] | None, Option("--user", metavar="USER", help="A user. Repeat it for more.")
    ] = None,
    user_list: Annotated[
        Path | None, Option("--user-list", metavar="FILE", help="Users' ids, one on each line.")
    ] = None,
    item: Annotated[str | None, Option("--item", metavar="ITEM", help="An item.")] = None,
    before: Annotated[
        str | None, Option("--before", metavar="TIME", help="Events before this time.")
    ] = None,
    event: Annotated[
        str | None, Option("--event", metavar="KIND", help="Only events of this kind.")
    ] = None,
) -> None:
    """Erase users, an item or old events. With several conditions, only what meets them all.

    Examples:
      foldin forget films.foldin --user ann --user bo
      foldin forget films.foldin --user ann --item 318
      foldin forget shop.foldin --before 2023-01-01
    """
    if user_list is not None:
        users = [*(users or ()), *_lines(user_list)]
    elif not users:
        users = None
    given: dict[str, Any] = {"users": users, "item": item, "before": before, "event": event}
    given = {name: value for name, value in given.items() if value is not None}
    if not given.keys() - {"event"}:
        raise InputError("Say what to forget: --user, --user-list, --item or --before.")
    with changing(model) as recommender:
        erased = ""
        if given.keys() == {"users"}:
            known = sum(recommender.knows(user=each) for each in set(users or ()))
            erased = counted(known, "user") * bool(known)
        elif given.keys() == {"item"} and recommender.knows(item=item):
            erased = f"the item {shown(item)}"
        noun = "event" if recommender.kinds else "rating"
        removed = recommender.forget(**given)
    if not (erased or removed or before):  # a job that drops old events may well find none
        raise UnknownIdError(
            f"{named(model)} has no such user, item or event, so there is nothing to forget."
        )
    notice(f"Forgot {f'{erased}, with ' * bool(erased)}{counted(removed, noun)}.")


def merge(
    model: ModelArgument,
    visitor: Annotated[str, Argument(metavar="VISITOR", help="The guest's id, which goes.")],
    user: Annotated[str, Argument(metavar="USER", help="The account that takes her events.")],
) -> None:
    """Give a guest's events to the account that she has logged in to.

    Examples:
      foldin merge shop.foldin guest:1042 ann
    """
    with changing(model) as recommender:
        known, into = recommender.knows(user=visitor), recommender.parse_user(user)
        moved = recommender.merge_users(visitor, into=into)
    if known:
        notice(f"Merged {shown(visitor)} into {shown(into)}, with {counted(moved, 'event')}.")
    else:
        notice(f"Nothing changed: {shown(visitor)} is not known, or has been merged already.")


def hide(
    model: ModelArgument,
    item: ItemArgument,
    undo: Annotated[bool, Option("--undo", help="Let the item back into lists.")] = False,
) -> None:
    """Keep an item out of every list. Its events stay.

    Examples:
      foldin hide films.foldin 318
      foldin hide films.foldin 318 --undo
    """
    with changing(model) as recommender:
        what = recommender.parse_item(item)
        (recommender.unhide if undo else recommender.hide)(what)
    notice(f"Item {shown(what)} is {'no longer ' if undo else ''}hidden.")


def _pair(recommender: Recommender, user: str, item: str) -> tuple[Id, Id, tuple[str, str]]:
    """The two ids, and what to call them. "new" gives a mistyped id away."""
    who, what = recommender.parse_user(user), recommender.parse_item(item)
    actor = f"{'new ' * (not recommender.knows(user=who))}user {shown(who)}"
    return who, what, (actor, f"{'new ' * (not recommender.knows(item=what))}item {shown(what)}")


def _lines(path: Path) -> list[str]:
    try:
        return list(filter(str.strip, path.expanduser().read_text("utf-8-sig").split("\n")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8.") from None
