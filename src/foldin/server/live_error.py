"""The error of the predictions that were made just before their ratings were learned."""

import math
import threading
from collections import deque

import numpy as np

from foldin.server.responses import AccuracyJson

WINDOW = 100
_HISTORY = 200


class LiveError:
    """Since the service started, and over the last `WINDOW` ratings."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count, self._absolute, self._squared = 0, 0.0, 0.0
        self._latest: deque[float] = deque(maxlen=WINDOW + _HISTORY)

    def add(self, errors: list[float]) -> None:
        with self._lock:
            self._count += len(errors)
            self._absolute += sum(map(abs, errors))
            self._squared += math.hypot(*errors) ** 2
            self._latest.extend(errors)

    def summary(self) -> AccuracyJson:
        with self._lock:
            count, absolute, squared = self._count, self._absolute, self._squared
            sizes = np.abs(self._latest)
        history = [
            float(sizes[max(0, end - WINDOW) : end].mean())
            for end in range(1, len(sizes) + 1)[-_HISTORY:]
        ]
        return {
            "predictions": count,
            "mae": absolute / count if count else None,
            "rmse": math.sqrt(squared / count) if count else None,
            "recent_mae": history[-1] if count else None,
            "history": history,
        }
