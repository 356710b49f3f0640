"""Names for the columns of details that come without a header, as MovieLens's do."""

from foldin.data.tables import Cell
from foldin.io.tables.sources.headers import is_number

_MOVIELENS_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
_MOVIELENS_USERS = (("age", "gender", "occupation", "zip"), ("gender", "age", "occupation", "zip"))


def named_by_layout(
    columns: dict[int, list[Cell]], id_at: int, title_at: int | None, side: str
) -> dict[str, list[Cell]]:
    rest = {at: column for at, column in columns.items() if at != id_at}
    if id_at == 0 and title_at in (None, 1):
        known = _movielens_items if side == "item" else _movielens_users
        if named := known(list(rest.values())):
            return named
    if title_at is None and (side == "item" or len(rest) == 1):
        title_at = next((at for at, column in rest.items() if _is_text(column)), None)
    named = {} if title_at is None else {"title": columns[title_at]}
    for at, column in rest.items():
        if at == title_at or all(cell is None for cell in column):
            continue
        labels = any(isinstance(cell, tuple) or "|" in str(cell) for cell in column)
        follows_title = (title_at, at, len(columns)) == (1, 2, 3) and _is_text(column)
        genres = side == "item" and "genres" not in named and (labels or follows_title)
        named["genres" if genres else f"column_{at + 1}"] = column
    return named


def _is_text(column: list[Cell]) -> bool:
    return any(isinstance(cell, str) and not is_number(cell) for cell in column)


def _movielens_items(columns: list[list[Cell]]) -> dict[str, list[Cell]] | None:
    """Title, two dates, an address, and a flag for each genre."""
    genres, flags = _MOVIELENS_GENRES.split(), columns[4:]
    if len(flags) != len(genres) or any(set(flag) - {"0", "1", 0, 1, None} for flag in flags):
        return None
    labels: list[Cell] = [
        tuple(genre for genre, flag in zip(genres, row, strict=True) if flag in ("1", 1)) or None
        for row in zip(*flags, strict=True)
    ]
    return {"title": columns[0], "release_date": columns[1], "genres": labels}


def _movielens_users(columns: list[list[Cell]]) -> dict[str, list[Cell]] | None:
    for layout in _MOVIELENS_USERS:
        if len(columns) == len(layout) and set(columns[layout.index("gender")]) <= {"F", "M"}:
            named = dict(zip(layout, columns, strict=True))
            # An occupation's number is a label, not an amount.
            named["occupation"] = [
                (str(cell),) if is_number(str(cell)) else cell for cell in named["occupation"]
            ]
            return named
    return None
