"""Documents as the index sees them: ascending, distinct token hashes."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array
from beam_ssj.native.lazy import LazyModule
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.index.kernels.sets")


class SortedSets(NamedTuple):
    ids: pa.Array
    lists: HashLists

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        offsets, hashes = HashLists(tokens.offsets.copy(), tokens.short_hashes()).sorted()
        kernels.drop_repeats(offsets, hashes)
        return cls(tokens.ids, HashLists(offsets, hashes[: offsets[-1]]))

    def take(self, rows: Array) -> Self:
        if len(rows) == len(self.ids):
            return self
        lists = self.lists.take(rows)
        return type(self)(self.ids.take(rows), lists._replace(hashes=lists.hashes.copy()))

    def distinct(self) -> tuple[Self, Array]:
        """Gives the distinct sets, told by the sums of their hashes, and which one each row is."""
        sums = np.append(np.uint64(0), self.lists.hashes.cumsum())[self.lists.offsets]
        _, firsts, kinds = np.unique(np.diff(sums), return_index=True, return_inverse=True)
        return self.take(np.sort(firsts)), firsts.argsort().argsort()[kinds]


def overlaps(ours: HashLists, our_rows: Array, theirs: HashLists, their_rows: Array) -> Array:
    """Merges the sorted lists, which is over twice as fast as the join's hash table."""
    counts = np.empty(len(our_rows), np.int64)
    kernels.count_overlaps(*ours, our_rows, *theirs, their_rows, counts)
    return counts
