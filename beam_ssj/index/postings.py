"""A segment's postings: a hash table from prefix tokens and ids to the numbers of documents."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from beam_ssj.index.entries import CLASS_BITS, FINGERPRINT_BITS, KEY_BITS, Bounds
from beam_ssj.index.folder import Folder
from beam_ssj.index.manifest import Segment
from beam_ssj.index.tables import MemoryBudget, Meter, Table, encode
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array, narrowed, offsets_of, pieces
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.index.kernels.postings")

BUCKET_ENTRIES, FILE_ENTRIES = 40, 1 << 23  # at most, on average
HITS_AT_ONCE = 1 << 21
CROWDED = 1000  # A list with more documents than this may be cut short.


class Shape(NamedTuple):
    """The number of bits that it takes to address a segment's files, buckets and documents."""

    file_bits: int
    bucket_bits: int
    number_bits: int

    @classmethod
    def to_hold(cls, entries: int, documents: int) -> Self:
        counts = entries // FILE_ENTRIES, entries // BUCKET_ENTRIES, documents
        return cls(*(count.bit_length() for count in counts))

    @classmethod
    def of(cls, segment: Segment) -> Self:
        files, buckets = len(segment.postings), sum(file.rows for file in segment.postings)
        return cls(*(count.bit_length() for count in (files - 1, buckets - 1, segment.documents)))

    @property
    def entry_bits(self) -> int:
        return FINGERPRINT_BITS + CLASS_BITS + self.number_bits


class Posted(NamedTuple):
    """The tokens of some documents that hash to one file of postings."""

    owners: Array  # Each packs a document's size class and its number.
    counts: Array
    tokens: Array


def partition(
    lists: HashLists, classes: Array, numbers: Array, shape: Shape
) -> Iterator[tuple[int, Posted]]:
    """Divides the documents' tokens among the files of postings."""
    owners = (classes << shape.number_bits | numbers).view(np.uint64)
    totals = np.zeros(1 << shape.file_bits, np.int64)
    kernels.count_by_bucket(lists.hashes, shape.file_bits, totals)
    bounds = offsets_of(totals)
    dealt, rows = np.empty(bounds[-1], np.uint64), np.empty(bounds[-1], np.int32)
    kernels.deal_to_files(*lists, shape.file_bits, bounds[:-1].copy(), dealt, rows)
    for file in np.flatnonzero(totals).tolist():
        own = slice(bounds[file], bounds[file + 1])
        starts = np.flatnonzero(np.append(True, rows[own][1:] != rows[own][:-1]))
        counts = narrowed(np.diff(starts, append=totals[file]))
        yield file, Posted(owners[rows[own][starts]], counts, dealt[own])


def fill_buckets(parts: Sequence[Posted], shape: Shape) -> pa.Array:
    """Sorts postings into the buckets of one file, and encodes each bucket as a record."""
    totals = np.zeros(1 << shape.bucket_bits - shape.file_bits, np.int64)
    for part in parts:
        kernels.count_by_bucket(part.tokens, shape.bucket_bits, totals)
    offsets = offsets_of(totals)
    cursors, entries = offsets[:-1].copy(), np.empty(offsets[-1], np.uint64)
    for owners, counts, tokens in parts:
        kernels.deal_to_buckets(offsets_of(counts), tokens, owners, *shape[1:], cursors, entries)
    return encode(HashLists(offsets, entries).sorted(), shape.entry_bits)


class Probes(NamedTuple):
    """The keys that some queries look up. They ascend, so that each bucket is read once."""

    keys: Array
    queries: Array
    classes: Array  # by query: the first size class that it accepts, and the last
    bounds: Bounds

    @classmethod
    def of(cls, lists: HashLists, classes: Array, bounds: Bounds) -> Self:
        keys = lists.hashes & (1 << KEY_BITS) - 1
        by_key = keys.argsort()
        return cls(
            keys[by_key], np.arange(len(classes)).repeat(lists.sizes)[by_key], classes, bounds
        )


class Depth(NamedTuple):
    """How many entries of a crowded list are read, and the queries for which that left some out."""

    entries: int
    was_cut: Array

    def cut(self, found: Array) -> None:
        """Shortens rows of (query, start, stop) in place."""
        queries, starts, stops = found.T
        is_long = stops - starts > max(CROWDED, self.entries)
        stops[is_long] = starts[is_long] + self.entries
        self.was_cut[queries[is_long]] = True


class Postings:
    def __init__(self, folder: Folder, segment: Segment, budget: MemoryBudget) -> None:
        self._table, self._shape = Table(folder, segment.postings, budget), Shape.of(segment)

    def candidates(
        self, probes: Probes, meter: Meter, depth: Depth | None = None
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Yields candidate pairs, as queries with the size classes and numbers of documents."""
        _, bucket_bits, number_bits = self._shape
        buckets = np.empty(len(probes.keys), np.int64)
        buckets = buckets[: kernels.list_buckets(probes.keys, bucket_bits, buckets)]
        lists = self._table.lists("entries", buckets, self._shape.entry_bits, meter)
        found = np.empty((len(probes.keys), 3), np.int64)
        found = found[: kernels.find_entries(*probes[:3], bucket_bits, number_bits, *lists, found)]
        if not len(found):
            return
        found = found[found[:, 0].argsort()]
        if depth:
            depth.cut(found)
        hits = offsets_of(found[:, 2] - found[:, 1])
        firsts = found[:, 0].searchsorted(np.arange(len(probes.classes) + 1))
        for first, past in pieces(hits[firsts], HITS_AT_ONCE):
            total = hits[firsts[past]] - hits[firsts[first]]
            scratch = np.empty(4 * total, np.int32), np.empty(total, np.int32)
            queries, owners = np.empty(total, np.int64), np.empty(total, np.uint64)
            own = found[firsts[first] : firsts[past]]
            if count := kernels.choose_candidates(
                own, lists.hashes, number_bits, probes.bounds, *scratch, queries, owners
            ):
                yield queries[:count], *np.divmod(owners[:count].view(np.int64), 1 << number_bits)
