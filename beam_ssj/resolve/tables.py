"""The Arrow tables that the steps of resolving hand each other."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, single_chunk

_VALUE = "value "
_ODD = np.uint64(0x9E3779B97F4A7C15)


def mixed(hashes: Array, more: Array) -> Array:
    """Gives one hash for two, in which their order counts."""
    return np.asarray((hashes + more) * _ODD + more)


def with_values(table: pa.Table, values: Sequence[pa.Array]) -> pa.Table:
    """Adds the compared form of each column."""
    names = [f"{_VALUE}{number}" for number in range(len(values))]
    return pa.table([*table.columns, *values], [*table.column_names, *names])


def values_in(table: pa.Table) -> list[pa.ChunkedArray]:
    return [table[name] for name in table.column_names if name.startswith(_VALUE)]


def as_column(matrix: Array) -> pa.Array:
    """Makes a column with a row of the matrix in each cell."""
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def as_matrix(column: pa.ChunkedArray) -> Array:
    return np.asarray(single_chunk(column).flatten()).reshape(-1, column.type.list_size)


def arrays(table: pa.Table, *names: str) -> list[Array]:
    return [table[name].to_numpy() for name in names]


def starts_of_runs(*columns: Array) -> Array:
    """Tells which rows differ from the row before, in any of the columns."""
    is_start = np.ones(len(columns[0]), bool)
    is_start[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return is_start


def first_of_run(is_start: Array) -> Array:
    """Gives each row the number of the first row of its run."""
    return np.flatnonzero(is_start)[np.cumsum(is_start) - 1]


def rank_in_run(ascending: Array) -> Array:
    """Numbers the rows of each run of equal keys from 0."""
    return np.arange(len(ascending)) - first_of_run(starts_of_runs(ascending))


def rows_of(wanted: pa.ChunkedArray, keys: pa.ChunkedArray) -> pa.Array:
    """Gives the first row of `keys` that holds each wanted key, or null."""
    return single_chunk(pc.index_in(wanted, single_chunk(keys)))


def beside(*tables: pa.Table, **more: Array | pa.Array | pa.ChunkedArray) -> pa.Table:
    """Puts the columns of these tables, and further ones, side by side."""
    return pa.table({name: each[name] for each in tables for name in each.column_names} | more)
