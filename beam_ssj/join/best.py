"""Finding each set's best partners in a task, where the threshold is too low to list all pairs.

Overlaps are counted exactly: the 64 most costly tokens as a bitmap, the others in posting lists.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from beam_ssj.join.measures import Similarity
from beam_ssj.join.task_arrays import Members, Targets
from beam_ssj.native.arrays import Array, narrowed, offsets_of, pieces, ranges
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.threads import threaded_map

kernels = LazyModule("beam_ssj.join.kernels.best")

_BITS = 64
_BITMAPS_PER_POSTING = 16  # This many bitmaps are tested in the time of one posting.
_PAIRS_AT_ONCE = 1 << 16


class Best(NamedTuple):
    """Asks for each set's `top_k` partners. In a self-join, those are sets with larger ids."""

    top_k: int
    two_sided: bool


class BestSearch:
    """Searches the `targets` for each of the `queries`. `work` estimates the time, in postings."""

    def __init__(self, members: Members, queries: Array, targets: Array) -> None:
        self._members, self._queries, self._targets = members, queries, targets
        costs = np.prod([self._counts(self._codes(side)) for side in (queries, targets)], axis=0)
        self._costliest = np.argpartition(-costs, min(_BITS, len(costs)) - 1)[:_BITS]
        costs[self._costliest] = 0
        self.work = int(costs.sum()) + len(queries) * len(targets) // _BITMAPS_PER_POSTING
        self.comparisons = 0

    def _codes(self, chosen: Array) -> Array:
        members = self._members
        return np.asarray(members.codes[ranges(members.code_starts[chosen], members.sizes[chosen])])

    def _counts(self, codes: Array) -> Array:
        return np.bincount(codes, minlength=len(self._members.list_numbers))

    def _index(self, starts: Array, ranks: Array) -> Targets:
        chosen, codes = self._targets, self._codes(self._targets)
        sizes = self._members.sizes[chosen].astype(np.int64)
        bits = np.zeros(len(self._members.list_numbers), np.uint64)
        bits[self._costliest] = np.uint64(1) << np.arange(len(self._costliest), dtype=np.uint64)
        bitmaps = np.add.reduceat(bits[codes], offsets_of(sizes)[:-1])
        is_listed = bits[codes] == 0
        owners = np.repeat(np.arange(len(chosen), dtype=np.uint32), sizes)[is_listed]
        postings = owners[np.argsort(narrowed(codes[is_listed]), kind="stable")]
        return Targets(
            sizes, np.flatnonzero(np.diff(sizes, prepend=-1, append=-1)), bitmaps,
            starts[chosen], starts[chosen + 1], ranks,
            bits, offsets_of(self._counts(codes[is_listed])), postings,
        )  # fmt: skip

    def found(self, ranks: Array, similarity: Similarity, best: Best) -> Iterator[Array]:
        """Yields arrays with a column for each pair: the ranks of its two ids, and its overlap.

        `ranks` has the ranks of each member's ids in turn, ascending within a member.
        """
        if not (len(self._queries) and len(self._targets)):
            return
        members, starts = self._members, offsets_of(self._members.weights)
        targets, copies = self._index(starts, ranks), members.weights[self._queries]
        queries = np.repeat(self._queries, copies)
        own_ranks = ranks[ranges(starts[self._queries], copies)]
        after = np.full(len(queries), -1) if best.two_sided else own_ranks
        top_k = min(best.top_k, int(members.weights[self._targets].sum()))
        limits = similarity.bound(), float(similarity.threshold)

        def run(piece: tuple[int, int]) -> tuple[Array, int]:
            some = slice(*piece)
            heaps = np.zeros((piece[1] - piece[0], top_k, 3))
            counts, touched = np.zeros((2, len(self._targets) + 1), np.uint32)
            tested = kernels.find_best(
                members, queries[some], after[some], targets, *limits, counts, touched, heaps
            )
            query, place = np.nonzero(heaps[:, :, 0])
            return np.vstack(
                [own_ranks[some][query], heaps[query, place, 1:].T.astype(int)]
            ), tested

        cuts = pieces(np.arange(len(queries) + 1) * top_k, _PAIRS_AT_ONCE)
        for pairs, tested in threaded_map(run, cuts):
            self.comparisons += tested
            yield pairs
