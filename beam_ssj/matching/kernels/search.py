"""Kernels that find each query's best targets in a segment.

A query walks the posting lists of its rare tokens only, as in MaxScore (Turtle and Flood, 1995).
What its frequent tokens can add to a target is at most the product of the two norms of those
parts, as in L2AP (Anastasiu and Karypis, 2014). Bounds use coarse weights, rounded up, and a
target whose bound reaches the query's worst kept score is then scored exactly.
"""

import math
from typing import Any

from numpy import int32, int64, uint64

from beam_ssj.matching.search_arrays import (
    EXACT_COPY,
    LAST_RANK,
    LEVELS,
    MILLION,
    RANK_BITS,
    STRIDE,
    WEIGHT_BITS,
    Queries,
    Scratch,
    Segment,
    Vectors,
)
from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.heaps import offer
from beam_ssj.native.instructions import prefetch

_RECORD_BITS, _RECORD = 16, 0xFFFF  # of a posting
_DROPPED_BITS = 16
_COARSE_ONE = 1 << 2 * (WEIGHT_BITS - _DROPPED_BITS)  # a score of 1 in coarse weights
# These decide only the speed.
_FEW_TARGETS = 16  # are scored without an index
_AHEAD = 4
_UNWALKED_SHARE = 0.42  # of the score to beat, that the bound may grant a usual target
_RECORDS_PER_POSTING = 12  # beyond which the lists are walked again, and not all records tested


@step
def _coarse(weight: Any) -> Any:
    return (int64(weight) >> _DROPPED_BITS) + 1


@step
def _root(squares: Any) -> Any:
    return int64(math.sqrt(squares)) + 1 if squares else 0


@kernel
def fill_segment(
    vectors: Vectors, levels: Array, cursors: Array, postings: Array, norms: Array
) -> None:
    for record in range(len(vectors.offsets) - 1):
        entry, squares = vectors.offsets[record], 0
        for level in range(LEVELS):
            while entry < vectors.offsets[record + 1] and levels[vectors.codes[entry]] == level:
                code, weight = vectors.codes[entry], _coarse(vectors.weights[entry])
                postings[cursors[code]] = weight << _RECORD_BITS | record
                cursors[code] += 1
                squares += weight * weight
                entry += 1
            norms[level + 1, record] = _root(squares)


@step
def _load(codes: Array, weights: Array, levels: Array, segment: Segment, scratch: Scratch) -> None:
    """Lay out a query's weights by code, and its entries and norms by level."""
    entry = squares = 0
    for level in range(LEVELS + 1):
        scratch.level_starts[level], scratch.norms[level] = entry, _root(squares)
        while entry < len(codes) and levels[codes[entry]] == level:
            scratch.weights[codes[entry]] = weights[entry]
            prefetch(segment.postings, int64(segment.list_starts[codes[entry]]))
            squares += _coarse(weights[entry]) ** 2
            entry += 1


@step
def _score(targets: Vectors, record: Any, weights: Array) -> Any:
    """Gives the dot product of the query and a target, in millionths."""
    total = uint64(0)
    for entry in range(uint64(targets.offsets[record]), uint64(targets.offsets[record + 1])):
        total += uint64(weights[targets.codes[entry]]) * uint64(targets.weights[entry])
    return int64(total * (MILLION / 4.0**WEIGHT_BITS) + 0.5)


