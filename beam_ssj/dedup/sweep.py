"""Taking the documents of components in turn, each against an index of those before it.

Without chains only the documents that stay enter the index, so n near-copies cost n. The index is
a prefix filter on each set's own tokens, so documents that share only boilerplate never meet.
"""

import numpy as np
import pyarrow as pa

from beam_ssj.dedup.matched_sets import MatchedSets
from beam_ssj.dedup.members import Members
from beam_ssj.dedup.rule import Rule
from beam_ssj.dedup.sweep_arrays import Choices, Lists, Scratch, SweptSets, Turns
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.order import ordered_by_own_counts
from beam_ssj.native.arrays import Array, offsets_of, pieces, ranges
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.dedup.kernels")
forest_kernels = LazyModule("beam_ssj.join.kernels.forest")


class Sweep:
    """Sweeps in bounded memory: it holds some of the documents and some of the index at a time."""

    def __init__(self, members: Members, sets: MatchedSets, rule: Rule, chains: bool) -> None:
        self._members, self._sets, self._rule = members, sets, rule
        count = len(members.ranks)
        self._parents = np.arange(count * chains, dtype=np.uint32)
        self._choices = Choices(
            members.ranks, members.takes_first, np.full(count, -1), np.zeros(count)
        )

    def survivors(self) -> Array:
        """Without chains: gives each document's best duplicate that stays, or itself."""
        members = self._members
        rows = np.lexsort((members.ranks, ~members.must_stay, members.roots))
        is_needed = ~members.must_stay[rows]
        is_needed[np.unique(members.sets[rows], return_index=True)[1]] = True
        self._run(rows[is_needed], ~members.must_stay, members.may_remove)
        survivors = self._choices.survivors
        return np.where(survivors < 0, np.arange(len(survivors)), survivors)

    def components(self) -> Array:
        """With chains: gives the same number to documents that a chain of duplicates connects."""
        members = self._members
        _, rows, of_set = np.unique(members.sets, return_index=True, return_inverse=True)
        everyone = np.ones(len(of_set), bool)
        self._run(rows[np.argsort(members.roots[rows], kind="stable")], everyone, everyone)
        forest_kernels.point_at_roots(self._parents)
        return self._parents[rows[of_set]]

    def _run(self, rows: Array, probes: Array, may_be_listed: Array) -> None:
        roots, sizes = self._members.roots, self._sets.sizes[self._members.sets]
        most, listed = self._sets.most_tokens // 2 + 1, rows[:0]
        for start, stop in pieces(offsets_of(sizes[rows]), most):
            window = rows[start:stop]
            listed = listed[roots[listed] == roots[window[0]]]
            *earlier, last = [listed[a:b] for a, b in pieces(offsets_of(sizes[listed]), most)] or [
                listed
            ]
            for block in earlier if probes[window].any() else ():
                self._meet(block, window, probes[window], np.zeros(len(window), bool))
            if probes[window].any():
                self._meet(last, window, probes[window], may_be_listed[window])
            stays = may_be_listed[window] & (self._choices.survivors[window] < 0)
            listed = np.append(listed, window[stays])

    def _meet(self, block: Array, window: Array, probes: Array, may_be_listed: Array) -> None:
        rows, yes = np.append(block, window), np.ones(len(block), bool)
        numbers, set_of = np.unique(self._members.sets[rows], return_inverse=True)
        sets, tokens = self._ordered(numbers)
        turns = Turns(rows, set_of, np.append(~yes, probes), np.append(yes, may_be_listed))
        # Of identical sets only one is ever listed, or else the others would not stay.
        listable = np.unique(set_of[turns.may_be_listed])
        entering = sets.codes[ranges(sets.offsets[listable], sets.prefixes[listable])]
        starts = offsets_of(np.bincount(entering, minlength=tokens))
        lists = Lists(starts, starts[:-1].copy(), *np.empty((3, len(entering)), np.int32))
        scratch = Scratch(
            np.zeros(tokens, np.uint8),
            np.full(len(numbers), -1),
            self._parents,
            np.zeros(len(entering) if len(self._parents) else 0, np.uint32),
        )
        bound = self._rule.similarity.bound()
        kernels.sweep(sets, turns, lists, bound, scratch, self._choices)

    def _ordered(self, numbers: Array) -> tuple[SweptSets, int]:
        """Gives these sets, and the size of their vocabulary."""
        rule, lists = self._rule, self._sets.load(numbers)
        bits = np.uint64(1) << (lists.hashes & np.uint64(63))
        bitmaps = np.bitwise_xor.reduceat(bits, lists.offsets[:-1])
        sets = ordered_by_own_counts(Hashed(pa.array(numbers), lists), rule.is_boilerplate)
        is_own = ~rule.is_boilerplate(sets.hashes)[sets.codes]
        own_sizes = np.add.reduceat(is_own, sets.offsets[:-1], dtype=np.int64)
        has_own = rule.are_enough(own_sizes)
        own_sizes = np.where(has_own, own_sizes, sets.sizes)
        prefixes = rule.similarity.probe_prefixes(own_sizes)
        swept = SweptSets(sets.offsets, sets.codes, has_own, own_sizes, prefixes, bitmaps)
        return swept, len(sets.hashes)
