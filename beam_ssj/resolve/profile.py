"""What a sample tells of a table: the kinds of its columns, and how common each value is."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.cells import clean_cells
from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.native.hashing import hash_strings
from beam_ssj.resolve.columns import Column
from beam_ssj.resolve.tables import mixed, values_in, with_values
from beam_ssj.resolve.vectors import Vectors

MOST_COLUMNS = 64  # a comparison marks a token's columns in one word

_MOST_CATEGORIES = 500
_LEAST_RECORDS = (
    500  # what a smaller table counts as, or all that two records share would be common
)
_WORD_WEIGHT = 1.5  # against a 3-gram, of which a word has several
_CODE = r"^\S*[0-9]\S*(?: [0-9:.]+)?$"  # also a date with its time
_NAME = r"^[^0-9 ]+(?: [^0-9 ]+){0,2}$"
_NAMES_ENTROPY, _NAMES_RARITY = 4.5, 0.55  # that of 90 values, or less in a small table
_COMMON_WORD, _FAMILY = 0.07, 5  # a share of the records, and a number of them


class Counts(NamedTuple):
    """How often each hash occurs in the sample."""

    hashes: Array
    counts: Array

    @classmethod
    def of(cls, hashes: Array, counts: Array) -> Self:
        order = np.argsort(hashes)
        order = order[counts[order] > 1]
        return cls(np.append(hashes[order], ~np.uint64(0)), np.append(counts[order], 1))

    def in_table(self, hashes: Array, sampled_share: float) -> Array:
        """Estimates how many records have each hash, given that one does."""
        found = np.searchsorted(self.hashes, hashes)
        return 1 + np.where(self.hashes[found] == hashes, self.counts[found] - 1, 0) / sampled_share


class Profile:
    """Its size depends on the sample's alone, so every worker can hold it.

    Attributes:
        is_serial: by column, whether it holds codes that no two records share. Those are mostly
            row numbers or times of entry, which would make duplicates look different.
        selectivity: by column, from 0 if all records have one value to 1 if each has its own.
        may_be_names: by column, whether it holds short texts without digits, and more different
            ones than most categories have.
        has_single_words: by column, whether it holds such texts of mostly one word.
        usual_selectivity: the sum over the columns that two records usually both have.
    """

    def __init__(self, names: Sequence[str], sample: Sequence[pa.Array], records: int) -> None:
        """`sample` has the cells of some of the table's `records`, by column."""
        cleaned = list(map(clean_cells, sample))
        self.records, self.sampled_share = records, len(cleaned[0]) / records
        self.columns = list(map(Column.of, names, cleaned))
        values = [each.values(cells) for each, cells in zip(self.columns, cleaned, strict=True)]
        self.quantiles = list(map(Column.quantiles, self.columns, values))
        self.is_serial = _serial_columns(cleaned, values)

        # Copies count once, or a record's own values would seem common for being copied.
        table = with_values(pa.table({}), values)
        distinct = table.take(np.unique(self.contents(table), return_index=True)[1])
        self.distinct_records = len(distinct) / self.sampled_share
        self._most_rarity = np.log(max(self.distinct_records + 1, _LEAST_RECORDS))
        vectors = self.vectors(values_in(distinct))
        in_records = np.bincount(vectors.of_records.tokens, minlength=len(vectors.token_hashes))
        self._tokens = Counts.of(vectors.token_hashes, in_records)
        self._values = Counts.of(*np.unique(_cell_hashes(vectors), return_counts=True))

        is_filled = vectors.lengths[vectors.cells] > 0
        rarity = 1 - np.log(self.value_counts(vectors)) / self._most_rarity
        mean_rarity = (rarity * is_filled).sum(axis=0) / np.maximum(is_filled.sum(axis=0), 1)
        self.selectivity = np.where(self.is_serial, 0, mean_rarity**2)
        entropy = mean_rarity * self._most_rarity
        self.may_be_names = np.array(list(map(_is_short_text, values_in(distinct))))
        self.may_be_names &= entropy > min(_NAMES_ENTROPY, _NAMES_RARITY * self._most_rarity)
        words = vectors.word_counts[vectors.cells].sum(axis=0)
        self.has_single_words = self.may_be_names & (words < 1.5 * is_filled.sum(axis=0))
        self.usual_selectivity = float((self.selectivity * is_filled.mean(axis=0) ** 2).sum())

    def values(self, cells: Sequence[pa.Array | pa.ChunkedArray]) -> list[pa.Array]:
        """Gives the form in which each column's cells are compared."""
        pairs = zip(self.columns, cells, strict=True)
        return [column.values(clean_cells(single_chunk(each))) for column, each in pairs]

    def contents(self, records: pa.Table) -> Array:
        """Gives a hash that is equal for copies: records that differ in serial columns at most."""
        hashes = np.zeros(len(records), np.uint64)
        for values in itertools.compress(values_in(records), ~self.is_serial):
            hashes = mixed(hashes, hash_strings(values))
        return hashes

    def vectors(self, values: Sequence[pa.ChunkedArray]) -> Vectors:
        # The digits of a decimal number make two records alike only by chance.
        is_spelled = np.array([column.kind != "decimal number" for column in self.columns])
        return Vectors(values, ~self.is_serial & (is_spelled | ~is_spelled.any()))

    def token_counts(self, vectors: Vectors) -> Array:
        """Estimates how many of the table's records have each token."""
        return self._tokens.in_table(vectors.token_hashes, self.sampled_share)

    def token_rarity(self, vectors: Vectors) -> Array:
        """Gives 1 for a token of one record, and 0 for one that all have."""
        return np.asarray(1 - np.log(self.token_counts(vectors)) / self._most_rarity)

    def token_weights(self, vectors: Vectors) -> Array:
        """Gives each token's inverse document frequency."""
        rarity = self._most_rarity * self.token_rarity(vectors)
        return np.asarray(rarity * np.where(vectors.is_word, _WORD_WEIGHT, 1))

    def is_common(self, words: pa.Array) -> Array:
        """Tells which words are in more records than a name would be."""
        counts = self._tokens.in_table(hash_strings(words), self.sampled_share)
        return np.asarray(counts > max(_FAMILY, _COMMON_WORD * self.distinct_records))

    def value_counts(self, vectors: Vectors) -> Array:
        """Estimates, by record and column, how many records have that value there."""
        return self._values.in_table(_cell_hashes(vectors), self.sampled_share)


def _cell_hashes(vectors: Vectors) -> Array:
    columns = np.arange(vectors.cells.shape[1], dtype=np.uint64)
    return np.asarray(vectors.value_hashes[vectors.cells] + columns)


def _is_short_text(values: pa.ChunkedArray) -> bool:
    distinct = pc.unique(values.filter(pc.not_equal(values, "")))
    return bool(pc.match_substring_regex(distinct, _NAME).true_count > 0.75 * len(distinct))


def _serial_columns(cells: Sequence[pa.Array], values: Sequence[pa.Array]) -> Array:
    """Finds none where the other columns, such as a status, could not tell records apart."""
    is_serial = np.array(list(map(_is_serial, cells, values)))
    others = (pc.count_distinct(each).as_py() for each in itertools.compress(values, ~is_serial))
    return is_serial & (max(others, default=0) > min(len(values[0]) / 10, _MOST_CATEGORIES))


def _is_serial(cells: pa.Array, values: pa.Array) -> bool:
    filled = values.filter(pc.not_equal(values, ""))
    codes = pc.match_substring_regex(cells, _CODE).true_count
    return bool(pc.count_distinct(filled).as_py() == len(filled) > 1 and codes > 0.8 * len(filled))
