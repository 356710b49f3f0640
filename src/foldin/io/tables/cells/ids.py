"""Columns of ids, under the rules of `foldin.data.ids`."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from foldin import limits
from foldin.data.ids import Id, clean_id, id_key
from foldin.data.tables import IdColumn
from foldin.errors import InputError
from foldin.io.tables.columns import Column, cells, factorize, is_text
from foldin.io.tables.spreadsheets import WHOLE_FLOAT, unguarded

BAD = -1  # the code of a cell that holds no id

# Printable ASCII that no rule would change: trimmed, with no apostrophe and no equals sign.
_TIDY = r"^[!-&(-<>-~]([ -&(-~]*[!-&(-~])?$"
_WHOLE_FLOAT = re.compile(rf"\s*({WHOLE_FLOAT})?\s*")


def id_rule(side: str, untyped: bool) -> Callable[[Any], Id]:
    return partial(_clean_text, side=side) if untyped else partial(clean_id, side=side)


def _clean_text(cell: Any, side: str) -> Id:
    return clean_id(unguarded(cell.strip()) if isinstance(cell, str) else cell, side)


def read_ids(column: Column, side: str, untyped: bool) -> IdColumn:
    """Each cell's id, or the code BAD."""
    rows, distinct = factorize(column)
    found = cells(distinct)
    if untyped and all(
        isinstance(c, str | None) and _WHOLE_FLOAT.fullmatch(c or "") for c in found
    ):
        found = [cell and cell.strip().removesuffix(".0") for cell in found]
    elif _need_no_cleaning(distinct):
        return IdColumn(rows, found)
    codes, ids = recoded(found, id_rule(side, untyped))
    return IdColumn(codes[rows], ids)


def _need_no_cleaning(distinct: Any) -> bool:
    if not is_text(distinct):
        return isinstance(distinct, np.ndarray) and distinct.dtype.kind == "i"
    texts = distinct.fill_null("").str
    return bool((texts.contains(_TIDY) & (texts.len_bytes() <= limits.ID_CHARACTERS)).all())


def recoded(found: list[Any], rule: Callable[[Any], Id]) -> tuple[Any, list[Id]]:
    """A code for each cell, or BAD where the rule refuses it, and what the codes stand for."""
    codes, seen = [], dict[Id, tuple[int, Id]]()
    for cell in found:
        try:
            clean = rule(cell)
            codes.append(seen.setdefault(id_key(clean), (len(seen), clean))[0])
        except InputError:
            codes.append(BAD)
    return np.array(codes, np.int32), [first for _, first in seen.values()]


def typed_ids(column: IdColumn) -> IdColumn:
    """For text: integers if all the ids are plain ones, and otherwise all text."""
    if str not in set(map(type, column.distinct)):
        return column
    if all(type(id_key(each)) is int for each in column.distinct):
        return IdColumn(column.codes, list(map(id_key, column.distinct)))
    return IdColumn(column.codes, list(map(str, column.distinct)))
