"""Finding given runs of words in texts, without hashing every run of the texts.

A run of n words holds a shorter one, an anchor, that starts at a multiple of about n / 2. Only
those are hashed and sifted, and only the runs around one that passes are looked up.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from beam_ssj.dedup.item_arrays import GramSet
from beam_ssj.native.arrays import Array, room_for
from beam_ssj.native.lazy import LazyModule
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.dedup.kernels.leaks")

_HASHES_A_WORD = 6  # of a sieve, at most


def anchor_length(length: int) -> int:
    return length // 2 + 1


def span_hashes(words: Tokens, places: Array, length: int) -> Array:
    """Of the `length` words from each place on. They may run into the next text."""
    hashes = room_for(len(places), np.uint64)
    kernels.hash_spans(words.content, words.starts, words.ends[length - 1 :], places, hashes)
    return hashes


def that_fit(words: Tokens, places: Array, length: int) -> Array:
    """The places that have so many words left in their text."""
    limits = words.unit_offsets[np.searchsorted(words.unit_offsets, places, "right")]
    return np.asarray(places[places + length <= limits])


def sieve_of(parts: Sequence[Array]) -> Array:
    """Two bits for each hash in one word, which turn most other hashes away."""
    count = sum(map(len, parts)) // _HASHES_A_WORD
    sieve = np.zeros(1 << max(12, count.bit_length()), np.uint64)
    for hashes in parts:
        kernels.fill_sieve(sieve, hashes)
    return sieve


def gram_set(parts: Iterable[Array]) -> GramSet:
    hashes = np.concatenate([np.zeros(0, np.uint64), *parts])
    hashes.sort()
    buckets = np.zeros(len(hashes) // 2 + 2, np.uint32)
    hashes = hashes[: kernels.fill_buckets(GramSet(hashes, buckets))]
    return GramSet(hashes, np.cumsum(buckets, out=buckets))


def numbers_in(grams: GramSet, wanted: Array) -> Array:
    """-1 for a hash that the set lacks."""
    numbers = np.empty(len(wanted), np.int32)
    kernels.find_grams(grams, wanted, numbers)
    return numbers


def found_at(grams: GramSet, words: Tokens, places: Array, length: int) -> tuple[Array, Array]:
    """The places at which one of the grams starts with this length, and their numbers."""
    places = that_fit(words, places, length)
    numbers = numbers_in(grams, span_hashes(words, places, length))
    return places[numbers >= 0], numbers[numbers >= 0]


def candidates(anchors: Array, words: Tokens, length: int) -> Array:
    """Ascending places where a run may start, given a sieve of all anchors in the wanted runs."""
    reach = anchor_length(length)
    stride = length - reach + 1
    places = np.arange(stride - 1, len(words.starts) - reach + 1, stride)
    passed = places[: kernels.sift(anchors, span_hashes(words, places, reach), places)]
    return np.asarray((stride * passed[:, None] + np.arange(stride)).ravel())
