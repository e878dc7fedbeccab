"""How well two records agree: a level for each column, and one for the whole."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA, LCSseq
from rapidfuzz.process import cpdist

from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule
from beam_ssj.resolve.lists import Lists
from beam_ssj.resolve.profile import Profile
from beam_ssj.resolve.tables import as_column, beside, values_in, with_values
from beam_ssj.resolve.vectors import Vectors

kernels = LazyModule("beam_ssj.resolve.kernels")


class Level(IntEnum):
    """How two cells agree. Saved models hold these names."""

    MISSING = 0
    DIFFERENT = 1
    BARELY_ALIKE = 2
    PARTLY_ALIKE = 3
    ALIKE = 4
    VERY_ALIKE = 5
    EQUAL_AND_COMMON = 6
    EQUAL = 7
    EQUAL_AND_RARE = 8
    IN_ANOTHER_COLUMN = 9
    NEAR = 10
    VERY_NEAR = 11
    ALIKE_BUT_FOR_NUMBERS = 12
    ALIKE_BUT_FOR_A_NAME = 13

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


# Where the levels of the whole record's cosine begin, after the first.
RECORD_STEPS = 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8

_ALIKE_STEPS = 0.25, 0.5, 0.7, 0.85
_RARE, _COMMON = 6, 30  # records with a value; it is common only in over a hundredth of all, too
_MOVED = 0.8  # the share of a cell that other columns must hold
_NEAR, _VERY_NEAR = 0.05, 0.01  # the share of a column's values that lie between two
_FULL = 0.4  # the share of the usual columns that two records need to be judged in full
_PHRASE = 4  # words, with which a cell is no longer a code or a telephone number
_OTHER_NAME, _SAME_NAME = 0.5, 0.7  # shares of the letters of two words that are in common
_STRANGERS = 5000
_LONGEST_EDITED = 64  # characters; in longer values the order of words matters less


def compare(records: pa.Table, lefts: Array, rights: Array, profile: Profile) -> pa.Table:
    """Compares pairs of rows, which is quickest if equal left ones follow each other.

    Gives `levels`, with that of the whole record last; the whole records' `cosine`; `is_across`,
    for records of two sources; and `is_full`, if they share enough columns to tell.
    """
    values = values_in(records)
    vectors = profile.vectors(values)
    weights = profile.token_weights(vectors)
    similarity, elsewhere = _cell_overlaps(vectors, weights, lefts, rights)
    ours, theirs = vectors.cells[lefts], vectors.cells[rights]
    is_shared = (vectors.lengths[ours] > 0) & (vectors.lengths[theirs] > 0)
    is_equal = is_shared & (vectors.value_hashes[ours] == vectors.value_hashes[theirs])
    edited = is_shared & ~is_equal
    edited &= np.maximum(vectors.lengths[ours], vectors.lengths[theirs]) <= _LONGEST_EDITED
    edit_similarity = _edit_similarity(vectors, ours[edited], theirs[edited])
    similarity[edited] = np.maximum(similarity[edited], edit_similarity)

    levels = (Level.DIFFERENT + np.digitize(similarity, _ALIKE_STEPS)).astype(np.uint8)
    is_phrase = np.minimum(vectors.word_counts[ours], vectors.word_counts[theirs]) >= _PHRASE
    is_variant = (
        is_phrase & (levels >= Level.PARTLY_ALIKE) & _numbers_differ(vectors, lefts, rights)
    )
    levels[is_variant] = Level.ALIKE_BUT_FOR_NUMBERS
    named = edited & profile.may_be_names & (levels >= Level.PARTLY_ALIKE)
    named[named] = _one_name_differs(vectors, ours[named], theirs[named], profile)
    levels[named] = Level.ALIKE_BUT_FOR_A_NAME
    for at, (column, quantiles) in enumerate(zip(profile.columns, profile.quantiles, strict=True)):
        if len(quantiles):
            apart = _share_between(column.magnitudes(values[at]), quantiles, lefts, rights)
            # Any two numbers share some digits. Only most of a code's show a typing error.
            is_unlike = (levels[:, at] < Level.ALIKE) | (column.kind == "decimal number")
            levels[is_unlike, at] = Level.DIFFERENT
            levels[is_unlike & (apart <= _NEAR), at] = Level.NEAR
            levels[is_unlike & (apart <= _VERY_NEAR), at] = Level.VERY_NEAR
    counts = profile.value_counts(vectors)
    rarity = (counts <= max(_COMMON, profile.distinct_records / 100)).astype(np.uint8) + (
        counts <= _RARE
    )
    levels = np.where(is_equal, np.uint8(Level.EQUAL_AND_COMMON) + rarity[lefts], levels)
    levels[~is_shared] = Level.MISSING
    levels[(elsewhere > _MOVED) & (levels < Level.ALIKE)] = Level.IN_ANOTHER_COLUMN

    # Two records that are nearly empty are alike, and yet nothing shows that they are one.
    compared = ((levels != Level.MISSING) * profile.selectivity).sum(axis=1)
    fullness = np.minimum(1, (compared + 1e-9) / (_FULL * profile.usual_selectivity + 1e-9))
    cosine = _record_cosines(vectors, weights, lefts, rights) * fullness
    whole = (1 + np.digitize(cosine, RECORD_STEPS)).astype(np.uint8)
    sources = records["source"].to_numpy()
    return pa.table(
        {
            "levels": as_column(np.column_stack([levels, whole])),
            "cosine": cosine.astype(np.float32),
            "is_across": sources[lefts] != sources[rights],
            "is_full": fullness == 1,
        }
    )


def strangers_in(sample: Sequence[pa.Array], profile: Profile) -> pa.Table:
    """Compares random pairs of a sample's records, in which copies count once."""
    records = with_values(pa.table({}), profile.values([cells[:_STRANGERS] for cells in sample]))
    rows = np.unique(profile.contents(records), return_index=True)[1]  # in the order of a hash
    return compare(beside(records, source=np.zeros(len(records))), rows[:-1], rows[1:], profile)


