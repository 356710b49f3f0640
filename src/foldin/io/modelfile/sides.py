"""The users or the items of a checkpoint: their ids and details as arrays, and back.

Ids and most cells are JSON. Row numbers and columns of floats, which take longest as text, are not.
"""

from collections.abc import Mapping
from itertools import chain

import numpy as np

from foldin.data.dataset import Side
from foldin.data.ids import Id
from foldin.data.saved import checked
from foldin.data.tables import Cell
from foldin.io.modelfile.plain import from_json, stored_cells, stored_ids, to_json, typed
from foldin.numerics.arrays import Array, Arrays

SIDE_ARRAYS = "text", "hidden", "described", "rows", "numbers"


def arrays_of(side: Side) -> Arrays:
    details = side.details
    hidden, described = np.flatnonzero(side.hidden), np.flatnonzero(details.described)
    return side_arrays(side.ids.given, hidden, described, details.columns)


def side_arrays(
    ids: list[Id | None], hidden: Array, described: Array, columns: Mapping[str, dict[int, Cell]]
) -> Arrays:
    floats = {name: each for name, each in columns.items() if _holds_only_floats(each)}
    details = {
        name: len(cells) if name in floats else list(cells.values())
        for name, cells in columns.items()
    }
    return {
        "text": np.frombuffer(to_json({"ids": ids, "details": details}), np.uint8),
        "hidden": hidden.astype(np.int32),
        "described": described.astype(np.int32),
        "rows": np.fromiter(chain.from_iterable(columns.values()), np.int32),
        "numbers": np.fromiter(chain.from_iterable(map(dict.values, floats.values())), float),
    }


def side_from(name: str, arrays: Arrays, used: Array) -> Side:
    """A ValueError unless it is sound, and has an id for each row that events have `used`."""
    content = from_json(arrays["text"].tobytes())
    side = Side(stored_ids(name, content["ids"]))
    given = side.ids.given
    side.grow(len(given))
    hidden, described, rows = (
        checked(arrays, each, np.int32, None, within=(0, len(given)))
        for each in ("hidden", "described", "rows")
    )
    if None in given:
        holes = np.array([*(each is None for each in given), False])  # the last for a blank slot
        if any(holes[each].any() for each in (hidden, described, rows, used)):
            raise ValueError("an event or a detail belongs to no id")
    side.hidden[hidden] = side.details.described[described] = True
    numbers = checked(arrays, "numbers", float, None)
    if not np.isfinite(numbers).all():
        raise ValueError("a detail is not valid")
    for column, stored in content["details"].items():
        if type(stored) is int:
            cells, numbers = numbers[:stored].tolist(), numbers[stored:]
        else:
            cells = stored_cells(typed(stored, list))
        side.details.columns[column] = dict(zip(rows[: len(cells)].tolist(), cells, strict=True))
        rows = rows[len(cells) :]
    if len(rows) or len(numbers):
        raise ValueError("a column of details has the wrong length")
    return side


def _holds_only_floats(cells: dict[int, Cell]) -> bool:
    first = next(iter(cells.values()), None)
    return type(first) is float and set(map(type, cells.values())) == {float}
