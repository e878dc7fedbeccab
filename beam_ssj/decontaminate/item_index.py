"""Finds the test items that a document holds, by their n-grams."""

from collections.abc import Iterator, Sequence

import numpy as np

from beam_ssj.decontaminate.boilerplate import own_grams
from beam_ssj.decontaminate.gram_search import bloom_filter_of, candidates, found_at
from beam_ssj.decontaminate.item_arrays import Postings, Scratch
from beam_ssj.decontaminate.item_grams import ItemGrams, LeakRule, Variants
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.decontaminate.kernels")

_COMMON = 16  # a gram of more items than this is worth leaving out of the postings
_SPARE_ROWS = 1 << 16


def _searched_grams(
    parts: Sequence[ItemGrams], test_sets: Array, rule: LeakRule
) -> tuple[Array, HashLists]:
    """Gives the item and the distinct grams of each variant that has any to search for."""
    firsts = offsets_of(np.array([len(part.words) for part in parts]))
    renumbered = [
        part.variants._replace(items=part.variants.items + first)
        for part, first in zip(parts, firsts, strict=False)
    ]
    variants = Variants._make(map(np.concatenate, zip(*renumbered, strict=True)))
    grams, offsets = np.concatenate([part.grams for part in parts]), offsets_of(variants.sizes)
    if len(grams) and not rule.count_boilerplate:
        hashes = np.concatenate([part.hashes for part in parts])
        is_own = own_grams(variants, grams, test_sets, hashes, rule)
        grams, offsets = grams[is_own], offsets_of(is_own)[offsets]
    left = np.flatnonzero(np.diff(offsets))
    return variants.items[left], HashLists(offsets, grams).take(left).distinct()


class ItemIndex:
    """An inverted index of the items' variants.

    Items are numbered through the parts, and `test_sets` has the number of each one's test set.
    """

    def __init__(self, parts: Sequence[ItemGrams], test_sets: Array, rule: LeakRule) -> None:
        self._rule = rule
        self._items, grams = _searched_grams(parts, test_sets, rule)
        self._grams, self._sizes = Numbering(grams.hashes), grams.sizes
        self._anchors = bloom_filter_of([part.anchors for part in parts])
        self._openings = Numbering(np.concatenate([part.openings for part in parts]))
        self._opening_anchors = bloom_filter_of([part.opening_anchors for part in parts])
        self._short_lengths = {length for part in parts for length in part.short_lengths.tolist()}
        self._postings = self._listed()

    def _listed(self) -> Postings:
        """An item that needs k grams is still met if it is not listed under k - 1 of them.

        Those are its commonest, so that a shared prompt does not make every item a candidate.
        """
        required, numbers = self._rule.required(self._sizes), self._grams.codes
        items = np.repeat(np.arange(len(self._sizes), dtype=np.int32), self._sizes)
        uses = np.zeros(len(self._grams.distinct) + 1, np.uint32)
        np.add.at(uses, numbers, np.uint32(1))
        spared = np.flatnonzero((uses > _COMMON)[numbers])
        spared = spared[np.lexsort((~uses[numbers[spared]], items[spared]))]
        ranks = np.arange(len(spared)) - np.searchsorted(items[spared], items[spared])
        spared = spared[ranks < required[items[spared]] - 1]
        common_starts = offsets_of(np.bincount(items[spared], minlength=len(self._sizes)))
        np.subtract.at(uses, numbers[spared], np.uint32(1))
        items[spared], starts = -1, np.cumsum(uses, out=uses)
        listed = np.empty(starts[-1], np.int32)
        kernels.fill_postings(numbers, items, starts, listed)
        return Postings(starts, listed, required, common_starts, numbers[spared])

    def hits(self, words: Tokens) -> Iterator[tuple[Array, Array, Array]]:
        """Gives blocks of the texts' rows, the items that they hold, and the coverage of each.

        That is the largest share of the grams of any variant. A text's hits are in one block.
        """
        places, numbers = self._held_grams(words)
        offsets, count = np.searchsorted(places, words.offsets), len(self._sizes)
        held = np.zeros(len(self._grams.distinct) // 8 + 1, np.uint8)
        scratch = Scratch(held, np.zeros(count, np.int64), np.empty(count + 1, np.int32))
        out, text = np.empty((count + _SPARE_ROWS, 3), np.int64), 0
        while text < len(words):
            text, rows = kernels.count_hits(numbers, offsets, text, self._postings, scratch, out)
            texts, variants, shared = out[:rows].T
            items, coverage = self._items[variants], shared / self._sizes[variants]
            order = np.argsort(-coverage, kind="stable")
            best = order[np.unique((texts << 32 | items)[order], return_index=True)[1]]
            yield np.asarray(words.ids)[texts[best]], items[best], coverage[best]

    def _held_grams(self, words: Tokens) -> tuple[Array, Array]:
        """Gives the ascending positions where a gram or a short item starts, and its number."""
        ngram, opening = self._rule.ngram, self._rule.opening
        found = [found_at(self._grams, words, candidates(self._anchors, words, ngram), ngram)]
        if self._short_lengths:
            maybe = candidates(self._opening_anchors, words, opening)
            starts = found_at(self._openings, words, maybe, opening)[0]
            found += [found_at(self._grams, words, starts, each) for each in self._short_lengths]
        places, numbers = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(places, kind="stable")
        return places[order], numbers[order]
