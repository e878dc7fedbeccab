"""Groups of sets by their size. Two sets can match only if their sizes are near.

So a set goes to the tile of its own group, and to those with the few groups within its reach.
"""

import math
from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array

# The least size of each class. A range is a run of classes.
CLASSES = np.unique(np.ceil(2 ** np.arange(0, 40, 1 / 32))).astype(np.int64)

_COUNTS = 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128  # the numbers of ranges to try, in turn
_UNEVENNESS = 1.2  # how much more than an even share a tile may hold
_SLACK = 1 - 1e-9


def tokens_by_class(sizes: Array) -> Array:
    return np.bincount(np.searchsorted(CLASSES[1:], sizes, "right"), sizes, len(CLASSES))


class SizeRanges(NamedTuple):
    least: Array  # the least size of each range, ascending from 1
    ratio: float  # the least ratio of a match's smaller set to its larger one

    def of(self, sizes: Array) -> Array:
        return np.searchsorted(self.least[1:], sizes, "right")

    def reach(self, sizes: Array) -> tuple[Array, Array]:
        """Gives the first and the last range in which each set may have a match."""
        return self.of(sizes * self.ratio * _SLACK), self.of(sizes / self.ratio / _SLACK)


def even_ranges(
    tokens: Array, ratio: float, tasks: int, max_task_tokens: int
) -> tuple[SizeRanges, float]:
    """Finds the fewest ranges that divide the result of `tokens_by_class` evenly.

    It also gives the number of tiles that the average token goes to, which is infinite if the sizes
    are too much alike for any ranges to serve.
    """
    used = np.flatnonzero(tokens)
    sizes, tokens = CLASSES[used], tokens[used]
    shares = (np.cumsum(tokens) - tokens / 2) / tokens.sum()
    for count in _COUNTS:
        _, firsts = np.unique((shares * count).astype(int), return_index=True)
        ranges = SizeRanges(np.append(1, sizes[firsts[1:]]), ratio)
        (first, last), others = ranges.reach(sizes[:, None]), np.arange(len(firsts))
        sent = np.add.reduceat(tokens[:, None] * ((first <= others) & (others <= last)), firsts)
        largest = (np.triu(sent) + np.tril(sent, -1).T).max()
        if largest <= min(max_task_tokens, _UNEVENNESS * sent.sum() / tasks):
            return ranges, sent.sum() / tokens.sum()
    return ranges, math.inf
