"""Finding given runs of words in texts, without hashing every run of the texts.

A run of n words holds a shorter one, an anchor, that starts at a multiple of about n / 2. Only
those are hashed and sifted, and only the runs around one that passes are looked up.
"""

from collections.abc import Sequence

import numpy as np

from beam_ssj.native.arrays import Array, room_for
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.decontaminate.kernels")

_HASHES_A_WORD = 6  # of a sieve, at most


def anchor_length(length: int) -> int:
    return length // 2 + 1


def span_hashes(words: Tokens, places: Array, length: int) -> Array:
    """Of the `length` words from each place on. They may run into the next text."""
    hashes = room_for(len(places), np.uint64)
    kernels.hash_spans(words.content, words.starts, words.ends[length - 1 :], places, hashes)
    return hashes


def sieve_of(parts: Sequence[Array]) -> Array:
    """Three bits for each hash in one word, which turn most other hashes away."""
    count = sum(map(len, parts)) // _HASHES_A_WORD
    sieve = np.zeros(1 << max(14, count.bit_length()), np.uint64)
    for hashes in parts:
        kernels.fill_sieve(sieve, hashes)
    return sieve


def found_at(grams: Numbering, words: Tokens, places: Array, length: int) -> tuple[Array, Array]:
    """Those of the ascending places at which a gram of this length starts, and its number."""
    places = places[: np.searchsorted(places, len(words.starts) - length, "right")]
    numbers = grams.find(span_hashes(words, places, length))
    places, numbers = places[numbers >= 0], numbers[numbers >= 0]
    fits = places + length <= words.offsets[np.searchsorted(words.offsets, places, "right")]
    return places[fits], numbers[fits]


def candidates(anchors: Array, words: Tokens, length: int) -> Array:
    """Ascending places where a run may start, given a sieve of all anchors in the wanted runs."""
    reach = anchor_length(length)
    stride = length - reach + 1
    places = np.arange(stride - 1, len(words.starts) - reach + 1, stride)
    passed = places[: kernels.sift(anchors, span_hashes(words, places, reach), places)]
    return np.asarray((stride * passed[:, None] + np.arange(stride)).ravel())
