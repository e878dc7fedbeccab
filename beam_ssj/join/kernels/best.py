"""The kernel that finds each set's best partners. A heap has rows of score, rank and overlap."""

import math
from typing import Any

from numpy import rint, uint64

from beam_ssj.join.kernels.scan import is_match
from beam_ssj.join.measures import SAME_SIMILARITY, OverlapBound
from beam_ssj.join.task_arrays import Members, Targets
from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import popcount

_SCALE = 10.0**SAME_SIMILARITY
_ERRING_LOW = 1e-9
_STRIDE = 64


@step
def _score(measure: int, overlap: Any, size: Any, other: Any) -> Any:
    """Computes the similarity. `measure` is an index into MEASURES."""
    if measure == 0:
        return overlap / (size + other - overlap)
    if measure == 1:
        return overlap / math.sqrt(size * other)
    if measure == 2:
        return 2 * overlap / (size + other)
    if measure == 5:
        return float(overlap)
    return overlap / (min(size, other) if measure == 3 else max(size, other))


@step
def _is_worse(heap: Array, at: int, score: float, rank: float) -> Any:
    return heap[at, 0] < score or (heap[at, 0] == score and heap[at, 1] > rank)


@step
def _replace_worst(heap: Array, score: float, rank: int, overlap: int) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and _is_worse(heap, child + 1, heap[child, 0], heap[child, 1]):
            child += 1
        if not _is_worse(heap, child, score, rank):
            break
        heap[at, 0], heap[at, 1], heap[at, 2] = heap[child, 0], heap[child, 1], heap[child, 2]
        at = child
    heap[at, 0], heap[at, 1], heap[at, 2] = score, rank, overlap


@step
def _offer(
    targets: Targets, target: Any, overlap: int, size: int, after: int, bound: Any, heap: Array
) -> Any:
    """Offers the target's ids ranked beyond `after`. Returns a score just below the worst kept."""
    other = targets.sizes[target]
    score = rint(_score(bound.measure, overlap, size, other) * _SCALE) / _SCALE
    first, stop = targets.copy_starts[target], targets.copy_stops[target]
    end = stop
    while first < end:
        middle = (first + end) >> 1
        first, end = (middle + 1, end) if targets.ranks[middle] <= after else (first, middle)
    while first < stop and _is_worse(heap, 0, score, targets.ranks[first]):
        if not is_match(bound, overlap, min(size, other), max(size, other)):
            break
        _replace_worst(heap, score, targets.ranks[first], overlap)
        first += 1
    return heap[0, 0] - _ERRING_LOW


@step
def _count_listed(codes: Array, targets: Targets, counts: Array, touched: Array) -> Any:
    """Returns the query's bitmap, and how many targets share a listed token with it."""
    bitmap, count = uint64(0), uint64(0)
    for code in codes:
        bitmap |= targets.bits[code]
        for at in range(uint64(targets.list_starts[code]), uint64(targets.list_starts[code + 1])):
            target = touched[count] = targets.postings[at]
            count += uint64(counts[target] == 0)
            counts[target] += 1
    return bitmap, count


@step
def _most_shared(bitmaps: Array, bitmap: Any) -> Any:
    most = 0
    for at in range(len(bitmaps)):
        most = max(most, popcount(bitmaps[at] & bitmap))
    return most


@step
def _needed(measure: int, least: float, most: int, size: int, other: int) -> int:
    """Gives the smallest overlap that reaches the score `least`, or `most` + 1 if none does."""
    needed = most + 1
    while needed > 1 and _score(measure, needed - 1, size, other) >= least:
        needed -= 1
    return needed


@kernel
def find_best(
    members: Members, queries: Array, after: Array, targets: Targets, bound: OverlapBound,
    threshold: float, counts: Array, touched: Array, heaps: Array,
) -> int:  # fmt: skip
    """Fills each query's heap with its best targets, and returns how many it scored."""
    scored, measure = 0, bound.measure
    for query in range(len(queries)):
        start, size = members.code_starts[queries[query]], members.sizes[queries[query]]
        bitmap, count = _count_listed(members.codes[start : start + size], targets, counts, touched)
        least, heap = threshold - _ERRING_LOW, heaps[query]
        for target in touched[:count]:
            overlap = counts[target] + popcount(targets.bitmaps[target] & bitmap)
            if _score(measure, overlap, size, targets.sizes[target]) >= least:
                least = max(
                    least, _offer(targets, target, overlap, size, after[query], bound, heap)
                )
                scored += 1
        # Any other target shares only tokens of the bitmap, which rules out most sizes.
        for run in range(len(targets.run_starts) - 1):
            first, stop = targets.run_starts[run], targets.run_starts[run + 1]
            other = targets.sizes[first]
            most = min(popcount(bitmap), other)
            needed = _needed(measure, least, most, size, other)
            while needed <= most and first < stop:
                end = min(first + _STRIDE, stop)
                if _most_shared(targets.bitmaps[first:end], bitmap) >= needed:
                    for other_target in range(first, end):
                        shared = popcount(targets.bitmaps[other_target] & bitmap)
                        if shared >= needed and counts[other_target] == 0:
                            given = other_target, shared, size, after[query], bound, heap
                            least = max(least, _offer(targets, *given))
                            scored += 1
                    needed = _needed(measure, least, most, size, other)
                first = end
        for target in touched[:count]:
            counts[target] = 0
    return scored
