"""One task of a join: all the matches among the blocks that were routed to it."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from beam_ssj.join.hash_lists import table_for
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.plan import SCANS_PER_TOKEN
from beam_ssj.join.postings import build_index, wide_bitmaps
from beam_ssj.join.routing import Block
from beam_ssj.join.sets import Sets
from beam_ssj.join.task_arrays import Members, Scratch
from beam_ssj.native.arrays import Array, narrowed, offsets_of, ranges
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.native.threads import threaded_map

block_kernels = LazyModule("beam_ssj.join.kernels.blocks")
scan_kernels = LazyModule("beam_ssj.join.kernels.scan")
set_kernels = LazyModule("beam_ssj.join.kernels.sets")

_SCAN_BUDGET = 1 << 22  # postings that one kernel call may scan, and so the most it can find
_MATCHES_AT_ONCE = 1 << 18


class _Stretch(NamedTuple):
    first_list: int
    first_probe: int
    stop_probe: int


def _list_numbers(listed: Array) -> Array:
    return np.where(listed, np.cumsum(listed, dtype=np.int32) - 1, -1)


def _worth_a_list(sets: Sets, rows: Array, prefixes: Array) -> Array:
    """With more tokens than postings, as for shingles, leave out those that are in no prefix."""
    if len(sets.listed) <= prefixes.sum():
        return sets.listed
    in_prefix = np.zeros(len(sets.listed), bool)
    in_prefix[sets.codes[ranges(sets.offsets[rows], prefixes)]] = True
    return sets.listed & in_prefix


class JoinTask:
    """Iterate `matches()`; the counts are final once it ends.

    An exhaustive task tests every pair. Any other expects band keys or ordered sets, and looks
    only at the lists that its blocks mark as its own.
    """

    def __init__(self, blocks: Sequence[Block], similarity: Similarity, exhaustive: bool) -> None:
        self._similarity, self._bound = similarity, similarity.bound()
        self._exhaustive = exhaustive
        self._crossing = blocks[0].crossing
        self._sets = Sets.concatenate([block.sets for block in blocks])
        self._sides = np.repeat(
            np.array([block.side for block in blocks], np.int8),
            [len(block.sets) for block in blocks],
        )
        self._threads = threading.local()
        self.comparisons = self.index_pairs = 0
        self._tokens = self._sets.contents or self._sets
        self.work = SCANS_PER_TOKEN * int(self._tokens.offsets[-1])  # in postings scanned

    def matches(self) -> Iterator[Matches]:
        members, rows = self._members()
        by_keys = self._sets.contents is not None
        kernel = block_kernels.scan_blocks if by_keys else scan_kernels.scan_postings
        index = build_index(members, self._bound, by_keys)
        by_side = index.list_weights.reshape(-1, 2, 2).sum(axis=2)
        left, right = by_side[:, 0], by_side[:, 1]
        self.index_pairs = int((left * right if self._crossing else left * (left - 1) // 2).sum())
        groups = Matches.of_groups(self._sets.ids.take(rows), members.weights, members.sizes)
        if not self._crossing:
            yield from self._copies(members, groups)
        longest = int(np.diff(index.list_starts).max(initial=0))

        def scan(stretch: _Stretch) -> tuple[Array, int, int]:
            scratch = self._scratch(_SCAN_BUDGET + longest + 1)
            count, comparisons, scanned = kernel(
                members, index.postings, index.list_starts, *stretch,
                self._bound, self._crossing, self._exhaustive, scratch,
            )  # fmt: skip
            return scratch.found[:count].copy(), comparisons, scanned

        waiting: list[Array] = []
        held = 0
        for found, comparisons, scanned in threaded_map(scan, self._stretches(index.list_starts)):
            self.comparisons += comparisons
            self.work += scanned
            waiting.append(found)
            held += len(found)
            if held >= _MATCHES_AT_ONCE:
                yield from self._accepted(np.concatenate(waiting), members, groups)
                waiting, held = [], 0
        if held:
            yield from self._accepted(np.concatenate(waiting), members, groups)

    def _originals(self) -> Array:
        """For each set, the first identical one on its side."""
        sets = self._sets
        numbering = Numbering(sets.fingerprints() + self._sides.astype(np.uint64))
        originals: Array = numbering.firsts[numbering.codes]
        tokens = sets.contents or (sets.offsets, sets.codes)
        set_kernels.confirm_copies(*tokens, originals)
        return originals

    def _members(self) -> tuple[Members, Array]:
        """The members, and the rows that they stand for, member after member."""
        sets, all_sizes = self._sets, self._tokens.sizes
        originals = np.arange(len(sets)) if self._exhaustive else self._originals()
        weights = np.bincount(originals, minlength=len(sets))
        chosen = np.flatnonzero(weights)
        chosen = chosen[np.argsort(narrowed(all_sizes[chosen]), kind="stable")]
        sizes = all_sizes[chosen]
        if sets.contents:
            probes = indexed = sets.sizes[chosen]
            list_numbers = _list_numbers(sets.listed)
        elif self._exhaustive:  # one list, which every set enters by its first token
            probes = indexed = np.ones(len(chosen), np.int64)
            list_numbers = np.zeros(len(sets.hashes), np.int32)
        else:
            probes = self._similarity.probe_prefixes(sizes)
            indexed = self._similarity.index_prefixes(sizes)
            list_numbers = _list_numbers(_worth_a_list(sets, chosen, probes))
        members = Members(
            sets.offsets[chosen], self._tokens.offsets[chosen], sizes, self._sides[chosen],
            weights[chosen], probes, indexed, *wide_bitmaps(sizes),
            sets.codes, self._tokens.hashes, list_numbers,
        )  # fmt: skip
        member_of = np.empty(len(sets), np.int64)
        member_of[chosen] = np.arange(len(chosen))
        by_member = np.sort(member_of[originals] << 32 | np.arange(len(sets)))
        return members, by_member & 0xFFFFFFFF

    def _copies(self, members: Members, groups: Matches) -> Iterator[Matches]:
        """Identical sets match each other, in the task that has their first token's list."""
        copied = np.flatnonzero((members.weights > 1) & (members.probe_prefixes > 0))
        copied = copied[members.list_numbers[members.codes[members.code_starts[copied]]] >= 0]
        weights = members.weights[copied]
        self.comparisons += int((weights * (weights - 1) // 2).sum())
        found = np.column_stack([copied, copied, members.sizes[copied]])
        return self._accepted(found, members, groups)

    def _stretches(self, list_starts: Array) -> Iterator[_Stretch]:
        """Cut the probes so that none of the stretches can scan much more than the budget."""
        lengths = np.diff(list_starts)
        own = np.flatnonzero(lengths)
        costs = lengths[(own ^ 2 if self._crossing else own) | 1] + 1
        spent = offsets_of(lengths[own] * costs)
        marks = np.arange(0, spent[-1], _SCAN_BUDGET)
        at = np.searchsorted(spent, marks, side="right") - 1
        probes = list_starts[own[at]] + (marks - spent[at]) // costs[at]
        stops = [*probes[1:].tolist(), int(list_starts[-1])]
        return map(_Stretch, own[at].tolist(), probes.tolist(), stops)

    def _scratch(self, rows: int) -> Scratch:
        if not hasattr(self._threads, "scratch"):
            marks = np.zeros(len(self._sets.hashes), np.uint8)
            table = table_for(self._tokens.sizes)
            self._threads.scratch = Scratch(marks, table, np.empty((rows, 3), np.int32))
        scratch: Scratch = self._threads.scratch
        return scratch

    def _accepted(self, found: Array, members: Members, groups: Matches) -> Iterator[Matches]:
        for start in range(0, len(found), _MATCHES_AT_ONCE):
            one, other, overlap = found[start : start + _MATCHES_AT_ONCE].T
            kept = self._similarity.accepts(overlap, members.sizes[one], members.sizes[other])
            swap = members.sides[one] > members.sides[other]
            left, right = np.where(swap, other, one)[kept], np.where(swap, one, other)[kept]
            if len(left):
                yield replace(groups, left=left, right=right, overlap=overlap[kept]).compact()
