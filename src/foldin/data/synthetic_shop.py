"""An invented shop, as its owner would export it: products, and a year of order lines."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from foldin.numerics.arrays import F64

_OPENING = datetime(2024, 1, 1)
_DAYS = 365
_BRANDS = ("Alder", "Birch", "Cedar", "Elm", "Hazel", "Rowan")
# Each category: the goods that get used up, then those that last, with their usual prices.
_CATEGORIES = {
    "Coffee": ({"espresso beans": 11, "paper filters": 4}, {"grinder": 45, "moka pot": 28}),
    "Tea": ({"green tea": 7, "chai blend": 8}, {"teapot": 32, "tea strainer": 6}),
    "Baking": ({"rye flour": 4, "dried yeast": 3}, {"loaf tin": 14, "proving basket": 18}),
    "Garden": ({"tomato seeds": 3, "plant food": 9}, {"trowel": 12, "watering can": 24}),
    "Drawing": ({"sketchbook": 10, "pencil set": 13}, {"easel": 55, "brush roll": 16}),
    "Winter": ({"candles": 6, "wrapping paper": 5}, {"fairy lights": 15, "wool blanket": 48}),
}
_SEASON = 40  # the last days of the year, when "Winter" sells


class Product(NamedTuple):
    sku: str
    title: str
    category: str
    brand: str
    price: float
    in_stock: bool


class OrderLine(NamedTuple):
    order_id: int
    order_date: str
    customer_id: str | None  # None for a guest
    sku: str
    quantity: int  # negative for a return


class Shop(NamedTuple):
    products: list[Product]
    orders: list[OrderLine]


def shop(seed: int = 0, customers: int = 500, orders: int = 3000) -> Shop:
    """People keep to a few categories and brands, and buy again what gets used up."""
    rng = np.random.default_rng(seed)
    products, used_up = list[Product](), []
    for category, (consumables, durables) in _CATEGORIES.items():
        for name, usual in (consumables | durables).items():
            for brand in _BRANDS:
                sku, price = f"{category[0]}{101 + len(products)}", usual * rng.uniform(0.7, 1.4)
                stocked = bool(rng.random() > 0.08)
                products.append(
                    Product(sku, f"{brand} {name}", category, brand, round(price, 1), stocked)
                )
                used_up.append(name in consumables)
    return Shop(
        products, list(_order_lines(rng, products, np.where(used_up, 2.5, -4), customers, orders))
    )


def _order_lines(
    rng: np.random.Generator, products: list[Product], again: F64, customers: int, orders: int
) -> Iterator[OrderLine]:
    """`again` is how much having bought a product adds to its appeal."""
    category = np.array([list(_CATEGORIES).index(each.category) for each in products])
    brand = np.array([_BRANDS.index(each.brand) for each in products])
    fame = rng.normal(0, 0.6, len(products)) + (again > 0)
    interests = rng.normal(0, 3, (customers, len(_CATEGORIES)))
    loyalty = rng.normal(0, 0.7, (customers, len(_BRANDS)))
    activity = rng.lognormal(0, 0.7, customers)
    owned = np.zeros((customers, len(products)), bool)
    buyers = rng.choice(customers, orders, p=activity / activity.sum())
    for order, (day, who) in enumerate(
        zip(np.sort(rng.uniform(0, _DAYS, orders)), buyers, strict=True), 1001
    ):
        interest = interests[who] + rng.gumbel(size=len(_CATEGORIES))  # what she came for today
        interest[-1] += 3 if day > _DAYS - _SEASON else -1
        appeal = (
            5.0 * (category == interest.argmax()) + fame + loyalty[who, brand] + again * owned[who]
        )
        basket = np.argsort(-appeal - rng.gumbel(size=len(appeal)))[: rng.integers(1, 6)]
        owned[who, basket] = True
        when = str(_OPENING + timedelta(minutes=int(day * 24 * 60)))
        customer = None if rng.random() < 0.1 else f"c{who + 1}"
        for at in basket.tolist():
            quantity = int(rng.integers(1, 4)) if again[at] > 0 else 1
            yield OrderLine(
                order,
                when,
                customer,
                products[at].sku,
                -quantity if rng.random() < 0.01 else quantity,
            )
