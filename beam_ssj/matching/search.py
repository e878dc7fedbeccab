"""Each query's best targets, exactly: by score, then by the target's id."""

import threading
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.matching import segments
from beam_ssj.matching.segments import LAST_RANK, RANK_BITS, Queries, Segment
from beam_ssj.matching.weights import Weighting
from beam_ssj.native.arrays import Array
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.threads import threaded_map

kernels = LazyModule("beam_ssj.matching.kernels.search")

_QUERIES_AT_ONCE = 1024


class Found(NamedTuple):
    """Pairs by query, best first."""

    queries: Array
    ranks: Array  # of the targets
    scores: Array  # in millionths


def empty_heaps(floors: Array, top_k: int) -> Array:
    """Heaps that take only pairs with at least these scores."""
    return np.repeat(floors.astype(np.int64)[:, None] << RANK_BITS, top_k, axis=1)


def found_in(heaps: Array) -> Found:
    keys = np.sort(heaps, axis=1)[:, ::-1]
    queries, places = np.nonzero(keys & LAST_RANK)
    keys = keys[queries, places]
    return Found(queries, LAST_RANK - (keys & LAST_RANK), keys >> RANK_BITS)


class Searcher:
    def __init__(self, weighting: Weighting) -> None:
        self.weighting, self.comparisons = weighting, 0

    def index(self, texts: pa.Array) -> Iterator[Segment]:
        """Each segment is made when it is asked for, so a single pass holds only one."""
        for start in range(0, len(texts), segments.SEGMENT_RECORDS):
            vectors = self.weighting.vectors(texts.slice(start, segments.SEGMENT_RECORDS))
            yield segments.build_segment(vectors, self.weighting.levels)

    def search(self, queries: Queries, index: Iterable[Segment], ranks: Array) -> Found:
        """`ranks` orders the targets' ids, and is -1 for a target to leave out."""
        threads, levels, offset = threading.local(), self.weighting.levels, 0

        def run(segment: Segment, offset: int, stop: int, chosen: Array) -> int:
            if not hasattr(threads, "scratch"):
                threads.scratch = segments.scratch_for(levels, queries.best.shape[1])
            given = queries, chosen, segment, offset, ranks[offset:stop], levels, threads.scratch
            return int(kernels.search(*given))

        for segment in index:
            stop = offset + len(segment.vectors.offsets) - 1
            chosen = np.flatnonzero(queries.firsts.clip(offset) < queries.stops.clip(0, stop))
            parts = np.array_split(chosen, len(chosen) // _QUERIES_AT_ONCE + 1)
            self.comparisons += sum(threaded_map(partial(run, segment, offset, stop), parts))
            offset = stop
        return found_in(queries.best)
