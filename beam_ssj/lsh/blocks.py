"""From band keys to blocks, as rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.ids import id_ranks
from beam_ssj.join.order import Counts
from beam_ssj.lsh.banding import Banding
from beam_ssj.lsh.signatures import band_keys, compressed
from beam_ssj.native.arrays import Array, groups, offsets_of, single_chunk
from beam_ssj.native.numbering import Numbering
from beam_ssj.native.stream_merge import fold
from beam_ssj.rows import LshBucket

OVERSIZED_ID = "-1"
_SHRINK_EVERY = 1 << 20


def key_counts(keys: Array) -> Counts:
    numbering = Numbering(keys.ravel())
    return Counts(numbering.distinct, np.bincount(numbering.codes))


def memberships(
    ids: pa.ChunkedArray,
    signatures: Array,
    banding: Banding,
    partitions: Array,
    max_size: int | None,
) -> Iterator[tuple[int, pa.Table]]:
    """Yields, by partition, rows of key, id and the number of sets that the row stands for."""
    sets = np.tile(np.arange(len(ids)), len(banding.starts))
    columns = band_keys(signatures, banding), ids.take(sets), np.ones(len(sets), np.int64)
    table = pa.table(columns, names=["key", "id", "sets"])
    for partition, rows in groups(partitions.T.ravel()):
        yield partition, _shrink(table.take(rows), max_size)


def _block_numbers(table: pa.Table) -> tuple[Array, Array]:
    numbers = np.asarray(single_chunk(table["key"]).dictionary_encode().indices)
    return numbers, np.bincount(numbers, table["sets"].to_numpy()).astype(np.int64)


def _shrink(table: pa.Table, max_size: int | None) -> pa.Table:
    """Replaces each block that is known to be oversized with one row."""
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
    """Gives the LshBucket rows of one partition, and their true sizes."""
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
