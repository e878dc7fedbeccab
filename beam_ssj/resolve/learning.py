"""Learns a model from compared pairs, by expectation maximisation from the first guess.

The non-matches are mostly the other candidates, and not random pairs. So a column gains weight
only if it tells a match from a record that merely looks like it.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.resolve.comparison import Level
from beam_ssj.resolve.guess import first_guess, importance_of, may_be_relatives, patterns_of
from beam_ssj.resolve.model import Model, logistic
from beam_ssj.resolve.profile import Profile
from beam_ssj.resolve.tables import arrays, as_matrix

_ROUNDS = 8
_SMOOTHING = 2  # imagined pairs at each level, which pull its weight towards 0
_EVEN = 1  # what the strict guess needs added to be about even
_LEAST_GUESS_WEIGHT, _FEW_MATCHES = 0.15, 5  # with few matches to learn from, the guess decides
# The method finds two classes even where no record has a duplicate, but the guess does not. So
# there may be only so many matches for each pair that the guess is sure of.
_MATCHES_PER_SURE, _MATCHES_PER_MUTUAL = 4, 1.5
_CLOSE = 0.55  # a cosine
_LABEL_WEIGHT, _EXCEPTIONS = 3, 2
_VOTES_AGAINST_RELATIVES = 20
_STIFFNESS = 2  # how firmly the weights resist a correction
_CORRELATION_POWER = 1.75
_DECIMALS = 3  # of a weight, so that a saved model is the very one that was used


def learn(profile: Profile, candidates: pa.Table, strangers: pa.Table, weight: float) -> Model:
    """Learns from compared `candidates`, whose column `label` is 1, 0 or NaN for unknown.

    `strangers` are compared random pairs, which count for `weight` pairs in all. They show what
    chance looks like where nearly every candidate is a match.
    """
    is_across, labels = arrays(candidates, "is_across", "label")
    is_known = ~np.isnan(labels)
    importance = np.round(importance_of(candidates, profile), _DECIMALS)
    guess, by_chance = (first_guess(each, importance) for each in (candidates, strangers))
    start = np.where(is_known, 60 * labels - 30, _start(candidates, guess))
    counts = np.where(is_known, _LABEL_WEIGHT, _once_for_all_copies(candidates))

    # One table often has variants of a product, say, which differ less than two tables' matches.
    learns_across = _sure(start, counts * is_across) >= max(10, _sure(start, counts) / 10)
    taught = counts * (is_across | is_known if learns_across else 1)
    by_guess, by_start = _sure(np.where(is_known, start, guess), taught), _sure(start, taught)
    most = max(_MATCHES_PER_SURE * by_guess, _MATCHES_PER_MUTUAL * by_start)
    unlearnt = _FEW_MATCHES / (_FEW_MATCHES + by_start)
    guess_weight = _LEAST_GUESS_WEIGHT + unlearnt

    levels = np.vstack([as_matrix(each["levels"]) for each in (candidates, strangers)])
    guessed = guess_weight * (np.append(guess, by_chance) + _EVEN)
    chances = logistic(2 * (np.append(start, by_chance) + _EVEN))
    of_strangers = np.full(len(strangers), weight / max(1, len(strangers)))
    voted, real = _voting(candidates, profile, importance), slice(len(candidates))
    for _ in range(_ROUNDS):
        chances[real] = voted(chances[real])
        matches = chances * np.append(taught, 0 * of_strangers)
        others = (1 - chances) * np.append(taught, of_strangers)
        weights = _weights(levels, matches, others)
        scores = weights[np.arange(len(weights)), levels].sum(axis=1) + guessed
        prior = (1 - unlearnt) * np.log((matches.sum() + 1) / (others.sum() + 1))
        prior = _capped(prior, scores[real], taught, most)
        chances = logistic(scores + prior)

    change = _corrections(levels[real], scores[real] + prior, voted(chances[real]), taught)
    weights, scores = weights + change, scores + change[np.arange(len(change)), levels].sum(axis=1)
    within = prior
    if learns_across:
        # The less the two tables are spelled alike, the laxer these weights are within one.
        most = _sure(start, counts * ~is_across) * max(1, _MATCHES_PER_SURE * by_guess / by_start)
        within = _prior_of(prior, scores[real], counts * ~is_across, most)
    priors = np.array([within, prior]) + guess_weight * _EVEN
    return Model(
        [column.name for column in profile.columns],
        np.round(weights, _DECIMALS),
        importance,
        *np.round([*priors, guess_weight], _DECIMALS).tolist(),
    )


def _sure(log_odds: Array, counts: Array) -> float:
    """Counts the pairs whose odds are over 2 to 1, and those near that in part."""
    return float((counts * logistic(4 * (log_odds - np.log(2)))).sum())


def _voting(candidates: pa.Table, profile: Profile, importance: Array) -> Callable[[Array], Array]:
    """Gives the function that adds votes to the model's own vote on each pair.

    Labels that agree speak for all the close pairs that differ in the same columns, so a few can
    outweigh thousands of pairs. One or two may be exceptions, and speak only for themselves.
    """
    labels, cosine = arrays(candidates, "label", "cosine")
    patterns = patterns_of(candidates, importance) * (cosine >= _CLOSE)
    kinds = np.unique(patterns, return_inverse=True)[1]
    yes, no = (np.bincount(kinds, labels == answer)[kinds] * (patterns > 0) for answer in (1, 0))
    yes, no = np.maximum(yes - no - _EXCEPTIONS, 0), np.maximum(no - yes - _EXCEPTIONS, 0)
    are_relatives = cosine >= _CLOSE
    are_relatives[cosine >= _CLOSE] = may_be_relatives(
        candidates.filter(are_relatives), profile, importance
    )
    no = no + _VOTES_AGAINST_RELATIVES * (are_relatives & (yes == 0))
    return lambda chances: np.where(np.isnan(labels), (chances + yes) / (1 + yes + no), labels)


def _corrections(levels: Array, log_odds: Array, wanted: Array, counts: Array) -> Array:
    """Changes the weights towards the wanted probabilities, by logistic regression.

    Likelihood ratios alone cannot let one column overrule many. Without votes nothing changes.
    """
    changes = np.zeros((levels.shape[1], len(Level)))
    for _ in range(_ROUNDS):
        for change, column in zip(changes, levels.T, strict=True):
            chances = logistic(log_odds)
            slope, curvature = (
                np.bincount(column, counts * each, len(Level))
                for each in (wanted - chances, chances * (1 - chances))
            )
            step = np.clip((slope - _STIFFNESS * change) / (curvature + _STIFFNESS), -1, 1)
            step[Level.MISSING] = 0
            change += step
            log_odds = log_odds + step[column]
    return changes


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


def _capped(prior: float, scores: Array, counts: Array, most: float) -> float:
    """Lowers the prior until no more matches are expected than `most`."""
    while (counts * logistic(scores + prior)).sum() > most + 0.5:
        prior -= 0.25
    return prior


def _prior_of(prior: float, scores: Array, counts: Array, most: float) -> float:
    """Estimates the log odds of a match among other pairs than the weights were learnt from."""
    for _ in range(_ROUNDS):
        matches = (counts * logistic(scores + prior)).sum()
        prior = np.log((matches + 1) / (counts.sum() - matches + 1))
    return _capped(prior, scores, counts, most)
