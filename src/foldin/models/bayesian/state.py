"""A fitted `BayesianSVD`."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from foldin.data.saved import checked
from foldin.models.bayesian import folding, stream
from foldin.models.bayesian.beliefs import FIRST_FACTOR, ITEMS, USERS
from foldin.models.bayesian.population import POPULATION_ARRAYS
from foldin.models.bayesian.posterior import Posterior
from foldin.models.bayesian.prior import Prior
from foldin.models.drift import Drift
from foldin.models.factors import Factors
from foldin.models.protocol import State, Training, Visitor, contiguous
from foldin.numerics.arrays import F64, I32, Array, Arrays, prefixed, under
from foldin.numerics.jit import bind
from foldin.numerics.packing import pack

# In deviations. Factors multiply, so in float32 they can take far less than biases alone.
_REACH, _REACH_OF_BIASES = 50.0, 1e9


class BayesianState(State):
    factors: Factors

    def __init__(self, training: Training, arrays: Mapping[str, Array]) -> None:
        self._training, log = training, training.store.arrays
        numbers = checked(arrays, "numbers", np.float64, 4)
        self.mean, deviation, noise_precision, size = numbers.tolist()
        self.noise = deviation / noise_precision**0.5
        reach = _REACH if size > FIRST_FACTOR else _REACH_OF_BIASES
        self._standardiser = folding.Standardiser(self.mean, deviation, reach)
        self._constants = {"numbers": numbers}

        def restored(name: str, side: int, count: I32, details: Array) -> Posterior:
            own = under(name, arrays)
            self._constants |= prefixed(name, {each: own[each] for each in POPULATION_ARRAYS})
            prior = Prior(side, int(size), own["weights"], own["precision"], noise_precision, True)
            if not FIRST_FACTOR <= size <= len(prior.precision):
                raise ValueError("the rank does not fit the vectors")
            return Posterior.restore(own, prior.terms, count, details)

        users, items = training.store.shape
        details = training.user_features.matrix, training.item_features.matrix
        self.users = restored("users", USERS, log.by_user.count[:users], details[0])
        self.items = restored("items", ITEMS, log.by_item.count[:items], details[1])
        means = self.users.beliefs.mean, self.items.beliefs.mean
        if means[0].shape[1] != means[1].shape[1]:
            raise ValueError("the users' vectors do not fit the items'")
        drift = Drift.restore(under("drift", arrays), training.store)
        self.factors = Factors(*means, self.mean, deviation, drift)
        self.grow()

    def grow(self) -> None:
        training = self._training
        users, items, slots = training.store.capacity
        self.users = self.users.grown(users, slots, training.user_features.matrix)
        self.items = self.items.grown(items, slots, training.item_features.matrix)
        self.factors = self.factors._replace(
            users=self.users.beliefs.mean,
            items=self.items.beliefs.mean,
            drift=self.factors.drift.grown(users),
        )
        features = max(len(side.population.pull) for side in (self.users, self.items))
        width = self.factors.users.shape[1]
        self._work = folding.StepScratch.of(width, features, max(users, items))
        for name in "_learner", "_solve_visitor":
            self.__dict__.pop(name, None)

    def learner(self) -> Callable[[], object]:
        return self._learner

    def describe(self, users: I32, items: I32) -> None:
        log = self._training.store.arrays
        for side, rows, partner in (self.users, users, self.items), (self.items, items, self.users):
            if len(rows):
                folding.solve_each(pack(side, log, partner, self._standardiser, self._work), rows)

    def erase(self, users: I32, items: I32) -> None:
        self.users.erase(users)
        self.items.erase(items)

    def predict(self, users: I32, items: I32) -> F64:
        return self.factors.predict(users, items, self._training.workers)

    def pair_variance(self) -> Callable[[int, int], float]:
        noise = 1 / self.users.terms.noise_precision
        packed = pack(self.users.beliefs, self.items.beliefs, noise, self.factors.scale**2)
        return bind(stream.pair_variance, packed, then=(0, 0))

    def visit(self, items: I32, values: F64) -> Visitor:
        vectors, mean = self.factors.items, np.float64(self.mean)
        vector = np.empty(vectors.shape[1], np.float32)
        self._solve_visitor(*contiguous(items, values), vector)
        return lambda targets: vectors.take(targets, 0).dot(vector) + mean

    def arrays(self) -> Arrays:
        users, items = self._training.store.shape
        return {
            **self._constants,
            **prefixed("users", self.users.arrays(users)),
            **prefixed("items", self.items.arrays(items)),
            **prefixed("drift", self.factors.drift.arrays(users)),
        }

    @cached_property
    def _learner(self) -> Callable[[], object]:
        sides = self._training.store.arrays, self.users, self.items, self.factors.drift
        user, covariance = self.users.population.stranger, self.items.beliefs.covariance[0]
        penalty = 1 / (self.items.terms.noise_precision * float(user @ covariance @ user))
        return bind(stream.learn, pack(*sides, self._standardiser, self._work, penalty))

    @cached_property
    def _solve_visitor(self) -> Callable[..., None]:
        sides = self.users.for_a_visitor(), self.items.beliefs, self.items.patterns
        examples = *contiguous(), np.zeros(0, np.float32)
        packed = pack(*sides, self._standardiser, self._work)
        return bind(folding.solve_visitor, packed, then=examples)


def state_arrays(
    users: Arrays, items: Arrays, mean: float, deviation: float, prior: Prior
) -> Arrays:
    """A new state's arrays, from each side's `side_arrays` and either side's prior."""
    return {
        **prefixed("users", users),
        **prefixed("items", items),
        "numbers": np.array([mean, deviation, prior.noise_precision, prior.size]),
        **prefixed("drift", Drift.blank(len(users["mean"]), deviation)._asdict()),
    }
