"""Learning from examples: the mixture that picks candidates, and the network that scores them."""

import numpy as np

from foldin.numerics.arrays import F32, F64, I32, Array, zeros
from foldin.ranking.candidates import FLOOR
from foldin.ranking.network import (
    CANDIDATES,
    COMPONENTS,
    HIDDEN,
    JUST_TAKEN,
    MIXTURE,
    MIXTURE_SCALE,
    REPEAT,
    SIGNALS,
    TIMES_TAKEN,
    TREND,
    WEIGHTS,
    Network,
    compress,
)

_PRIOR_EXAMPLES = 10  # with which the mixture's first, equal weights stand against the data
_EVEN_SHARE = 0.15  # of the mixture, so that each component brings its best few candidates
_EM_STEPS = 30

_KEPT = 32  # of a list's candidates: a weighted sample of a third teaches as much as all

_FEWEST_EXAMPLES = 1_000  # with fewer, a thousand weights learn chance
_BATCH = 64
_PASSES, _EXAMPLES_A_PASS = (4, 8), 2_500  # more examples bear more passes without overfitting
_RATE, _DECAY = 0.01, 0.01  # of Adam with decoupled weight decay (Loshchilov and Hutter 2019)
_KNEE = 0.25  # the quantile of a signal's sizes from which `compress` is a logarithm
_SAMPLED = 10_000  # candidates, for the signals' sizes, means and deviations


