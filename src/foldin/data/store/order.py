"""The order of a log: by time, where an event with no time comes after all that was there."""

import numpy as np

from foldin.numerics.arrays import F64, I64, U32

_SAMPLE = 10_000
_LARGEST_TIE = 0.4  # as a share of the log; one fitted table and as many events again is past it
_FEWEST_MOMENTS = 3


def log_order(times: F64, turns: U32, whole: tuple[F64, U32] | None = None) -> I64:
    """Rows from the earliest on. Those of one time and one write keep the order given.

    `whole` has the times and turns of the log, where the rows are only a part of it.
    """
    untimed = np.isnan(times)
    if not untimed.any() or untimed.all():
        return np.lexsort((turns, times)) if turns.any() else np.argsort(times, kind="stable")
    all_times, all_turns = whole or (times, turns)
    writes = np.unique(turns[untimed])
    latest = np.full(len(writes) + 1, -np.inf)
    np.fmax.at(latest, np.searchsorted(writes, all_turns), all_times)
    clock = np.maximum.accumulate(latest)[np.searchsorted(writes, turns)]
    return np.lexsort((untimed, turns, np.where(untimed, clock, times)))


def has_order(times: F64, turns: U32) -> bool:
    """False where much of the log is one tie, as a table with no times is."""
    step = len(times) // _SAMPLE + 1
    moments = np.where(np.isnan(times[::step]), -0.5 - turns[::step], times[::step])
    ties = np.unique(moments, return_counts=True)[1]
    return len(ties) >= _FEWEST_MOMENTS and bool(ties.max() <= _LARGEST_TIE * len(moments))
