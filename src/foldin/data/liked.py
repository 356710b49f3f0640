"""What it means to like something: the one rule for serving, tuning and judging lists."""

from foldin.numerics.arrays import F64, Mask

_TOP_SHARE = 0.25


def liked_from(low: float, high: float) -> float:
    """The lowest rating that is liked: the top quarter of the range, so 4 on 1 to 5."""
    return high - _TOP_SHARE * (high - low)


def is_liked(values: F64, rated: Mask, weights: F64, threshold: float) -> Mask:
    """A rating from `threshold` up; or another event with a positive weight and amount."""
    return rated & (values >= threshold) | ~rated & (weights > 0) & (values > 0)
