"""Kinds of event, and how much each says about taste."""

import functools
import re
from collections.abc import Iterable, Mapping

import numpy as np

from foldin import limits
from foldin.data.tables import EventTable
from foldin.data.text import folded
from foldin.data.values import clean_number
from foldin.errors import InputError, shown

RATING = "rating"
CLICK = "click"

_OTHER_WEIGHT = 1.0
_LARGEST_WEIGHT = 1000
_NOT_A_LETTER = re.compile(r"[\W_]+")

# Each family's weight, and its spellings without case, spaces or punctuation: in English, in the
# usual analytics tools, and in the languages whose headers are read. A weight that is chosen for
# the first spelling holds for the whole family.
_FAMILIES = {
    """view views viewed pageview viewitem itemview productview productviewed detailview pv
    vista visualização vue ansicht visualizzazione 浏览 閲覧""": 1.0,
    "click clicks clicked productclicked selectitem clic clique klick 点击 クリック": 1.0,
    "play plays played listen listened watch watched read": 1.0,
    """cart addtocart addedtocart addcart cartadd productadded basket addtobasket addtobag checkout
    begincheckout checkoutstarted carrito carrinho panier warenkorb carrello 加购 カート""": 3.0,
    """like likes liked love loved upvote thumbsup favorite favourite favorited fav favorito
    favori favorit preferito 喜欢 いいね""": 3.0,
    "bookmark bookmarks bookmarked save saved wishlist addtowishlist 收藏 お気に入り": 3.0,
    """purchase purchases purchased buy bought order orders ordered ordercompleted transaction
    sale compra pedido achat commande kauf bestellung acquisto ordine 购买 購入 注文""": 5.0,
    """return returns returned refund refunded orderrefunded cancel canceled cancelled cancellation
    ordercancelled devolución devolucion devolução devolucao reembolso retour remboursement
    rückgabe retoure storno reso rimborso 退货 退款 返品""": -5.0,
    """removefromcart removedfromcart removecart cartremove cartremoval productremoved
    removefrombasket""": -3.0,
    "remove removed removal removefromwishlist unlike unfavorite": -3.0,
    "dislike dislikes disliked downvote thumbsdown notinterested": -3.0,
    "skip skips skipped": -1.0,
}
_USUAL = {
    name: (names.split()[0], weight)
    for names, weight in _FAMILIES.items()
    for name in names.split()
}


@functools.lru_cache(limits.KINDS)
def kind_key(name: str) -> str:
    """What all spellings of a kind share: "addtocart" for "Add to cart" and "ADD_TO_CART"."""
    return _NOT_A_LETTER.sub("", folded(name)) or name


def clean_kind(value: object) -> str:
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        value = shown(int(value))
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise InputError(f'An event\'s kind is a name such as "purchase", not {shown(value)}.')
    if len(value) > limits.KIND_CHARACTERS:
        raise InputError(f"An event's kind is longer than {limits.KIND_CHARACTERS} characters.")
    return RATING if kind_key(value) == RATING else str(value).strip()


def clean_weights(weights: object) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        raise InputError(f'Weights are a mapping such as {{"wishlist": 2}}, not {shown(weights)}.')
    clean = {
        clean_kind(name): clean_number(weight, f"weight of {shown(name)}", _LARGEST_WEIGHT)
        for name, weight in weights.items()
    }
    if RATING in clean:
        raise InputError("A rating has no weight to choose: its value says how much it counts.")
    return clean


def default_weight(name: str) -> float | None:
    """None for a kind that is none of the usual ones, and so counts 1."""
    usual = _USUAL.get(kind_key(name))
    return usual and usual[1]


def kind_names(table: EventTable) -> list[str]:
    if table.kinds is not None:
        return [str(name) for name in table.kinds.distinct]
    return [CLICK if table.values is None else RATING]


class Kinds:
    """The kinds that a log holds, each under the spelling first given. Code 0 is the rating."""

    def __init__(self, chosen: Mapping[str, float], names: Iterable[str] = ()) -> None:
        self.chosen: dict[str, float] = {}  # by key
        self.names: list[str] = []
        self.codes: dict[str, int] = {}  # by the name as first given, and by its key
        self.weights = np.ones(limits.KINDS + 1)  # by code; the store shares this array
        self.choose(chosen)
        self.add([RATING, *names])

    def choose(self, weights: Mapping[str, float]) -> None:
        self.chosen = self.chosen | {kind_key(name): weight for name, weight in weights.items()}
        self.weights[: len(self.names)] = list(map(self.weight, self.names))

    def weight(self, name: str) -> float:
        key = kind_key(name)
        family, usual = _USUAL.get(key, (key, _OTHER_WEIGHT))
        return self.chosen.get(key, self.chosen.get(family, usual))

    def find(self, name: str) -> int | None:
        return self.codes.get(kind_key(name))

    def codes_for(self, names: Iterable[str]) -> list[int]:
        """As if `add(names)` had been called."""
        new: dict[str, int] = {}
        codes = [
            self.codes[key]
            if key in self.codes
            else new.setdefault(key, len(self.names) + len(new))
            for key in map(kind_key, names)
        ]
        if len(self.names) + len(new) > len(self.weights):
            raise InputError(
                f"A model holds at most {limits.KINDS:,} kinds of event. "
                "Is the column of kinds really one of ids or of free text?"
            )
        return codes

    def add(self, names: list[str]) -> None:
        for name, code in zip(names, self.codes_for(names), strict=True):
            if code == len(self.names):
                self.weights[code] = self.weight(name)
                self.codes |= {name: code, kind_key(name): code}
                self.names.append(name)
