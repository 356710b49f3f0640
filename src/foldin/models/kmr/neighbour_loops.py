"""The loops that find an item's cosines with other items, and keep the largest in a list."""

from typing import NamedTuple

import numpy as np

from foldin.models.matrix import RatingLists, RatingMatrix, span
from foldin.numerics.arrays import F32, F64, I32, I64
from foldin.numerics.jit import as_index, kernel

REACH = 1024
"""A rating meets at most this many of its user's ratings on either side, in order of arrival.

That keeps the work linear for a user with very many ratings, and changes nothing for the rest.
"""

FEWEST_LISTED = 4
"""An item with fewer ratings keeps no list: its cosines are quickly worked out from them."""

NOBODY = -1
BINS = 1024  # cosines closer than 1 / BINS tie for the last places of a list
LEAST_ENTRY, _MOST_ENTRY = 0.1, 1e3  # so that a rating far off the fit's range still is one
_CANCELLED = np.float32(1e-20)  # for a sum whose terms cancel, as zero means not yet found


class NeighbourTable(NamedTuple):
    """Item i is near `other[row[i], :length[i]]`, which descend. cos = dot · scale[i] · scale[j].

    An item's vector holds its ratings, mapped onto 1–5, and zero for those who did not rate it.
    A centred table maps them onto 2 to −2, so that a low rating is the opposite of a high one.
    """

    row: I32  # zero until the item first needs a list
    length: I32  # zero where the cosines are worked out instead
    squares: F64  # of the vector's entries
    scale: F32  # 1 / the vector's length, or zero
    cutoff: F32  # every cosine from here up made the list
    credit: I64  # how many more pairs of ratings may change before the list is chosen again
    other: I32
    dot: F32
    used: I64  # one number: the rows given out, row zero included
    origin: float  # the rating that maps to 1, or in a centred table to 0
    step: float  # negative for a centred table


class Cosines(NamedTuple):
    """Scratch for one item's dot products or cosines. `by_item` is zero between uses."""

    by_item: F32
    found: I32  # the items that are not zero in it

    @classmethod
    def of(cls, items: int) -> Cosines:
        return cls(np.zeros(items, np.float32), np.empty(items + 1, np.int32))


class Selection(NamedTuple):
    """Scratch for choosing a list."""

    dots: Cosines
    bin: I32  # of each item found
    counts: I32  # of each bin
    kept: I64  # two rows, for `sort`

    @classmethod
    def of(cls, table: NeighbourTable) -> Selection:
        items, kept = len(table.row), np.empty((2, table.other.shape[1] + 1), np.int64)
        return cls(Cosines.of(items), np.empty(items, np.int32), np.empty(BINS + 1, np.int32), kept)


@kernel(inline=True)
def entry(table: NeighbourTable, value: float) -> np.float32:
    offset = (value - table.origin) * table.step
    if table.step < 0:
        size = min(max(abs(offset), LEAST_ENTRY), _MOST_ENTRY)
        return np.float32(size if offset > 0 else -size)
    return np.float32(min(max(1 + offset, LEAST_ENTRY), _MOST_ENTRY))


@kernel(inline=True)
def set_squares(table: NeighbourTable, item: int, squares: float) -> None:
    table.squares[item] = squares
    table.scale[item] = 1 / np.sqrt(squares) if squares > 0 else 0


@kernel(inline=True)
def within_reach(lists: RatingLists, row: int, slot: int, reach: int) -> tuple[int, int]:
    """The stretch of a row's list that the rating in `slot` meets, or met before its deletion."""
    start, end = low, high = span(lists, row)
    if end - start <= reach:
        return start, end
    while low < high:
        middle = (low + high) // 2
        if lists.slot[middle] < slot:
            low = middle + 1
        else:
            high = middle
    return max(start, low - reach), min(end, low + reach + 1)


@kernel()
def lay_entries(table: NeighbourTable, ratings: RatingMatrix, out: F32) -> None:
    """Set every scale, and lay the entries beside the users' lists, where a fit reads faster."""
    lists = ratings.by_user
    for user in range(len(lists.count)):
        for at in range(lists.start[user], lists.start[user] + lists.count[user]):
            out[at] = entry(table, ratings.value[lists.slot[at]])
            table.squares[lists.other[at]] += np.float64(out[at]) ** 2
    for item in range(len(table.squares)):
        set_squares(table, item, table.squares[item])


