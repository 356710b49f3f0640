"""One side of a fitted model: all that a later rating needs, and its form in a file.

Each row has a mean and a few numbers. Only a row with `FEW` ratings or more has a place of its own
in the pool, for its covariance and its pattern sum.

In a shard, the items' earlier ratings are elsewhere. Such a row is anchored: its belief from the
whole fit stays in a fixed place, and is its prior for the ratings that come later.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from foldin.data.saved import checked
from foldin.models.bayesian.beliefs import FEW, ROOT_WEIGHT, Beliefs, Terms
from foldin.models.bayesian.pattern import PATTERN_RANK, Patterns
from foldin.models.bayesian.population import Population
from foldin.numerics.arrays import F32, I32, I64, Array, Arrays, Mask, grown, zeros

# Places in `Posterior.counters`: the slow sweep's last row, its credit and the rows it goes round;
# the pool's places in use; and the first slot of the log that the fit has not seen.
LAST_ROW, CREDIT, ROWS, PLACES, FIRST_SLOT = range(5)

_UNWEIGHTED = np.eye(2, dtype=np.float32)[ROOT_WEIGHT]
_SAVED_BY_ROW = "in_basis", "revisions", "shift", "nudge", "touched"
_ZERO_WHEN_BLANK = *_SAVED_BY_ROW, "count", "stale"


class Posterior(NamedTuple):
    beliefs: Beliefs
    patterns: Patterns  # what each row adds to its partners' pattern sums
    in_basis: Mask  # whether that comes from the fit's SVD, or is folded in
    count: I32  # type: ignore[assignment]  # ratings learned; hides tuple.count
    revisions: I32  # ratings changed or deleted since the row was solved
    shift: F32  # how far deletions have moved its bias, since its partners followed it
    nudge: F32  # how far changed ratings have moved its bias, since it was solved
    touched: Mask  # whether it has been solved, or has taken a step, since the fit
    stale: Mask  # rows to solve again before a write ends
    details: F32
    owner: I32  # by place
    pattern_sum: F32  # by place
    anchors: F32  # the anchored rows' means
    counters: I64
    population: Population
    terms: Terms

    @classmethod
    def restore(
        cls, arrays: Mapping[str, Array], terms: Terms, count: I32, details: F32
    ) -> Posterior:
        """From `side_arrays` or `arrays`. The covariances may have room to spare."""
        rows, width = len(count), len(terms.identity)
        population = Population.restore(arrays, width, details.shape[1])
        anchors = checked(arrays, "anchors", np.float32, None, width)
        fixed = FEW + len(anchors)
        owner = checked(arrays, "owner", np.int32, None, within=(0, max(rows, 1)))
        counters = checked(arrays, "counters", np.int64, FIRST_SLOT + 1)
        covariance = checked(arrays, "covariance", np.float32, None, width, width)
        if not (
            fixed <= counters[PLACES] == len(owner) <= len(covariance)
            and 0 <= counters[LAST_ROW] <= counters[ROWS] <= rows >= len(anchors)
        ):
            raise ValueError("the pool of covariances does not fit the rows")
        mean = checked(arrays, "mean", np.float32, rows, width)
        reliability = checked(arrays, "reliability", np.float32, rows, 2)
        blank = mean[:, terms.side] == 0
        mean[blank], reliability[blank] = population.stranger, _UNWEIGHTED
        variances = checked(arrays, "variances", np.float32, len(owner), width)
        place = _places(count, len(anchors), owner[fixed:])
        return cls(
            Beliefs(mean, reliability, variances, covariance, place, fixed),
            Patterns(
                checked(arrays, "pattern_steps", np.int8, rows, PATTERN_RANK),
                checked(arrays, "pattern_unit", np.float32, rows),
            ),
            checked(arrays, "in_basis", np.bool_, rows),
            count.copy(),
            checked(arrays, "revisions", np.int32, rows),
            checked(arrays, "shift", np.float32, rows),
            checked(arrays, "nudge", np.float32, rows),
            checked(arrays, "touched", np.bool_, rows),
            np.zeros(rows, np.bool_),
            details,
            owner,
            checked(arrays, "pattern_sum", np.float32, len(owner), PATTERN_RANK),
            anchors,
            counters,
            population,
            terms,
        )

    def arrays(self, rows: int) -> Arrays:
        """All but the population's. Rows that have learned nothing are zero, so take no room."""
        beliefs, places = self.beliefs, self.counters[PLACES]
        mean, reliability = beliefs.mean[:rows], beliefs.reliability[:rows]
        unrated = np.flatnonzero(beliefs.place[:rows] == 0)
        if len(blank := unrated[(mean[unrated] == self.population.stranger).all(axis=1)]):
            mean, reliability = mean.copy(), reliability.copy()
            mean[blank] = reliability[blank] = 0
        return {
            "mean": mean,
            "reliability": reliability,
            "pattern_steps": self.patterns.steps[:rows],
            "pattern_unit": self.patterns.unit[:rows],
            **{name: getattr(self, name)[:rows] for name in _SAVED_BY_ROW},
            "variances": beliefs.variances[:places],
            "covariance": beliefs.covariance[:places],
            "pattern_sum": self.pattern_sum[:places],
            "owner": self.owner[:places],
            "anchors": self.anchors,
            "counters": self.counters,
        }

    def grown(self, rows: int, slots: int, details: F32) -> Posterior:
        """Learning cannot allocate, so the pool gets all the places that `slots` ratings can need.

        They use no memory until they are written.
        """
        beliefs, used = self.beliefs, self.counters[PLACES]
        places = max(beliefs.fixed + pool_size(rows, slots), used)

        def pool(array: Array) -> Array:
            return array if len(array) >= places else grown(array[:used], places)

        by_row: dict[str, Any] = {n: grown(getattr(self, n), rows) for n in _ZERO_WHEN_BLANK}
        return self._replace(
            beliefs=Beliefs(
                grown(beliefs.mean, rows, self.population.stranger),
                grown(beliefs.reliability, rows, _UNWEIGHTED),
                pool(beliefs.variances),
                pool(beliefs.covariance),
                grown(beliefs.place, rows),
                beliefs.fixed,
            ),
            patterns=Patterns(*(grown(array, rows) for array in self.patterns)),
            details=details,
            owner=pool(self.owner),
            pattern_sum=pool(self.pattern_sum),
            **by_row,
        )

    def for_a_visitor(self) -> Posterior:
        """A side like this one, with one row of its own and no pool."""
        beliefs = Beliefs.blank(1, len(self.terms.identity), self.terms.side)
        by_row: dict[str, Any] = {n: np.zeros(1, getattr(self, n).dtype) for n in _ZERO_WHEN_BLANK}
        return self._replace(
            beliefs=beliefs._replace(place=np.zeros(1, np.int32), fixed=FEW),
            patterns=Patterns.of(np.zeros((1, PATTERN_RANK), np.float32)),
            details=zeros((1, self.details.shape[1]), np.float32),
            **by_row,
        )

    def erase(self, rows: I32) -> None:
        """Blank rows that have lost their ratings, and with them any place of their own."""
        beliefs, anchored = self.beliefs, rows[rows < len(self.anchors)]
        beliefs.mean[rows] = self.anchors[anchored] = self.population.stranger
        beliefs.reliability[rows] = _UNWEIGHTED
        for array in beliefs.variances, beliefs.covariance:
            array[FEW + anchored] = array[0]
        for array in (*self.patterns, *(getattr(self, name) for name in _ZERO_WHEN_BLANK)):
            array[rows] = 0


