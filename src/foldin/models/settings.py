"""Validated settings. Each field says once what it allows, and where tuning may look."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, cast

import numpy as np

from foldin.errors import InputError, shown


@dataclass(frozen=True)
class Span:
    """Numbers from `low` to `high`, whole ones if both ends are."""

    low: float
    high: float
    log: bool = False  # for a search: sample evenly in the logarithm

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


Domain = Span | tuple[str, ...] | tuple[bool, ...]


def setting[Value](default: Value, allowed: Domain, search: Domain | None = None) -> Value:
    """A field. A default of None means that the data decides, and stays allowed."""
    return field(default=default, metadata={"allowed": allowed, "search": search})


@dataclass(frozen=True, kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if value is not None or each.default is not None:
                clean = _checked(each.name, value, each.metadata["allowed"])
                object.__setattr__(self, each.name, clean)

    def settings(self) -> dict[str, Any]:
        """As JSON can hold them."""
        return asdict(self)

    @classmethod
    def search_space(cls) -> dict[str, Domain]:
        return {f.name: f.metadata["search"] for f in fields(cls) if f.metadata["search"]}


def _checked(name: str, value: object, allowed: Domain) -> object:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(allowed, Span):
        if type(value) is type(allowed[0]) and value in allowed:
            return value
        expected = " or ".join(map(repr, allowed))
    else:
        kinds = (int,) if allowed.whole else (int, float)
        if type(value) in kinds and allowed.low <= cast(float, value) <= allowed.high:
            return value if allowed.whole else float(cast(float, value))
        expected = (
            f"a {'whole ' if allowed.whole else ''}number from {allowed.low:g} to {allowed.high:g}"
        )
    raise InputError(f"The setting {name} must be {expected}, not {shown(value)}.")
