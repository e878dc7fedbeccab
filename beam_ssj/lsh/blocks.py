"""From band keys to blocks: which can hold a pair, and which sets they need."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.ids import id_ranks
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.order import Counts
from beam_ssj.join.plan import Census, buckets_of
from beam_ssj.join.routing import Entries, take_census
from beam_ssj.join.sets import Sets
from beam_ssj.lsh.banding import Banding
from beam_ssj.lsh.signatures import band_keys, compressed
from beam_ssj.native.arrays import Array, binary_array, groups, narrowed, offsets_of, single_chunk
from beam_ssj.native.hashing import hash_partitions, hash_strings
from beam_ssj.native.numbering import Numbering
from beam_ssj.native.stream_merge import fold
from beam_ssj.rows import LshBucket

OVERSIZED_ID = "-1"
_SHRINK_EVERY = 1 << 20


def key_counts(keys: Array) -> Counts:
    numbering = Numbering(keys.ravel())
    return Counts(numbering.distinct, np.bincount(numbering.codes))


def _sums(numbering: Numbering, values: Array) -> Array:
    sums = np.zeros(len(numbering.distinct), np.uint64)
    np.add.at(sums, numbering.codes, values)
    return sums


class KeyPart(NamedTuple):
    """Keys of one batch of sets."""

    batch: int
    side: int
    keys: Array
    members: Array  # how many of the sets have each key
    rosters: Array  # a hash of those sets, which adds up over the batches

    @property
    def nbytes(self) -> int:
        return int(self.keys.nbytes + self.members.nbytes + self.rosters.nbytes)


def _name(part: KeyPart) -> tuple[int, int]:
    return part.batch, part.side


def _end_to_end(parts: Iterable[KeyPart]) -> list[Array]:
    return list(map(np.concatenate, zip(*(part[2:] for part in parts), strict=True)))


def partition_keys(parts: list[KeyPart], partitions: int) -> Iterator[tuple[int, KeyPart]]:
    for name, namesakes in groupby(sorted(parts, key=_name), _name):
        columns = _end_to_end(namesakes)
        for partition, rows in groups(hash_partitions(columns[0], partitions)):
            yield partition, KeyPart(*name, *(column[rows] for column in columns))


class BlockSizes:
    """The blocks of one partition. It holds a count for each, and never a block's members."""

    def __init__(self, parts: list[KeyPart], two_sided: bool, max_size: int | None) -> None:
        keys, members, rosters = _end_to_end(parts)
        self._parts, self._numbering = parts, Numbering(keys)
        self._rosters = _sums(self._numbering, rosters)
        sides = np.repeat([part.side for part in parts], [len(part.keys) for part in parts])
        self.sizes = np.bincount(self._numbering.codes, members).astype(np.int64)
        right = np.bincount(self._numbering.codes, members * sides)
        has_pair = (right > 0) & (right < self.sizes) if two_sided else self.sizes > 1
        self._live = has_pair & (self.sizes <= (max_size or np.inf))

    def live_keys(self) -> Iterator[tuple[int, Array]]:
        """For each batch, a row of keys and a row of their blocks' rosters.

        A key is live if its block holds a pair and is not oversized.
        """
        start = 0
        for part in self._parts:
            codes = self._numbering.codes[start : start + len(part.keys)]
            start += len(codes)
            if len(live := codes[self._live[codes]]):
                yield part.batch, np.stack([self._numbering.distinct[live], self._rosters[live]])


