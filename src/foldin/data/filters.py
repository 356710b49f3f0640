"""The rows whose details meet some conditions. Indexes are built on first use, and follow edits."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from foldin.data import conditions
from foldin.data.conditions import Label, parse_boost, parse_max_per, parse_where
from foldin.data.details import Details
from foldin.data.tables import Cell
from foldin.errors import InputError, shown
from foldin.numerics.arrays import F64, I64, Mask, grown

__all__ = ["Filters", "cell_labels", "parse_boost", "parse_max_per", "parse_where"]


_REMEMBERED = 64  # results; a mask of a million items is a megabyte
_TRUTHS: tuple[list[Label], ...] = ["true", "yes", "y", "t", 1], ["false", "no", "n", "f", 0]
_TRUTH_OF = {each: truth for truth in _TRUTHS for each in truth}


def cell_labels(cell: Cell) -> tuple[Label, ...]:
    return () if cell is None else conditions.labels(cell)


class _LabelIndex:
    def __init__(self) -> None:
        self.rows: dict[Label, set[int]] = defaultdict(set)
        self._labels: dict[int, tuple[Label, ...]] = {}

    def follow(self, rows: Iterable[int], cells: Mapping[int, Cell], size: int) -> None:
        known: dict[Cell, tuple[Label, ...]] = {}
        for row in rows:
            for label in self._labels.get(row, ()):
                self.rows[label].discard(row)
            if (cell := cells.get(row)) not in known:
                known[cell] = cell_labels(cell)
            self._labels[row] = known[cell]
            for label in known[cell]:
                self.rows[label].add(row)


class _QuantityIndex:
    def __init__(self) -> None:
        self.values: F64 = np.zeros(0)  # NaN where there is none
        self.dates: set[int] = set()
        self.strays: dict[int, Cell] = {}

    def follow(self, rows: Iterable[int], cells: Mapping[int, Cell], size: int) -> None:
        self.values = values = grown(self.values, size, np.nan)
        for row in rows:
            cell = cells.get(row)
            self.dates.discard(row)
            self.strays.pop(row, None)
            if type(cell) is float:
                values[row] = cell
            elif found := conditions.quantity(cell[0] if _is_one_label(cell) else cell):  # type: ignore[index]
                values[row] = found.start
                if found.is_date:
                    self.dates.add(row)
            else:
                values[row] = np.nan
                if cell is not None:
                    self.strays[row] = cell


class Filters:
    """Masks are shared between calls: copy one to change it."""

    def __init__(self, details: Details, side: str) -> None:
        self._details, self._side = details, side
        self.clear()

    def clear(self) -> None:
        self._indexes: dict[tuple[type, str], tuple[Any, int]] = {}  # with the changes followed
        self._results: dict[Hashable, Any] = {}
        self._version = -1, -1

    def __reduce__(self) -> tuple[Any, ...]:
        return Filters, (self._details, self._side)

    def matching(self, where: Mapping[str, object]) -> Mask:
        """Rows that meet every condition. A list of values means any of them; case is ignored."""
        if not isinstance(where, Mapping):
            raise InputError(
                f'`where` is a mapping such as {{"genres": "Comedy"}}, not {shown(where)}.'
            )
        wanted = tuple((self.column(name), conditions.labels(each)) for name, each in where.items())

        def work_out() -> Mask:
            met = np.ones(len(self._details.described), np.bool_)
            for name, values in wanted:
                met &= self._meeting(name, values)
            return met

        return self.remembered(wanted, work_out)

    def rows_labelled(self, name: str, label: Label) -> I64:
        def work_out() -> I64:
            rows = self._index(_LabelIndex, name).rows.get(label, ())
            return np.fromiter(rows, np.int64, len(rows))

        return self.remembered(("rows", name, label), work_out)

    def column(self, wanted: object) -> str:
        """A column's own name."""
        name = self._details.spelled(str(wanted))
        if name not in self._details.columns:
            side = f"{self._side}s"
            known = ", ".join(map(shown, self._details.columns))
            known = known or f"none; give {'an' if side == 'items' else 'a'} {side} table first"
            raise InputError(
                f"{side.title()} have no detail named {shown(wanted)}. They have: {known}."
            )
        return name

    def remembered[Result](self, key: Hashable, work_out: Callable[[], Result]) -> Result:
        """The result for `key`, worked out again only once the details have changed."""
        version = len(self._details.changed), len(self._details.described)
        if version != self._version or len(self._results) >= _REMEMBERED:
            self._version, self._results = version, {}
        results = self._results
        if key not in results:
            results[key] = work_out()
        return results[key]  # type: ignore[no-any-return]

    def _meeting(self, name: str, values: tuple[Label, ...]) -> Mask:
        meets = np.zeros_like(self._details.described)
        plain: list[Label] = []
        for value in values:
            if self._compares(name, value):
                meets |= self._within(name, str(value))
            else:
                plain.append(value)
        if plain:
            index = self._index(_LabelIndex, name).rows
            barred = [each for each in plain if str(each)[:2] == "!=" and not index.get(each)]
            plain = [each for each in plain if each not in barred] if barred else plain
            found = [row for each in self._spellings(name, plain) for row in index.get(each, ())]
            meets[found] = True
            if plain and not found:
                meets |= self._equal(name, plain)
            if barred:
                others = ~self._meeting(name, conditions.labels([str(x)[2:] for x in barred]))
                meets = others if len(barred) == len(values) else meets & others
        return meets

    def _compares(self, name: str, value: Label) -> bool:
        """A label such as "<18" or "Wait..." stays a label where the column is one of text."""
        if not conditions.is_comparison(value):
            return False
        if not self._index(_QuantityIndex, name).strays:
            return True
        if self._index(_LabelIndex, name).rows.get(value):
            return False
        return str(value)[0] in "<>" or any(map(conditions.quantity, str(value).split("..", 1)))

    def _spellings(self, name: str, values: list[Label]) -> list[Label]:
        """In a column of true and false, each way to write one stands for all of them."""
        rows = self._index(_LabelIndex, name).rows
        other = next((each for each in rows if rows[each] and each not in _TRUTH_OF), None)
        if other is None or rows.get("true") or rows.get("false"):
            if other is None and values and not _TRUTH_OF.keys() & values and rows.get("true"):
                raise InputError(f"{shown(name)} is true or false, never {shown(values[0])}.")
            return [each for value in values for each in _TRUTH_OF.get(value, [value])]
        if values and {"true", "false"}.issuperset(values):
            raise InputError(f"{shown(name)} is not true or false: it holds {shown(other)}.")
        return values

    def _equal(self, name: str, values: list[Label]) -> Mask:
        """For values that are no label: in a column of numbers or dates, they must be those too."""
        meets, cells = np.zeros_like(self._details.described), self._details.columns[name]
        first = next(iter(cells.values()), None)
        if not conditions.quantity(first) or self._index(_QuantityIndex, name).strays:
            return meets
        texts = [each.removeprefix("=") for each in values if isinstance(each, str)]
        usable = list(filter(conditions.quantity, texts))
        if not usable and len(texts) == len(values):
            raise InputError(
                f"{shown(name)} holds values such as {shown(first)}, so {shown(values[0])} can "
                f"match none. {conditions.HOW_TO_COMPARE}"
            )
        for text in usable:
            meets |= self._within(name, f"{text}..{text}")
        return meets

    def _within(self, name: str, test: str) -> Mask:
        index, (low, high, is_date) = self._index(_QuantityIndex, name), conditions.interval(test)
        cells = self._details.columns[name]
        other = len(cells) - len(index.dates) if is_date else len(index.dates)
        if index.strays or other:
            odd = min(index.strays or (cells.keys() - index.dates if is_date else index.dates))
            raise InputError(
                f"{shown(name)} cannot be compared with {shown(test)}: "
                f"it holds {shown(cells[odd])}, which is no {'date' if is_date else 'number'}."
            )
        return (index.values >= low) & (index.values < high)

    def _index[Kept: (_LabelIndex, _QuantityIndex)](self, kind: type[Kept], name: str) -> Kept:
        # Taken out while it is changed, so that a failure leaves none that is half up to date.
        details, cells = self._details, self._details.columns[name]
        index, followed = self._indexes.pop((kind, name), None) or (kind(), -1)
        rows = cells if followed < 0 else details.changed[followed:]
        index.follow(rows, cells, len(details.described))
        self._indexes[kind, name] = index, len(details.changed)
        return index


def _is_one_label(cell: Cell) -> bool:
    return isinstance(cell, tuple) and len(cell) == 1
