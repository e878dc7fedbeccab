"""Building the posting lists of some distinct sets, and scanning them on all cores."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from beam_ssj.join.hash_lists import table_for
from beam_ssj.join.measures import OverlapBound
from beam_ssj.join.postings import build_index
from beam_ssj.join.task_arrays import Keys, Members, Scratch
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.threads import thread_count, threaded_map

block_kernels = LazyModule("beam_ssj.join.kernels.blocks")
scan_kernels = LazyModule("beam_ssj.join.kernels.scan")

_SCAN_BUDGET = 1 << 22  # postings that one kernel call may scan, and so the most it can find
_BLOCKS_BUDGET = 1 << 16  # a posting of a block may cost a whole verification
_STRETCHES_PER_LANE = 64
_NO_KEYS = Keys(np.zeros(0, np.int64), np.zeros(0, np.uint64), np.zeros(0, bool))


class Search(NamedTuple):
    """Which pairs a scan is to find."""

    bound: OverlapBound
    crossing: bool  # pairs have a set from each side
    exhaustive: bool  # every pair is tested
    spanning: bool  # a spanning forest of the matches will do


class _Stretch(NamedTuple):
    first_list: int
    first_probe: int
    stop_probe: int


class _Result(NamedTuple):
    found: Array
    comparisons: int
    scanned: int


class Scan:
    """One scan of posting lists. Iterate `found()`; the counts are final once it ends."""

    def __init__(
        self, members: Members, search: Search, by_keys: bool, keys: Keys = _NO_KEYS
    ) -> None:
        self._members, self._search, self._keys = members, search, keys
        self._kernel = block_kernels.scan_blocks if by_keys else scan_kernels.scan_postings
        self._budget = _BLOCKS_BUDGET if by_keys and not search.spanning else _SCAN_BUDGET
        self._index = build_index(members, search.bound, by_keys)
        self._threads = threading.local()
        left, right = self._index.list_weights.reshape(-1, 2, 2).sum(axis=2).T
        self.index_pairs = int((left * right if search.crossing else left * (left - 1) // 2).sum())
        self.comparisons = self.scanned = 0

    def found(self) -> Iterator[Array]:
        """Yields arrays with a row for each match: smaller member, larger member and overlap."""
        if self._search.spanning:
            # Each lane has a forest of its own: a shared one would make the edges depend on timing.
            lanes = thread_count()
            stretches = self._stretches(lanes * _STRETCHES_PER_LANE)
            shares = [stretches[lane::lanes] for lane in range(min(lanes, len(stretches)))]
            results = threaded_map(self._forest, shares)
        else:
            longest = int(np.diff(self._index.list_starts).max(initial=0))
            results = threaded_map(lambda each: self._all(each, longest), self._stretches())
        for found, comparisons, scanned in results:
            self.comparisons += comparisons
            self.scanned += scanned
            yield found

    def _all(self, stretch: _Stretch, longest: int) -> _Result:
        if not hasattr(self._threads, "scratch"):
            self._threads.scratch = self._scratch(self._budget + longest + 1, 0, 0)
        return self._run(stretch, self._threads.scratch)

    def _forest(self, stretches: list[_Stretch]) -> _Result:
        count = len(self._members.sizes)
        scratch = self._scratch(count, count, int(self._index.list_starts[-1]))
        found, comparisons, scanned = zip(
            *(self._run(each, scratch) for each in stretches), strict=True
        )
        return _Result(np.concatenate(found), sum(comparisons), sum(scanned))

    def _scratch(self, rows: int, nodes: int, postings: int) -> Scratch:
        return Scratch(
            np.zeros(len(self._members.list_numbers), np.uint8),
            table_for(self._members.sizes),
            np.empty((rows, 3), np.int32),
            np.arange(nodes, dtype=np.uint32),
            np.zeros(postings, np.uint32),
        )

    def _run(self, stretch: _Stretch, scratch: Scratch) -> _Result:
        postings, list_starts, _ = self._index
        bound, crossing, exhaustive, _ = self._search
        count, comparisons, scanned = self._kernel(
            self._members, postings, list_starts, *stretch,
            bound, crossing, exhaustive, self._keys, scratch,
        )  # fmt: skip
        return _Result(scratch.found[:count].copy(), comparisons, scanned)

    def _stretches(self, most: int | None = None) -> list[_Stretch]:
        """Cuts the probes into stretches that each scan about the budget, or into `most` larger
        ones.
        """
        list_starts = self._index.list_starts
        lengths = np.diff(list_starts)
        own = np.flatnonzero(lengths)
        costs = lengths[(own ^ 2 if self._search.crossing else own) | 1] + 1
        spent = offsets_of(lengths[own] * costs)
        marks = np.arange(0, spent[-1], max(self._budget, spent[-1] // most if most else 0))
        at = np.searchsorted(spent, marks, side="right") - 1
        probes = list_starts[own[at]] + (marks - spent[at]) // costs[at]
        stops = [*probes[1:].tolist(), int(list_starts[-1])]
        return list(map(_Stretch, own[at].tolist(), probes.tolist(), stops))
