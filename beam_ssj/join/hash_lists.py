"""Sets as lists of token hashes: larger than codes, but with no vocabulary to build or merge."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, binary_array, offsets_of, string_buffers
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.join.kernels.blocks")
set_kernels = LazyModule("beam_ssj.join.kernels.sets")
native_kernels = LazyModule("beam_ssj.native.kernels")

_SHORT_LIST = 48


class HashLists(NamedTuple):
    offsets: Array
    hashes: Array

    @classmethod
    def concatenate(cls, parts: Sequence["HashLists"]) -> Self:
        sizes = np.concatenate([part.sizes for part in parts])
        return cls(offsets_of(sizes), np.concatenate([part.hashes for part in parts]))

    @classmethod
    def of_binary(cls, lists: pa.Array) -> Self:
        content, bounds = string_buffers(lists)
        return cls((bounds - bounds[0]) // 8, content[bounds[0] : bounds[-1]].view(np.uint64))

    def as_binary(self) -> pa.Array:
        return binary_array(self.hashes, self.offsets * 8)

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    def sums(self) -> Array:
        """Gives a 64-bit hash of each list. No list may be empty."""
        return np.add.reduceat(self.hashes, self.offsets[:-1])

    def take(self, rows: Array) -> Self:
        """Gives the lists at these rows. Its time does not depend on how many others there are."""
        if len(rows) == len(self.offsets) - 1 and np.array_equal(rows, np.arange(len(rows))):
            return self
        starts = self.offsets[rows]
        offsets = offsets_of(self.offsets[1:][rows] - starts)
        hashes = np.empty(offsets[-1], np.uint64)
        native_kernels.copy_lists(self.hashes, starts, offsets, hashes)
        return type(self)(offsets, hashes)

    def sorted(self) -> Self:
        hashes = self.hashes.copy()
        set_kernels.sort_short_lists(self.offsets, hashes, _SHORT_LIST)
        for row in np.flatnonzero(self.sizes > _SHORT_LIST).tolist():
            hashes[self.offsets[row] : self.offsets[row + 1]].sort()
        return type(self)(self.offsets, hashes)

    def distinct(self, in_place: bool = False) -> Self:
        """Keeps the first use of each hash in each list. `in_place` overwrites these hashes."""
        offsets, hashes = self.offsets.copy(), self.hashes if in_place else self.hashes.copy()
        kernels.drop_repeated_hashes(offsets, hashes, table_for(self.sizes, np.uint64))
        return type(self)(offsets, hashes[: offsets[-1]])

    def overlaps(self, ones: Array, others: Array) -> Array:
        """Counts the common hashes of each pair of rows. No list may repeat a hash."""
        pairs, which = np.unique(others.astype(np.int64) << 32 | ones, return_inverse=True)
        shared = np.zeros(len(pairs), np.int64)
        kernels.count_shared(*self, pairs & 0xFFFFFFFF, pairs >> 32, table_for(self.sizes), shared)
        return shared[which]


def table_for(sizes: Array, dtype: type = np.int32) -> Array:
    """Allocates a hash table for any one of these sets, at four to eight slots a token."""
    return np.empty(4 << int(sizes.max(initial=0)).bit_length(), dtype)
