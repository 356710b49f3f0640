"""A small copy of the catalogue, laid out to be searched. It is made again on loading.

An item's direction takes one byte an axis, so a cosine read from it is off by about 0.002. Items
with long vectors come first, and each block has bounds by which a search can skip it. No result
depends on that order, or on how tight the bounds are.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.numerics.arrays import F32, I32, Array, zeros
from foldin.numerics.jit import as_index, kernel
from foldin.numerics.lanes import LANES, byte_products, lane_starts, load, splat, store
from foldin.numerics.packing import by_address
from foldin.ranking.products import BLOCK

GRAINS = 127  # in a direction's length
_FINE_GRAINS = 2**14  # in that of the one that they are compared with
ROUNDING = 0.033  # the most that a cosine can be off: half a grain on each of 64 axes


class Sketch(NamedTuple):
    order: I32  # the item at each position. Spare rows keep their own, and the last one pads
    position: I32  # of each item
    directions: NDArray[np.int8]  # by position
    traits: F32  # by position: a row for each rate, and last one for the length
    highest: F32  # by trait and block: at least the highest there, and at least zero

    @classmethod
    def of(cls, vectors: F32, lengths: F32, rates: F32, used: int) -> Sketch:
        """Rows from `used` on are spare, and their pages stay unwritten."""
        blocks = -(-len(lengths) // (BLOCK * LANES)) * LANES
        # Sorting by the first sixteen bits is near enough, and takes linear time.
        order = np.argsort(~(lengths.view(np.uint32) >> 16).astype(np.uint16), kind="stable")
        items, position = np.arange(len(order), dtype=np.int32), np.empty(len(order), np.int32)
        position[order] = items
        sketch = cls(
            np.pad(order.astype(np.int32), (0, blocks * BLOCK - len(order)), "edge"),
            position,
            zeros((blocks * BLOCK, vectors.shape[1]), np.int8),
            *(zeros((rates.shape[1] + 1, size), np.float32) for size in (blocks * BLOCK, blocks)),
        )
        draw(by_address(sketch), vectors, lengths, rates, items[:used])
        return sketch


@kernel(inline=True)
def set_direction(table: F32, row: int, length: float, out: NDArray[np.int16]) -> None:
    """Make a vector ready for `cosines`."""
    unit = splat(_FINE_GRAINS / (length + 1e-18))
    for lane in lane_starts(table.shape[1]):
        store(out, (lane,), load(table, (row, lane)) * unit)


@kernel(inline=True)
def cosines(directions: Array, positions: I32, first: int, direction: Array, spare: F32) -> Any:
    """Of a direction with those at sixteen `positions`, from the `first` on."""
    byte_products(directions, positions, first, direction, spare)
    byte_products(directions, positions, first + LANES // 2, direction, spare)
    return load(spare, (first,)) * splat(1 / (GRAINS * _FINE_GRAINS))


@kernel()
def draw(sketch: Any, vectors: F32, lengths: F32, rates: F32, items: I32) -> None:
    """Bring all of these items up to date, in a sketch that is passed `by_address`."""
    for k in range(len(items)):
        item = as_index(items[k])
        draw_vector(sketch, vectors, item, lengths[item])
        for rate in range(rates.shape[1]):
            draw_trait(sketch, rate, item, rates[item, rate])


@kernel(inline=True)
def draw_vector(sketch: Sketch, vectors: F32, item: int, length: float) -> None:
    at, unit = sketch.position[item], splat(GRAINS / (length + 1e-18))
    for lane in lane_starts(vectors.shape[1]):
        store(sketch.directions, (at, lane), load(vectors, (item, lane)) * unit)
    draw_trait(sketch, len(sketch.traits) - 1, item, length)


@kernel(inline=True)
def draw_trait(sketch: Sketch, trait: int, item: int, value: float) -> None:
    at = np.uint64(sketch.position[item])
    block, sketch.traits[trait, at] = at // np.uint64(BLOCK), value
    sketch.highest[trait, block] = max(sketch.highest[trait, block], value)
