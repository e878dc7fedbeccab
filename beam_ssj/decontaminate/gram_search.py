"""Finds given runs of words in texts, without hashing every run of the texts.

A run of n words holds a shorter one, an anchor, that starts at a multiple of about n / 2. Only
those are hashed and tried on a Bloom filter. Then the runs around one that passes are looked up.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array
from beam_ssj.native.hashing import hash_runs
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.decontaminate.kernels")

_HASHES_A_WORD = 6  # of a Bloom filter, at most


def anchor_length(length: int) -> int:
    return length // 2 + 1


def span_hashes(words: Tokens, places: Array, length: int) -> Array:
    """Hashes the `length` words from each word on. They may run into the next text."""
    hashes = np.empty(len(places), np.uint64)
    kernels.hash_spans(words.content, words.starts, words.ends[length - 1 :], places, hashes)
    return hashes


def gram_hashes(words: Tokens, length: int) -> HashLists:
    """Hashes each text's runs of `length` words, or all of a shorter one, as `span_hashes` does."""
    offsets, spans = replace(words, width=length).offsets, (words.starts, words.ends)
    hashes = hash_runs(words.content, words.offsets, *spans, length, offsets[-1], quick=True)
    return HashLists(offsets, hashes)


def bloom_filter_of(parts: Sequence[Array]) -> Array:
    """Sets three bits for each hash, all in one word, so that a test costs one memory access."""
    count = sum(map(len, parts)) // _HASHES_A_WORD
    bloom = np.zeros(1 << max(14, count.bit_length()), np.uint64)
    for hashes in parts:
        kernels.fill_bloom_filter(bloom, hashes)
    return bloom


def found_at(grams: Numbering, words: Tokens, places: Array, length: int) -> tuple[Array, Array]:
    """Keeps the ascending positions where a gram of this length starts, with its number."""
    places = places[: np.searchsorted(places, len(words.starts) - length, "right")]
    numbers = grams.find(span_hashes(words, places, length))
    places, numbers = places[numbers >= 0], numbers[numbers >= 0]
    fits = places + length <= words.offsets[np.searchsorted(words.offsets, places, "right")]
    return places[fits], numbers[fits]


def candidates(anchors: Array, words: Tokens, length: int) -> Array:
    """Finds where a run may start, from a Bloom filter of the wanted runs' anchors."""
    reach = anchor_length(length)
    stride = length - reach + 1
    places = np.arange(stride - 1, len(words.starts) - reach + 1, stride)
    passed = places[: kernels.pass_bloom_filter(anchors, span_hashes(words, places, reach), places)]
    return np.asarray((stride * passed[:, None] + np.arange(stride)).ravel())
