"""Finding the sets that may have a match, by shuffling only some hashes of each.

Each set sends probes, which ask what other sets have its hashes: its LSH bands, or a sample of its
tokens. Meanwhile it waits in a buffer. A hash that a possible partner has too is answered with a
key, and a set that gets no key has no match.

A key stands for all the sets that have the hash. So the many hashes that the same sets share become
one key, and near-copies meet in few tasks. Keys ascend with the number of those sets.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.sets import Sets
from beam_ssj.native.arrays import Array, groups, narrowed, offsets_of, ranges
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering

kernels = LazyModule("beam_ssj.join.kernels.probes")

WHOLE_HASH = np.dtype([("low", np.uint32), ("high", np.uint32)])
# Two tokens with the same short hash only make a needless candidate, and below 10**12 tokens that
# is rare.
SHORT_HASH = np.dtype([("low", np.uint32), ("high", np.uint16)])
CROWDED_LEVEL = 199  # This is the top byte of a key that 24,576 sets share.
_HASHES_PER_WORD = 16  # of a bitmap, at most


class SetProbes(NamedTuple):
    """A batch of sets, with the hashes that each of them probes with."""

    sets: Hashed
    hashes: HashLists  # of WHOLE_HASH or SHORT_HASH
    size_classes: Array  # from 0 to 63, wrapping round; those of a match are at most four apart
    surplus: Array  # how many of its keys each set may drop, commonest first


class ProbeRequest(NamedTuple):
    """The probes of a batch, before they are divided into partitions."""

    members: Array  # a hash of each set and its id
    size_classes: Array
    hashes: HashLists
    side: int
    buffer: int | None  # the buffer of all its sets, or None if each set's hash chooses one

    @property
    def nbytes(self) -> int:
        return int(self.hashes.hashes.nbytes + 2 * self.members.nbytes)


def buffers_of(members: Array, buffer: int | None, side: int, partitions: int) -> Array:
    """Gives the buffer in which each set waits for its responses. The last bit is its side."""
    if buffer is None:
        return hash_partitions(members, partitions) << 1 | side
    return np.full(len(members), buffer & ~1 | side)


class PartitionRequest(NamedTuple):
    """The probes of some sets that fall into one partition."""

    buffers: Array  # distinct
    buffer_numbers: Array
    members: Array
    size_classes: Array
    counts: Array
    hashes: Array


def partition_requests(
    requests: list[ProbeRequest], partitions: int
) -> Iterator[tuple[int, PartitionRequest]]:
    totals = np.zeros(partitions, np.int64)
    for each in requests:
        kernels.count_by_partition(each.hashes.hashes, totals)
    bounds, first_row = offsets_of(totals), 0
    cursors = bounds[:-1].copy()
    hashes = np.empty(bounds[-1], requests[0].hashes.hashes.dtype)
    rows = np.empty(bounds[-1], np.int32)
    for each in requests:
        kernels.deal(*each.hashes, first_row, cursors, hashes, rows)
        first_row += len(each.members)
    members = np.concatenate([each.members for each in requests])
    classes = np.concatenate([each.size_classes for each in requests])
    by_set = [buffers_of(each.members, each.buffer, each.side, partitions) for each in requests]
    buffers, numbers = np.unique(np.concatenate(by_set), return_inverse=True)
    for partition in np.flatnonzero(totals).tolist():
        own = slice(bounds[partition], bounds[partition + 1])
        starts = np.flatnonzero(np.append(True, rows[own][1:] != rows[own][:-1]))
        sets, counts = rows[own][starts], narrowed(np.diff(starts, append=totals[partition]))
        columns = narrowed(numbers[sets]), members[sets], classes[sets], counts
        yield partition, PartitionRequest(buffers, *columns, hashes[own])


class PartitionResponse(NamedTuple):
    """One partition's responses, to the sets of all buffers."""

    buffers: Array  # distinct
    probed: Array  # by buffer, as in `ProbeResponse`
    buffer_numbers: Array  # by member: an index into `buffers`
    members: Array
    keys: HashLists

    @property
    def nbytes(self) -> int:
        return int(self.keys.hashes.nbytes + 2 * (self.members.nbytes + self.buffers.nbytes))


class ProbeResponse(NamedTuple):
    """The responses of some partitions to the sets of one buffer."""

    probed: int  # how many hashes this answers, with a key or without
    members: Array
    keys: HashLists


def _all_buffers(
    parts: Sequence[PartitionRequest] | Sequence[PartitionResponse],
) -> tuple[Array, Array]:
    """Gives the distinct buffers, and the index of each member's buffer among them."""
    buffers = np.unique(np.concatenate([part.buffers for part in parts]))
    numbers = (
        narrowed(np.searchsorted(buffers, part.buffers))[part.buffer_numbers] for part in parts
    )
    return buffers, np.concatenate(list(numbers))


def responses_by_buffer(parts: Sequence[PartitionResponse]) -> Iterator[tuple[int, ProbeResponse]]:
    """Regroups responses by buffer. It takes many partitions, so that the pieces are not tiny."""
    buffers, numbers = _all_buffers(parts)
    probed = np.zeros(len(buffers), np.int64)
    for part in parts:
        probed[np.searchsorted(buffers, part.buffers)] += part.probed
    members = np.concatenate([part.members for part in parts])
    keys, rows_of = HashLists.concatenate([part.keys for part in parts]), dict(groups(numbers))
    for number in np.flatnonzero(probed).tolist():
        rows = rows_of.get(number, np.empty(0, np.int64))
        yield (
            int(buffers[number]),
            ProbeResponse(int(probed[number]), members[rows], keys.take(rows)),
        )


