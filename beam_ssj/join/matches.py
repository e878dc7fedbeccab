"""Matches between groups of identical sets, and their expansion into pairs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from beam_ssj.ids import id_ranks
from beam_ssj.join.measures import Similarity
from beam_ssj.native.arrays import Array, narrowed, offsets_of, ranges
from beam_ssj.native.packing import pack_strings, unpack_strings
from beam_ssj.rows import SimilarPair

PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Matches:
    """Every set of group left[i] matches every set of group right[i], which may be the same.

    Group g has the ids from starts[g] to starts[g + 1]; each of its sets has sizes[g] tokens.
    """

    ids: pa.Array
    starts: Array
    sizes: Array
    left: Array
    right: Array
    overlap: Array

    @classmethod
    def of_groups(cls, ids: pa.Array, counts: Array, sizes: Array) -> Self:
        nothing = np.zeros(0, np.int64)
        return cls(ids, offsets_of(counts), sizes, nothing, nothing, nothing)

    def compact(self) -> Self:
        """Gives the same matches, without the groups that are in none."""
        used, renumbered = np.unique(np.stack([self.left, self.right]), return_inverse=True)
        counts = self.starts[used + 1] - self.starts[used]
        ids = self.ids.take(ranges(self.starts[used], counts))
        left, right = renumbered.reshape(2, -1)
        return type(self)(ids, offsets_of(counts), self.sizes[used], left, right, self.overlap)

    def pair_counts(self) -> Array:
        left, right = np.diff(self.starts)[self.left], np.diff(self.starts)[self.right]
        return np.where(self.left == self.right, left * (left - 1) // 2, left * right)

    def _scores(self, similarity: Similarity) -> Array:
        return similarity.scores(self.overlap, self.sizes[self.left], self.sizes[self.right])

    def edges(self) -> tuple[Array, Array]:
        """Gives pairs of rows of `ids` that connect all that these matches connect."""
        firsts = self.starts[:-1]
        return (
            np.concatenate([np.arange(len(self.ids)), firsts[self.left]]),
            np.concatenate([np.repeat(firsts, np.diff(self.starts)), firsts[self.right]]),
        )

    def _by_id(self) -> Array:
        """Gives the rows of `ids`, sorted by id within each group."""
        group_of = np.repeat(np.arange(len(self.sizes)), np.diff(self.starts))
        return np.lexsort((id_ranks(self.ids), group_of))

    def representatives(self, similarity: Similarity) -> pa.Table:
        """Gives left, right and similarity of each match's pair with the smallest ids."""
        rows = self._by_id()
        left = rows[self.starts[self.left]]
        right = rows[self.starts[self.right] + (self.left == self.right)]
        columns = self.ids.take(left), self.ids.take(right), self._scores(similarity)
        return pa.table(columns, names=SimilarPair._fields[:3])

    def across(self, similarity: Similarity) -> tuple[pa.Table, pa.Table, pa.Table]:
        """Gives one pair for each match of a two-sided join, and for each side a table of copies.

        Such a table lists the other ids of each group ("copy") with the id that stands for them
        ("of").
        """
        rows, counts = self._by_id(), np.diff(self.starts)
        sides = np.stack([self.left, self.right])

        def copies(groups: Array) -> pa.Table:
            firsts, others = self.starts[groups], counts[groups] - 1
            copy, of = rows[ranges(firsts + 1, others)], np.repeat(rows[firsts], others)
            return pa.table({"copy": self.ids.take(copy), "of": self.ids.take(of)})

        pairs = self._table(rows[self.starts[sides]], self.sizes[sides], self.overlap, similarity)
        return pairs, copies(np.unique(self.left)), copies(np.unique(self.right))

    def _cells(self) -> Array:
        """Numbers the left-by-right pairs of all matches in turn, and gives each match's offset."""
        counts = np.diff(self.starts)
        return offsets_of(counts[self.left] * counts[self.right])

    def cut(self) -> Iterator[tuple["Matches", int, int]]:
        """Yields arguments for `pairs`, each for a bounded number of pairs, however large a group
        is.
        """
        cells = self._cells()
        for first in range(0, cells[-1], PAIRS_AT_ONCE):
            stop = min(first + PAIRS_AT_ONCE, int(cells[-1]))
            low = int(np.searchsorted(cells, first, side="right")) - 1
            part = slice(low, np.searchsorted(cells, stop))
            chosen = replace(
                self, left=self.left[part], right=self.right[part], overlap=self.overlap[part]
            )
            yield chosen.compact(), first - int(cells[low]), stop - int(cells[low])

    def pairs(self, first: int, stop: int, similarity: Similarity, two_sided: bool) -> pa.Table:
        cells = self._cells()
        match = np.repeat(np.arange(len(self.left)), np.diff(cells.clip(first, stop)))
        left, right = self.left[match], self.right[match]
        row, column = np.divmod(np.arange(first, stop) - cells[match], np.diff(self.starts)[right])
        once = (left != right) | (row < column)
        sets = np.stack([self.starts[left] + row, self.starts[right] + column])[:, once]
        sizes = np.stack([self.sizes[left], self.sizes[right]])[:, once]
        if not two_sided:
            ranks = id_ranks(self.ids)
            swap = ranks[sets[0]] > ranks[sets[1]]
            sets, sizes = np.where(swap, sets[::-1], sets), np.where(swap, sizes[::-1], sizes)
        return self._table(sets, sizes, self.overlap[match[once]], similarity)

    def first_pairs(
        self, count: int, similarity: Similarity, two_sided: bool
    ) -> Iterator[pa.Table]:
        """Gives each left set's first `count` pairs by id in each match, since ties go by id."""
        rows, members = self._by_id(), np.diff(self.starts)
        ranks = np.unique(id_ranks(self.ids), return_inverse=True)[1][rows]
        places = np.repeat(np.arange(len(members)), members) * len(rows) + ranks
        # In a self-join either group can hold the smaller id.
        turned = np.flatnonzero((self.left != self.right) & (not two_sided))
        ours = np.append(self.left, self.right[turned])
        theirs = np.append(self.right, self.left[turned])
        overlap, cells = np.append(self.overlap, self.overlap[turned]), offsets_of(members[ours])
        step = PAIRS_AT_ONCE // count + 1
        for start in range(0, cells[-1], step):
            cell = np.arange(start, min(start + step, cells[-1]))
            match = np.searchsorted(cells, cell, side="right") - 1
            left = self.starts[ours[match]] + cell - cells[match]
            least_rank = 0 if two_sided else ranks[left] + 1
            firsts = np.searchsorted(places, theirs[match] * len(rows) + least_rank)
            taken = np.minimum(count, self.starts[theirs[match] + 1] - firsts)
            match, sets = np.repeat(match, taken), [np.repeat(left, taken), ranges(firsts, taken)]
            sizes = self.sizes[np.stack([ours[match], theirs[match]])]
            yield self._table(rows[np.stack(sets)], sizes, overlap[match], similarity)

    def _table(self, sets: Array, sizes: Array, overlap: Array, similarity: Similarity) -> pa.Table:
        scores = similarity.scores(overlap, sizes[0], sizes[1])
        columns = [*map(self.ids.take, sets), scores, overlap.astype(np.int64), *sizes]
        return pa.table(columns, names=SimilarPair._fields)

    def __reduce__(self) -> tuple[Any, ...]:
        numbers = np.diff(self.starts), self.sizes, self.left, self.right, self.overlap
        return _unpack, (pack_strings(self.ids), *map(narrowed, numbers))


def _unpack(ids: Any, counts: Array, *numbers: Array) -> Matches:
    widened = (column.astype(np.int64) for column in numbers)
    return Matches(unpack_strings(ids), offsets_of(counts), *widened)
