"""How good top-n lists are, against the held-out items that users liked."""

from typing import NamedTuple

import numpy as np

from foldin.data.validation.groups import mean_ratio, places
from foldin.data.validation.splits import pair_keys
from foldin.numerics.arrays import F64, Array


class ListQuality(NamedTuple):
    ndcg: float
    recall: float
    coverage: float


def relevance_threshold(values: F64) -> float:
    """The lowest rating that counts as liked: the top quarter of the range, so 4 on 1 to 5."""
    return float(values.min() + 0.75 * (values.max() - values.min()))


def list_quality(
    listed: tuple[Array, Array], relevant: tuple[Array, Array], n: int, catalogue: int
) -> ListQuality:
    """Both arguments are (users, items). `listed` has at most `n` for a user, the best first.

    NDCG (gain 1 for a relevant item, discount 1 / log₂(rank + 1)) and recall are means over the
    users who have a relevant item. Coverage is the share of the catalogue that is on some list.
    """
    users, items = listed
    wanted = np.bincount(relevant[0])
    hit = np.isin(pair_keys(users, items), pair_keys(*relevant))
    discount = 1 / np.log2(np.arange(min(n, max(catalogue, len(relevant[0])))) + 2)
    gain = np.bincount(users[hit], discount[places(users)[hit]], len(wanted))
    ideal = np.concatenate([[0], np.cumsum(discount)])[np.minimum(wanted, n)]
    return ListQuality(
        ndcg=mean_ratio(gain, ideal),
        recall=mean_ratio(np.bincount(users[hit], minlength=len(wanted)), wanted),
        coverage=len(np.unique(items)) / catalogue,
    )
