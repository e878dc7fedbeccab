"""An external sort: sorted runs on shared storage, merged in bounded memory.

The runs can be cut into ranges of keys, which are then merged side by side.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.ids import id_key, id_ranks
from beam_ssj.io.formats.table_formats import ID_COLUMNS
from beam_ssj.io.storage.files import File, create_file, open_raw
from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.native.packing import pack_table, unpack_tables

CHUNK_BYTES = 1 << 20
MERGE_BYTES = 32 << 20
MOST_RUNS = 64  # in one merge, which holds a chunk of each; more, if their chunks are small
RANGE_BYTES = 4 << 20  # the least that is worth a task of its own
_CHUNKS_PER_RUN, _LEAST_CHUNK_BYTES = 128, 32 << 10
_SHORT_TEXT = 200
_ROWS_LOOKED_AT = 1 << 16

Key = list[Any]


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

    def key(self, table: pa.Table, row: int, is_short: bool = False) -> Key:
        """Gives a Python value that compares as the row does. Nulls sort last.

        A short key ends in its first long text, so rows that differ only after that have one.
        """
        key: Key = []
        for column in self.columns:
            name = column.removeprefix("-")
            value = table[name][row].as_py()
            if value is None or value != value:
                key.append((2 if value is None else 1, 0))
            elif _is_id(table, name):
                key.append((0, id_key(value)))
            elif is_short and isinstance(value, str | bytes) and len(value) >= _SHORT_TEXT:
                return [*key, (0, value[:_SHORT_TEXT])]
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
    last_keys: list[Key]  # of each chunk, and short

    @property
    def chunk_bytes(self) -> int:
        return self.chunk_offsets[1] - self.chunk_offsets[0]

    def between(self, after: Key | None, up_to: Key | None) -> Self | None:
        """Narrows it to the chunks that may have rows of a range, and joins small ones."""
        first = 0 if after is None else bisect_right(self.last_keys, after)
        stop = len(self.last_keys) if up_to is None else bisect_right(self.last_keys, up_to) + 1
        if len(offsets := self.chunk_offsets[first : stop + 1]) < 2:
            return None
        step = max(1, CHUNK_BYTES // self.chunk_bytes)
        return self._replace(chunk_offsets=[*offsets[:-1:step], offsets[-1]], last_keys=[])

    def chunks(self) -> Iterator[pa.Table]:
        return map(self.chunk, range(len(self.chunk_offsets) - 1))

    def chunk(self, number: int) -> pa.Table:
        start, stop = self.chunk_offsets[number : number + 2]
        # Opened anew each time, as there can be more runs than a process may hold open.
        with open_raw(File(self.path, self.path, self.chunk_offsets[-1])) as stream:
            stream.seek(start)
            return unpack_tables(stream.read(stop - start))


def _in_order(table: pa.Table, indices: Array) -> pa.Table:
    """Reorders the rows, without a copy where they come in a few long stretches."""
    cuts = np.flatnonzero(np.diff(indices) != 1) + 1
    if len(cuts) >= table.nbytes // CHUNK_BYTES:
        return table.take(indices)
    return pa.concat_tables(table.slice(each[0], len(each)) for each in np.split(indices, cuts))


def write_run(path: str, table: pa.Table, order: RowOrder) -> Run:
    # A range begins and ends inside a chunk of each run, so a small run has small chunks.
    size = min(CHUNK_BYTES, max(_LEAST_CHUNK_BYTES, table.nbytes // _CHUNKS_PER_RUN))
    return write_sorted(path, [_in_order(table, order.indices(table))], order, size)


def write_sorted(
    path: str, tables: Iterable[pa.Table], order: RowOrder, chunk_bytes: int = CHUNK_BYTES
) -> Run:
    offsets, keys = [0], []
    with create_file(path) as stream:
        for table in tables:
            rows = chunk_bytes * len(table) // (table.nbytes + 1) + 1
            for start in range(0, len(table), rows):
                chunk = table.slice(start, rows)
                stream.write(packed := pack_table(chunk, compression=None))
                offsets.append(offsets[-1] + len(packed))
                keys.append(order.key(chunk, -1, is_short=True))
    return Run(path, offsets, keys)


class KeyRange(NamedTuple):
    """The rows whose short keys lie after one and up to another. None is no limit."""

    runs: list[Run]  # narrowed to it
    after: Key | None = None
    up_to: Key | None = None

    @classmethod
    def of(cls, runs: Iterable[Run], after: Key | None = None, up_to: Key | None = None) -> Self:
        return cls(list(filter(None, (run.between(after, up_to) for run in runs))), after, up_to)

    def tables(self, order: RowOrder, new_path: Callable[[], str]) -> Iterator[pa.Table]:
        """Yields the rows in order, as tables that are not empty."""
        for table in merge_runs(few_runs(self.runs, order, new_path), order):
            start = 0 if self.after is None else _rows_up_to(table, order, self.after)
            stop = len(table) if self.up_to is None else _rows_up_to(table, order, self.up_to)
            if start < stop:
                yield table[start:stop]


def _rows_up_to(table: pa.Table, order: RowOrder, key: Key) -> int:
    return bisect_right(range(len(table)), key, key=lambda row: order.key(table, row, True))


def key_ranges(runs: Sequence[Run]) -> list[KeyRange]:
    """Cuts the runs into ranges of about equal size, of which none is empty."""
    chunks = sorted(
        (key, stop - start)
        for run in runs
        for key, (start, stop) in zip(run.last_keys, pairwise(run.chunk_offsets), strict=True)
    )
    ends = list(accumulate(size for _, size in chunks))
    # Each range reads about a chunk of every run in vain, which must not more than double the work.
    size = max(RANGE_BYTES, sum(run.chunk_bytes for run in runs))
    limits: list[Key] = []
    count = ends[-1] // size
    for number in range(1, count):
        key = chunks[bisect_left(ends, ends[-1] * number // count)][0]
        if key not in (*limits[-1:], chunks[-1][0]):
            limits.append(key)
    return [KeyRange.of(runs, *bounds) for bounds in pairwise([None, *limits, None])]


def few_runs(runs: Sequence[Run], order: RowOrder, new_path: Callable[[], str]) -> list[Run]:
    """Merges the shortest runs until few enough are left for one last merge."""
    runs = list(runs)
    while (surplus := len(runs) - MOST_RUNS) > 0:
        if sum(run.chunk_bytes for run in runs) <= MOST_RUNS * CHUNK_BYTES:
            break
        runs.sort(key=lambda run: run.chunk_offsets[-1] - run.chunk_offsets[0])
        count = min(MOST_RUNS, surplus + 1)
        merged = merge_runs(runs[:count], order)
        runs[:count] = [write_sorted(new_path(), merged, order, CHUNK_BYTES)]
    return runs


def merge_runs(runs: Sequence[Run], order: RowOrder) -> Iterator[pa.Table]:
    """Yields all rows in order, as tables that are not empty.

    The run whose last loaded row is smallest is read next. No unread row sorts before that one,
    so everything up to it can be written.
    """
    if len(runs) == 1:
        yield from runs[0].chunks()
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
                heapq.heappush(unread, (order.key(chunk, -1), number, chunk_number + 1))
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
