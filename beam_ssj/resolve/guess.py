"""A first guess at which pairs match, which holds for any table and needs no learning.

It weighs the share of the telling columns that agree, the cosine of the whole records, and the
columns that differ outright. Its coefficients were fitted on tables of people, places, citations
and products. It is strict: in most tables it finds half of the matches, and few false ones.
"""

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.resolve.comparison import Level
from beam_ssj.resolve.profile import Profile
from beam_ssj.resolve.tables import as_matrix

TELLING = 0.3  # the importance from which a column says who a record is

_PARTLY = {
    Level.MISSING: 0,
    Level.DIFFERENT: 0,
    Level.BARELY_ALIKE: 0.12,
    Level.PARTLY_ALIKE: 0.5,
    Level.ALIKE: 0.8,
    Level.IN_ANOTHER_COLUMN: 0.9,
    Level.NEAR: 0,
    Level.VERY_NEAR: 0.2,
    Level.ALIKE_BUT_FOR_NUMBERS: 0.6,
}
_AGREEMENT = np.array([_PARTLY.get(level, 1) for level in Level])
_DIFFERS = (_AGREEMENT < 0.25) & (np.arange(len(Level)) != Level.MISSING)
_CLOSE_COSINE, _USUAL_AGREEMENT = 0.7, 0.5


def _levels(compared: pa.Table) -> Array:
    return as_matrix(compared["levels"])[:, :-1]


def first_guess(compared: pa.Table, importance: Array) -> Array:
    """Gives each pair's log odds of a match. One column may differ at little cost."""
    levels, cosine = _levels(compared), compared["cosine"].to_numpy()
    total, agreeing, differing = (
        (each * importance).sum(axis=1)
        for each in (levels != Level.MISSING, _AGREEMENT[levels], _DIFFERS[levels])
    )
    share = (agreeing + 0.1) / (total + 0.2)
    return np.asarray(-8.2 + 5 * cosine + 6 * share - 2 * np.maximum(0, differing - 0.8))


def importance_of(compared: pa.Table, profile: Profile) -> Array:
    """Tells how much each column counts in the guess.

    One that differs even in records that are otherwise the same, such as a balance or the day of
    entry, describes the record and not the entity. But if a column of single words does so, it
    may hold first names, and those records be relatives.
    """
    levels = _levels(compared)[compared["cosine"].to_numpy() >= _CLOSE_COSINE]
    compared_cells = (levels != Level.MISSING).sum(axis=0)
    agreement = (_AGREEMENT[levels].sum(axis=0) + 1) / (compared_cells + 1)
    relevance = np.minimum(1, agreement / _USUAL_AGREEMENT) ** 2
    may_be_names = profile.has_single_words & (profile.selectivity > TELLING)
    return np.asarray(
        profile.selectivity * (1 if (relevance[may_be_names] < 1).any() else relevance)
    )


def may_be_relatives(compared: pa.Table, profile: Profile, importance: Array) -> Array:
    """Tells which pairs differ in both a telling date and a telling single word.

    The people of one household differ so, and share all the many columns of their address.
    """
    differs = _DIFFERS[_levels(compared)] & (importance > TELLING)
    is_date = np.array([column.kind == "date" for column in profile.columns])
    return np.asarray(
        differs[:, is_date].any(axis=1) & differs[:, profile.has_single_words].any(axis=1)
    )


def patterns_of(compared: pa.Table, importance: Array) -> Array:
    """Numbers the pairs alike that differ outright in the same telling columns, and in no other."""
    differs = _DIFFERS[_levels(compared)] & (importance > TELLING)
    return (differs << np.arange(len(importance), dtype=np.uint64)).sum(axis=1, dtype=np.uint64)
