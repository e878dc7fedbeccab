"""What a posting holds, and the arithmetic of sizes and prefixes. All of it is stored format."""

import functools
from typing import NamedTuple

import numpy as np

from beam_ssj.join.measures import Similarity
from beam_ssj.native.arrays import Array
from beam_ssj.text.tokens import STABLE_BITS

TOKEN_BITS = STABLE_BITS
# A key is a hash's low bits, since a prefix favours the hashes with small high ones.
KEY_BITS, FINGERPRINT_BITS, CLASS_BITS = 48, 16, 10
ID_CLASS = 0  # an empty set has no tokens to post, so its size class is free for ids
_RATIO_BITS = 30
_SIZE_PER_EXTRA_TOKEN = 64  # a longer prefix, so that one chance hit never makes a candidate

# By size class: every size up to 63, and then 32 classes to each doubling.
LEAST_SIZES = np.array(
    [*range(32), *(size << shift for shift in range(27) for size in range(32, 64)), 1 << 32]
)


def size_classes(sizes: Array) -> Array:
    return LEAST_SIZES[:-1].searchsorted(sizes, side="right") - 1


@functools.lru_cache
def _size_ratio(similarity: Similarity) -> int:
    """The least share of a set that it has in common with a match, rounded down."""
    t = similarity.threshold
    ratio = {"jaccard": t, "cosine": t * t, "dice": t / (2 - t)}[similarity.measure]
    return int(ratio * (1 << _RATIO_BITS))


def _least_overlaps(sizes: Array, similarity: Similarity) -> Array:
    return np.maximum(-(-sizes * _size_ratio(similarity) >> _RATIO_BITS), 1)


def prefix_lengths(sizes: Array, similarity: Similarity) -> Array:
    shortest = sizes - _least_overlaps(sizes, similarity) + 1
    return np.minimum(shortest + sizes // _SIZE_PER_EXTRA_TOKEN, sizes)


def partner_classes(sizes: Array, similarity: Similarity) -> Array:
    """For each size, the first and the last size class of a match."""
    largest = (sizes << _RATIO_BITS) // max(_size_ratio(similarity), 1)
    return size_classes(np.column_stack([_least_overlaps(sizes, similarity), largest]))


class Bounds(NamedTuple):
    """What tells from the hits in two prefixes that their sets cannot match."""

    sizes: Array  # by query
    suffixes: Array  # by query: the tokens past its prefix
    least_sizes: Array  # by size class
    longest_suffixes: Array  # by size class
    per_small: float  # as in OverlapBound
    per_large: float


def bounds_for(sizes: Array, wanted: Similarity, stored: Similarity) -> Bounds:
    suffixes = sizes - prefix_lengths(sizes, wanted)
    return Bounds(sizes, suffixes, LEAST_SIZES, *_constants(wanted, stored))


@functools.lru_cache
def _constants(wanted: Similarity, stored: Similarity) -> tuple[Array, float, float]:
    extra = LEAST_SIZES[:-1] // _SIZE_PER_EXTRA_TOKEN
    longest = _least_overlaps(LEAST_SIZES[1:] - 1, stored) - 1 - extra
    return longest, wanted.bound().per_small, wanted.bound().per_large
