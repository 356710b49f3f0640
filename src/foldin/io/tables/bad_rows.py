"""Bad rows: refused with the likely cause, or skipped and reported."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foldin.errors import InputError
from foldin.io.tables.columns import Column, cells
from foldin.io.tables.options import option
from foldin.io.tables.table import Table
from foldin.numerics.arrays import Mask

Rule = Callable[[Any], object]

SKIPPED = "Skipped "  # starts the note on bad rows, and no other
_EXAMPLES = 3
_FEW = 0.05  # of the rows. More than this are no accidents: the table was misunderstood
BASKETS = f"If each row lists the items of one basket, give {option('baskets')}."


def refusal(rule: Rule, cell: Any) -> str:
    """Why a rule refuses a cell, or "" if it does not."""
    try:
        rule(cell)
    except InputError as error:
        return str(error)
    return ""


class BadRows:
    def __init__(self, table: Table, skip: bool) -> None:
        self._table, self._skip = table, skip
        self._checks: list[tuple[Mask, Callable[[int], str], str]] = []
        if table.faults:
            broken = np.zeros(len(table), bool)
            broken[list(table.faults)] = True
            hint = f"Check the header, the quotes and {option('separator')}."
            hint *= table.untyped and not table.lengthened
            self.add(broken, table.faults.__getitem__, hint)

    def add(self, bad: Mask, cause: Callable[[int], str], hint: str) -> None:
        """`hint` is the likely cause if many rows are bad in this way."""
        if self._checks and self._table.faults:
            bad = bad & ~self._checks[0][0]  # a row that could not be split has no cells to judge
        if np.count_nonzero(bad):
            self._checks.append((bad, cause, hint))

    def add_cells(self, bad: Mask, rule: Rule, column: Column, hint: str) -> None:
        self.add(bad, lambda row: refusal(rule, cells(column[row : row + 1])[0]), hint)

    def settle(self, harmless: Mask | bool = False) -> tuple[Mask, list[str]]:
        """The rows to keep, and a note of those skipped. Refuses bad ones unless skipping."""
        table, bad = self._table, np.zeros(len(self._table), bool)
        if not self._checks:
            return ~(bad | harmless), []
        for mask, _, _ in self._checks:
            bad |= mask & ~np.asarray(harmless)
        bad[list(table.faults)] = True
        rows, kept = np.flatnonzero(bad).tolist(), ~(bad | harmless)
        if not rows:
            return kept, []
        if self._skip and kept.any() and table.width:
            examples = " ".join(map(self._example, rows[:_EXAMPLES]))
            counted = f"{len(rows):,} bad row{'s' * (len(rows) > 1)} of {len(table):,}"
            return kept, [f"{SKIPPED}{counted}. {examples}{' …' * (len(rows) > _EXAMPLES)}"]
        if kept.any() and len(rows) <= max(1, _FEW * len(table)) and not table.ragged:
            advice = f" To leave out bad rows, give {option('skip_bad_rows')}."
            raise InputError(self._example(rows[0]) + advice * bool(table.file))
        mask, _, hint = max(self._checks, key=lambda check: (check[0] & bad).sum())
        share = f"{len(rows):,} of {len(table):,} rows are" if kept.any() else "Every row is"
        hints = [hint] * (not table.ragged) + [BASKETS] * (table.untyped and table.names is None)
        advice = f" {share} bad. {' '.join(hints)}".rstrip() * (len(table) > 1 or self._skip)
        raise InputError(self._example(int((mask & bad).argmax())) + advice)

    def _example(self, row: int) -> str:
        cause = next(cause for mask, cause, _ in self._checks if mask[row])
        return f"{self._table.place(row)}: {cause(row)}"
