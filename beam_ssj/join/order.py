"""The global token order: rarest first, by a table of counts whose size is bounded.

Any total order gives the right pairs, so tokens that miss the table only cost speed.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from beam_ssj.join.hashed import Hashed
from beam_ssj.join.sets import Sets
from beam_ssj.native.arrays import Array, groups, narrowed
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.native.stream_merge import fold

kernels = LazyModule("beam_ssj.join.kernels.sets")

MAX_VOCABULARY = 4_000_000
_MERGE_EVERY = 1 << 24


class Counts(NamedTuple):
    hashes: Array
    counts: Array
    complete: bool = False  # If true, every token that is not listed occurs exactly once.

    @property
    def nbytes(self) -> int:
        return int(self.hashes.nbytes + self.counts.nbytes)


_NOTHING = Counts(np.zeros(0, np.uint64), np.zeros(0, np.int64), complete=True)


def partition_counts(counts: Counts, partitions: int) -> Iterator[tuple[int, Counts]]:
    for partition, rows in groups(hash_partitions(counts.hashes, partitions)):
        yield partition, Counts(counts.hashes[rows], narrowed(counts.counts[rows]))


def add_counts(parts: Iterable[Counts]) -> Counts:
    """Adds up each token's counts, in memory that grows only with the distinct tokens."""
    return fold(chain([_NOTHING], parts), _merge, lambda part: part.hashes, _MERGE_EVERY)


def _merge(parts: list[Counts]) -> Counts:
    numbering = Numbering(np.concatenate([part.hashes for part in parts]))
    sums = np.bincount(numbering.codes, np.concatenate([part.counts for part in parts]))
    return Counts(numbering.distinct, sums.astype(np.int64))


def commonest(table: Counts, limit: int) -> Counts:
    """Keeps the `limit` commonest, unsorted. Ties go to the smaller hash, so all workers agree."""
    if len(table.hashes) <= limit:
        return table
    least = np.sort(table.counts)[-limit]
    kept, is_tied = table.counts > least, table.counts == least
    room = limit - np.count_nonzero(kept)
    kept |= is_tied & (table.hashes <= np.partition(table.hashes[is_tied], room - 1)[room - 1])
    return Counts(table.hashes[kept], table.counts[kept], complete=False)


def repeated_tokens(totals: Counts, limit: int, partitions: int) -> Counts:
    """Gives the tokens that one partition contributes to a table of `limit` tokens."""
    repeated = totals.counts > 1
    # Hashes spread evenly, so twice the fair share holds all that can make the table.
    share = min(limit, 2 * limit // partitions + 64)
    return commonest(Counts(totals.hashes[repeated], totals.counts[repeated], True), share)


class TokenOrder:
    """Orders sets by count. Ties go by the word or, in batches without words, by the hash."""

    def __init__(self, parts: list[Counts], limit: int) -> None:
        """No token may be in two of the parts."""
        hashes, counts, complete = zip(_NOTHING, *parts, strict=True)
        whole = Counts(np.concatenate(hashes), np.concatenate(counts), all(complete))
        table = commonest(whole, limit)
        self._complete = table.complete
        self._numbering = Numbering(table.hashes)
        self._counts = np.append(table.counts, 0)  # a missing token, at -1, sorts first

    def sort(self, sets: Sets) -> tuple[Sets, int]:
        """Sorts each set, and counts the tokens that have no known count."""
        counts = self._counts[self._numbering.find(sets.hashes)]
        if sets.words is None:
            # A token that occurs once is in no other set, so the order among such does not matter.
            tied = counts > 0 if self._complete else sets.listed
            rows = np.flatnonzero(tied)
            by_tie = np.append(np.flatnonzero(~tied), rows[_ascending(sets.hashes[rows])])
        else:
            by_tie = np.asarray(pc.sort_indices(sets.words)).astype(np.int64)
        order = by_tie[np.argsort(narrowed(counts)[by_tie], kind="stable")]
        codes = _in_order(sets, order)
        if self._complete:
            return replace(sets, codes=codes, listed=counts > 0), 0
        return replace(sets, codes=codes), int(np.count_nonzero((counts == 0)[codes]))


def ordered_by_own_counts(hashed: Hashed, go_last: Callable[[Array], Array] | None = None) -> Sets:
    """Sorts sets that are compared only with each other, rarest token first.

    A token that occurs once gets no posting list. `go_last` takes token hashes, and says which come
    after all others.
    """
    sets, counts = Sets.encode(hashed, keep_words=False)
    turns = counts + counts.max(initial=0) * go_last(sets.hashes) if go_last else counts
    order = np.argsort(narrowed(turns), kind="stable")
    return replace(sets, codes=_in_order(sets, order), listed=counts > 1)


def _in_order(sets: Sets, order: Array) -> Array:
    codes, cursors = sets.codes.copy(), np.zeros(len(order) + len(sets), np.int64)
    kernels.sort_sets(sets.offsets, codes, order, cursors, np.empty_like(codes))
    return codes


def _ascending(hashes: Array) -> Array:
    """Does what `argsort` does, faster: a plain sort of hash and index leaves little to mend."""
    bits = len(hashes).bit_length()
    packed = np.sort(hashes >> bits << bits | np.arange(len(hashes), dtype=np.uint64))
    nearly: Array = (packed & (1 << bits) - 1).view(np.int64)
    return nearly[np.argsort(hashes[nearly], kind="stable")]