def shared_rarity(records: pa.Table, lefts: Array, rights: Array, profile: Profile) -> Array:
    """Adds up, by pair and column, the rarity of the words that the two share in other columns.

    A word counts once, however many columns repeat it.
    """
    vectors = profile.vectors(values_in(records))
    weights = np.sqrt(profile.token_rarity(vectors) * vectors.is_word)
    lists = vectors.of_records._replace(weights=weights[vectors.of_records.tokens])
    whole = np.empty(len(lefts))
    kernels.dot_records(lists, lefts, rights, np.zeros(len(weights)), whole)
    lists = vectors.of_values._replace(weights=weights[vectors.of_values.tokens] ** 2)
    here, unused = np.empty((2, len(lefts), vectors.cells.shape[1]), np.float32)
    marks = np.zeros(len(weights), np.uint64)
    kernels.overlap_cells(lists, vectors.cells, lefts, rights, marks, here, unused)
    return np.asarray(whole[:, None] - here)


def _cell_overlaps(
    vectors: Vectors, token_weights: Array, lefts: Array, rights: Array
) -> tuple[Array, Array]:
    """Gives each pair of cells' TF-IDF cosine, and the most of either that other columns hold."""
    lists = vectors.of_values._replace(weights=token_weights[vectors.of_values.tokens] ** 2)
    squares = _sums(lists, lists.weights).astype(np.float32)[vectors.cells]
    marks = np.zeros(len(token_weights), np.uint64)
    here, of_right, of_left = np.empty((3, len(lefts), vectors.cells.shape[1]), np.float32)
    kernels.overlap_cells(lists, vectors.cells, rights, lefts, marks, here, of_left)
    kernels.overlap_cells(lists, vectors.cells, lefts, rights, marks, here, of_right)
    ours, theirs = squares[lefts], squares[rights]
    return here / np.sqrt(ours * theirs), np.maximum(of_left / ours, of_right / theirs)