class HashTallies:
    """Tallies the sets that have each hash of one partition, without listing them."""

    def __init__(self, parts: Sequence[PartitionRequest], two_sided: bool) -> None:
        self._members, self._classes, self._counts = (
            np.concatenate(column) for column in zip(*(part[2:-1] for part in parts), strict=True)
        )
        starts = offsets_of(np.array([len(part.hashes) for part in parts]))
        hashes = np.empty(starts[-1], np.uint64)
        for part, start in zip(parts, starts, strict=False):
            kernels.as_numbers(part.hashes, hashes[start:])
        self._buffers, self._buffer_numbers = _all_buffers(parts)
        self._sides = (self._buffers & 1).astype(np.uint8)[self._buffer_numbers]
        self._two_sided = two_sided
        self._offsets = offsets_of(self._counts)
        bitmaps = np.zeros((1 << (len(hashes) // _HASHES_PER_WORD).bit_length(), 2), np.uint64)
        kernels.drop_lone_hashes(self._offsets, hashes, bitmaps)
        numbering = Numbering(hashes[: self._offsets[-1]])
        self._groups = numbering.codes
        self._tallies = np.zeros((len(numbering.distinct), 4), np.uint64)
        sets = self._members, self._classes, self._sides, two_sided
        kernels.tally(self._offsets, self._groups, *sets, self._tallies)

    def sizes(self) -> Array:
        """Counts the sets that have each distinct hash."""
        lone = np.ones(int(self._counts.sum()) - len(self._groups), np.int64)
        return np.concatenate([lone, self._tallies[:, 0].astype(np.int64)])

    def responses(self, most_sets: int | None = None) -> PartitionResponse:
        """Answers the probes. A hash that more than `most_sets` sets have gets no key."""
        offsets, keys = self._offsets.copy(), np.empty(len(self._groups), np.uint64)
        sets = self._classes, self._sides, self._two_sided
        kernels.keep_shared(offsets, self._groups, *sets, self._tallies, most_sets or 1 << 62, keys)
        probed = np.bincount(self._buffer_numbers, self._counts, len(self._buffers)).astype(
            np.int64
        )
        rows = np.flatnonzero(np.diff(offsets))
        lists = HashLists(np.append(offsets[rows], offsets[-1]), keys[: offsets[-1]])
        return PartitionResponse(
            self._buffers, probed, self._buffer_numbers[rows], self._members[rows], lists
        )


class PendingSets(NamedTuple):
    """What is kept of each waiting set, to read its responses and to plan the tasks."""

    members: Array
    probed: Array
    surplus: Array
    sizes: Array
    fingerprints: Array

    @classmethod
    def concatenate(cls, parts: Sequence["PendingSets"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in self))

    def keys(self, responses: Sequence[ProbeResponse]) -> HashLists:
        """Gives each set's distinct keys, ascending, without its surplus."""
        numbering = Numbering(self.members)
        owners = numbering.find(np.concatenate([each.members for each in responses]))
        if sum(each.probed for each in responses) != self.probed.sum() or (owners < 0).any():
            raise RuntimeError(RECOMPUTED)
        lists = HashLists.concatenate([each.keys for each in responses])
        distinct = len(numbering.firsts)
        answered = np.bincount(owners, lists.sizes, distinct).astype(np.int64)
        # Rows that are the same, id and all, also get each other's responses.
        wanted = answered - self.surplus[numbering.firsts] * np.bincount(numbering.codes)
        wanted, answered = np.maximum(wanted, 0), answered * (wanted > 0)
        useful = np.flatnonzero(wanted[owners])
        gathered = lists.take(useful[np.argsort(narrowed(owners[useful]), kind="stable")]).hashes
        offsets, ordered = HashLists(offsets_of(answered), gathered).sorted()
        rarest = HashLists(offsets_of(wanted), ordered[ranges(offsets[:-1], wanted)])
        return rarest.distinct().take(numbering.codes)


RECOMPUTED = "a step was computed again, and gave other sets than the first time"


def are_crowded(keys: Array) -> Array:
    return keys >> 56 >= CROWDED_LEVEL


def with_crowds_spread(keys: HashLists, fingerprints: Array) -> HashLists:
    """Gives each set that has a crowded key a first key of its own, which only its copies share.

    That takes it to some task, although a coarse join makes no list for a crowded key.
    """
    is_in_crowd = np.diff(offsets_of(are_crowded(keys.hashes))[keys.offsets]) > 0
    hashes = np.insert(keys.hashes, keys.offsets[:-1][is_in_crowd], fingerprints[is_in_crowd] >> 8)
    return HashLists(keys.offsets + offsets_of(is_in_crowd), hashes)


def keyed_sets(batch: Hashed, keys: HashLists, coarse: bool = False) -> Sets:
    """Makes the sets for a join by keys, which compares a pair under its first common key."""
    numbering = Numbering(keys.hashes)
    vocabulary = numbering.distinct, ~(coarse & are_crowded(numbering.distinct))
    return Sets(batch.ids, keys.offsets, numbering.codes, *vocabulary, contents=batch.lists)
