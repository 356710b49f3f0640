"""What lets a search skip items, a block at a time. No result depends on it, so it is not saved."""

from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F32, I32
from foldin.ranking.products import BLOCK


class Bounds(NamedTuple):
    order: I32  # the items, by falling length of their vectors when this was built
    block: I32  # of each item
    lengths: F32  # at least the longest vector in each block of `order`
    rates: F32  # at least its highest rates

    @classmethod
    def of(cls, lengths: F32, rates: F32) -> Bounds:
        order = np.argsort(-lengths).astype(np.int32)
        block = np.empty_like(order)
        block[order] = np.arange(len(order)) // BLOCK
        edges = np.arange(0, len(order), BLOCK)
        highest = (np.maximum.reduceat(x[order], edges).clip(min=0) for x in (lengths, rates))
        return cls(order, block, *highest)
