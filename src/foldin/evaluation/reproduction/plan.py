"""How much of each experiment to run."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    folds: int  # of the five
    stride: int  # every so many of a figure's base sizes, sample sizes and ranks
    iterations: tuple[int, ...]

    def thinned(self, values: Sequence[int], tabled: int) -> list[int]:
        """Some of `values`, always with the one that a table reports."""
        return sorted({*values[:: self.stride], tabled})


FULL = Plan(folds=5, stride=1, iterations=tuple(range(5, 100, 10)))
QUICK = Plan(folds=1, stride=4, iterations=(5, 15, 45))
