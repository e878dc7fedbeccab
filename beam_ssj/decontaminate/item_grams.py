"""Test items as the hashes of their n-grams."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.decontaminate.gram_search import anchor_length, gram_hashes, span_hashes
from beam_ssj.native.arrays import Array
from beam_ssj.native.hashing import hash_strings
from beam_ssj.text.tokenizer import Tokenizer
from beam_ssj.text.tokens import Tokens

VARIANTS = pa.list_(pa.struct({"extent": pa.int8(), "text": pa.large_string()}))


@dataclass(frozen=True)
class LeakRule:
    """What a document must hold of an item to be a leak."""

    ngram: int
    threshold: Fraction  # of an item's distinct grams; one is always needed
    min_words: int
    count_boilerplate: bool = False

    @property
    def opening(self) -> int:
        """Gives the number of tokens by which an item that is shorter than a gram is looked for."""
        return min(self.min_words, self.ngram)

    def required(self, sizes: Array) -> Array:
        """Gives the number of grams that make a hit, for items with these numbers of grams."""
        distinct, which = np.unique(sizes, return_inverse=True)
        needs = [max(1, -(-size * self.threshold // 1)) for size in distinct.tolist()]
        return np.array(needs, np.int64)[which]


class Variants(NamedTuple):
    """The variants that are long enough to be searched for, by ascending item."""

    items: Array
    extents: Array
    originals: Array  # a hash of what the test set has of this extent, so that copies count once
    words_per_token: Array
    sizes: Array  # the number of grams, repeats included


class ItemGrams(NamedTuple):
    """A batch of items. A variant that is shorter than a gram is its own only gram."""

    words: Array  # by item
    hashes: Array  # by item, of its whole text
    variants: Variants
    grams: Array  # of one variant after another, in the order of its text
    anchors: Array
    openings: Array  # of the variants that are shorter than a gram
    opening_anchors: Array
    short_lengths: Array

    @property
    def is_too_short(self) -> Array:
        """Tells for each item whether none of its variants is searched for."""
        return np.bincount(self.variants.items, minlength=len(self.words)) == 0


def tokens_of(tokenizer: Tokenizer, texts: pa.Array) -> Iterator[Tokens]:
    """Tokenizes the texts, with their row numbers as ids."""
    return tokenizer.tokenize(pa.array(np.arange(len(texts))), texts)


def item_grams(
    tokenizer: Tokenizer, items: pa.Array, rule: LeakRule
) -> Iterator[tuple[Array, ItemGrams]]:
    """Takes the VARIANTS of each item, and gives batches with the rows of their items."""
    extents, texts = items.flatten().flatten()
    all_rows = np.repeat(np.arange(len(items)), items.value_lengths())
    all_words, all_hashes = tokenizer.count_words(texts), hash_strings(texts)
    for tokens in tokens_of(tokenizer, texts):
        chosen = np.asarray(tokens.ids)
        rows, wholes, numbers = np.unique(all_rows[chosen], return_index=True, return_inverse=True)
        words, hashes, extent = all_words[chosen], all_hashes[chosen], np.asarray(extents)[chosen]
        opens_extent = (np.diff(numbers, prepend=-1) != 0) | (np.diff(extent, prepend=-1) != 0)
        originals = hashes[opens_extent][np.cumsum(opens_extent) - 1]
        searched, lengths = np.flatnonzero(words >= rule.min_words), np.diff(tokens.offsets)
        grams = gram_hashes(tokens, rule.ngram).take(searched)
        columns = numbers, extent, originals, words / np.maximum(lengths, 1)
        variants = Variants._make([*(each[searched] for each in columns), grams.sizes])
        short = searched[lengths[searched] < rule.ngram]
        reach, starts = anchor_length(rule.opening), tokens.offsets[short]
        within_openings = (starts[:, None] + np.arange(rule.opening - reach + 1)).ravel()
        batch = ItemGrams(
            words[wholes].astype(np.int64),
            hashes[wholes],
            variants,
            grams.hashes,
            gram_hashes(tokens, anchor_length(rule.ngram)).hashes,
            span_hashes(tokens, starts, rule.opening),
            span_hashes(tokens, within_openings, reach),
            np.unique(lengths[short]),
        )
        yield rows, batch
