"""Finding the sets that can match nothing, from a sample of their tokens.

A lone token, one that occurs once in the whole input, is in no overlap. So a set that has enough of
them to fill its prefix has no match. The sample goes by hash, and thus holds every occurrence of
its tokens: it can miss lone tokens, but never invents one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.measures import Similarity
from beam_ssj.native.arrays import Array, narrowed, offsets_of
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering, free_table

kernels = LazyModule("beam_ssj.join.kernels.sieve")

_SAMPLE_PER_PREFIX = 1.6
_LEAST_SHARE, _MOST_SHARE = 0.05, 0.9


def sample_share(similarity: Similarity) -> float | None:
    """The share of all tokens to look at, or None if the prefixes are too long for a sieve."""
    share = _SAMPLE_PER_PREFIX * (1 - similarity.bound().size_ratio)
    return max(share, _LEAST_SHARE) if share <= _MOST_SHARE else None


class Tallies(NamedTuple):
    """A number of tokens for each of some sets, which go by their fingerprints."""

    fingerprints: Array
    counts: Array


class Sample(NamedTuple):
    """The sampled tokens of one batch in one partition, one set after another."""

    batch: int
    sets: Tallies
    tokens: Array  # 32 bits of each hash: a collision can only hide a lone token


class Sifted(NamedTuple):
    """What a batch leaves behind to learn which of its sets remain."""

    fingerprints: Array
    lengths: Array  # with repeats, which can only lengthen a prefix

    def samples(
        self, lists: HashLists, batch: int, share: float, partitions: int
    ) -> Iterator[tuple[int, Sample]]:
        offsets, drawn = lists.offsets.copy(), np.empty_like(lists.hashes)
        totals = np.zeros(partitions, np.int64)
        kernels.draw_sample(offsets, lists.hashes, np.uint64(share * 2**64), drawn, totals)
        bounds = offsets_of(totals)
        tokens, rows = np.empty(bounds[-1], np.uint32), np.empty(bounds[-1], np.int32)
        kernels.deal_sample(offsets, drawn, bounds[:-1].copy(), tokens, rows)
        for partition in np.flatnonzero(totals).tolist():
            own = slice(bounds[partition], bounds[partition + 1])
            owners = rows[own]
            starts = np.flatnonzero(np.append(True, owners[1:] != owners[:-1]))
            lengths = narrowed(np.diff(starts, append=len(owners)))
            sets = Tallies(self.fingerprints[owners[starts]], lengths)
            yield partition, Sample(batch, sets, tokens[own])


def lone_tokens(samples: list[Sample]) -> Iterator[tuple[int, Tallies]]:
    """For each batch, how many lone tokens its sets have in this partition."""
    everything = np.concatenate([sample.tokens for sample in samples])
    is_lone, start = np.ones(len(everything), bool), 0
    kernels.clear_repeated(everything, free_table(len(everything)), is_lone)
    for batch, sets, tokens in samples:
        firsts = offsets_of(sets.counts)[:-1]
        lone = np.add.reduceat(is_lone[start : start + len(tokens)], firsts, dtype=np.int32)
        start += len(tokens)
        yield batch, Tallies(sets.fingerprints[lone > 0], narrowed(lone[lone > 0]))


class LoneTokens:
    """The tallies of all partitions, added up."""

    def __init__(self, parts: list[Tallies]) -> None:
        nothing = Tallies(np.zeros(0, np.uint64), np.zeros(0, np.uint8))
        fingerprints, counts = map(np.concatenate, zip(nothing, *parts, strict=True))
        self._numbering = Numbering(fingerprints)
        self._counts = np.append(np.bincount(self._numbering.codes, counts), 0)  # missing, at -1

    def remaining(self, sets: Sifted, similarity: Similarity) -> Array:
        """The rows that may still match."""
        lone = self._counts[self._numbering.find(sets.fingerprints)]
        return np.flatnonzero(lone < similarity.probe_prefixes(sets.lengths))