@step
def _needed(score: Any) -> Any:
    """Gives the least coarse sum that can be rounded to the score."""
    return max(1, (score - 1) * _COARSE_ONE // MILLION)


@step
def _first_from(postings: Array, start: Any, stop: Any, record: int) -> Any:
    while start < stop:
        middle = (start + stop) >> uint64(1)
        if postings[middle] & _RECORD < record:
            start = middle + uint64(1)
        else:
            stop = middle
    return start


@step
def _list_of(segment: Segment, code: Any, first: int, stop: int) -> Any:
    """Finds where the token's postings for these records start and end."""
    start, end = uint64(segment.list_starts[code]), uint64(segment.list_starts[code + 1])
    if stop - first < len(segment.vectors.offsets) - 1:
        start = _first_from(segment.postings, start, end, first)
        end = _first_from(segment.postings, start, end, stop)
    return start, end


@step
def _walk(codes: Array, segment: Segment, first: int, stop: int, scratch: Scratch) -> Any:
    """Add these tokens' products to the sums. Returns how many there were."""
    walked: Any = 0
    postings, sums = segment.postings, scratch.sums
    for code in codes:
        start, end = _list_of(segment, code, first, stop)
        weight = _coarse(scratch.weights[code])
        for at in range(start, end):
            posting = postings[at]
            sums[uint64(posting & _RECORD)] += weight * (posting >> _RECORD_BITS)
        walked += int64(end - start)
    return walked


@step
def _largest_bound(sums: Array, norms: Array, norm: Any, start: int) -> Any:
    largest = int32(0)
    for lane in range(STRIDE):
        at = uint64(start + lane)
        largest = max(largest, int32(sums[at] + norm * norms[at]))
    return largest


@step
def _seed(segment: Segment, first: int, stop: int, own: int, scratch: Scratch) -> Any:
    """Finds a score that K targets reach, by scoring the K with the best sums so far."""
    seeds, sums = scratch.seeds, scratch.sums
    seeds[:] = 0
    for start in range(first - first % STRIDE, stop, STRIDE):
        if _largest_bound(sums, segment.norms[0], 0, start) > seeds[0] >> RANK_BITS:
            for record in range(start, min(start + STRIDE, stop)):
                if sums[record] >= _needed(segment.floors[record]) and segment.ranks[record] != own:
                    offer(seeds, int64(sums[record]) << RANK_BITS | record)
    least: Any = MILLION if seeds[0] else 0
    for seed in seeds:
        if least:
            score = _score(segment.vectors, seed & LAST_RANK, scratch.weights)
            least = min(least, score if score >= segment.floors[seed & LAST_RANK] else 0)
    return least


@step
def _note(record: Any, bound: Any, needed: Any, count: int, scratch: Scratch) -> Any:
    """Appends a candidate without branching: the next one overwrites it if it has no chance."""
    scratch.candidates[uint64(count)], scratch.bounds[uint64(count)] = record, bound
    return count + (bound >= needed)


@step
def _among_all(
    norms: Array, norm: Any, needed: Any, first: int, stop: int, scratch: Scratch
) -> int:
    """List the records whose bounds are enough, and clear the sums."""
    count, sums = 0, scratch.sums
    for start in range(first - first % STRIDE, stop, STRIDE):
        if _largest_bound(sums, norms, norm, start) >= needed:
            for record in range(uint64(max(start, first)), uint64(min(start + STRIDE, stop))):
                count = _note(record, sums[record] + norm * norms[record], needed, count, scratch)
    sums[first:stop] = 0
    return count


@step
def _among_walked(
    codes: Array, segment: Segment, level: int, needed: Any, first: int, stop: int, scratch: Scratch
) -> int:
    """Does what `_among_all` does, when a record in none of the walked lists has no chance."""
    count, sums, norms, norm = 0, scratch.sums, segment.norms[level], scratch.norms[level]
    for code in codes:
        start, end = _list_of(segment, code, first, stop)
        for at in range(start, end):
            record = uint64(segment.postings[at] & _RECORD)
            count = _note(record, sums[record] + norm * norms[record], needed, count, scratch)
            sums[record] = 0
    return count


@step
def _candidates(
    codes: Array,
    segment: Segment,
    first: int,
    stop: int,
    own: int,
    least: Any,
    wants_seed: bool,
    scratch: Scratch,
) -> int:
    """List the records that may be among the best, given a score that those reach."""
    if stop - first <= _FEW_TARGETS:
        for record in range(first, stop):
            _note(record, _COARSE_ONE, 0, record - first, scratch)
        return stop - first
    level, walked, starts, norms = LEVELS, 0, scratch.level_starts, scratch.norms
    while norms[level] * segment.usual_norms[level] > _UNWALKED_SHARE * _needed(least):
        level -= 1
        walked += _walk(codes[starts[level] : starts[level + 1]], segment, first, stop, scratch)
        if wants_seed and (walked > stop - first or starts[level] == 0):
            least, wants_seed = max(least, _seed(segment, first, stop, own, scratch)), False
    needed = _needed(least)
    is_sparse = walked * _RECORDS_PER_POSTING < stop - first
    if is_sparse and norms[level] * segment.largest_norms[level] < needed:
        return _among_walked(codes[starts[level] :], segment, level, needed, first, stop, scratch)
    return _among_all(segment.norms[level], norms[level], needed, first, stop, scratch)


@step
def _offer_candidates(
    count: int, segment: Segment, own: int, fingerprint: Any, best: Array, scratch: Scratch
) -> int:
    scored, targets = 0, segment.vectors
    for at in range(count):
        coming = targets.offsets[scratch.candidates[min(at + _AHEAD, count - 1)]]
        prefetch(targets.codes, coming)
        prefetch(targets.weights, coming)
        record = scratch.candidates[at]
        rank, floor = segment.ranks[record], segment.floors[record]
        if rank != own and scratch.bounds[at] >= _needed(max(best[0] >> RANK_BITS, floor)):
            score = _score(targets, record, scratch.weights)
            if score == MILLION and segment.fingerprints[record] == fingerprint:
                score = EXACT_COPY
            if score >= floor:
                offer(best, score << RANK_BITS | LAST_RANK - rank)
            scored += 1
    return scored


@kernel
def search(queries: Queries, segment: Segment, levels: Array, scratch: Scratch) -> int:
    """Offer the segment's targets to each query's heap. Returns how many were scored."""
    scored, vectors = 0, queries.vectors
    for query in range(len(queries.best)):
        first = max(queries.firsts[query] - segment.offset, 0)
        stop = min(queries.stops[query] - segment.offset, len(segment.ranks))
        if first >= stop:
            continue
        entries = slice(vectors.offsets[query], vectors.offsets[query + 1])
        codes, best, own = vectors.codes[entries], queries.best[query], queries.own_ranks[query]
        _load(codes, vectors.weights[entries], levels, segment, scratch)
        least, has_room = best[0] >> RANK_BITS, best[0] & LAST_RANK == 0
        count = _candidates(codes, segment, first, stop, own, least, has_room, scratch)
        scored += _offer_candidates(count, segment, own, queries.fingerprints[query], best, scratch)
        for code in codes:
            scratch.weights[code] = 0
    return scored
