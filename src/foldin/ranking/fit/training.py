"""Learning from examples: the mixture that picks candidates, and the network that scores them."""

import numpy as np

from foldin.numerics.arrays import F32, F64, Array, zeros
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

_FEWEST_EXAMPLES = 1_000  # with fewer, a thousand weights learn chance
_BATCH = 64
_PASSES, _EXAMPLES_A_PASS = 4, 2_500  # at least; more examples bear more passes without overfitting
_RATE, _DECAY = 0.01, 0.01  # of Adam with decoupled weight decay (Loshchilov and Hutter 2019)
_KNEE = 0.25  # the quantile of a signal's sizes from which `compress` is a logarithm
_SAMPLED_LISTS = 300  # for the signals' sizes, means and deviations


class Examples:
    """Lists of candidates' signals. The first of each is the item that was taken."""

    def __init__(self, weights: F64, with_own: bool) -> None:
        self.size, self._weights, self._with_own = 0, np.sqrt(weights), with_own
        self._signals = zeros((len(weights), SIGNALS, CANDIDATES), np.float32)
        self._found, self._missed = np.zeros((2, len(weights)), np.int64)

    def add(self, signals: F32, found: int, missed: int) -> None:
        at, self.size = self.size, self.size + 1
        self._signals[at], self._found[at], self._missed[at] = signals, found, missed

    def mixture(self) -> F64:
        """The components' weights that best give each candidate's chance, by Poisson regression."""
        weights, hits = self._weights[: self.size], self._missed[: self.size] == 0
        signals = self._signals[: self.size, :COMPONENTS].clip(min=0)
        signals *= _candidates(self._found[: self.size], self._missed[: self.size])[:, None]
        masses = weights @ signals.sum(axis=2) + _PRIOR_EXAMPLES
        shares, weights = signals[hits, :, 0].astype(np.float64), weights[hits]
        wanted = (np.arange(COMPONENTS) != REPEAT) | self._with_own
        mixture = wanted / masses
        for _ in range(_EM_STEPS):
            taken = mixture * (weights / (shares @ mixture + 1e-300) @ shares) + wanted
            mixture = taken / masses
        mixture = (1 - _EVEN_SHARE) * mixture + _EVEN_SHARE * taken.mean() * wanted / masses
        return np.pad(mixture, (0, WEIGHTS - COMPONENTS))

    def network(self, mixture: F64, seed: int) -> Network:
        """Starts as the mixture, and minimises the cross-entropy of what was taken."""
        if self.size < _FEWEST_EXAMPLES:
            return Network.untrained()
        signals, random = self._signals, np.random.default_rng(seed)
        mixture = mixture[:COMPONENTS]
        parts = np.array([mixture, mixture * FLOOR * (np.arange(COMPONENTS) >= TREND)], np.float32)
        signals[:, MIXTURE] = (parts @ signals[:, :COMPONENTS]).max(axis=1)
        sample = signals[:: self.size // _SAMPLED_LISTS]
        sizes = (abs(each[each != 0]) for each in sample.transpose(1, 0, 2))
        scales = np.array(
            [1 / max(np.quantile(s, _KNEE), 1e-12) if len(s) else 0 for s in sizes], "f4"
        )
        scales[MIXTURE] = MIXTURE_SCALE
        scales[[REPEAT, TIMES_TAKEN, JUST_TAKEN]] *= self._with_own
        for each in signals:
            compress(each, scales, each)
        mean, deviation = sample.mean(axis=(0, 2)), sample.std(axis=(0, 2))
        unit = (deviation > 1e-3) / deviation.clip(min=1e-3)
        signals -= mean[:, None]
        signals *= unit[:, None]

        layer = np.zeros((HIDDEN + 1, SIGNALS + 1), np.float32)
        layer[:HIDDEN, :SIGNALS] = random.normal(0, SIGNALS**-0.5, (HIDDEN, SIGNALS))
        layer[HIDDEN, MIXTURE] = np.log(2) * deviation[MIXTURE]
        layer[HIDDEN, SIGNALS] = -np.log(CANDIDATES)
        output = random.normal(0, 0.1 * HIDDEN**-0.5, HIDDEN).astype(np.float32)
        self._descend(layer, output, random)
        layer[:, :SIGNALS] *= unit
        layer[:, SIGNALS] -= layer[:, :SIGNALS] @ mean
        return Network(scales, layer, output)

    def _descend(self, layer: F32, output: F32, random: np.random.Generator) -> None:
        order = np.concatenate(
            [
                random.permutation(self.size)
                for _ in range(max(_PASSES, self.size // _EXAMPLES_A_PASS))
            ]
        )
        batches = order[: len(order) // _BATCH * _BATCH].reshape(-1, _BATCH)
        moments = [np.zeros((2, *each.shape), np.float32) for each in (layer, output)]
        # A last option stands for all items that are no candidates.
        counted = _candidates(self._found, self._missed)
        weights = (self._weights / self._weights.mean() / _BATCH).astype(np.float32)
        inputs = np.ones((SIGNALS + 1, _BATCH, CANDIDATES), np.float32)
        for step, batch in enumerate(batches, 1):
            inputs[:SIGNALS] = self._signals[batch].transpose(1, 0, 2)
            slopes = gradients(layer, output, inputs, counted[batch], weights[batch])
            rate = _RATE * min(2 - 2 * step / (len(batches) + 1), 1)
            for values, slope, (first, second) in zip(
                (layer, output), slopes, moments, strict=True
            ):
                first += 0.1 * (slope - first)
                second += 0.01 * (slope * slope - second)
                spread = np.sqrt(second / (1 - 0.99**step)) + 1e-8
                values -= rate * (first / (1 - 0.9**step) / spread + _DECAY * values)


def _candidates(found: Array, missed: Array) -> Array:
    """Which columns of each list hold a candidate."""
    counted = np.arange(CANDIDATES) < found[:, None]
    counted[:, 0] = missed == 0
    return counted


def gradients(
    layer: F32, output: F32, inputs: F32, counted: Array, weights: F32
) -> tuple[F32, F32]:
    """Of the weighted loss, where each list's first candidate was taken if it is `counted`."""
    flat = inputs.reshape(len(inputs), -1)
    sums = layer @ flat
    active = np.maximum(sums[:HIDDEN], 0, out=sums[:HIDDEN])
    odds = np.exp((output @ active + sums[HIDDEN]).clip(-60, 60)).reshape(counted.shape) * counted
    errors = odds / (1 + odds.sum(axis=1, keepdims=True))
    errors[:, 0] -= counted[:, 0]
    errors = (errors * weights[:, None]).ravel()
    by_output = active @ errors
    np.multiply(active > 0, errors, out=active)
    sums[HIDDEN] = errors
    by_layer = sums @ flat.T
    by_layer[:HIDDEN] *= output[:, None]
    return by_layer, by_output
