"""Finds the columns that say nothing of who a record is, such as remarks, an agent or a balance.

They are left out before the search, since their words would make duplicates look far apart.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.native.hashing import hash_strings
from beam_ssj.resolve.comparison import Level, compare, shared_rarity
from beam_ssj.resolve.guess import TELLING, agreement_in
from beam_ssj.resolve.profile import Profile
from beam_ssj.resolve.tables import as_matrix, beside, starts_of_runs, values_in, with_values

_MOST_PAIRS, _MOST_SHARING = 3000, 20
_ALIKE = 0.8  # an agreement
_IDENTIFYING = 2.5  # in words that one record alone has; namesakes share less
_LEAST_PAIRS, _LEAST_FILLED = 10, 5
_LEAST_SHARE = 0.05  # of the pairs, with the same names; fewer may be relatives named alike
_SLIGHT, _CLEAR = 0.03, 0.1  # agreement beyond chance, as Cohen's kappa
_STANDARD_ERRORS = 2.5
_RETYPED = 0.1  # a share of pairs
_SEEN_ONCE = 0.2  # the share of a column's distinct values


def unrelated_columns(sample: Sequence[pa.Array], profile: Profile, strangers: pa.Table) -> Array:
    """Tells which columns agree only by chance in the pairs that the other columns show to be one.

    The test is strict, since one author's titles also differ, and yet agree a little.
    """
    records = with_values(pa.table({}), profile.values(sample))
    # Whole copies say nothing of any one column. The others come in the order of a hash.
    records = records.take(np.unique(profile.contents(records), return_index=True)[1])
    groups = list(map(_groups, values_in(records)))
    ends = _pairs_sharing_values(groups)
    if ends.shape[1] < _LEAST_PAIRS:
        return np.zeros(len(sample), bool)
    rows, places = np.unique(ends, return_inverse=True)
    records = beside(records.take(rows), source=np.zeros(len(rows)))
    lefts, rights = places.reshape(2, -1)
    compared = compare(records, lefts, rights, profile)
    agreement = agreement_in(compared)

    agrees = (agreement >= _ALIKE) & (profile.selectivity > TELLING)
    is_one = agrees.sum(axis=1, keepdims=True) - agrees >= 2  # by pair and column under test
    is_one &= shared_rarity(records, lefts, rights, profile) >= _IDENTIFYING
    enough = np.maximum(_LEAST_PAIRS, _LEAST_SHARE * is_one.sum(axis=0))
    # Relatives and colleagues share all but their names, so such pairs are no evidence.
    are_names = _names(groups, compared, is_one & (agreement < _ALIKE), profile)
    is_missing = np.isnan(agreement)
    is_same = np.where(is_missing, is_missing.mean(axis=0) > 0.5, agreement >= _ALIKE)
    is_one &= is_same[:, are_names].all(axis=1, keepdims=True)

    is_unrelated = _is_by_chance(np.where(is_one, agreement, np.nan), agreement_in(strangers))
    is_unrelated &= (is_one.sum(axis=0) >= enough) & ~are_names
    # Two groups of columns, such as a buyer's and a seller's, may each rule out the other.
    return np.asarray(is_unrelated & (profile.selectivity[~is_unrelated] > TELLING).any())


def _groups(values: pa.ChunkedArray) -> tuple[Array, Array]:
    """Gives the filled rows in the order of their values, and a number for each one's value."""
    hashes = hash_strings(values)
    rows = np.flatnonzero(hashes != hash_strings(pa.array([""])))
    rows = rows[np.argsort(hashes[rows], kind="stable")]
    return rows, np.cumsum(starts_of_runs(hashes[rows])) - 1


def _pairs_sharing_values(groups: list[tuple[Array, Array]]) -> Array:
    """Gives the rows of some pairs that share a rare value, as lefts and rights."""
    found = []
    for rows, values in groups:
        is_rare = np.bincount(values)[values] <= _MOST_SHARING
        seconds = np.flatnonzero(is_rare & ~starts_of_runs(values))
        found.append(rows[seconds - 1] << 32 | rows[seconds])
    pairs, shared = np.unique(np.concatenate(found), return_counts=True)
    # To prefer those that share more than two would favour columns that agree by chance.
    pairs = pairs[np.argsort(shared < 2, kind="stable")[:_MOST_PAIRS]]
    return np.array([pairs >> 32, pairs & 0xFFFFFFFF])


def _names(
    groups: list[tuple[Array, Array]], compared: pa.Table, differs: Array, profile: Profile
) -> Array:
    """Tells which columns may name a record: those in which new names keep turning up.

    A fixed list of single words may be agents or first names. It is taken for agents if the pairs
    that `differs` marks are often spelled differently elsewhere, as records entered twice are.
    """
    counts = [np.bincount(values) for _, values in groups]
    is_open = np.array([(each == 1).sum() > _SEEN_ONCE * len(each) for each in counts])
    is_retyped = (as_matrix(compared["levels"])[:, :-1] == Level.VERY_ALIKE).any(axis=1)
    are_agents = differs[is_retyped].sum(axis=0) > _RETYPED * differs.sum(axis=0)
    return np.asarray(profile.may_be_names & (is_open | profile.has_single_words & ~are_agents))


def _is_by_chance(agreement: Array, of_strangers: Array) -> Array:
    """Tells in which columns these pairs agree no better than strangers do."""
    filled, chance = (~np.isnan(agreement)).sum(axis=0), _means(of_strangers)
    error = np.sqrt(_means((of_strangers - chance) ** 2) / np.maximum(filled, 1))
    beyond = _means(agreement) - chance
    most = np.minimum(_SLIGHT * (1 - chance) + _STANDARD_ERRORS * error, _CLEAR * (1 - chance))
    # A column in which strangers mostly agree cannot be tested, and does no harm.
    return np.asarray((beyond < most) & (filled >= _LEAST_FILLED) & (chance < 0.9))


def _means(cells: Array) -> Array:
    """Gives each column's mean without its NaNs, or 0."""
    return np.asarray(np.nansum(cells, axis=0) / np.maximum((~np.isnan(cells)).sum(axis=0), 1))
