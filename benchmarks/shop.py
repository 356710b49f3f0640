"""A shop's shelves beside their simple rivals: Online Retail's first 80%, judged on the rest."""

from collections.abc import Callable, Iterable
from itertools import islice
from statistics import fmean
from typing import Any

import polars as pl

from benchmarks.contenders.ours import frame
from benchmarks.logs import public_log
from benchmarks.report import Tables
from benchmarks.running import TINY, Row, synthetic
from foldin import Recommender
from foldin.data.splits import time_order
from foldin.evaluation.scoring import list_scores

_PAIR = ["user", "item"]
_DAY = 86_400
_AUDIENCE = 20
_LEVELS = (0.25, 0.5, 1.0)


class Orders:
    """Columns user, item and timestamp, cut as in the Period test."""

    def __init__(self, log: pl.DataFrame) -> None:
        log = log[time_order(log["timestamp"].to_numpy().astype(float), seed=0)]
        self.past, later = log[: len(log) * 4 // 5], log[len(log) * 4 // 5 :]
        self.newcomers = later.join(self.past, on="user", how="anti")
        self.again = later.join(self.past, on=_PAIR, how="semi")
        known = later.join(self.past, on="user", how="semi")
        self.new = known.join(self.past, on=_PAIR, how="anti")

    def judged(self, wanted: pl.DataFrame, ask: Callable[[Any], list[Any]]) -> Row:
        """One list for each user of `wanted`."""
        hers = _grouped(wanted, "user")
        sought = list(map(set, hers.values()))
        return list_scores(list(map(ask, hers)), sought, 10, self.past["item"].n_unique())


def tables(tiny: bool) -> Tables:
    if tiny:
        once = frame(synthetic(TINY)).drop("rating")
        log = pl.concat([once, once.with_columns(pl.max("timestamp"))[:500]])
    orders = Orders(log if tiny else public_log("online-retail"))
    rec = Recommender(threads=1).fit(orders.past)
    shelves = []
    for shelf, measure, rival, compare in (
        ("`recommend_again`", "NDCG@10 of what she buys again", "Her most-ordered items", again),
        (
            "`trending`",
            "NDCG@10 for new customers",
            "The best of 7, 14 and 30 days' bestsellers",
            newcomers,
        ),
        (
            "`audience`",
            "The share of its 20 users who go on to buy the item",
            "The busiest who have not had it",
            audience,
        ),
    ):
        ours, theirs = compare(rec, orders)
        shelves.append(
            {"Shelf": shelf, "Measure": measure, "foldin": f"{ours:.3f}", "Simple rival": rival}
            | {"Its score": f"{theirs:.3f}", "Ratio": f"{ours / theirs:.2f}×"}
        )
    rules = [{}, *({name: level} for name in ("novelty", "diversity") for level in _LEVELS)]
    return {"shelves": shelves, "variety": [_varied(rec, orders, rule) for rule in rules]}


def again(rec: Recommender, orders: Orders) -> tuple[float, float]:
    """foldin's score, and the simple rival's: so too for the two below."""
    most = _grouped(_by_count(orders.past, *_PAIR), "user")
    ours = orders.judged(orders.again, lambda user: _ids(rec.recommend_again(user)))
    return ours["ndcg"], orders.judged(orders.again, lambda user: most[user][:10])["ndcg"]


def newcomers(rec: Recommender, orders: Orders) -> tuple[float, float]:
    def ndcg(items: list[Any]) -> float:
        return orders.judged(orders.newcomers, lambda _: items)["ndcg"]

    age = pl.max("timestamp") - pl.col("timestamp")
    recent = (orders.past.filter(age <= days * _DAY) for days in (7, 14, 30))
    bestsellers = (_by_count(each, "item")["item"].to_list()[:10] for each in recent)
    return ndcg(_ids(rec.trending())), max(map(ndcg, bestsellers))


def audience(rec: Recommender, orders: Orders) -> tuple[float, float]:
    had, busiest = _grouped(orders.past, "item"), _by_count(orders.past, "user")["user"].to_list()
    buyers = _grouped(orders.new.join(orders.past, on="item", how="semi"), "item")

    def simple(item: Any) -> list[Any]:
        owners = set(had[item])
        return list(islice((user for user in busiest if user not in owners), _AUDIENCE))

    def share(ask: Callable[[Any], list[Any]]) -> float:
        return fmean(len({*ask(item)} & {*buyers[item]}) / _AUDIENCE for item in buyers)

    return share(lambda item: _ids(rec.audience(item, _AUDIENCE))), share(simple)


def _varied(rec: Recommender, orders: Orders, rule: dict[str, float]) -> Row:
    scores = orders.judged(orders.new, lambda user: _ids(rec.recommend(user, **rule)))
    return {
        "Rule": "".join(f"`{name}={level:g}`" for name, level in rule.items()) or "None",
        "NDCG@10": f"{scores['ndcg']:.3f}",
        "Catalogue covered": f"{scores['coverage']:.1%}",
    }


def _ids(listed: Iterable[Any]) -> list[Any]:
    return [each[0] for each in listed]


def _by_count(log: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """The most frequent first and, among equals, the more popular item."""
    popularity = log.with_columns(popularity=pl.len().over("item"))
    counted = popularity.group_by(keys, maintain_order=True).agg(pl.len(), pl.max("popularity"))
    return counted.sort("len", "popularity", descending=True, maintain_order=True)


def _grouped(log: pl.DataFrame, by: str) -> dict[Any, list[Any]]:
    other = "item" if by == "user" else "user"
    return dict(log.group_by(by, maintain_order=True).agg(other).iter_rows())
