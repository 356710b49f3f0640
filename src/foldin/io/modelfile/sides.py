"""The users or the items of a checkpoint: their ids and details as arrays, and back.

Ids and most cells are JSON. Row numbers and columns of floats, which take longest as text, are not.
"""

import numpy as np

from foldin.data.dataset import Side
from foldin.data.detail_columns import CompactColumn, DetailColumns
from foldin.data.ids import Id
from foldin.data.saved import checked
from foldin.io.modelfile.plain import from_json, stored_cells, stored_ids, to_json, typed
from foldin.numerics.arrays import Array, Arrays

SIDE_ARRAYS = "text", "hidden", "described", "rows", "numbers"


def arrays_of(side: Side) -> Arrays:
    details = side.details
    hidden, described = np.flatnonzero(side.hidden), np.flatnonzero(details.described)
    return side_arrays(side.ids.given, hidden, described, details.columns)


def side_arrays(
    ids: list[Id | None], hidden: Array, described: Array, columns: DetailColumns
) -> Arrays:
    compact = columns.compact()
    values = {name: each.values for name, each in compact.items()}
    floats = {name: each for name, each in values.items() if not isinstance(each, list)}
    details = values | {name: len(each) for name, each in floats.items()}
    return {
        "text": np.frombuffer(to_json({"ids": ids, "details": details}), np.uint8),
        "hidden": hidden.astype(np.int32),
        "described": described.astype(np.int32),
        "rows": np.concatenate([np.zeros(0, np.int32), *(each.rows for each in compact.values())]),
        "numbers": np.concatenate([np.zeros(0), *floats.values()]),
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
    columns = {}
    for column, stored in content["details"].items():
        cells = numbers[:stored] if type(stored) is int else stored_cells(typed(stored, list))
        if len(cells) > len(rows):
            raise ValueError("a column of details is too long")
        # Copies, so that what is later erased from one column does not live on under another.
        columns[column] = CompactColumn(rows[: len(cells)].copy(), cells.copy())
        rows, numbers = rows[len(cells) :], numbers[0 if type(cells) is list else len(cells) :]
    if len(rows) or len(numbers):
        raise ValueError("a column of details is too short")
    side.details.columns = DetailColumns({**columns})
    return side
