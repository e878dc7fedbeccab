"""Finds, without labels, the similarity from which mutual best pairs are probably true.

Two records without partners are often each other's best by chance. Their runners-up show how
similar such strangers are in these tables: in an exponential tail, the gap between the first and
the second value is on average twice that between the second and the third (Rényi, 1953). So each
pair gives a decoy, which is the similarity that chance alone would have given it.

The pairs are then fitted as a mixture of strangers, who are distributed like the decoys, and
partners, who lie higher. docs/developers/matching.md has the trials behind the constants.
"""

from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array

_MARGIN = 0.05  # keeps the log-odds of the similarities 0 and 1 finite
_CERTAIN = 0.75  # from this similarity on a pair is always kept
# A pair is kept from this probability on. It is below a half because F1 is then at its best.
_LEAST_PROBABILITY = 0.3
# A few pairs say little about chance, so each pair raises the highest possible cutoff by a step.
_CUTOFF_OF_NO_PAIRS, _STEP_PER_PAIR = 0.1, 0.025
# More pairs weigh as much as this many, or they would drown the priors and expose every misfit.
_MOST_EVIDENCE = 500
_ROUNDS = 100


class _Prior(NamedTuple):
    """Stands for `weight` pairs around a similarity. `spread` is in log-odds."""

    similarity: float
    spread: float
    weight: float


_STRANGERS, _PARTNERS = _Prior(0.1, 0.5, 1), _Prior(0.9, 1, 3)


class _Bell(NamedTuple):
    """A logistic distribution of log-odds. Its tails are heavier than a normal one's."""

    mean: float
    spread: float  # the standard deviation

    @classmethod
    def fitted(cls, values: Array, weights: Array, prior: _Prior) -> "_Bell":
        total = weights.sum() + prior.weight
        mean = ((weights * values).sum() + prior.weight * _log_odds(prior.similarity)) / total
        squares = (weights * (values - mean) ** 2).sum() + prior.weight * prior.spread**2
        return cls(mean, np.sqrt(squares / total))

    def density(self, values: Array) -> Array:
        scale = self.spread * np.sqrt(3) / np.pi
        tail = np.exp(-abs(values - self.mean) / scale)
        return np.asarray(tail / (scale * (1 + tail) ** 2))


class _Mixture(NamedTuple):
    strangers: _Bell
    partners: _Bell
    true_share: float

    def probabilities(self, values: Array) -> Array:
        """Gives each value's probability of being a true pair's. It never falls as they rise."""
        values = np.maximum(values, self.strangers.mean)
        true = self.true_share * self.partners.density(np.minimum(values, self.partners.mean))
        return np.asarray(true / (true + (1 - self.true_share) * self.strangers.density(values)))


def likely_cutoff(sample: Array) -> float:
    """Gives the least similarity of a probable pair, in hundredths.

    `sample` has a row for each of some mutual best pairs: its similarity, and the means of its two
    records' second-best and third-best similarities.
    """
    sample = sample[np.lexsort(sample.T)]  # sums of floats depend on the order
    highest = min(_CERTAIN, _CUTOFF_OF_NO_PAIRS + _STEP_PER_PAIR * len(sample))
    cutoffs = np.arange(int(100 * highest) + 1) / 100
    is_likely = _fit(sample).probabilities(_log_odds(cutoffs)) > _LEAST_PROBABILITY
    return float(cutoffs[is_likely].min(initial=cutoffs[-1]))


def _fit(sample: Array) -> _Mixture:
    """Fits the partners by expectation-maximisation, while the decoys fix the strangers."""
    best, second, third = _log_odds(sample).T
    decoys = second + 2 * (second - third)
    # A decoy needs two runners-up. A very high one comes from a runner-up that is a partner too.
    decoys = decoys[(sample[:, 2] > 0) & (decoys < _log_odds(_CERTAIN))]
    strangers = _Bell.fitted(decoys, np.ones(len(decoys)), _STRANGERS)
    weight = _MOST_EVIDENCE / max(_MOST_EVIDENCE, len(sample))
    probabilities = (sample[:, 0] >= _CERTAIN).astype(float)
    for _ in range(_ROUNDS):
        mean, spread = _Bell.fitted(best, weight * probabilities, _PARTNERS)
        # Partners who looked like strangers could explain any table, with or without true pairs.
        partners = _Bell(
            max(mean, strangers.mean + strangers.spread), max(spread, strangers.spread)
        )
        mixture = _Mixture(strangers, partners, (probabilities.sum() + 1) / (len(sample) + 2))
        probabilities = mixture.probabilities(best)
    return mixture


def _log_odds(similarities: Array | float) -> Array:
    return np.asarray(np.log((similarities + _MARGIN) / (1 + _MARGIN - similarities)))
