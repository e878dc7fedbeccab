"""The frozen order of tokens: by level, which rises with frequency, and then by hash.

Only common tokens have a level above 0, so tokens that the index has never seen come first.
"""

import numpy as np

from beam_ssj.index.entries import TOKEN_BITS
from beam_ssj.index.sets import SortedSets
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.hashing import hash_strings
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.index.kernels.sets")

SAMPLE_TOKENS = 1 << 23
MOST_COMMON_TOKENS = 1 << 20
_LEVEL_BITS, _LEVELS_PER_DOUBLING = 8, 4


def draw_sample(sets: SortedSets, all_tokens: int) -> Array:
    """Draws these sets' part of a sample of about SAMPLE_TOKENS. Batching does not change it."""
    sample = np.empty(len(sets.lists.hashes), np.uint64)
    largest = (SAMPLE_TOKENS << 32) // max(all_tokens, SAMPLE_TOKENS)
    return sample[
        : kernels.draw_sample(*sets.lists, hash_strings(sets.ids), largest, sample)
    ].copy()


def common_tokens(sample: Array) -> Array:
    """Gives the tokens that repeat most, ascending, each with its level in its last byte."""
    ordered = np.sort(sample >> _LEVEL_BITS)
    stems, repeats = np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)
    levels = (_LEVELS_PER_DOUBLING * np.log2(repeats + 1)).astype(np.uint8)
    kept = np.sort(np.argsort(levels, kind="stable")[-MOST_COMMON_TOKENS:])
    return np.asarray(stems[kept] << _LEVEL_BITS | levels[kept])


class Order:
    def __init__(self, common: Array) -> None:
        bits = len(common).bit_length() + 1
        self._common, self._shift = common, TOKEN_BITS - bits
        cells = np.bincount((common >> self._shift).view(np.int64), minlength=1 << bits)
        self._directory = offsets_of(cells).astype(np.int32)

    def prefixes(self, sets: HashLists, lengths: Array) -> HashLists:
        """Takes the rarest `lengths` tokens of each set, in no order among themselves."""
        bounds = offsets_of(lengths)
        prefixes = np.empty(bounds[-1], np.uint64)
        scratch = np.empty(len(sets.hashes), np.uint8), np.empty(1 << _LEVEL_BITS, np.int64)
        table = self._common, self._directory, self._shift
        kernels.take_prefixes(*sets, *table, *scratch, bounds, prefixes)
        return HashLists(bounds, prefixes)