class Signed(NamedTuple):
    """What a batch of sets leaves behind to learn which of them a join needs."""

    keys: Array  # by set and band
    sizes: Array
    fingerprints: Array

    @classmethod
    def of(cls, batch: Hashed, keys: Array) -> Self:
        # Hashed again, or two pairs of sets with the same tokens between them would add up alike.
        sums = batch.lists.sums()
        spelled = binary_array(sums, np.arange(len(sums) + 1) * sums.itemsize)
        return cls(keys, narrowed(batch.lists.sizes), hash_strings(spelled))

    def key_part(self, batch: int, side: int) -> KeyPart:
        numbering = Numbering(self.keys.ravel())
        rosters = _sums(numbering, np.repeat(self.fingerprints, self.keys.shape[1]))
        members = narrowed(np.bincount(numbering.codes))
        return KeyPart(batch, side, numbering.distinct, members, rosters)

    def survey(
        self, live: Numbering, rosters: Array, side: int, census: Census
    ) -> tuple[Array, HashLists]:
        """The rows that are in a live block, and their keys, which are added to the census.

        Near-copies share many blocks, each of which could send them to another task. Of blocks
        with the same sets, all of those sets keep the one of the earliest band.
        """
        found = live.find(self.keys.ravel())
        places = np.flatnonzero(found >= 0)
        owners = places // self.keys.shape[1]
        kept = Numbering(rosters[found[places]] + owners.view(np.uint64)).firsts
        owners, keys = owners[kept], self.keys.ravel()[places[kept]]
        entries = Entries(owners, buckets_of(keys), np.ones(len(keys), bool))
        rows = take_census(entries, self.sizes, self.fingerprints, side, census)
        return rows, HashLists(offsets_of(np.bincount(owners)[rows]), keys)


def keyed_sets(batch: Hashed, keys: HashLists) -> Sets:
    """Sets for a join, from their live keys in the order of the bands.

    Dropped blocks are gone from every set, so a pair's first shared key is always one that is run.
    """
    numbering = Numbering(keys.hashes)
    vocabulary = numbering.distinct, np.ones(len(numbering.distinct), bool)
    contents = batch.lists.distinct()
    return Sets(batch.ids, keys.offsets, numbering.codes, *vocabulary, contents=contents)


def memberships(
    batch: Hashed, signatures: Array, banding: Banding, partitions: Array, max_size: int | None
) -> Iterator[tuple[int, pa.Table]]:
    """Rows of key, id and the number of sets that the row stands for, by partition."""
    sets = np.tile(np.arange(len(batch.ids)), len(banding.starts))
    columns = band_keys(signatures, banding), batch.ids.take(sets), np.ones(len(sets), np.int64)
    table = pa.table(columns, names=["key", "id", "sets"])
    for partition, rows in groups(partitions.T.ravel()):
        yield partition, _shrink(table.take(rows), max_size)


def _block_numbers(table: pa.Table) -> tuple[Array, Array]:
    numbers = np.asarray(single_chunk(table["key"]).dictionary_encode().indices)
    return numbers, np.bincount(numbers, table["sets"].to_numpy()).astype(np.int64)


def _shrink(table: pa.Table, max_size: int | None) -> pa.Table:
    """Each block that is known to be oversized becomes one row."""
    if max_size is None:
        return table
    numbers, sizes = _block_numbers(table)
    oversized = sizes[numbers] > max_size
    kept = ~oversized
    kept[np.unique(numbers, return_index=True)[1]] = True
    ids = pc.if_else(oversized, OVERSIZED_ID, table["id"])
    sets = np.where(oversized, sizes[numbers], 1)
    return pa.table([table["key"], ids, sets], names=table.column_names).filter(kept)


def buckets(
    parts: Iterable[pa.Table], max_size: int | None, compress_keys: bool
) -> tuple[pa.Table, Array]:
    """The LshBucket rows of one partition, and their true sizes."""
    table = fold(
        parts,
        lambda held: _shrink(pa.concat_tables(held), max_size),
        lambda part: part,
        _SHRINK_EVERY,
    )
    numbers, sizes = _block_numbers(table)
    order = np.lexsort((id_ranks(table["id"]), numbers))
    offsets = offsets_of(np.bincount(numbers))
    keys = table["key"].take(order[offsets[:-1]])
    if compress_keys:
        keys = pa.array(compressed(keys.to_pylist()), pa.large_string())
    ids = pa.LargeListArray.from_arrays(offsets, single_chunk(table["id"].take(order)))
    return pa.table([keys, ids], names=LshBucket._fields), sizes
