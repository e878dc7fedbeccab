"""Reads a row group in blocks of bounded size, however well its rows were compressed."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from beam_ssj.io.formats.lines import BLOCK_BYTES
from beam_ssj.io.formats.parquet_file import inner_arrays, open_group, parquet_file
from beam_ssj.io.formats.parquet_types import without_views
from beam_ssj.io.formats.records import TOO_LARGE
from beam_ssj.io.storage.files import DamagedFile
from beam_ssj.native.arrays import Array, are_among, offsets_of
from beam_ssj.native.batching import batched

_BATCH_BYTES = 1 << 18  # small, since the next rows may be a hundred times as long
_WORST_BATCH_BYTES = 128 << 20
_USUAL_DICTIONARY_BYTES = 1 << 20
_MOST_ROWS = 1 << 16
_FEW_ROWS = 1 << 12  # small batches of so few cost less than reading their dictionary twice
_GROWTH = 8
_TEXT_TYPES = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()


class Block(NamedTuple):
    table: pa.Table
    rows: Array  # their indices in the row group


def group_blocks(
    source: Any,
    parquet: pq.ParquetFile,
    group: int,
    leaves: Sequence[int],
    only: Array | None = None,
) -> Iterator[Block]:
    """Reads these leaf columns, in all rows or `only` some, which ascend."""
    blocks = _batches(source, parquet, group, leaves, only)
    return map(_merged, batched(blocks, BLOCK_BYTES // 2, _block_bytes))


def _block_bytes(block: Block) -> int:
    return sum(_decoded_bytes(chunk) for column in block.table.columns for chunk in column.chunks)


def _merged(blocks: list[Block]) -> Block:
    tables, rows = zip(*blocks, strict=True)
    return Block(pa.concat_tables(tables), np.concatenate(rows))


def _batches(
    source: Any, parquet: pq.ParquetFile, group: int, leaves: Sequence[int], only: Array | None
) -> Iterator[Block]:
    """Each batch's size follows from the bytes of the one before."""
    count, columns = parquet.metadata.row_group(group).num_rows, parquet.schema
    lists = {leaf for leaf in leaves if columns.column(leaf).max_repetition_level}
    # A few bytes can repeat a dictionary's longest text. In a list, even the first row can.
    worst = sum(_largest_cell(source, parquet, group, leaf) for leaf in lists)
    batches, chunks = open_group(parquet, group, leaves)
    for leaf, chunk in zip(leaves, chunks, strict=True):
        if leaf not in lists and chunk.num_values != count:
            raise pa.ArrowInvalid(f"a row group has {count} rows, its column {chunk.num_values}")
        if leaf not in lists and _has_dictionary(chunk):
            size = chunk.total_uncompressed_size
            worst += size if count <= _FEW_ROWS else _largest_cell(source, parquet, group, leaf)
    most = max(1, min(_WORST_BATCH_BYTES // (max(worst, 0) + 1), _MOST_ROWS))
    stored = max(1, sum(chunk.total_uncompressed_size for chunk in chunks))
    size, done, schema = min(_FEW_ROWS, _BATCH_BYTES * count // stored) // _GROWTH + 1, 0, None
    for batch in batches:
        weight = sum(map(_decoded_bytes, batch.columns)) + 1
        size = min(most, _GROWTH * size, _BATCH_BYTES * len(batch) // weight + 1)
        parquet.reader.set_batch_size(size)
        schema = schema or without_views(batch.schema)
        table, rows = pa.Table.from_batches([batch]), done + np.arange(len(batch))
        table, done = table if schema == batch.schema else table.cast(schema), done + len(batch)
        if only is not None and not (wanted := are_among(rows, only)).all():
            table, rows = table.filter(wanted), rows[wanted]
        if len(rows):
            yield Block(table, rows)
    if done != count:
        raise pa.ArrowInvalid("a column ends before its row group")


def _has_dictionary(chunk: pq.ColumnChunkMetaData) -> bool:
    return bool(chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page)


def _largest_cell(source: Any, parquet: pq.ParquetFile, group: int, leaf: int) -> int:
    """Gives the most bytes that one row can take from a column's dictionary of texts."""
    if parquet.schema.column(leaf).physical_type != "BYTE_ARRAY":
        return 0
    # A row that is left undecoded comes with the whole dictionary.
    coded = parquet_file(source, metadata=parquet.metadata, read_dictionary=[leaf])
    batches, (chunk,) = open_group(coded, group, [leaf])
    if not _has_dictionary(chunk):
        return 0
    rows, measured = parquet.metadata.row_group(group).num_rows, [next(batches)]
    values_per_row = -(-chunk.num_values // rows)
    coded_bytes = chunk.total_uncompressed_size + 4 * chunk.num_values
    if values_per_row > 1 and coded_bytes < _WORST_BATCH_BYTES // 4:  # then all can be measured
        coded.reader.set_batch_size(rows)
        measured += batches
    sizes = [_cell_sizes(batch.column(0)) for batch in measured]
    largest = max(cell for cell, _ in sizes)
    if largest > _WORST_BATCH_BYTES:
        raise DamagedFile(f"this or a later row has a list that is {TOO_LARGE}")
    return largest if len(measured) > 1 else sizes[0][1] * values_per_row


def _cell_sizes(values: pa.Array) -> tuple[int, int]:
    """Gives the decoded bytes of the largest row, and of the dictionary's longest text."""
    bounds = np.arange(len(values) + 1)
    while inner := inner_arrays(values):
        if pa.types.is_fixed_size_list(values.type):
            bounds = bounds * values.type.list_size
        elif len(offsets := np.asarray(getattr(values, "offsets", ()))):
            bounds = np.append(offsets, len(inner[0]))[bounds]  # a list view lacks the last
        values = inner[0]
    if not pa.types.is_dictionary(values.type) or len(values.dictionary) == 0:
        return _USUAL_DICTIONARY_BYTES, _USUAL_DICTIONARY_BYTES  # these rows have no value there
    lengths = pc.binary_length(values.dictionary)
    ends = offsets_of(np.asarray(lengths.take(values.indices).fill_null(0)))[bounds]
    return int(np.diff(ends).max()), pc.max(lengths).as_py()


def _decoded_bytes(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type) and values.type.value_type in _TEXT_TYPES:
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    return sum(map(_decoded_bytes, inner_arrays(values))) or int(values.get_total_buffer_size())
