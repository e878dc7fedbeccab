"""Finding the test items that a document holds, by their n-grams."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.dedup.item_arrays import GramSet, Postings, Scratch
from beam_ssj.dedup.runs import run_hashes
from beam_ssj.native.arrays import Array, offsets_of, ranges
from beam_ssj.native.lazy import LazyModule
from beam_ssj.text.tokenizer import Tokenizer

kernels = LazyModule("beam_ssj.dedup.kernels.leaks")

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


class Words(NamedTuple):
    """Some texts as the hashes of their words."""

    rows: Array  # of the batch that they came from
    offsets: Array
    hashes: Array


def words_of(tokenizer: Tokenizer, texts: pa.Array) -> Iterator[Words]:
    for tokens in tokenizer.tokenize(pa.array(np.arange(len(texts))), texts):
        yield Words(np.asarray(tokens.ids), tokens.offsets, tokens.hashes(quick=True))


class ItemGrams(NamedTuple):
    """Items as their distinct grams. One that is shorter than a gram is its own only gram."""

    sizes: Array
    grams: Array
    openings: Array  # of the short items
    short_lengths: Array


def item_grams(words: Words, rule: LeakRule) -> ItemGrams:
    """An item under the least length has no gram."""
    starts, lengths = words.offsets[:-1], np.diff(words.offsets)
    lengths = np.where(lengths < rule.min_words, 0, lengths)
    counts = np.maximum(lengths - rule.ngram + 1, 0)
    items = [np.repeat(np.arange(len(counts)), counts)]
    grams = [run_hashes(words.hashes, rule.ngram)[ranges(starts, counts)]]
    short = np.flatnonzero((lengths > 0) & (counts == 0))
    openings = run_hashes(words.hashes, rule.opening)[starts[short]]
    ends = words.offsets[short + 1]
    for length, alive, hashes in _extended(openings, starts[short], ends, words.hashes, rule):
        is_whole = lengths[short[alive]] == length
        items.append(short[alive[is_whole]])
        grams.append(hashes[is_whole])
    owners, all_grams = np.concatenate(items), np.concatenate(grams)
    firsts = np.unique(all_grams + owners.view(np.uint64), return_index=True)[1]
    firsts = firsts[np.argsort(owners[firsts], kind="stable")]
    sizes = np.bincount(owners[firsts], minlength=len(counts))
    return ItemGrams(sizes, all_grams[firsts], openings, np.unique(lengths[short]))


def _extended(
    openings: Array, starts: Array, limits: Array, words: Array, rule: LeakRule
) -> Iterator[tuple[int, Array, Array]]:
    """For each length below a gram's: the openings that have room for it, and their hashes."""
    alive, hashes = np.arange(len(starts)), openings
    for length in range(rule.opening, rule.ngram):
        fits = starts[alive] + length <= limits[alive]
        alive, hashes = alive[fits], hashes[fits]
        if length > rule.opening:
            kernels.extend_hashes(hashes, words, starts[alive] + length - 1)
        yield length, alive, hashes


