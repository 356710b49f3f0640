"""Who is likely to take an item:  how active she is × the item's share of what she takes."""

import numpy as np

from foldin.numerics.arrays import F32, F64, I32, Mask
from foldin.ranking.state.lowrank import READOUT, REFOLD
from foldin.ranking.state.tables import Tables
from foldin.ranking.state.trends import SLOW, TOTAL

_POPULAR = 0.25  # anybody may take it: this much of its share of all pairs is added to hers
_OVERALL = 0.5  # of her activity, by all her pairs; the rest is by her recent events


def taste_map(tables: Tables) -> F32:
    """From a user's share to her taste: times an item's vector, its part of what she takes."""
    matrices = tables["matrices"].astype(np.float64)
    unfold = np.linalg.pinv(matrices[REFOLD], rcond=1e-6)
    return np.einsum("ij,jk->ik", unfold, matrices[READOUT]).astype(np.float32)  # type: ignore[no-any-return]


def likely_users(
    tables: Tables, item: int, n: int, allowed: Mask | None, include_own: bool
) -> tuple[I32, F64]:
    users, by_item, details = tables.data.store.shape[0], tables.by_item, tables.data.users.details
    pairs = tables.by_user.count[:users]
    # Not BLAS, whose sums depend on its thread count.
    direction = np.einsum("ij,j->i", taste_map(tables), tables["vectors"][item])
    taste = np.einsum("ij,j->i", tables["shares"][:users], direction, dtype=np.float64)
    taste *= tables["share_grain"][:users]
    every, recent = pairs.sum() + 1.0, tables["decay"][TOTAL, SLOW]
    activity = _OVERALL * (pairs + 1) / every
    if recent > 0 and tables.ordered:
        activity += (1 - _OVERALL) * tables["activity"][:users, 0].clip(min=0) / recent
    scores = activity * (taste.clip(min=0) + _POPULAR * (tables["count"][item] + 1) / every)

    eligible = (pairs > 0) | details.described[:users]
    if allowed is not None:
        eligible &= allowed[:users]
    if not include_own:
        eligible[by_item.other[by_item.start[item] :][: by_item.count[item]]] = False
    found = np.flatnonzero(eligible)
    if 0 < n < len(found):
        found = found[scores[found] >= np.partition(scores[found], -n)[-n]]
    found = found[np.argsort(-scores[found], kind="stable")[:n]]
    return found.astype(np.int32), scores[found]
