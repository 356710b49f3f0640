"""What the driver holds: who and what the rows are, and the items' side of the rating model."""

from dataclasses import dataclass, replace

import numpy as np

from foldin.data.dataset import Dataset, Side
from foldin.data.ids import Id, Ids
from foldin.data.kinds import Kinds
from foldin.data.scale import Scale
from foldin.data.store import Store
from foldin.data.values import unordered
from foldin.models.bayesian import BayesianSVD
from foldin.models.bayesian.beliefs import Beliefs
from foldin.models.bayesian.fit import SideFit
from foldin.models.bayesian.prior import Prior
from foldin.numerics.arrays import F32, I32, Arrays, Mask
from foldin.spark.matrix import PartitionMatrix
from foldin.spark.partitions import Partition
from foldin.spark.users import UserSolver


@dataclass(frozen=True)
class ClusterSetup:
    """All that is needed to make a partition into an ordinary dataset."""

    model: BayesianSVD
    seed: int
    partitions: int
    weights: dict[str, float]  # those chosen, by kind
    kinds: list[str]
    catalogue: list[Id]  # each item's key, by row
    scale: Scale
    text_users: bool
    text_items: bool

    def dataset(self, partition: Partition) -> Dataset:
        """With every item of the catalogue, and the scale of the whole log."""
        users = Side(Ids("user", as_given(partition.user_ids, self.text_users)))
        items = Side(Ids("item", as_given(self.catalogue, self.text_items)))
        scale = (self.scale.low, self.scale.high) if self.scale.low < self.scale.high else None
        kinds = Kinds(self.weights, self.kinds)
        return Dataset(users, items, self._store(partition, kinds), kinds, scale)

    def matrix(self, standardiser: tuple[float, float], partition: Partition) -> PartitionMatrix:
        return PartitionMatrix.of(self._store(partition, Kinds({}, self.kinds)), *standardiser)

    def _store(self, partition: Partition, kinds: Kinds) -> Store:
        events, size = partition.events, len(self.catalogue)
        items = Ids("item", self.catalogue).find_many(partition.item_ids)[events.item]
        if (items == size).any():
            raise RuntimeError("A lost partition was read again, but its source has changed.")
        kind = np.array(kinds.codes_for(partition.kinds), np.uint16)[events.kind]
        events = events._replace(item=items, kind=kind, time=unordered(np.asarray(events.time)))
        return Store(events, (len(partition.user_ids), size), kinds.weights)


@dataclass(frozen=True)
class ItemModel:
    """Every item has a covariance of its own, so this form does not follow a local state's."""

    standardiser: tuple[float, float]  # the ratings' mean and deviation
    user_prior: Prior
    item_prior: Prior
    user_population: Arrays
    item_population: Arrays
    beliefs: Beliefs
    count: I32
    pattern_sums: F32
    pattern_vectors: F32
    in_basis: Mask

    @property
    def solver(self) -> UserSolver:
        return UserSolver.of(self.beliefs, self.pattern_vectors, self.user_prior)

    def light(self) -> ItemModel:
        """For executors: without the covariances, unless solving a user reads them."""
        return replace(self, beliefs=self.solver.items)

    def users(self, matrix: PartitionMatrix, covariances: bool = False) -> SideFit:
        users, _ = self.solver.solve(matrix.by_user, covariances)
        users.beliefs.mean[matrix.by_user.count == 0] = self.user_population["stranger"]
        return users


def as_given(keys: list[Id], text: bool) -> list[Id]:
    return [str(key) for key in keys] if text else keys
