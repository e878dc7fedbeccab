"""Learns a model from compared pairs, by expectation maximisation from the first guess.

The non-matches are mostly the other candidates, and not random pairs. So a column gains weight
only if it tells a match from a record that merely looks like it.
"""

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.resolve.comparison import Level
from beam_ssj.resolve.guess import first_guess, importance_of
from beam_ssj.resolve.model import Model, logistic
from beam_ssj.resolve.profile import Profile
from beam_ssj.resolve.tables import arrays, as_matrix

_ROUNDS = 8
_SMOOTHING = 2  # imagined pairs at each level, which pull its weight towards 0
_LEAST_GUESS_WEIGHT, _FEW_MATCHES = 0.15, 5  # with few matches to learn from, the guess decides
# The method finds two classes even where no record has a duplicate, but the guess does not.
_SURE, _MATCHES_PER_SURE_ONE = 0.7, 4
_LABEL_WEIGHT = 5  # a user labels the hard pairs, and each stands for others like it
_CORRELATION_POWER = 1.75
_DECIMALS = 3  # of a weight, so that a saved model is the very one that was used


def learn(profile: Profile, candidates: pa.Table, strangers: pa.Table, weight: float) -> Model:
    """Learns from compared `candidates`, whose column `label` is 1, 0 or NaN for unknown.

    `strangers` are compared random pairs, which count for `weight` pairs in all. They show what
    chance looks like where nearly every candidate is a match.
    """
    is_across, labels = arrays(candidates, "is_across", "label")
    importance = np.round(importance_of(candidates, profile.selectivity), _DECIMALS)
    guess, by_chance = (first_guess(each, importance) for each in (candidates, strangers))
    counts = np.where(np.isnan(labels), _once_for_all_copies(candidates), _LABEL_WEIGHT)
    start = np.where(np.isnan(labels), _start(candidates, guess), np.where(labels == 1, 30, -30))
    sureness = logistic(4 * (start - _SURE))
    # One table often has variants of a product, say, which differ less than two tables' matches.
    learns_across = (counts * sureness)[is_across].sum() >= max(10, (counts * sureness).sum() / 10)
    taught = counts * (is_across | ~np.isnan(labels) if learns_across else 1)
    guess_weight = _LEAST_GUESS_WEIGHT + _FEW_MATCHES / (_FEW_MATCHES + (taught * sureness).sum())

    levels = np.vstack([as_matrix(each["levels"]) for each in (candidates, strangers)])
    # The guess is strict, and 1 more makes it about even.
    evidence = guess_weight * (np.append(guess, by_chance) + 1)
    chances = logistic(2 * (np.append(start, by_chance) + 1))
    known, real = np.flatnonzero(~np.isnan(labels)), slice(len(candidates))
    of_strangers = np.full(len(strangers), weight / max(1, len(strangers)))
    for _ in range(_ROUNDS):
        matches = chances * np.append(taught, 0 * of_strangers)
        others = (1 - chances) * np.append(taught, of_strangers)
        weights = _weights(levels, matches, others)
        scores = weights[np.arange(len(weights)), levels].sum(axis=1) + evidence
        prior = np.log((matches.sum() + 1) / (others.sum() + 1)) * max(0, 1.15 - guess_weight)
        prior = _capped(prior, scores[real], taught, sureness)
        chances = logistic(scores + prior)
        chances[known] = labels[known]

    within = prior
    if learns_across:
        within = _prior_of(prior, scores[real], counts * ~is_across, sureness)
    guess_weight, within, prior = (
        round(float(each), _DECIMALS)
        for each in (guess_weight, within + guess_weight, prior + guess_weight)
    )
    columns = [column.name for column in profile.columns]
    return Model(columns, np.round(weights, _DECIMALS), importance, within, prior, guess_weight)


def _once_for_all_copies(candidates: pa.Table) -> Array:
    """Counts all the copies of a record as one pair, or matches would seem free of errors."""
    lefts, is_copy = arrays(candidates, "left", "is_copy")
    originals = np.unique(lefts, return_inverse=True)[1]
    return np.where(is_copy, 1 / np.maximum(np.bincount(originals, is_copy), 1)[originals], 1)


def _start(candidates: pa.Table, guess: Array) -> Array:
    """Raises the guess for records of two tables that are each other's nearest.

    Two tables may describe one thing so differently that few of its columns agree.
    """
    cosine, is_across = arrays(candidates, "cosine", "is_across")
    nodes, ends = np.unique(arrays(candidates, "left", "right"), return_inverse=True)
    ends, best = ends.reshape(2, -1), np.zeros(len(nodes), np.float32)
    for end in ends:
        np.maximum.at(best, end, cosine * is_across)
    is_mutual = is_across & (best[ends] == cosine).all(axis=0)
    return np.where(is_mutual, np.maximum(guess, 10 * (cosine - 0.5)), guess)


def _weights(levels: Array, matches: Array, others: Array) -> Array:
    """Gives each level's log likelihood ratio. `matches` and `others` divide up each pair."""
    weights = np.zeros((levels.shape[1], len(Level)))
    for row, column in zip(weights, levels.T, strict=True):
        m, u = (np.bincount(column, each, len(Level))[1:] for each in (matches, others))
        share = (m.sum() + 0.5) / (m.sum() + u.sum() + 1)
        odds = (m + _SMOOTHING * share) / (u + _SMOOTHING * (1 - share))
        row[1:] = np.where(m + u > 0, np.log(odds * (1 - share) / share), 0)
    terms = weights[np.arange(len(weights)), levels]
    return np.asarray(weights / _repeats(terms, matches, others)[:, None])


def _repeats(terms: Array, *classes: Array) -> Array:
    """Tells how many times each column's evidence is given: 2 if another column repeats it.

    Columns that say the same are correlated among the matches, and among the others.
    """
    covariance = np.zeros((terms.shape[1],) * 2)
    for counts in classes:
        centred = terms - counts @ terms / (counts.sum() + 1e-9)
        covariance += (centred.T * counts) @ centred / (counts.sum() + 1)
    spread = np.sqrt(np.diag(covariance)) + 1e-6
    correlation = np.maximum(covariance / np.outer(spread, spread), np.eye(len(spread)))
    return np.asarray((correlation**_CORRELATION_POWER).sum(axis=1))


def _capped(prior: float, scores: Array, counts: Array, sureness: Array) -> float:
    """Lowers the prior until the expected matches are in proportion to the sure ones."""
    most = _MATCHES_PER_SURE_ONE * (counts * sureness).sum() + 0.5
    while (counts * logistic(scores + prior)).sum() > most:
        prior -= 0.25
    return prior


def _prior_of(prior: float, scores: Array, counts: Array, sureness: Array) -> float:
    """Estimates the log odds of a match among other pairs than the weights were learnt from."""
    for _ in range(_ROUNDS):
        matches = (counts * logistic(scores + prior)).sum()
        prior = np.log((matches + 1) / (counts.sum() - matches + 1))
    return _capped(prior, scores, counts, sureness)
