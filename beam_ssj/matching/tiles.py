"""Divides a search into tasks of bounded size.

Blocks fall into buckets by hash, and buckets are packed into shards. A large bucket is a shard of
its own, with each side cut into tiles, and a task is one tile of each side.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, groups, offsets_of
from beam_ssj.native.hashing import hash_partitions, hash_strings

BUCKETS, _BYTES_PER_RECORD = 1 << 13, 16
QUERIES, TARGETS = 0, 1  # the sides of a search


def fingerprints(records: pa.Table) -> Array:
    """Hashes each record, so that those with the same block and text are equal."""
    return np.asarray(hash_strings(records["text"]) + records["block"].to_numpy())


def bytes_by_bucket(records: pa.Table) -> Array:
    sizes = pc.binary_length(records["text"]).to_numpy() + _BYTES_PER_RECORD
    return np.bincount(hash_partitions(records["block"].to_numpy(), BUCKETS), sizes, BUCKETS)


class Tile(NamedTuple):
    shard: int
    number: int


class Tiling(NamedTuple):
    shard_of_bucket: Array  # -1 where a side has no record
    tiles: Array  # by side and shard: how many
    first_tasks: Array  # by shard

    @property
    def task_count(self) -> int:
        return max(1, int(self.first_tasks[-1]))

    def cut(self, records: pa.Table, side: int, keys: Array) -> Iterator[tuple[Tile, pa.Table]]:
        """Cuts rows into tiles by their block and by `keys`, which are their fingerprints."""
        shards = self.shard_of_bucket[hash_partitions(records["block"].to_numpy(), BUCKETS)]
        records, keys, shards = records.filter(shards >= 0), keys[shards >= 0], shards[shards >= 0]
        numbers = (keys >> 40).view(np.int64) % self.tiles[side, shards]
        for key, rows in groups(shards << 32 | numbers):
            yield Tile(*divmod(key, 1 << 32)), records.take(rows)

    def tasks(self, tile: Tile, side: int) -> range:
        first, (rows, columns) = self.first_tasks[tile.shard], self.tiles[:, tile.shard]
        if side == QUERIES:
            return range(first + tile.number * columns, first + (tile.number + 1) * columns)
        return range(first + tile.number, first + rows * columns, columns)


def plan_tiles(queries: Array, targets: Array, tasks: int, tile_bytes: int) -> Tiling:
    """Plans about `tasks` tasks from each side's `bytes_by_bucket`, or more if they are large."""
    work = queries * targets
    sizes = np.where(work > 0, queries + targets, 0)
    capacity = max(1, min(tile_bytes, sizes.sum() // max(2, tasks)))
    large = np.flatnonzero(sizes > capacity)
    small = np.flatnonzero((sizes > 0) & (sizes <= capacity))
    shard_of_bucket = np.full(BUCKETS, -1)
    shard_of_bucket[large] = np.arange(len(large))
    shard_of_bucket[small] = len(large) + offsets_of(sizes[small].astype(np.int64))[:-1] // capacity
    tiles = np.ones((2, shard_of_bucket.max() + 1), np.int64)
    # The targets are cut no finer than they must be: each tile has to find its own best.
    columns = np.ceil(targets[large] / tile_bytes)
    rows = np.maximum(queries[large] / tile_bytes, tasks * work[large] / work.sum() / columns)
    tiles[:, : len(large)] = np.ceil(rows), columns
    return Tiling(shard_of_bucket, tiles, offsets_of(tiles.prod(axis=0)))
