"""The order of a log: by time, where an event with no time comes after all that was there."""

import numpy as np

from foldin.numerics.arrays import F64, I64, U32

_SAMPLE = 10_000
_LARGEST_TIE = 0.4  # as a share of the log; one fitted table and as many events again is past it
_FEWEST_MOMENTS = 3


def log_order(times: F64, turns: U32) -> I64:
    """Rows from the earliest on. Those of one time and one write keep the order given."""
    untimed = np.isnan(times)
    if not untimed.any() and not turns.any():
        return np.argsort(times, kind="stable")
    writes, write = np.unique(turns, return_inverse=True)
    latest = np.full(len(writes), -np.inf)
    np.fmax.at(latest, write, times)
    moments = np.where(untimed, np.maximum.accumulate(latest)[write], times)
    return np.lexsort((2 * write + untimed, moments))


def has_order(times: F64, turns: U32) -> bool:
    """False where much of the log is one tie, as a table with no times is."""
    step = len(times) // _SAMPLE + 1
    moments = np.where(np.isnan(times[::step]), -0.5 - turns[::step], times[::step])
    ties = np.unique(moments, return_counts=True)[1]
    return len(ties) >= _FEWEST_MOMENTS and bool(ties.max() <= _LARGEST_TIE * len(moments))
