"""Ids as they are typed: always text, whatever kind the model knows them as."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from foldin.data.ids import Id
    from foldin.recommender import Recommender


def user_id(recommender: "Recommender", text: str) -> "Id":
    with recommender.reading() as engine:
        return engine.data.users.ids.from_text(text)


def item_id(recommender: "Recommender", text: str) -> "Id":
    with recommender.reading() as engine:
        return engine.data.items.ids.from_text(text)


def knows_user(recommender: "Recommender", user: object) -> bool:
    with recommender.reading() as engine:
        return engine.data.knows_user(engine.data.users.ids.find(user))


def knows_item(recommender: "Recommender", item: object) -> bool:
    with recommender.reading() as engine:
        return engine.data.knows_item(engine.data.items.ids.find(item))


def listed_items(recommender: "Recommender", texts: list[str]) -> list[str]:
    with recommender.reading() as engine:
        return engine.data.items.ids.listed(texts)
