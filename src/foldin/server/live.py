"""How good the model is on what arrives: each event is judged just before it is learned."""

import math
import time
from collections.abc import Sequence

import numpy as np

from foldin.numerics.arrays import Array

ERROR_WINDOW = 100
HIT_WINDOW = 500  # a hit is 0 or 1, so its mean needs more to be steady
_HISTORY = 200  # points of a chart
_KEPT = HIT_WINDOW + _HISTORY

SERIES = np.dtype([("count", "i8"), ("sum", "f8"), ("squares", "f8"), ("ring", "f8", (_KEPT, 2))])


class LiveSeries:
    """Numbers that every worker adds to its own record of `SERIES`, and that any can sum up."""

    def __init__(self, records: Array, worker: int, window: int) -> None:
        self._records, self._own, self._window = records, records[worker], window

    def add(self, values: Sequence[float]) -> None:
        if values:
            own, latest = self._own, values[-_KEPT:]
            count = int(own["count"]) + len(values)
            places = np.arange(count - len(latest), count) % _KEPT
            own["ring"][places, 0], own["ring"][places, 1] = time.time(), latest
            own["sum"] += sum(values)
            own["squares"] += math.hypot(*values) ** 2
            own["count"] = count

    @property
    def count(self) -> int:
        return int(self._records["count"].sum())

    @property
    def mean(self) -> float | None:
        return float(self._records["sum"].sum()) / self.count if self.count else None

    @property
    def root_mean_square(self) -> float | None:
        return math.sqrt(self._records["squares"].sum() / self.count) if self.count else None

    def history(self) -> list[float]:
        """The mean over the window, as it stood after each of the latest numbers."""
        rings = zip(self._records["ring"], self._records["count"].tolist(), strict=True)
        kept = [ring[np.arange(max(0, count - _KEPT), count) % _KEPT] for ring, count in rings]
        times, values = np.concatenate(kept).T
        values = values[np.argsort(times, kind="stable")]
        ends = range(1, len(values) + 1)[-_HISTORY:]
        return [float(values[max(0, end - self._window) : end].mean()) for end in ends]
