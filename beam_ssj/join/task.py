"""One task of a join: all the matches among the blocks that were routed to it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from beam_ssj.ids import id_ranks
from beam_ssj.join.best import Best, BestSearch
from beam_ssj.join.graph import TaskGraph
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.order import ordered_by_own_counts
from beam_ssj.join.plan import SCANS_PER_TOKEN
from beam_ssj.join.postings import wide_bitmaps
from beam_ssj.join.routing import Block
from beam_ssj.join.scan import Scan, Search
from beam_ssj.join.sets import Sets
from beam_ssj.join.task_arrays import Keys, Members
from beam_ssj.native.arrays import Array, narrowed, offsets_of, ranges
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering

kernels = LazyModule("beam_ssj.join.kernels.sets")

_MATCHES_AT_ONCE = 1 << 18
_POSTINGS_PER_MATCH = 500  # Passing one match on takes as long as scanning this many.
_CROWDED = 1000  # If more sets share a key, a prefix join beats testing all their pairs.


def _list_numbers(listed: Array) -> Array:
    return np.where(listed, np.cumsum(listed, dtype=np.int32) - 1, -1)


def _worth_a_list(sets: Sets, rows: Array, prefixes: Array) -> Array:
    """Says which tokens get a posting list. In a large vocabulary, only those in a prefix do."""
    if len(sets.listed) <= prefixes.sum():
        return sets.listed
    in_prefix = np.zeros(len(sets.listed), bool)
    in_prefix[sets.codes[ranges(sets.offsets[rows], prefixes)]] = True
    return sets.listed & in_prefix


class JoinTask:
    """Joins the blocks of one task. Iterate `matches()`; the counts are final once it ends.

    An exhaustive task tests every pair. Any other expects keys or ordered sets, and looks only at
    the lists that its blocks mark as its own. A spanning one gives only enough matches to connect
    what all of them would. Given `best`, it may leave out matches that are not among those.
    """

    def __init__(
        self,
        blocks: Sequence[Block],
        similarity: Similarity,
        exhaustive: bool,
        spanning: bool = False,
        best: Best | None = None,
    ) -> None:
        self._similarity = similarity
        self._best = None if exhaustive or blocks[0].sets.contents else best
        self._search = Search(similarity.bound(), blocks[0].crossing, exhaustive, spanning)
        self._sets = Sets.concatenate([block.sets for block in blocks])
        self._sides = np.repeat(
            np.array([block.side for block in blocks], np.int8),
            [len(block.sets) for block in blocks],
        )
        self.comparisons = self.index_pairs = 0
        self._tokens = self._sets.contents or self._sets
        self.work = SCANS_PER_TOKEN * int(self._tokens.offsets[-1])  # in postings scanned
        self._distinct = self._distinct_sets()
        chosen, weights, rows = self._distinct
        self._all = self._members(self._sets, chosen, self._sides[chosen], weights)
        # Few sets match, so row numbers stand in for the ids until those are known.
        self._groups = Matches.of_groups(pa.array(rows), weights, self._all.sizes)

    def matches(self) -> Iterator[Matches]:
        chosen, members = self._distinct[0], self._all
        waiting = [] if self._search.crossing else [self._copies(members)]
        held = sum(map(len, waiting))
        searches = self._searches(members)
        # Scan until that has cost as much as a search for the best would, and then search instead.
        credit = sum(search.work for search in searches) if searches else math.inf
        for scan, member_of in self._scans(members, chosen):
            credit -= scan.index_pairs
            for found in scan.found() if credit >= 0 else ():
                credit -= _POSTINGS_PER_MATCH * len(found)
                if credit < 0:
                    break
                found[:, :2] = member_of[found[:, :2]]
                waiting.append(found)
                held += len(found)
                if held >= _MATCHES_AT_ONCE:
                    yield from self._as_matches(np.concatenate(waiting))
                    waiting, held = [], 0
            self._count(scan)
        if credit < 0:
            yield from self._best_matches(searches, members, self._sets.ids.take(self._groups.ids))
        elif held:
            yield from self._as_matches(np.concatenate(waiting))

    def graph(self, two_sided: bool, coarse: bool) -> TaskGraph:
        """Does the work of `matches`, and keeps only which sets are connected."""
        chosen, weights, rows = self._distinct
        graph = TaskGraph(self._sets, rows, weights, self._all.sides * two_sided)
        if not self._search.crossing:
            graph.add_copies(self._copies(self._all)[:, 0])
        for scan, member_of in self._scans(self._all, chosen):
            for found in scan.found():
                graph.connect(*member_of[found[:, :2]].T)
            self._count(scan)
        if coarse and self._sets.contents:
            graph.connect_crowds()
        return graph

    def _count(self, scan: Scan) -> None:
        self.comparisons += scan.comparisons
        self.index_pairs += scan.index_pairs
        self.work += scan.scanned

    def _as_matches(self, found: Array) -> Iterator[Matches]:
        for start in range(0, len(found), _MATCHES_AT_ONCE):
            one, other, overlap = found[start : start + _MATCHES_AT_ONCE].T
            swap = self._all.sides[one] > self._all.sides[other]
            left, right = np.where(swap, other, one), np.where(swap, one, other)
            matches = replace(self._groups, left=left, right=right, overlap=overlap).compact()
            yield replace(matches, ids=self._sets.ids.take(matches.ids))

    def _searches(self, members: Members) -> list[BestSearch]:
        if self._best is None:
            return []
        left, right = np.flatnonzero(members.sides == 0), np.flatnonzero(members.sides)
        if not self._search.crossing:
            return [BestSearch(members, *[np.arange(len(members.sizes))] * 2)]
        turned = [] if self._best.two_sided else [BestSearch(members, right, left)]
        return [BestSearch(members, left, right), *turned]

    def _best_matches(
        self, searches: list[BestSearch], members: Members, ids: pa.Array
    ) -> Iterator[Matches]:
        """Runs the searches, with each id as a group of its own. The two sides may share ids."""
        assert self._best is not None
        member_of = np.repeat(np.arange(len(members.sizes)), members.weights)
        order = np.lexsort((id_ranks(ids), members.sides[member_of] * self._best.two_sided))
        ranks = np.argsort(order)[np.lexsort((np.argsort(order), member_of))]
        sizes = members.sizes[member_of[order]]
        singles = Matches.of_groups(ids.take(order), np.ones(len(order), np.int64), sizes)
        for search in searches:
            for left, right, overlap in search.found(ranks, self._similarity, self._best):
                if len(left):
                    yield replace(singles, left=left, right=right, overlap=overlap).compact()
            self.comparisons += search.comparisons
            self.work += search.work

    def _distinct_sets(self) -> tuple[Array, Array, Array]:
        """Collapses identical sets.

        It gives one row for each distinct set, smallest set first; how many rows each stands for;
        and all those rows, in the same order.
        """
        sets = self._sets
        originals = np.arange(len(sets))
        if not self._search.exhaustive:
            numbering = Numbering(sets.fingerprints() + self._sides.astype(np.uint64))
            originals = numbering.firsts[numbering.codes]
            kernels.confirm_copies(*(sets.contents or (sets.offsets, sets.codes)), originals)
        weights = np.bincount(originals, minlength=len(sets))
        chosen = np.flatnonzero(weights)
        chosen = chosen[np.argsort(narrowed(self._tokens.sizes[chosen]), kind="stable")]
        member_of = np.empty(len(sets), np.int64)
        member_of[chosen] = np.arange(len(chosen))
        by_member = np.sort(member_of[originals] << 32 | np.arange(len(sets)))
        return chosen, weights[chosen], by_member & 0xFFFFFFFF

    def _members(self, sets: Sets, rows: Array, sides: Array, weights: Array) -> Members:
        tokens = sets.contents or sets
        sizes = tokens.sizes[rows]
        if sets.contents:
            probes = indexed = sets.sizes[rows]
            list_numbers = _list_numbers(sets.listed)
        elif self._search.exhaustive:  # one list, which every set enters by its first token
            probes = indexed = np.ones(len(rows), np.int64)
            list_numbers = np.zeros(len(sets.hashes), np.int32)
        else:
            probes = self._similarity.probe_prefixes(sizes)
            indexed = self._similarity.index_prefixes(sizes)
            list_numbers = _list_numbers(_worth_a_list(sets, rows, probes))
        return Members(
            sets.offsets[rows], tokens.offsets[rows], sizes, sides, weights, probes, indexed,
            *wide_bitmaps(sizes), sets.codes, tokens.hashes, list_numbers,
        )  # fmt: skip

    def _copies(self, members: Members) -> Array:
        """Gives the matches of identical sets. Only the task with their first token's list does."""
        copied = np.flatnonzero((members.weights > 1) & (members.probe_prefixes > 0))
        copied = copied[members.list_numbers[members.codes[members.code_starts[copied]]] >= 0]
        weights = members.weights[copied]
        self.comparisons += int((weights * (weights - 1) // 2).sum())
        return np.column_stack([copied, copied, members.sizes[copied]])

    def _scans(self, members: Members, chosen: Array) -> Iterator[tuple[Scan, Array]]:
        """Yields the scans that this task needs, each with the task's number for each of its
        members.
        """
        sets, everyone = self._sets, np.arange(len(chosen))
        if not sets.contents:
            yield Scan(members, self._search, False), everyone
            return
        counts = members.probe_prefixes
        codes = sets.codes[ranges(members.code_starts, counts)]
        is_crowded = sets.listed & (np.bincount(codes, minlength=len(sets.listed)) > _CROWDED)
        if (rest := sets.listed & ~is_crowded).any():
            yield (
                Scan(members._replace(list_numbers=_list_numbers(rest)), self._search, True),
                everyone,
            )
        crowd = np.unique(np.repeat(everyone, counts)[is_crowded[codes]])
        if len(crowd):
            rows = chosen[crowd]
            ordered = ordered_by_own_counts(Hashed(sets.ids.take(rows), sets.contents.take(rows)))
            inner = self._members(
                ordered, np.arange(len(rows)), members.sides[crowd], members.weights[crowd]
            )
            codes = sets.codes[ranges(sets.offsets[rows], counts[crowd])]
            keys = Keys(offsets_of(counts[crowd]), sets.hashes[codes], is_crowded[codes])
            yield Scan(inner, self._search, False, keys), crowd
