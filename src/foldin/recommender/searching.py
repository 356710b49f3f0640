"""Finding items and users by what people type."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from foldin.data.dataset import Dataset, Side
from foldin.data.ids import Id
from foldin.data.search import TitleSearch
from foldin.data.tables import Cell
from foldin.errors import InputError, UnknownIdError, shown
from foldin.numerics.arrays import I32
from foldin.recommender.arguments import list_length
from foldin.recommender.base import Part

_Which = Literal["user", "item"]
_Where = Mapping[str, object] | None


class Entry(NamedTuple):
    """An item or a user, as the catalogue lists it."""

    id: Id
    title: str | None
    details: dict[str, Cell]
    ratings: int
    pairs: int  # the users who have had this item, or the items that this user has had
    hidden: bool


class Searching(Part):
    def find_items(
        self, text: str = "", n: int = 10, offset: int = 0, *, where: _Where = None
    ) -> list[Entry]:
        """Items by title or id: whole titles first, then whole words, their starts, and typos.

        Case, accents, punctuation and spacing are ignored, and the commonest of equals come first.
        The first search builds an index, without holding other calls back.
        """
        return self._find("item", text, n, offset, where)

    def find_users(
        self, text: str = "", n: int = 10, offset: int = 0, *, where: _Where = None
    ) -> list[Entry]:
        """As `find_items`."""
        return self._find("user", text, n, offset, where)

    def item_entry(self, item: Id) -> Entry:
        return self._entry("item", item)

    def user_entry(self, user: Id) -> Entry:
        return self._entry("user", user)

    def _find(self, which: _Which, text: str, n: int, offset: int, where: _Where) -> list[Entry]:
        if not isinstance(text, str):
            raise InputError(f"A search takes text, not {shown(text)}.")
        n, offset = list_length(n), list_length(offset, "offset")
        with self._writer.reading() as engine:
            side, _, pairs = _side(engine.data, which)
            listed = (pairs > 0) | side.details.described
            if where:
                listed &= side.filters.matching(where)
            search = TitleSearch(side, pairs, listed)
        # By id from here: meanwhile a refresh may have moved a row, or an erasure emptied it.
        ids = [side.ids.given[row] for row in search.rows(text, n, offset)]
        return self._entries(which, [each for each in ids if each is not None])

    def _entry(self, which: _Which, wanted: Id) -> Entry:
        if not (entries := self._entries(which, [wanted])):
            raise UnknownIdError(f"The {which} {shown(wanted)} is not known.")
        return entries[0]

    def _entries(self, which: _Which, ids: Iterable[Id]) -> list[Entry]:
        with self._writer.reading() as engine:
            side, ratings, pairs = _side(engine.data, which)
            details, hidden = side.details, side.hidden
            return [
                Entry(
                    side.named([row])[0],
                    details.titles.get(row),
                    details.of(row),
                    int(ratings[row]),
                    int(pairs[row]),
                    bool(hidden[row]),
                )
                for row in side.ids.find_many(ids).tolist()
                if pairs[row] or details.described[row] or hidden[row]
            ]


def _side(data: Dataset, which: _Which) -> tuple[Side, I32, I32]:
    """With each row's counts of ratings and of pairs."""
    log = data.store.arrays
    side, index = (data.users, log.by_user) if which == "user" else (data.items, log.by_item)
    return side, index.count, index.total
