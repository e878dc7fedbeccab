"""What a posting holds, and how the join's prefix filter is applied. This is stored format."""

import functools
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from beam_ssj.join import measures
from beam_ssj.join.measures import OverlapBound, Similarity, least_overlaps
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
def _stored_ratio(similarity: Similarity) -> Fraction:
    """The format fixes the measure's size ratio at 30 bits, rounded down."""
    return Fraction(int(similarity.size_ratio() * (1 << _RATIO_BITS)), 1 << _RATIO_BITS)


def prefix_lengths(sizes: Array, similarity: Similarity) -> Array:
    """Gives the join's prefixes, with an extra token for every 64."""
    shortest = measures.prefix_lengths(sizes, _stored_ratio(similarity))
    return np.minimum(shortest + sizes // _SIZE_PER_EXTRA_TOKEN, sizes)


def partner_classes(sizes: Array, similarity: Similarity) -> Array:
    """Gives for each size the first and the last size class that a match can have."""
    ratio = max(_stored_ratio(similarity), Fraction(1, 1 << _RATIO_BITS))
    largest = sizes * ratio.denominator // ratio.numerator
    return size_classes(
        np.column_stack([least_overlaps(sizes, _stored_ratio(similarity)), largest])
    )


class Bounds(NamedTuple):
    """What it takes to tell, from the hits in two prefixes, that their sets cannot match."""

    sizes: Array  # by query
    suffixes: Array  # by query: the tokens past its prefix
    least_sizes: Array  # by size class
    longest_suffixes: Array  # by size class
    overlap: OverlapBound


def bounds_for(sizes: Array, wanted: Similarity, stored: Similarity) -> Bounds:
    suffixes = sizes - prefix_lengths(sizes, wanted)
    return Bounds(sizes, suffixes, LEAST_SIZES, *_constants(wanted, stored))


@functools.lru_cache
def _constants(wanted: Similarity, stored: Similarity) -> tuple[Array, OverlapBound]:
    extra = LEAST_SIZES[:-1] // _SIZE_PER_EXTRA_TOKEN
    return least_overlaps(LEAST_SIZES[1:] - 1, _stored_ratio(stored)) - 1 - extra, wanted.bound()
