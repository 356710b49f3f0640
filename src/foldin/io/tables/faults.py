"""Bad rows: refused, or skipped and reported."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from foldin.errors import InputError
from foldin.io.tables.options import option
from foldin.io.tables.table import Table

SKIPPED = "Skipped "  # starts the note on bad rows, and no other
_EXAMPLES = 3


def refusal(rule: Callable[[Any], object], cell: Any) -> str:
    """Why a rule refuses a cell, or "" if it does not."""
    try:
        rule(cell)
    except InputError as error:
        return str(error)
    return ""


class BadRows:
    def __init__(self, table: Table, skip: bool) -> None:
        self.count = 0
        self._table = table
        self._skip = skip
        self._examples: list[str] = []

    def add(self, line: int, cause: Callable[[], str]) -> None:
        self.count += 1
        if len(self._examples) < _EXAMPLES:
            self._examples.append(f"{self._table.place(line)}: {cause()}")
        if not self._skip:
            advice = f" To leave out bad rows, give {option('skip_bad_rows=True')}."
            raise InputError(self._examples[0] + advice * bool(self._table.file))

    def add_all(self, causes: dict[int, str], lines: Any) -> None:
        for row, cause in sorted(causes.items()):
            self.add(int(lines[row]), partial(str, cause))

    def notes(self, rows_left: int) -> Iterable[str]:
        if self.count and not rows_left:
            raise InputError(f"Every row is bad. {self._examples[0]}")
        if self.count:
            more = " …" * (self.count > _EXAMPLES)
            rows = f"{self.count:,} bad row{'s' * (self.count > 1)}"
            yield f"{SKIPPED}{rows}. {' '.join(self._examples)}{more}"
