"""Routing: which posting lists the sets enter, and the blocks that take them to their tasks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from beam_ssj.join.measures import Similarity
from beam_ssj.join.plan import BUCKETS, Histogram, Plan, buckets_of
from beam_ssj.join.sets import Sets
from beam_ssj.join.size_ranges import SizeRanges
from beam_ssj.native.arrays import Array, groups, ranges
from beam_ssj.native.hashing import hash_partitions, hash_strings
from beam_ssj.native.numbering import Numbering


class Block(NamedTuple):
    sets: Sets
    side: int
    crossing: bool


class Entries(NamedTuple):
    """Postings, by ascending set."""

    rows: Array
    buckets: Array
    indexed: Array


def _entries(sets: Sets, similarity: Similarity | None) -> Entries:
    """Gives a posting for each key or prefix token. In brute force, all sets enter one list."""
    if sets.contents:
        prefixes = indexed = sets.sizes
    elif similarity is not None:
        sizes = sets.sizes
        prefixes, indexed = similarity.probe_prefixes(sizes), similarity.index_prefixes(sizes)
    else:
        rows = np.flatnonzero(sets.sizes)
        return Entries(rows, np.zeros_like(rows), np.ones(len(rows), bool))
    places = ranges(sets.offsets[:-1], prefixes)
    rows = np.repeat(np.arange(len(sets)), prefixes)
    codes = sets.codes[places]
    listed = sets.listed[codes]
    if not listed.all():
        places, rows, codes = places[listed], rows[listed], codes[listed]
    index_ends = sets.offsets[:-1] + indexed
    return Entries(rows, buckets_of(sets.hashes)[codes], places < index_ends[rows])


def _distinct(ascending: Array) -> Array:
    is_first = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_first[1:])
    return np.asarray(ascending[is_first])


def add_to_histogram(
    entries: Entries, sizes: Array, likeness: Array, side: int, histogram: Histogram
) -> Array:
    """Adds the postings, and gives the rows that have any.

    Sets with the same `likeness` are identical and compared as one, so their scans count once.
    """
    compared = np.zeros(len(sizes), bool)
    compared[Numbering(likeness).firsts] = True
    probes, entering = compared[entries.rows], _distinct(entries.rows)
    lists = [
        np.bincount(entries.buckets[probes], minlength=BUCKETS),
        np.bincount(entries.buckets[probes & entries.indexed], minlength=BUCKETS),
        np.bincount(entries.buckets, sizes[entries.rows], minlength=BUCKETS),
    ]
    histogram.add(side, lists, sizes[entering])
    return entering


def _likeness(sets: Sets, similarity: Similarity | None) -> Array:
    """Hashes each set, so that copies stay together. Brute force spreads them by id instead."""
    is_brute_force = similarity is None and sets.contents is None
    return hash_strings(sets.ids) if is_brute_force else sets.fingerprints()


def add_sets(sets: Sets, side: int, similarity: Similarity | None, histogram: Histogram) -> Sets:
    """Adds the sets' postings to the histogram, and gives the sets that have any."""
    entries, likeness = _entries(sets, similarity), _likeness(sets, similarity)
    sizes = (sets.contents or sets).sizes
    return sets.take(add_to_histogram(entries, sizes, likeness, side, histogram))


def route(
    sets: Sets, side: int, similarity: Similarity | None, plan: Plan
) -> Iterator[tuple[int, Block]]:
    """Sends each set once to each task that has a posting list of its prefix."""
    if plan.size_ranges:
        yield from _route_by_size(sets, side, plan, plan.size_ranges)
        return
    entries = _entries(sets, similarity)
    for shard, chosen in groups(plan.shard_of_bucket[entries.buckets]):
        rows = _distinct(entries.rows[chosen])
        for group, members in _tile_groups(sets, rows, int(plan.groups[shard]), similarity):
            part = sets.take(members)
            is_own = plan.shard_of_bucket[buckets_of(part.hashes)] == shard
            part = replace(part, listed=part.listed & is_own)
            for tile in plan.tiles(shard, group, side):
                yield tile.task, Block(part, tile.side, tile.crossing)


def _route_by_size(
    sets: Sets, side: int, plan: Plan, size_ranges: SizeRanges
) -> Iterator[tuple[int, Block]]:
    sizes = (sets.contents or sets).sizes
    for group, rows in groups(size_ranges.of(sizes)):
        first, last = size_ranges.reach(sizes[rows])
        for tile in islice(plan.tiles(0, group, side), first.min(), last.max() + 1):
            near = rows[(first <= tile.other) & (tile.other <= last)]
            yield tile.task, Block(sets.take(near), tile.side, tile.crossing)


def _tile_groups(
    sets: Sets, rows: Array, count: int, similarity: Similarity | None
) -> Iterator[tuple[int, Array]]:
    if count == 1:
        yield 0, rows
        return
    for group, chosen in groups(hash_partitions(_likeness(sets, similarity)[rows], count)):
        yield group, rows[chosen]
