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
    Level.ALIKE_BUT_FOR_A_NAME: 0.5,
}
_AGREEMENT = np.array([_PARTLY.get(level, 1) for level in Level])
_DIFFERS = (_AGREEMENT < 0.25) & (np.arange(len(Level)) != Level.MISSING)
_CLOSE_COSINE, _USUAL_AGREEMENT = 0.7, 0.5
_MANY_RELATIVES = 0.03  # of the close pairs
_BEYOND_ERRORS = 3  # times as often as other columns differ


def _levels(compared: pa.Table) -> Array:
    return as_matrix(compared["levels"])[:, :-1]


def agreement_in(compared: pa.Table) -> Array:
    """Gives how well each pair's cells agree, from 0 to 1, or NaN if one is missing."""
    levels = _levels(compared)
    return np.where(levels == Level.MISSING, np.nan, _AGREEMENT[levels])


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
    return np.asarray(
        profile.selectivity * (1 if (relevance[profile.has_single_words] < 1).any() else relevance)
    )


def may_be_relatives(close: pa.Table, profile: Profile, importance: Array) -> Array:
    """Tells which of the close pairs are probably two people of one household.

    They share all the many columns of their address, and differ in a name. A few such pairs are
    only matches with errors, so it takes more of them than errors explain.
    """
    levels, is_telling = _levels(close), importance > TELLING
    is_filled, differs = levels != Level.MISSING, _DIFFERS[levels] & is_telling
    is_date = is_telling & [column.kind == "date" for column in profile.columns]
    names = (_DIFFERS[levels] | (levels == Level.ALIKE_BUT_FOR_A_NAME)) & profile.may_be_names
    found = names.any(axis=1) & differs[:, is_date].any(axis=1)
    found &= found.sum() > _MANY_RELATIVES * len(found)
    for at in np.flatnonzero(names.any(axis=0)):
        suspects, others = names[:, at], is_telling & (np.arange(len(importance)) != at)
        errors = _shares(differs, is_filled, ~suspects)[others].sum() / max(1, others.sum())
        are_many = suspects.sum() > _BEYOND_ERRORS * errors * is_filled[:, at].sum()
        # What these pairs mostly differ in belongs to a person, so to agree in it clears a pair.
        is_personal = _shares(differs, is_filled, suspects) > 0.5
        # If they mostly have one date of birth, the other names are nicknames.
        are_nicknames = (is_date & ~is_personal & is_filled[suspects].any(axis=0)).any()
        if are_many and others.any() and not are_nicknames:
            found |= suspects & ~(_AGREEMENT[levels[:, is_personal]] == 1).any(axis=1)
    return np.asarray(found)


def _shares(differs: Array, is_filled: Array, pairs: Array) -> Array:
    """Gives the share of these pairs that differ in each column, of those that have it."""
    return np.asarray(differs[pairs].sum(axis=0) / np.maximum(is_filled[pairs].sum(axis=0), 1))


def patterns_of(compared: pa.Table, importance: Array) -> Array:
    """Numbers the pairs alike that differ outright in the same telling columns, and in no other."""
    differs = _DIFFERS[_levels(compared)] & (importance > TELLING)
    return (differs << np.arange(len(importance), dtype=np.uint64)).sum(axis=1, dtype=np.uint64)
