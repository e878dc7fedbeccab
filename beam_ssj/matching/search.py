"""Finds each query's best targets exactly, ordered by score and then by the target's id.

Queries and targets are tables of records: id, text, block (a hash) and floor, the least score in
millionths that a record's pairs must have.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.matching.search_arrays import (
    LAST_RANK,
    LEVELS,
    RANK_BITS,
    STRIDE,
    Queries,
    Scratch,
    Segment,
)
from beam_ssj.matching.tiles import fingerprints
from beam_ssj.matching.weights import Weighting
from beam_ssj.native.arrays import Array, offsets_of, pieces, single_chunk, string_buffers
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.threads import thread_count, threaded_map

kernels = LazyModule("beam_ssj.matching.kernels.search")

_SEGMENT_RECORDS = 1 << 14
# A thread's share: enough queries that a segment is worth fetching into the cache.
_BYTES_AT_ONCE, _PAIRS_AT_ONCE = 512 << 10, 1 << 18


class Found(NamedTuple):
    """Holds pairs, grouped by query and best first."""

    queries: Array  # their rows
    ranks: Array  # of the targets
    scores: Array  # in millionths
    is_last: Array  # the pair filled its query's list, so there may be more


class Index:
    """Indexes the targets for searching. `ranks` gives the order of their ids."""

    def __init__(self, targets: pa.Table, ranks: Array, weighting: Weighting) -> None:
        order = np.lexsort((ranks, targets["block"].to_numpy()))
        self._blocks, self._weighting = targets["block"].to_numpy()[order], weighting
        self.comparisons = 0

        def segment(offset: int) -> Segment:
            rows = order[offset : offset + _SEGMENT_RECORDS]
            return _segment(offset, targets.take(rows), ranks[rows], weighting)

        self._segments = list(threaded_map(segment, range(0, len(order), _SEGMENT_RECORDS)))

    def search(
        self, queries: pa.Table, rows: Array, top_k: int, own_ranks: Array | None = None
    ) -> Iterator[Found]:
        """Searches for these rows of the queries. `own_ranks` keeps each from finding itself."""
        blocks, floors = queries["block"].to_numpy(), queries["floor"].to_numpy()
        texts, levels = single_chunk(queries["text"]), self._weighting.levels
        owns = np.full(len(queries), -1) if own_ranks is None else own_ranks
        rows = rows[np.argsort(blocks[rows], kind="stable")]
        top_k = min(top_k, len(self._blocks) + 1)

        def run(piece: tuple[int, int]) -> tuple[Found, int]:
            some = rows[slice(*piece)]
            batch = Queries(
                self._weighting.vectors(texts.take(some)),
                fingerprints(queries.take(some)),
                self._blocks.searchsorted(blocks[some], "left"),
                self._blocks.searchsorted(blocks[some], "right"),
                owns[some],
                np.repeat(floors[some].astype(np.int64)[:, None] << RANK_BITS, top_k, axis=1),
            )
            scratch = _scratch(levels, top_k)
            scored = sum(kernels.search(batch, each, levels, scratch) for each in self._segments)
            return _found_in(batch.best, some), scored

        sizes = np.diff(string_buffers(texts)[1])[rows]
        costs = offsets_of(sizes + top_k * _BYTES_AT_ONCE // _PAIRS_AT_ONCE)
        share = min(_BYTES_AT_ONCE, int(costs[-1]) // thread_count() + 1)
        for found, scored in threaded_map(run, pieces(costs, share)):
            self.comparisons += scored
            yield found


def _segment(offset: int, records: pa.Table, ranks: Array, weighting: Weighting) -> Segment:
    vectors, levels = weighting.vectors(single_chunk(records["text"])), weighting.levels
    count, floors = len(records), records["floor"].to_numpy().copy()
    list_starts = offsets_of(np.bincount(vectors.codes, minlength=len(levels))).astype(np.uint32)
    postings = np.empty(len(vectors.codes), np.uint32)
    norms = np.zeros((LEVELS + 1, count + -count % STRIDE), np.uint16)
    kernels.fill_segment(vectors, levels, list_starts.copy(), postings, norms)
    usual, largest = norms[:, :count].mean(1), norms.max(1)
    return Segment(
        offset,
        vectors,
        ranks,
        fingerprints(records),
        floors,
        list_starts,
        postings,
        norms,
        usual,
        largest,
    )


def _scratch(levels: Array, top_k: int) -> Scratch:
    return Scratch(
        np.zeros(len(levels), np.uint32),
        np.zeros(_SEGMENT_RECORDS + STRIDE, np.int32),
        np.empty(LEVELS + 1, np.int64),
        np.empty(LEVELS + 1, np.int64),
        np.empty(top_k, np.int64),
        np.empty(_SEGMENT_RECORDS + 1, np.uint16),
        np.empty(_SEGMENT_RECORDS + 1, np.int32),
    )


def _found_in(heaps: Array, rows: Array) -> Found:
    keys = np.sort(heaps, axis=1)[:, ::-1]
    queries, columns = np.nonzero(keys & LAST_RANK)
    keys, is_last = keys[queries, columns], columns == heaps.shape[1] - 1
    return Found(rows[queries], LAST_RANK - (keys & LAST_RANK), keys >> RANK_BITS, is_last)