def _gram_set(parts: Iterable[Array]) -> GramSet:
    hashes = np.concatenate([np.zeros(0, np.uint64), *parts])
    hashes.sort()
    hashes = hashes[np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]]
    sieve = np.zeros(1 << max(12, (len(hashes) // 6).bit_length()), np.uint64)
    grams = GramSet(hashes, np.zeros(len(hashes) // 2 + 2, np.uint32), sieve)
    kernels.fill_gram_set(grams)
    np.cumsum(grams.buckets, out=grams.buckets)
    return grams


def _find(grams: GramSet, wanted: Array) -> tuple[Array, Array]:
    places, numbers = np.empty(len(wanted), np.int64), np.empty(len(wanted), np.int32)
    count = kernels.find_grams(grams, wanted, places, numbers)
    return places[:count], numbers[:count]


class ItemIndex:
    """Items are numbered through the parts."""

    def __init__(self, parts: Sequence[ItemGrams], rule: LeakRule) -> None:
        self._rule = rule
        self._grams = _gram_set(part.grams for part in parts)
        self._openings = _gram_set(part.openings for part in parts)
        self._short_lengths = {length for part in parts for length in part.short_lengths.tolist()}
        self.sizes = np.concatenate([np.zeros(0, np.int64), *(part.sizes for part in parts)])
        self._postings = self._listed(parts)

    def _listed(self, parts: Sequence[ItemGrams]) -> Postings:
        """An item that needs k grams is still met if it is not listed under k - 1 of them.

        Those are its commonest, so that a shared prompt does not make every item a candidate.
        """
        required, bounds = self._rule.required(self.sizes), offsets_of(self.sizes)
        numbered = [_find(self._grams, part.grams)[1] for part in parts]
        uses = np.zeros(len(self._grams.hashes) + 1, np.uint32)
        for numbers in numbered:
            np.add.at(uses, numbers, np.uint32(1))
        common, owners, first = [np.zeros(0, np.int32)], [], 0
        for at, (part, numbers) in enumerate(zip(parts, numbered, strict=True)):
            items = np.repeat(np.arange(first, first + len(part.sizes), dtype=np.int32), part.sizes)
            spared = np.flatnonzero(uses[numbers] > _COMMON)
            spared = spared[np.lexsort((~uses[numbers[spared]], items[spared]))]
            ranks = np.arange(len(spared)) - np.searchsorted(items[spared], items[spared])
            spared = spared[ranks < required[items[spared]] - 1]
            common.append(numbers[spared])
            numbered[at] = np.delete(numbers, spared)
            owners.append(
                part.sizes - np.bincount(items[spared] - first, minlength=len(part.sizes))
            )
            first += len(part.sizes)
        all_common, kept = np.concatenate(common), np.concatenate([bounds[:0], *owners])
        np.subtract.at(uses, all_common, np.uint32(1))
        starts = np.cumsum(uses, out=uses)
        listed, first = np.empty(starts[-1], np.int32), 0
        for numbers, sizes in zip(numbered, owners, strict=True):
            items = np.repeat(np.arange(first, first + len(sizes), dtype=np.int32), sizes)
            kernels.fill_postings(numbers, items, starts, listed)
            first += len(sizes)
        return Postings(starts, listed, required, offsets_of(self.sizes - kept), all_common)

    def hits(self, words: Words) -> Iterator[tuple[Array, Array, Array]]:
        """Blocks of the texts' rows, the items that they hold, and the share of each's grams."""
        places, numbers = self._held_grams(words)
        offsets, count = np.searchsorted(places, words.offsets), len(self.sizes)
        held = np.zeros(len(self._grams.hashes) // 8 + 1, np.uint8)
        scratch = Scratch(held, np.zeros(count, np.int64), np.empty(count + 1, np.int32))
        out, text = np.empty((count + _SPARE_ROWS, 3), np.int64), 0
        while text < len(words.rows):
            text, rows = kernels.count_hits(numbers, offsets, text, self._postings, scratch, out)
            texts, items, shared = out[:rows].T
            yield words.rows[texts], items.copy(), shared / self.sizes[items]

    def _held_grams(self, words: Words) -> tuple[Array, Array]:
        """Ascending places of words, and the number of a gram or short item that starts there."""

        def limits(places: Array) -> Array:
            return words.offsets[np.searchsorted(words.offsets, places, "right")]

        places, numbers = _find(self._grams, run_hashes(words.hashes, self._rule.ngram))
        fits = places + self._rule.ngram <= limits(places)
        found = [(places[fits], numbers[fits])]
        if self._short_lengths:
            openings = run_hashes(words.hashes, self._rule.opening)
            starts = _find(self._openings, openings)[0]
            longer = _extended(openings[starts], starts, limits(starts), words.hashes, self._rule)
            for length, alive, hashes in longer:
                if length in self._short_lengths:
                    which, numbers = _find(self._grams, hashes)
                    found.append((starts[alive[which]], numbers))
        places, numbers = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(places, kind="stable")
        return places[order], numbers[order]