def pool_size(rows: int, slots: int) -> int:
    return min(rows, slots // FEW)


def pooled(
    beliefs: Beliefs, count: I32, typical: Beliefs, anchored: int = 0, room: int = 0
) -> Beliefs:
    """A fit's beliefs, with what covariances it kept moved to a pool that has `room` for owners."""
    owners = _owners(count, anchored)
    kept = np.concatenate([np.arange(anchored), owners])
    size = FEW + anchored + max(room, len(owners))
    variances, covariance = grown(typical.variances, size), grown(typical.covariance, size)
    for source, target in (beliefs.variances, variances), (beliefs.covariance, covariance):
        if len(source):
            source.take(kept, 0, target[FEW : FEW + len(kept)], "clip")
    place = _places(count, anchored, owners)
    return Beliefs(beliefs.mean, beliefs.reliability, variances, covariance, place, FEW + anchored)


def side_arrays(
    population: Arrays, beliefs: Beliefs, sums: F32, vectors: F32, in_basis: Mask, slots: int
) -> Arrays:
    """A side's part of the state, from `pooled` beliefs that have seen the log's first `slots`."""
    rows, fixed = len(beliefs.mean), beliefs.fixed
    owners = np.flatnonzero(beliefs.place >= fixed).astype(np.int32)
    places, patterns = fixed + len(owners), Patterns.of(vectors)
    beliefs.covariance[0] = population["stranger_covariance"]
    beliefs.variances[0] = beliefs.covariance[0].diagonal()
    return population | {
        "mean": beliefs.mean,
        "reliability": beliefs.reliability,
        "pattern_steps": patterns.steps,
        "pattern_unit": patterns.unit,
        "in_basis": in_basis,
        "revisions": np.zeros(rows, np.int32),
        "shift": np.zeros(rows, np.float32),
        "nudge": np.zeros(rows, np.float32),
        "touched": np.zeros(rows, np.bool_),
        "variances": beliefs.variances[:places],
        "covariance": beliefs.covariance,
        "pattern_sum": np.pad(sums[owners], ((fixed, 0), (0, 0))),
        "owner": np.pad(owners, (fixed, 0)),
        "anchors": beliefs.mean[: fixed - FEW].copy(),
        "counters": np.array([0, 0, rows, places, slots], np.int64),
    }


def _owners(count: I32, anchored: int) -> I64:
    return anchored + np.flatnonzero(count[anchored:] >= FEW)


def _places(count: I32, anchored: int, owners: Array) -> I32:
    place: I32 = np.minimum(count, FEW - 1)
    place[:anchored] = FEW + np.arange(anchored)
    place[owners] = FEW + anchored + np.arange(len(owners))
    return place
