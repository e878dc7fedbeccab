"""Dividing a join into tasks of even work and bounded size.

Tokens fall into buckets by hash, and buckets are packed into shards. A shard that would still be
too much for one task is tiled: its sets fall into groups, and a task joins two of the groups.
Groups go by a hash of the set, or by its size where that copies less.
"""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from beam_ssj.join.size_ranges import CLASSES, SizeRanges, even_ranges, tokens_by_class
from beam_ssj.native.arrays import Array, offsets_of

BUCKET_BITS = 16
BUCKETS = 1 << BUCKET_BITS
MAX_TASK_TOKENS = 50_000_000
SCANS_PER_TOKEN = 20  # moving and indexing a token costs about as much as this many scans

_TOKENS = 2  # the index of the last of a histogram's three tallies


def buckets_of(hashes: Array) -> Array:
    """Gives each hash's bucket, from bits that are evenly spread in the keys of probes.py too."""
    return (hashes >> 40).view(np.int64) & BUCKETS - 1


class Histogram:
    """Counts, by side and bucket, the postings, the indexed postings and their sets' tokens."""

    def __init__(self) -> None:
        self.lists = np.zeros((2, 3, BUCKETS))
        self.by_size = np.zeros(len(CLASSES))  # the tokens of the sets that have a posting

    @property
    def tokens(self) -> int:
        return int(self.by_size.sum())

    @classmethod
    def total(cls, parts: Iterable["Histogram"]) -> "Histogram":
        return sum(parts, cls())

    def __add__(self, other: "Histogram | int") -> Self:
        """Adds in place, for `sum`. A bundle with no batch has the sum 0."""
        if isinstance(other, Histogram):
            self.lists += other.lists
            self.by_size += other.by_size
        return self

    def __radd__(self, _zero: int) -> "Histogram":
        return Histogram() + self

    def add(self, side: int, lists: list[Array], sizes: Array) -> None:
        self.lists[side] += lists
        self.by_size += tokens_by_class(sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        used = np.flatnonzero(self.lists[:, _TOKENS].any(axis=0)).astype(np.uint16)
        return Histogram, (), (used, self.lists[:, :, used].astype(np.float32), self.by_size)

    def __setstate__(self, state: tuple[Array, Array, Array]) -> None:
        used, self.lists[:, :, used], self.by_size = state


class Tile(NamedTuple):
    task: int
    side: int
    crossing: bool  # the task joins side 0 with side 1, not side 0 with itself
    other: int  # the other group of sets in that task


@dataclass(frozen=True)
class Plan:
    shard_of_bucket: Array
    groups: Array  # by shard; 1 unless the shard is tiled
    first_tasks: Array  # by shard
    two_sided: bool
    size_ranges: SizeRanges | None = None  # If given, the only shard's groups are these ranges.

    def tiles(self, shard: int, group: int, side: int) -> Iterator[Tile]:
        """Yields the tasks that need this group of the shard's sets."""
        count, first = int(self.groups[shard]), int(self.first_tasks[shard])
        for other in range(count):
            if self.two_sided:
                left, right = (other, group) if side else (group, other)
                yield Tile(first + left * count + right, side, True, other)
            else:
                low, high = sorted((group, other))
                task = first + high * (high + 1) // 2 + low
                yield Tile(task, int(group > other), low != high, other)


def make_plan(
    histogram: Histogram, two_sided: bool, shards: int, max_task_tokens: int, size_ratio: float = 0
) -> Plan:
    """Plans about `shards` tasks, and more where one would hold over `max_task_tokens`.

    With a `size_ratio`, sets whose sizes differ more need not meet.
    """
    (left_probes, left_indexed, _), (right_probes, right_indexed, _) = histogram.lists
    if two_sided:
        scans = (left_probes * right_indexed + right_probes * left_indexed) / 2
    else:
        scans = left_probes * left_indexed / 2
    tokens = histogram.lists[:, _TOKENS].sum(axis=0)
    routes = max(1.0, tokens.sum() / max(1, histogram.tokens))  # postings of the average set
    copies = _shards_reached(shards, routes)
    work = scans + SCANS_PER_TOKEN * tokens * copies / routes

    def groups_for(tasks: Array | float, held: Array | float) -> Array:
        by_work = np.sqrt(tasks * (1 if two_sided else 2)) * (np.asarray(tasks) > 1)
        by_size = np.divide(held, max_task_tokens) * (1 if two_sided else 2)
        by_size = by_size * (np.asarray(held) > max_task_tokens)
        return np.ceil(np.maximum(1, np.maximum(by_work, by_size))).astype(np.int64)

    whole = int(groups_for(shards, histogram.tokens))
    tiled_whole = _plan(np.zeros(BUCKETS, np.int32), np.array([whole]), two_sided)
    if whole == 1 or histogram.tokens == 0:
        return tiled_whole
    # Size ranges balance only the tokens, so they serve only if tokens are most of the work.
    if size_ratio and scans.sum() <= SCANS_PER_TOKEN * histogram.tokens:
        tasks = max(shards, math.ceil(histogram.tokens / max_task_tokens))
        ranges, sent = even_ranges(histogram.by_size, size_ratio, tasks, max_task_tokens)
        if sent < min(whole, _shards_reached(tasks, routes)):
            by_size = _plan(tiled_whole.shard_of_bucket, np.array([len(ranges.least)]), two_sided)
            return replace(by_size, size_ranges=ranges)
    groups = groups_for(work * shards / work.sum(), np.minimum(tokens, histogram.tokens))
    hot, cold = np.flatnonzero(groups > 1), np.flatnonzero((groups == 1) & (work > 0))
    # A tile's tokens shrink more slowly than its scans. Shards smaller than the largest tile
    # would copy more sets and end no sooner.
    tiles = (scans[hot] / groups[hot] + SCANS_PER_TOKEN * tokens[hot]) / groups[hot]
    tiles *= 1 if two_sided else 2
    task_work = tiles.max(initial=work.sum() / shards)
    cold_shards = max(1, round(work[cold].sum() / task_work))
    if histogram.tokens > max_task_tokens:
        cold_shards = max(cold_shards, math.ceil(tokens[cold].sum() / max_task_tokens))
    # Long prefixes send a set to every shard; tiling all the lists at once then copies less.
    cold_copies = _shards_reached(cold_shards, tokens[cold].sum() / histogram.tokens)
    if whole < cold_copies + (tokens[hot] * groups[hot]).sum() / histogram.tokens:
        return tiled_whole
    shard_of_bucket = np.zeros(BUCKETS, np.int32)
    shard_of_bucket[hot] = cold_shards + np.arange(len(hot))
    shares = work[cold] / task_work
    if histogram.tokens > max_task_tokens:
        shares = np.maximum(shares, tokens[cold] / max_task_tokens)
    shard_of_bucket[cold] = _pack_evenly(shares, cold_shards)
    return _plan(shard_of_bucket, np.append(np.ones(cold_shards, int), groups[hot]), two_sided)


def _shards_reached(shards: int, postings: float) -> float:
    return float(shards * (1 - (1 - 1 / shards) ** postings))


def _plan(shard_of_bucket: Array, groups: Array, two_sided: bool) -> Plan:
    tasks = groups * groups if two_sided else groups * (groups + 1) // 2
    return Plan(shard_of_bucket, groups, offsets_of(tasks), two_sided)


def _pack_evenly(weights: Array, bins: int) -> Array:
    """Gives each weight's bin. The heaviest is taken first, and each goes into the lightest bin."""
    loads = [(0.0, number) for number in range(min(bins, len(weights)))]
    chosen = np.empty(len(weights), np.int32)
    order = np.argsort(-weights, kind="stable")
    for item, weight in zip(order.tolist(), weights[order].tolist(), strict=True):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + weight, number))
        chosen[item] = number
    return chosen
