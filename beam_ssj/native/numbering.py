"""Small consecutive numbers for 64-bit hashes."""

import numpy as np

from beam_ssj.native.arrays import Array
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.native.kernels")

_FITS_IN_CACHE = 1 << 16


def free_table(keys: int) -> Array:
    """Makes an empty hash table for a kernel, with two to four slots for each key."""
    return np.full(2 << keys.bit_length(), -1, np.int32)


class Numbering:
    """Numbers the distinct keys in order of appearance: `distinct[codes]` is `keys`."""

    def __init__(self, keys: Array) -> None:
        self.codes = np.empty(len(keys), np.uint32)
        # A batch of words has few distinct keys, and a small table is several times faster.
        for capacity in min(len(keys), _FITS_IN_CACHE), len(keys):
            self.table = free_table(capacity)
            distinct, firsts = np.empty(capacity, np.uint64), np.empty(capacity, np.int64)
            count = kernels.number_keys(keys, self.table, self.codes, distinct, firsts)
            if count >= 0:
                break
        self.distinct: Array = distinct[:count]
        self.firsts: Array = firsts[:count]

    def find(self, wanted: Array) -> Array:
        """Returns the number of each wanted key, or -1."""
        found = np.empty(len(wanted), np.int32)
        kernels.find_keys(wanted, self.table, self.distinct, found)
        return found
