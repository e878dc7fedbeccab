"""Finding the test items that a document holds, by their n-grams."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.decontaminate.gram_search import (
    anchor_length,
    candidates,
    found_at,
    sieve_of,
    span_hashes,
)
from beam_ssj.decontaminate.item_arrays import Postings, Scratch
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.native.threads import threaded_map
from beam_ssj.text.tokenizer import Tokenizer
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.decontaminate.kernels")

_COMMON = 16  # a gram of more items than this comes from a template or from boilerplate
_SPARE_ROWS = 1 << 16


@dataclass(frozen=True)
class LeakRule:
    ngram: int
    threshold: Fraction  # of an item's distinct grams; one is always needed
    min_words: int

    @property
    def opening(self) -> int:
        """The number of words by which an item that is shorter than a gram is looked for."""
        return min(self.min_words, self.ngram)

    def required(self, sizes: Array) -> Array:
        distinct, which = np.unique(sizes, return_inverse=True)
        needs = [max(1, -(-size * self.threshold // 1)) for size in distinct.tolist()]
        return np.array(needs, np.int64)[which]


def words_of(tokenizer: Tokenizer, texts: pa.Array) -> Iterator[Tokens]:
    """Their ids are the texts' rows."""
    return tokenizer.tokenize(pa.array(np.arange(len(texts))), texts)


class ItemGrams(NamedTuple):
    """Items as their distinct grams. One that is shorter than a gram is its own only gram."""

    sizes: Array
    grams: Array
    anchors: Array
    openings: Array  # of the short items
    opening_anchors: Array
    short_lengths: Array


def item_grams(words: Tokens, rule: LeakRule) -> ItemGrams:
    """An item under the least length has no gram."""
    lengths, runs = np.diff(words.offsets), replace(words, width=rule.ngram)
    searched = np.flatnonzero(lengths >= rule.min_words)
    grams = HashLists(runs.offsets, runs.hashes(quick=True)).take(searched).distinct()
    sizes = np.zeros(len(lengths), np.int64)
    sizes[searched] = grams.sizes
    short, reach = searched[lengths[searched] < rule.ngram], anchor_length(rule.opening)
    starts = words.offsets[short]
    within_openings = (starts[:, None] + np.arange(rule.opening - reach + 1)).ravel()
    return ItemGrams(
        sizes,
        grams.hashes,
        replace(words, width=anchor_length(rule.ngram)).hashes(quick=True),
        span_hashes(words, starts, rule.opening),
        span_hashes(words, within_openings, reach),
        np.unique(lengths[short]),
    )


def _numbered(parts: list[Array]) -> Numbering:
    return Numbering(np.concatenate([np.zeros(0, np.uint64), *parts]))


class ItemIndex:
    """Items are numbered through the parts."""

    def __init__(self, parts: Sequence[ItemGrams], rule: LeakRule) -> None:
        self._rule = rule
        self._grams, self._anchors = threaded_map(
            operator.call,
            [
                partial(_numbered, [part.grams for part in parts]),
                partial(sieve_of, [part.anchors for part in parts]),
            ],
        )
        self._openings = _numbered([part.openings for part in parts])
        self._opening_anchors = sieve_of([part.opening_anchors for part in parts])
        self._short_lengths = {length for part in parts for length in part.short_lengths.tolist()}
        self.sizes = np.concatenate([np.zeros(0, np.int64), *(part.sizes for part in parts)])
        self._postings = self._listed()

    def _listed(self) -> Postings:
        """An item that needs k grams is still met if it is not listed under k - 1 of them.

        Those are its commonest, so that a shared prompt does not make every item a candidate.
        """
        required, numbers = self._rule.required(self.sizes), self._grams.codes
        items = np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)
        uses = np.zeros(len(self._grams.distinct) + 1, np.uint32)
        np.add.at(uses, numbers, np.uint32(1))
        spared = np.flatnonzero((uses > _COMMON)[numbers])
        spared = spared[np.lexsort((~uses[numbers[spared]], items[spared]))]
        ranks = np.arange(len(spared)) - np.searchsorted(items[spared], items[spared])
        spared = spared[ranks < required[items[spared]] - 1]
        common_starts = offsets_of(np.bincount(items[spared], minlength=len(self.sizes)))
        np.subtract.at(uses, numbers[spared], np.uint32(1))
        items[spared], starts = -1, np.cumsum(uses, out=uses)
        listed = np.empty(starts[-1], np.int32)
        kernels.fill_postings(numbers, items, starts, listed)
        return Postings(starts, listed, required, common_starts, numbers[spared])

    def hits(self, words: Tokens) -> Iterator[tuple[Array, Array, Array]]:
        """Blocks of the texts' rows, the items that they hold, and the share of each's grams."""
        places, numbers = self._held_grams(words)
        offsets, count = np.searchsorted(places, words.offsets), len(self.sizes)
        held = np.zeros(len(self._grams.distinct) // 8 + 1, np.uint8)
        scratch = Scratch(held, np.zeros(count, np.int64), np.empty(count + 1, np.int32))
        out, text = np.empty((count + _SPARE_ROWS, 3), np.int64), 0
        while text < len(words):
            text, rows = kernels.count_hits(numbers, offsets, text, self._postings, scratch, out)
            texts, items, shared = out[:rows].T
            yield np.asarray(words.ids)[texts], items.copy(), shared / self.sizes[items]

    def _held_grams(self, words: Tokens) -> tuple[Array, Array]:
        """Ascending places of words, and the number of a gram or short item that starts there."""
        ngram, opening = self._rule.ngram, self._rule.opening
        found = [found_at(self._grams, words, candidates(self._anchors, words, ngram), ngram)]
        if self._short_lengths:
            maybe = candidates(self._opening_anchors, words, opening)
            starts = found_at(self._openings, words, maybe, opening)[0]
            found += [found_at(self._grams, words, starts, each) for each in self._short_lengths]
        places, numbers = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(places, kind="stable")
        return places[order], numbers[order]
