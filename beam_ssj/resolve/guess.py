"""A first guess at which pairs match, which holds for any table and needs no learning.

It weighs the share of the telling columns that agree, and the cosine of the whole records. The
coefficients are from a logistic regression over tables of people, places, citations and products.
It is strict: in most tables it finds half of the matches, and few false ones.
"""

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.resolve.comparison import Level
from beam_ssj.resolve.tables import as_matrix

_PARTLY = {
    Level.MISSING: 0,
    Level.DIFFERENT: 0,
    Level.BARELY_ALIKE: 0.12,
    Level.PARTLY_ALIKE: 0.5,
    Level.ALIKE: 0.8,
    Level.IN_ANOTHER_COLUMN: 0.9,
    Level.NEAR: 0,
    Level.VERY_NEAR: 0.2,
}
_AGREEMENT = np.array([_PARTLY.get(level, 1) for level in Level])
_CLOSE_COSINE, _USUAL_AGREEMENT = 0.7, 0.5


def first_guess(compared: pa.Table, importance: Array) -> Array:
    """Gives each pair's log odds of a match."""
    levels = as_matrix(compared["levels"])[:, :-1]
    total = ((levels != Level.MISSING) * importance).sum(axis=1)
    share = ((_AGREEMENT[levels] * importance).sum(axis=1) + 0.1) / (total + 0.2)
    return np.asarray(-8.2 + 5 * compared["cosine"].to_numpy() + 6 * share)


def importance_of(compared: pa.Table, selectivity: Array) -> Array:
    """Tells how much each column counts in the guess.

    One that differs even in records that are otherwise the same, such as a balance or the day of
    entry, describes the record and not the entity.
    """
    levels = as_matrix(compared["levels"])[compared["cosine"].to_numpy() >= _CLOSE_COSINE, :-1]
    agreement = (_AGREEMENT[levels].sum(axis=0) + 1) / ((levels != Level.MISSING).sum(axis=0) + 1)
    return np.asarray(selectivity * np.minimum(1, agreement / _USUAL_AGREEMENT) ** 2)
