"""A Parquet file's rows in blocks of bounded size, however well they were compressed."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from beam_ssj.errors import InputError
from beam_ssj.io.formats.lines import BLOCK_BYTES
from beam_ssj.io.formats.records import TOO_LARGE
from beam_ssj.io.storage.files import DamagedFile, File, compression_of, open_file, open_raw
from beam_ssj.native.arrays import offsets_of

_BUFFER_BYTES = 1 << 20
_BATCH_BYTES = 1 << 18  # small, since the next rows may be a hundred times as long
_WORST_BATCH_BYTES = 128 << 20
_MOST_ROWS = 1 << 16
_FEW_ROWS = 1 << 12  # which are sooner read in small batches than their dictionary is read twice
_GROWTH = 8


@contextlib.contextmanager
def open_source(file: File) -> Iterator[Any]:
    """What Arrow can read Parquet from. Its complaints become DamagedFile."""
    if codec := compression_of(file.path):
        with open_raw(file) as raw:
            if raw.read(4) == b"PAR1":
                raise InputError(f"{file.name}: plain Parquet; take {codec} off its name")
    with open_file(file) as stream:
        try:
            # Parquet is read from its end, which a compressed stream cannot seek.
            yield pa.py_buffer(stream.read()) if codec else stream
        except (pa.ArrowInvalid, pa.ArrowIndexError, pa.ArrowNotImplementedError, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise DamagedFile(f"truncated, damaged or not Parquet ({error})") from None


def parquet_file(source: Any, **settings: Any) -> pq.ParquetFile:
    """By default Arrow would load a row group's column whole."""
    return pq.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False, **settings)


def group_blocks(
    source: Any, parquet: pq.ParquetFile, group: int, leaves: Sequence[int]
) -> Iterator[pa.Table]:
    """These leaf columns of a row group. Each batch's size follows from the one before."""
    most = _safe_rows(source, parquet, group, leaves)
    stated = parquet.metadata.row_group(group)
    rows = min(most, _FEW_ROWS, _BATCH_BYTES * stated.num_rows // (stated.total_byte_size + 1) + 1)
    held, held_bytes = [], 0
    for batch in parquet.reader.iter_batches(rows, [group], leaves, use_threads=False):
        weight = sum(map(_decoded_bytes, batch.columns)) + 1
        held.append(batch)
        if (held_bytes := held_bytes + weight) >= BLOCK_BYTES // 2:
            yield pa.Table.from_batches(held)
            held, held_bytes = [], 0
        rows = min(most, _GROWTH * rows, _BATCH_BYTES * len(batch) // weight + 1)
        parquet.reader.set_batch_size(rows)
    if held:
        yield pa.Table.from_batches(held)


def _safe_rows(source: Any, parquet: pq.ParquetFile, group: int, leaves: Sequence[int]) -> int:
    """How many rows are not too much at once, even if each repeats a dictionary's longest text."""
    worst = sum(_largest_cell(source, parquet, group, leaf) for leaf in leaves)
    return max(1, min(_WORST_BATCH_BYTES // (worst + 1), _MOST_ROWS))


def _largest_cell(source: Any, parquet: pq.ParquetFile, group: int, leaf: int) -> int:
    """The bytes that a row can take from a column's dictionary."""
    stated = parquet.metadata.row_group(group)
    column, rows = stated.column(leaf), stated.num_rows
    if not (column.physical_type == "BYTE_ARRAY" and column.has_dictionary_page and rows):
        return 0
    size, values_per_row = column.total_uncompressed_size, -(-column.num_values // rows)
    if values_per_row == 1 and rows <= _FEW_ROWS:
        return int(size)
    # The first row, if it is not decoded, comes with the whole dictionary.
    # One list can repeat a text any number of times, so of small columns every row is measured.
    is_measured = values_per_row > 1 and size + 4 * column.num_values < _WORST_BATCH_BYTES // 4
    coded = parquet_file(source, metadata=parquet.metadata, read_dictionary=[leaf])
    batches = coded.reader.iter_batches(
        rows if is_measured else 1, [group], [leaf], use_threads=False
    )
    values = next(batches).column(0)
    bounds = np.arange(len(values) + 1)
    while inner := _inner_arrays(values):
        if pa.types.is_fixed_size_list(values.type):
            bounds = bounds * values.type.list_size
        elif not pa.types.is_struct(values.type):
            bounds = np.asarray(values.offsets)[bounds]
        values = inner[0]
    if not pa.types.is_dictionary(values.type) or len(values.dictionary) == 0:
        return _BUFFER_BYTES  # the row has no value there, so go by a dictionary's usual limit
    lengths = pc.binary_length(values.dictionary)
    if not is_measured:
        return int(pc.max(lengths).as_py() * values_per_row)
    largest = np.diff(
        offsets_of(np.asarray(lengths.take(values.indices).fill_null(0)))[bounds]
    ).max()
    if largest > _WORST_BATCH_BYTES:
        raise DamagedFile(f"this or a later row has a list that is {TOO_LARGE}")
    return int(largest)


def _inner_arrays(values: pa.Array) -> list[pa.Array]:
    if pa.types.is_struct(values.type):
        return list(values.flatten())
    return [values.values] if pa.types.is_nested(values.type) else []


def _decoded_bytes(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type) and not pa.types.is_primitive(values.type.value_type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    return sum(map(_decoded_bytes, _inner_arrays(values))) or int(values.get_total_buffer_size())
