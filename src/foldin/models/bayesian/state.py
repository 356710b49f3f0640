"""A fitted `BayesianSVD`."""

from collections.abc import Callable, Mapping

import numpy as np

from foldin.data.saved import checked
from foldin.models.bayesian import stream
from foldin.models.bayesian.beliefs import ITEMS, ROOT_WEIGHT, USERS
from foldin.models.bayesian.live import (
    blank_rows,
    grown_side,
    live_side,
    row_arrays,
    shared_arrays,
    with_rows,
)
from foldin.models.drift import Drift
from foldin.models.factors import Factors
from foldin.models.protocol import State, Training, Visitor
from foldin.numerics.arrays import F64, I32, Array, Arrays, prefixed, under
from foldin.numerics.jit import bind
from foldin.numerics.packing import pack


class BayesianState(State):
    factors: Factors

    def __init__(self, training: Training, arrays: Mapping[str, Array]) -> None:
        self._training = training
        self._numbers = checked(arrays, "numbers", np.float64, 4)
        self.mean, self._deviation, noise_precision, size = self._numbers.tolist()
        self.noise = self._deviation / noise_precision**0.5
        self.users, self.items = (
            live_side(under(name, arrays), side, int(size), noise_precision, features.matrix)
            for name, side, features in (
                ("users", USERS, training.user_features),
                ("items", ITEMS, training.item_features),
            )
        )
        drift = Drift.restore(under("drift", arrays), training.store.shape[0])
        means = self.users.beliefs.mean, self.items.beliefs.mean
        self.factors = Factors(*means, self.mean, self._deviation, drift)
        features = max(len(self.users.shared.weights), len(self.items.shared.weights))
        self._work = stream.Work.of(self.factors.users.shape[1], features)
        self.grow()

    def grow(self) -> None:
        training = self._training
        users, items, _ = training.store.capacity
        self.users = grown_side(self.users, users, training.user_features.matrix)
        self.items = grown_side(self.items, items, training.item_features.matrix)
        self.factors = self.factors._replace(
            users=self.users.beliefs.mean,
            items=self.items.beliefs.mean,
            drift=self.factors.drift.grown(users),
        )
        self._learner: Callable[[], object] | None = None

    def learn(self) -> None:
        self.learner()()

    def learner(self) -> Callable[[], object]:
        if self._learner is None:
            sides = self._training.store.arrays, self.users, self.items, self.factors
            self._learner = bind(stream.learn, pack(*sides, self._work))
        return self._learner

    def describe(self, users: I32, items: I32) -> None:
        ratings = self._training.store.arrays
        for live, rows, lists, partner in (
            (self.users, users, ratings.by_user, self.items),
            (self.items, items, ratings.by_item, self.users),
        ):
            # A row whose ratings in this batch are still to be learned is solved after them.
            waiting = live.seen[rows] != lists.count[rows]
            live.stale[rows[waiting]] = True
            if len(ready := rows[~waiting]):
                arguments = lists, ratings.value, self.mean, self._deviation, partner, self._work
                stream.solve_each(live, ready, *arguments)

    def erase(self, users: I32, items: I32) -> None:
        for live, rows in ((self.users, users), (self.items, items)):
            blank = blank_rows(1, live.shared.stranger, live.terms.side)
            for name, array in row_arrays(live, len(live.seen)).items():
                array[rows] = blank[name]
        self.factors.drift.erase(users)

    def predict(self, users: I32, items: I32) -> F64:
        return self.factors.predict(users, items, self._training.workers)

    def variance(self, users: I32, items: I32) -> F64:
        roots = self.users.beliefs.trust[users] * self.items.beliefs.trust[items]
        out: F64 = 1 / (self.users.terms.noise_precision * roots[:, ROOT_WEIGHT].astype(float) ** 2)
        gain = self._work.vectors[0]
        stream.add_doubt(self.users, users, self.items.beliefs.mean, items, gain, out)
        stream.add_doubt(self.items, items, self.users.beliefs.mean, users, gain, out)
        out *= self._deviation**2
        return out

    def visit(self, items: I32, values: F64) -> Visitor:
        shared = self.users.shared
        rows = blank_rows(1, shared.stranger, USERS)
        details = np.zeros((1, self.users.details.shape[1]), np.float32)
        guest = with_rows(shared, self.users.terms, rows, details)
        standard = np.array(
            [stream.standardised(v, self.mean, self._deviation) for v in values], np.float32
        )
        partner = self.items.beliefs, self.items.pattern_vector
        if len(items):
            stream.fold_in_guest(guest, items, standard, *partner, self._work)
        vector = guest.beliefs.mean[0] * self._deviation
        return lambda targets: self.mean + (self.factors.items[targets] @ vector).astype(float)

    def arrays(self) -> Arrays:
        users, items = self._training.store.shape
        return {
            **prefixed("users", shared_arrays(self.users) | row_arrays(self.users, users)),
            **prefixed("items", shared_arrays(self.items) | row_arrays(self.items, items)),
            "numbers": self._numbers,
            **prefixed("drift", self.factors.drift.arrays(users)),
        }