class Examples:
    """Lists of candidates: their signals, and the chance that each was the one taken."""

    def __init__(self, wanted: I32, weights: F32, with_own: bool, seed: int) -> None:
        """Each list has a row of items that could have come next, and a weight for each."""
        self.size, self._wanted, self._with_own = 0, wanted, with_own
        totals = weights.sum(axis=1)
        self._chances = weights / totals[:, None]
        # More items make a list's lesson surer, but they come again in her next lists.
        self._weights = totals / np.sqrt(np.count_nonzero(weights, axis=1), dtype=np.float32)
        self._random = np.random.default_rng(seed)
        self._signals = zeros(((SIGNALS + 1) * len(wanted), _KEPT), np.float32).reshape(
            SIGNALS + 1, len(wanted), _KEPT
        )
        self._signals[SIGNALS] = 1
        self._taken, self._stands_for = np.zeros((2, len(wanted), _KEPT), np.float32)

    def add(self, signals: F32, items: I32) -> None:
        """The next lists, by signal, list and candidate. An item of −1 is no candidate.

        Keeps what was taken, and a priority sample of the rest (Duffield, Lund and Thorup 2007).
        """
        part = slice(self.size, self.size + len(items))
        matches = (self._wanted[part, :, None] == items[:, None]).astype(np.float32)
        taken = (self._chances[part, None] @ matches)[:, 0]
        sizes = np.sqrt(signals[MIXTURE, : len(items)].clip(min=1e-20)) * (items >= 0)
        priorities = np.where(taken > 0, np.inf, sizes / (1 - self._random.random(items.shape)))
        ranked = np.argsort(-priorities, axis=1, kind="stable")
        ranked += CANDIDATES * np.arange(len(items))[:, None]
        kept, threshold = ranked[:, :_KEPT], priorities.take(ranked[:, _KEPT, None])
        self._signals[:SIGNALS, part] = signals.reshape(SIGNALS, -1).take(kept, axis=1)
        self._taken[part], sizes = taken.take(kept), sizes.take(kept)
        sampled = (self._taken[part] == 0) * threshold / sizes.clip(min=1e-30)
        self._stands_for[part], self.size = sampled.clip(min=1) * (sizes > 0), part.stop

    def mixture(self) -> F64:
        """The components' weights that best give each candidate's chance, by Poisson regression."""
        signals = self._signals[:COMPONENTS, : self.size].clip(min=0).reshape(COMPONENTS, -1)
        taken, stands_for = (
            (each[: self.size] * self._weights[: self.size, None]).ravel()
            for each in (self._taken, self._stands_for)
        )
        masses = (signals @ stands_for).astype(np.float64) + _PRIOR_EXAMPLES
        shares, weights = signals[:, taken > 0].T.astype(np.float64), taken[taken > 0]
        wanted = (np.arange(COMPONENTS) != REPEAT) | self._with_own
        mixture = wanted / masses
        for _ in range(_EM_STEPS):
            credit = mixture * (weights / (shares @ mixture + 1e-300) @ shares) + wanted
            mixture = credit / masses
        mixture = (1 - _EVEN_SHARE) * mixture + _EVEN_SHARE * credit.mean() * wanted / masses
        return np.pad(mixture, (0, WEIGHTS - COMPONENTS))

    def network(self, mixture: F64) -> Network:
        """Starts as the mixture, and minimises the cross-entropy of what was taken."""
        if self.size < _FEWEST_EXAMPLES:
            return Network.untrained()
        signals, random = self._signals[:SIGNALS].reshape(SIGNALS, -1), self._random
        mixture = mixture[:COMPONENTS]
        parts = np.array([mixture, mixture * FLOOR * (np.arange(COMPONENTS) >= TREND)], np.float32)
        signals[MIXTURE] = (parts @ signals[:COMPONENTS]).max(axis=0)
        sampled = random.integers(signals.shape[1], size=_SAMPLED)
        sizes = (abs(each[each != 0]) for each in signals.take(sampled, axis=1))
        scales = np.array(
            [1 / max(np.quantile(s, _KNEE), 1e-12) if len(s) else 0 for s in sizes], "f4"
        )
        scales[MIXTURE] = MIXTURE_SCALE
        scales[[REPEAT, TIMES_TAKEN, JUST_TAKEN]] *= self._with_own
        compress(signals, scales, signals)
        sample = signals.take(sampled, axis=1)
        mean, deviation = sample.mean(axis=1), sample.std(axis=1)
        unit = (deviation > 1e-3) / deviation.clip(min=1e-3)
        signals -= mean[:, None]
        signals *= unit[:, None]

        layer = np.zeros((HIDDEN + 1, SIGNALS + 1), np.float32)
        layer[:HIDDEN, :SIGNALS] = random.normal(0, SIGNALS**-0.5, (HIDDEN, SIGNALS))
        layer[HIDDEN, MIXTURE] = np.log(2) * deviation[MIXTURE]
        layer[HIDDEN, SIGNALS] = -np.log(CANDIDATES)
        output = random.normal(0, 0.1 * HIDDEN**-0.5, HIDDEN).astype(np.float32)
        self._descend(layer, output)
        layer[:, :SIGNALS] *= unit
        layer[:, SIGNALS] -= layer[:, :SIGNALS] @ mean
        return Network(scales, layer, output)

    def _descend(self, layer: F32, output: F32) -> None:
        passes = np.clip(self.size // _EXAMPLES_A_PASS, *_PASSES)
        order = np.concatenate([self._random.permutation(self.size) for _ in range(passes)])
        batches = order[: len(order) // _BATCH * _BATCH].reshape(-1, _BATCH)
        moments = [np.zeros((2, *each.shape), np.float32) for each in (layer, output)]
        weights = self._weights / self._weights.mean() / _BATCH
        for step, batch in enumerate(batches, 1):
            lists = self._stands_for[batch], self._taken[batch], weights[batch]
            slopes = gradients(layer, output, self._signals.take(batch, axis=1), *lists)
            rate = _RATE * min(2 - 2 * step / (len(batches) + 1), 1)
            for values, slope, (first, second) in zip(
                (layer, output), slopes, moments, strict=True
            ):
                first += 0.1 * (slope - first)
                second += 0.01 * (slope * slope - second)
                spread = np.sqrt(second / (1 - 0.99**step)) + 1e-8
                values -= rate * (first / (1 - 0.9**step) / spread + _DECAY * values)


def gradients(
    layer: F32, output: F32, inputs: F32, stands_for: Array, taken: Array, weights: F32
) -> tuple[F32, F32]:
    """Of the weighted loss. One more option, with odds of 1, is all that is no candidate."""
    flat = inputs.reshape(len(inputs), -1)
    sums = layer @ flat
    on = (sums[:HIDDEN] > 0).astype(sums.dtype)
    sums[:HIDDEN] *= on
    logits = np.minimum(output @ sums[:HIDDEN] + sums[HIDDEN], 60)
    odds = np.exp(logits).reshape(taken.shape) * stands_for
    errors = ((odds / (1 + odds.sum(axis=1, keepdims=True)) - taken) * weights[:, None]).ravel()
    by_output = sums[:HIDDEN] @ errors
    np.multiply(on, errors, out=sums[:HIDDEN])
    sums[HIDDEN] = errors
    by_layer = sums @ flat.T
    by_layer[:HIDDEN] *= output[:, None]
    return by_layer, by_output