def _numbers_differ(vectors: Vectors, lefts: Array, rights: Array) -> Array:
    """Tells where each of two cells has a word with a digit that the other lacks.

    That is how two models, two volumes or two houses of one street differ.
    """
    lists = vectors.of_values
    chosen = vectors.has_digit[lists.tokens]
    lists = Lists(offsets_of(chosen)[lists.offsets], lists.tokens[chosen], lists.weights[chosen])
    shared, unused = np.empty((2, len(lefts), vectors.cells.shape[1]), np.float32)
    marks = np.zeros(len(vectors.token_hashes), np.uint64)
    kernels.overlap_cells(lists, vectors.cells, lefts, rights, marks, shared, unused)
    counts = np.diff(lists.offsets).astype(np.int32)[vectors.cells]
    return np.asarray(shared < np.minimum(counts[lefts], counts[rights]))


def _one_name_differs(vectors: Vectors, ones: Array, others: Array, profile: Profile) -> Array:
    """Tells which values have different words at one end, and the same at any other.

    That is how John Smith and Mary Smith differ. An initial or an abbreviation is no other name,
    and words as common as Mr or Ltd are passed over.
    """
    values, places = np.unique([ones, others], return_inverse=True)
    places, lists = places.reshape(2, -1), pc.split_pattern(vectors.values.take(values), " ")
    is_name = ~profile.is_common(lists.flatten())
    offsets = offsets_of(is_name)[np.asarray(lists.offsets)]
    counts = np.diff(offsets)[places]
    is_comparable = (counts[0] == counts[1]) & (counts[0] > 0)
    places, words = places[:, is_comparable], lists.flatten().filter(is_name)
    texts, lengths = words.to_numpy(zero_copy_only=False), np.asarray(pc.utf8_length(words))
    are_same, are_unlike = [], []
    for ends in offsets[places], offsets[places + 1] - 1:
        common = cpdist(*texts[ends], scorer=LCSseq.similarity)
        shorter, longer = np.sort(lengths[ends], axis=0)
        are_same.append((common >= _SAME_NAME * longer) | (counts[0, is_comparable] == 1))
        are_unlike.append((common < shorter) & (common <= _OTHER_NAME * longer))
    differs = np.zeros(len(ones), bool)
    differs[is_comparable] = (np.array(are_same) & are_unlike[::-1]).any(axis=0)
    return differs


def _record_cosines(vectors: Vectors, token_weights: Array, lefts: Array, rights: Array) -> Array:
    lists = vectors.of_records
    lists = lists._replace(weights=lists.weights * token_weights[lists.tokens])
    products, norms = np.empty(len(lefts)), np.sqrt(_sums(lists, lists.weights**2))
    kernels.dot_records(lists, lefts, rights, np.zeros(len(token_weights)), products)
    return np.asarray(products / (norms[lefts] * norms[rights]))


def _sums(lists: Lists, terms: Array) -> Array:
    """Adds up each list's terms. No sum is quite 0, since they are divided by."""
    return np.maximum(np.bincount(lists.owners, terms, len(lists.offsets) - 1), 1e-15)


def _edit_similarity(vectors: Vectors, ones: Array, others: Array) -> Array:
    texts = vectors.unspaced.to_numpy(zero_copy_only=False)
    return np.asarray(cpdist(texts[ones], texts[others], scorer=OSA.normalized_similarity))


def _share_between(magnitudes: Array, quantiles: Array, lefts: Array, rights: Array) -> Array:
    """Gives the share of a column's values that lie between two, which needs no unit."""
    below, up_to = (np.searchsorted(quantiles, magnitudes, side) for side in ("left", "right"))
    ranks = np.where(np.isnan(magnitudes), np.nan, (below + up_to) / (2 * len(quantiles)))
    return np.asarray(np.abs(ranks[lefts] - ranks[rights]))
