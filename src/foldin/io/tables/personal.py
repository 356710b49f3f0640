"""One person's export from a site such as Letterboxd, on a model's scale and with its items."""

from collections import Counter
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np

from foldin.data.ids import Id, clean_id, id_key
from foldin.data.tables import Cell, DetailTable, IdColumn
from foldin.errors import shown
from foldin.io.tables import names
from foldin.io.tables.columns import cells, is_blank
from foldin.io.tables.table import Table
from foldin.io.tables.titles import TitledItems, parsed_title
from foldin.numerics.arrays import F64, Mask

# A column that gives the site away, and the site's top rating: IMDb, Letterboxd and Goodreads.
_TOPS = {"const": 10, "letterboxduri": 5, "bookshelves": 5}
_EXAMPLES = 3


class Catalogue(Protocol):
    """What is asked of a `Recommender`."""

    def item_table(self) -> DetailTable: ...
    def knows(self, *, item: Id) -> bool: ...


class Work(NamedTuple):
    item: Id
    title: str | None  # with its year, since films share names
    by_name: bool  # the export has no ids, so `item` is a name


def on_scale(
    table: Table, ratings: F64, scale: tuple[float, float] | None, notes: list[str]
) -> F64:
    """Marks out of 10 for a model of 5 stars, or the other way round."""
    top = next(filter(None, (_TOPS.get(names.plain(name)) for name in table.header)), None)
    if not top or not scale or scale[1] not in (5, 10) or scale[0] > 1:
        return ratings
    if top != scale[1]:
        notes.append(f"Ratings out of {top} became ratings out of {scale[1]:g}, as in the model.")
    return np.maximum(ratings * scale[1] / top, scale[0])


def works(
    table: Table, at: int, kept: Mask, items: IdColumn, details: DetailTable | None
) -> list[Work]:
    """What each kept row is about. `at` is the column of items."""
    by_name = names.fits(table.header[at], "title")
    titles = items.distinct if by_name else details and details.columns.get("title")
    header, years = list(map(names.plain, table.header)), [""] * len(table)
    if "year" in header:
        given = cells(table.column(header.index("year")))
        years = ["" if is_blank(year) else f" ({str(year)[:4]})" for year in given]
    return [
        Work(
            items.distinct[code],
            f"{titles[code]}{year}" if titles and titles[code] else None,
            by_name,
        )
        for code, year in zip(items.codes.tolist(), compress(years, kept), strict=True)
    ]


def matched(
    rows: list[Work], catalogue: Catalogue | None, chosen: bool, notes: list[str]
) -> tuple[IdColumn, DetailTable | None]:
    """Each row's item under the catalogue's id, and the titles of those that it lacks.

    `chosen` says that the user named the column of items, and so vouches for the ids in it.
    """
    known = TitledItems(catalogue.item_table() if catalogue else DetailTable([], {}))
    ids = {work: work.item for work in rows}
    namesakes, new = Counter(work.item for work in ids), dict[Id, Cell]()

    def taken(item: Id) -> bool:
        return catalogue is not None and catalogue.knows(item=item)

    for work in ids:
        item, title, by_name = work
        same, key = known.find(parsed_title(title)) if title else [], id_key(item)
        # Two sites' numbers may be equal by chance, and so may a number and the film "300".
        number, titled = type(key) is int, key in known.titled
        doubtful = (number or titled) if by_name else (number and titled and not chosen)
        if taken(item) and (not title or not doubtful or key in map(id_key, same)):
            continue
        if len(same) == 1:
            ids[work] = same[0]
        else:
            if title and (taken(item) or (by_name and namesakes[item] > 1)):
                item = f"title:{title}" if taken(title) else title
            ids[work] = clean_id(item, "item")
            new[ids[work]] = title
    if catalogue is not None:
        some = ", ".join(shown(title or item) for item, title in list(new.items())[:_EXAMPLES])
        notes.append(
            f"{len(ids) - len(new):,} of its {len(ids):,} items match the model's, by id or title."
            + f" The others, such as {some}, have no match or several." * bool(new)
        )
    details = DetailTable(list(new), {"title": list(new.values())}) if any(new.values()) else None
    return IdColumn.of(map(ids.__getitem__, rows)), details
