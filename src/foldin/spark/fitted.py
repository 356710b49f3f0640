"""What the driver holds: the items' side of the model, and a few numbers."""

from dataclasses import dataclass, replace

from foldin.data.ids import Id
from foldin.data.scale import Scale
from foldin.models.bayesian import BayesianSVD
from foldin.models.bayesian.beliefs import USERS, Beliefs
from foldin.models.bayesian.prior import Prior
from foldin.numerics.arrays import Arrays, under
from foldin.spark.blocks import Block
from foldin.spark.matrix import Matrix, store_of
from foldin.spark.users import Given


@dataclass(frozen=True)
class Facts:
    """As JSON can hold them."""

    seed: int
    partitions: int
    users: int
    ratings: int
    text_users: bool
    text_items: bool
    mean: float
    deviation: float
    size: int
    noise_precision: float = 0.0
    weigh_noise: bool = False


@dataclass(frozen=True)
class Fitted:
    model: BayesianSVD
    facts: Facts
    scale: Scale
    catalogue: list[Id]  # each item's key, by row
    # Under "items.", a local state's arrays; under "users.", those that all users share; and the
    # priors' precisions before they were widened for newcomers.
    arrays: Arrays

    def prior(self, side: int) -> Prior:
        name = "users" if side == USERS else "items"
        weights, precision = self.arrays[f"{name}.weights"], self.arrays[f"precision.{name}"]
        return Prior(side, self.facts.size, weights, precision)

    def item_beliefs(self) -> Beliefs:
        items = under("items", self.arrays)
        return Beliefs(*(items[name] for name in Beliefs._fields))

    def given(self) -> Given:
        prior = self.prior(USERS)
        terms = prior.terms(self.facts.noise_precision, self.facts.weigh_noise)
        return Given.of(self.item_beliefs(), self.arrays["items.pattern_vector"], prior, terms)

    def light(self) -> "Fitted":
        """For executors: without the covariances, unless solving a user reads them."""
        covariance = self.given().items.covariance
        return replace(self, arrays=self.arrays | {"items.covariance": covariance})

    def item_ids(self) -> list[Id]:
        return as_given(self.catalogue, self.facts.text_items)


def as_given(keys: list[Id], text: bool) -> list[Id]:
    return [str(key) for key in keys] if text else keys


def matrix_of(catalogue: list[Id], facts: Facts, block: Block) -> Matrix:
    return Matrix.of(store_of(block, catalogue), facts.mean, facts.deviation)