@kernel()
def add_products(
    table: NeighbourTable,
    ratings: RatingMatrix,
    laid: F32,
    raters: RatingLists,
    value: F64,
    row: int,
    without: int,
    dots: Cosines,
) -> int:
    """The dot products of one row of `raters` with every item. Returns how many items it found.

    The user `without` is left out. `laid` is from `lay_entries`, or empty.
    """
    lists, sums, found = ratings.by_user, dots.by_item, np.uint64(0)
    for place in range(raters.start[row], raters.start[row] + raters.count[row]):
        user, slot = as_index(raters.other[place]), as_index(raters.slot[place])
        if user == without:
            continue
        first, last = within_reach(lists, user, slot, REACH)
        weight = entry(table, value[slot])
        for at in range(np.uint64(first), np.uint64(last)):
            other = np.uint32(lists.other[at])
            term = laid[at] if len(laid) else entry(table, ratings.value[lists.slot[at]])
            before = sums[other]
            dots.found[found] = other
            found += np.uint64(before == 0)
            after = before + weight * term
            sums[other] = after if after != 0 else _CANCELLED
    return as_index(found)


@kernel(inline=True)
def clear(cosines: Cosines, found: int) -> None:
    for k in range(found):
        cosines.by_item[np.uint32(cosines.found[k])] = 0


@kernel()
def choose(
    table: NeighbourTable, ratings: RatingMatrix, laid: F32, items: I32, work: Selection
) -> None:
    """Make these items' lists anew."""
    raters, dots = ratings.by_item, work.dots
    for each in items:
        item, pairs, found = as_index(each), 0, 0
        for at in range(raters.start[item], raters.start[item] + raters.count[item]):
            pairs += min(ratings.by_user.count[raters.other[at]], 2 * REACH)
        table.credit[item] = pairs  # choosing again at each doubling costs a constant for each
        if raters.count[item] >= FEWEST_LISTED:
            if not table.row[item] and table.used[0] < len(table.other):
                table.row[item] = table.used[0]
                table.used[0] += 1
            dots.by_item[item] = 1  # so that it is never found
            nobody = NOBODY
            found = add_products(table, ratings, laid, raters, ratings.value, item, nobody, dots)
            dots.by_item[item] = 0
        if table.row[item]:
            _keep_nearest(table, item, work, found)
        clear(dots, found)


@kernel(inline=True)
def _keep_nearest(table: NeighbourTable, item: int, work: Selection, found: int) -> None:
    """Select by a histogram of the cosines, which takes two passes whatever their order."""
    dots, counts, own = work.dots, work.counts, table.scale[item] * np.float32(BINS)
    for k in range(BINS + 1):
        counts[k] = 0
    for k in range(found):
        other = np.uint32(dots.found[k])
        scaled = min(dots.by_item[other] * own * table.scale[other], np.float32(BINS))
        work.bin[k] = max(scaled, np.float32(0))
        counts[np.uint32(work.bin[k])] += 1
    edge, ties = -1, table.other.shape[1]  # the bin in which the list fills up, and how many fit
    if found > ties:
        edge = BINS
        while counts[edge] <= ties:
            ties -= counts[edge]
            edge -= 1
    kept = 0
    for k in range(found):
        tie = (work.bin[k] == edge) & (ties > 0)
        work.kept[0, kept] = dots.found[k]  # whether kept or not: a branch would be mispredicted
        kept += (work.bin[k] > edge) | tie
        ties -= tie
    sort(work.kept[0, :kept], work.kept[1], counts)
    row = table.row[item]
    for k in range(kept):
        nearby = work.kept[0, kept - 1 - k]  # descending, so the zeros behind are in order too
        table.other[row, k], table.dot[row, k] = nearby, dots.by_item[nearby]
    end_list(table, item, kept)
    table.cutoff[item] = (edge + 1) / BINS


@kernel(inline=True)
def end_list(table: NeighbourTable, item: int, length: int) -> None:
    for k in range(length, table.length[item]):
        table.other[table.row[item], k] = table.dot[table.row[item], k] = 0
    table.length[item] = length


@kernel()
def sort(keys: I64, spare: I64, counts: I32) -> None:
    """Sort keys that are not negative, a byte at a time. NumPy's sort would allocate."""
    bits, ascending = 0, True
    for k in range(len(keys)):
        bits |= keys[k]
        ascending &= keys[max(k - 1, 0)] <= keys[k]
    shift = 0
    while not ascending and shift < 64 and bits >> shift:
        for byte in range(257):
            counts[byte] = 0
        for k in range(len(keys)):
            spare[k] = keys[k]
            counts[(keys[k] >> shift & 255) + 1] += 1
        for byte in range(256):
            counts[byte + 1] += counts[byte]
        for k in range(len(keys)):
            byte = spare[k] >> shift & 255
            keys[counts[byte]] = spare[k]
            counts[byte] += 1
        shift += 8
