"""An external sort: sorted runs on shared storage, merged in bounded memory."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.ids import id_key, id_ranks
from beam_ssj.io.formats.table_formats import ID_COLUMNS
from beam_ssj.io.storage.files import File, create_file, open_raw
from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.native.packing import pack_table, unpack_table

CHUNK_BYTES = 1 << 20
MERGE_BYTES = 32 << 20
MOST_RUNS = 64  # in one merge, which holds a chunk of each
_ROWS_LOOKED_AT = 1 << 16


@dataclass(frozen=True)
class RowOrder:
    """Sorts by columns in turn. A numeric column with "-" before its name sorts largest first."""

    columns: tuple[str, ...]

    def indices(self, table: pa.Table) -> Array:
        if not self.columns:
            return np.arange(len(table))
        keys, directions = {}, []
        for column in self.columns:
            name = column.removeprefix("-")
            keys[name] = id_ranks(table[name]) if _is_id(table, name) else _sort_key(table[name])
            directions.append((name, "ascending" if name == column else "descending"))
        return np.asarray(pc.sort_indices(pa.table(keys), directions))

    def last_key(self, table: pa.Table) -> list[Any]:
        """Gives a Python value that compares as the table's last row does. Nulls sort last."""
        key: list[Any] = []
        for column in self.columns:
            name = column.removeprefix("-")
            value = table[name][-1].as_py()
            if value is None or value != value:
                key.append((2 if value is None else 1, 0))
            elif _is_id(table, name):
                key.append((0, id_key(value)))
            else:
                key.append((0, value if name == column else -value))
        return key


def _sort_key(column: pa.ChunkedArray) -> pa.Array:
    """Replaces texts that repeat row after row, such as a page's URL, by faster ranks."""
    values = single_chunk(column)
    if values.type != pa.large_string():
        return values
    first = values[:_ROWS_LOOKED_AT]
    if 2 * pc.equal(first[1:], first[:-1]).true_count <= len(first):
        return values
    encoded = values.dictionary_encode()
    return pc.rank(encoded.dictionary).take(encoded.indices)


def _is_id(table: pa.Table, name: str) -> bool:
    return name in ID_COLUMNS and table[name].type == pa.large_string()


class Run(NamedTuple):
    """A file of sorted rows, in chunks that can be read one by one."""

    path: str
    chunk_offsets: list[int]

    def chunk(self, number: int) -> pa.Table:
        start, stop = self.chunk_offsets[number : number + 2]
        # Opened anew each time, as there can be more runs than a process may hold open.
        with open_raw(File(self.path, self.path, self.chunk_offsets[-1])) as stream:
            stream.seek(start)
            return unpack_table(stream.read(stop - start))


def _in_order(table: pa.Table, indices: Array) -> pa.Table:
    """Reorders the rows, without a copy where they come in a few long stretches."""
    cuts = np.flatnonzero(np.diff(indices) != 1) + 1
    if len(cuts) >= table.nbytes // CHUNK_BYTES:
        return table.take(indices)
    return pa.concat_tables(table.slice(each[0], len(each)) for each in np.split(indices, cuts))


def write_run(path: str, table: pa.Table, order: RowOrder) -> Run:
    return _write_sorted(path, [_in_order(table, order.indices(table))])


def _write_sorted(path: str, tables: Iterable[pa.Table]) -> Run:
    offsets = [0]
    with create_file(path) as stream:
        for table in tables:
            rows = CHUNK_BYTES * len(table) // (table.nbytes + 1) + 1
            for start in range(0, len(table), rows):
                packed = pack_table(table.slice(start, rows), compression=None)
                stream.write(packed)
                offsets.append(offsets[-1] + len(packed))
    return Run(path, offsets)


def few_runs(runs: Sequence[Run], order: RowOrder, new_path: Callable[[], str]) -> list[Run]:
    """Merges the shortest runs until few enough are left for one last merge."""
    runs = list(runs)
    while (surplus := len(runs) - MOST_RUNS) > 0:
        runs.sort(key=lambda run: run.chunk_offsets[-1])
        count = min(MOST_RUNS, surplus + 1)
        runs[:count] = [_write_sorted(new_path(), merge_runs(runs[:count], order))]
    return runs


def merge_runs(runs: Sequence[Run], order: RowOrder) -> Iterator[pa.Table]:
    """Yields all rows in order, as tables that are not empty.

    The run whose last loaded row is smallest is read next. No unread row sorts before that one,
    so everything up to it can be written.
    """
    if len(runs) == 1:
        yield from map(runs[0].chunk, range(len(runs[0].chunk_offsets) - 1))
        return
    unread: list[tuple[list[Any], int, int]] = [([], number, 0) for number in range(len(runs))]
    last_rows = np.zeros(len(runs), np.int64)  # where each run's last loaded row is in the pool
    pool: list[pa.Table] = []
    pool_rows = carried_bytes = 0
    while unread:
        loaded = 0
        while unread and (not unread[0][0] or loaded < max(MERGE_BYTES, carried_bytes)):
            _, number, chunk_number = heapq.heappop(unread)
            chunk = runs[number].chunk(chunk_number)
            pool.append(chunk)
            loaded, pool_rows = loaded + chunk.nbytes, pool_rows + len(chunk)
            last_rows[number] = pool_rows - 1
            if chunk_number + 2 < len(runs[number].chunk_offsets):
                heapq.heappush(unread, (order.last_key(chunk), number, chunk_number + 1))
        table = pa.concat_tables(pool)
        indices = order.indices(table)
        table = _in_order(table, indices)
        places = np.empty(len(table), np.int64)
        places[indices] = np.arange(len(table))
        waiting = [number for _, number, _ in unread]
        # The bounding row itself stays, so that each waiting run keeps a row in the pool.
        ready = int(places[last_rows[waiting]].min(initial=len(table)))
        last_rows[waiting] = places[last_rows[waiting]] - ready
        if ready:
            yield table.slice(0, ready)
        pool = [table.slice(ready)]
        pool_rows, carried_bytes = len(pool[0]), pool[0].nbytes
