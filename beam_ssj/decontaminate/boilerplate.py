"""Tells an item's own n-grams from those of an instruction that many items share.

docs/decontaminate.md gives the rules. Each test set and each extent is counted by itself, so that
naming another test set or another field makes nothing boilerplate.
"""

import numpy as np

from beam_ssj.decontaminate.item_grams import LeakRule, Variants
from beam_ssj.decontaminate.variants import ALL_FIELDS, EXTENTS
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.numbering import Numbering

# "Many" items are one in _MANY_ONE_IN of a test set, but no fewer than _FEW and no more than _MANY.
_FEW, _MANY, _MANY_ONE_IN = 3, 10, 20
_PASSAGE_WORDS = 50  # a first field of this length may well be the subject of many questions


def own_grams(
    variants: Variants, grams: Array, test_sets: Array, hashes: Array, rule: LeakRule
) -> Array:
    """Flags the grams that are searched for. `test_sets` and `hashes` are by item."""
    owners = np.repeat(np.arange(len(variants.sizes), dtype=np.int32), variants.sizes)
    sets = test_sets[variants.items]
    groups, set_sizes = sets * len(EXTENTS) + variants.extents, np.bincount(test_sets)[sets]
    many = np.clip(-(-set_sizes // _MANY_ONE_IN), _FEW, _MANY)
    codes = Numbering(grams).codes
    repeated = np.flatnonzero((np.bincount(codes) >= _FEW)[codes])
    keys = groups[owners[repeated]] << 32 | codes[repeated]
    users = _distinct_by_key(keys, variants.originals[owners[repeated]])
    is_shared = np.zeros(len(grams), bool)
    is_shared[repeated] = users >= many[owners[repeated]]
    is_own = _best_left(is_shared, owners, variants, rule)
    is_instruction = _are_instructions(variants, groups, hashes, set_sizes, rule)
    return np.asarray(is_own & ~is_instruction[owners])


def _distinct_by_key(keys: Array, values: Array) -> Array:
    """Counts for each row the distinct values in the rows that have its key."""
    numbers, values = Numbering(keys.astype(np.uint64)).codes, Numbering(values).codes
    pairs = Numbering(numbers.astype(np.uint64) << np.uint64(32) | values)
    return np.asarray(np.bincount(numbers[pairs.firsts])[numbers])


def _best_left(is_shared: Array, owners: Array, variants: Variants, rule: LeakRule) -> Array:
    """Chooses the grams that have no token of boilerplate, as a copy without it has those too.

    Where they would be found by chance, those that are not wholly boilerplate serve, or else all.
    """
    offsets = offsets_of(variants.sizes)
    shared = np.flatnonzero(is_shared)
    starts = np.maximum(shared - rule.ngram + 1, offsets[owners[shared]])
    stops = np.minimum(shared + rule.ngram, offsets[owners[shared] + 1])
    steps = np.zeros(len(is_shared) + 1, np.int32)
    np.add.at(steps, starts, 1)
    np.subtract.at(steps, stops, 1)
    is_clear = np.cumsum(steps, out=steps)[:-1] == 0
    clear, unshared = (np.add.reduceat(each, offsets[:-1]) for each in (is_clear, ~is_shared))
    words = (clear + rule.ngram - 1) * variants.words_per_token
    is_enough = (clear > 0) & (words >= rule.min_words)
    return np.where(is_enough[owners], is_clear, ~is_shared | (unshared == 0)[owners])


def _are_instructions(
    variants: Variants, groups: Array, hashes: Array, set_sizes: Array, rule: LeakRule
) -> Array:
    """Flags the variants of a first field that is the same in many different items."""
    keys = groups << 32 | Numbering(variants.originals).codes
    users = _distinct_by_key(keys, hashes[variants.items])
    is_short = (variants.sizes + rule.ngram - 1) * variants.words_per_token < _PASSAGE_WORDS
    is_usual = (users >= _FEW) & (2 * users > set_sizes) | (users >= _MANY) & is_short
    return np.asarray(is_usual & (variants.extents != ALL_FIELDS))
