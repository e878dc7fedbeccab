"""Cuts rows into Parquet's row groups by their content, however they were batched before."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, offsets_of

ROW_GROUP_BYTES = 32 << 20
_BYTES_PER_CELL = 8
_TEXTS = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()


def row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    room = ROW_GROUP_BYTES
    for table in tables:
        ends = offsets_of(np.sum([_sizes(column) for column in table.columns], axis=0))
        start = 0
        while (stop := int(np.searchsorted(ends, ends[start] + room))) <= len(table):
            yield pa.concat_tables([*held, table[start:stop]]).combine_chunks()
            held, room, start = [], ROW_GROUP_BYTES, stop
        if start < len(table):
            held.append(table[start:])
            room -= int(ends[-1] - ends[start])
    if held:
        yield pa.concat_tables(held).combine_chunks()


def _sizes(column: pa.ChunkedArray) -> Array:
    """Estimates the bytes of each cell."""
    sizes = np.full(len(column), _BYTES_PER_CELL)
    if column.type in _TEXTS:
        sizes += pc.binary_length(column).fill_null(0).to_numpy()
    elif pa.types.is_large_list(column.type) or pa.types.is_list(column.type):
        bounds = offsets_of(pc.list_value_length(column).fill_null(0).to_numpy())
        sizes += np.diff(offsets_of(_sizes(pc.list_flatten(column)))[bounds])
    return sizes
