"""Arrow files whose rows can be fetched and checked one by one."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import mmh3
import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from beam_ssj.errors import InputError
from beam_ssj.index.entries import TOKEN_BITS
from beam_ssj.index.folder import Folder
from beam_ssj.index.manifest import StoredFile
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array, binary_array, offsets_of, span_strings, string_buffers
from beam_ssj.native.hashing import PADDING
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.locks import process_lock

kernels = LazyModule("beam_ssj.index.kernels.records")

SMALL_FILE = 1 << 17  # up to this, a file is read and checked whole
_GAP = 1 << 15  # costs less to read than another request does
_BYTES_TO_LOCATE = 12


def encode(lists: HashLists, bits: int = TOKEN_BITS) -> pa.Array:
    """Encodes a record for each ascending list of values below 2**bits."""
    bounds = np.empty_like(lists.offsets)
    kernels.measure_lists(lists.offsets, bits, bounds)
    words = np.zeros(bounds[-1] // 8 + 2, np.uint64)
    kernels.encode_lists(*lists, bits, bounds, words)
    return binary_array(words, bounds)


def write_file(folder: Folder, stem: str, **columns: pa.Array) -> StoredFile:
    """The name is new in every attempt, so that a retry never writes into a file in use."""
    name = f"{stem}-{secrets.token_hex(6)}.arrow"
    checks = {f"{column}_check": _checks(records, name) for column, records in columns.items()}
    batch, sink = pa.record_batch(columns | checks), pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    content = sink.getvalue()
    written = pa.ipc.open_file(content).get_batch(0)

    def places(column: str) -> tuple[int, int, int]:
        buffers = *written[column].buffers()[1:], written[f"{column}_check"].buffers()[1]
        offsets, data, checks = (each.address - content.address if each else 0 for each in buffers)
        return offsets, data, checks

    folder.write(name, memoryview(content))
    return StoredFile(
        name, len(content), crc32(content), len(batch), {c: places(c) for c in columns}
    )


def _salt(name: str) -> int:
    return mmh3.hash64(name, signed=False)[0] & 0xFFFFFFFF


def _checks(records: pa.Array, name: str) -> Array:
    content, offsets = string_buffers(records)
    padded = np.concatenate([content[: offsets[-1]], np.zeros(PADDING, np.uint8)])
    checks = np.empty(len(records), np.uint32)
    kernels.compute_checks(padded, offsets, _salt(name), checks)
    return checks


def damaged(folder: Folder, file: StoredFile, fault: str) -> InputError:
    return InputError(f"{folder.name}/{file.name}: {fault}; restore it from a copy of the index")


def missing(folder: Folder, file: StoredFile) -> InputError:
    return InputError(
        f"{folder.name}/{file.name}: is missing; if the index has just been compacted or updated "
        "by another job, run this one again, and if not, restore the file from a copy"
    )


def require_size(folder: Folder, file: StoredFile, size: int | None) -> None:
    if size is None:
        raise missing(folder, file)
    if size != file.size:
        raise damaged(folder, file, f"has {size:,} bytes in place of {file.size:,}")


class MemoryBudget:
    """The memory in which tables may keep whole files that they cannot map."""

    def __init__(self, size: int) -> None:
        self._left, self._lock = size, process_lock()

    def take(self, size: int) -> bool:
        with self._lock:
            fits = size <= self._left
            self._left -= size * fits
            return fits


class _File:
    def __init__(
        self, folder: Folder, stored: StoredFile, budget: MemoryBudget, sparsely: bool
    ) -> None:
        self._folder, self._stored, self._salt = folder, stored, _salt(stored.name)
        self._budget, self._lock = budget, process_lock()
        self._held: Array | None = None
        with self._naming_faults():
            self._whole = folder.mapped(stored.name, sparsely)
        if self._whole is not None:
            self._verify(self._whole, stored.size <= SMALL_FILE)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise missing(self._folder, self._stored) from None
        except PermissionError:
            raise InputError(
                f"{self._folder.name}/{self._stored.name}: permission denied"
            ) from None

    def _verify(self, content: Array, every_byte: bool) -> None:
        require_size(self._folder, self._stored, len(content))
        if every_byte and crc32(content) != self._stored.crc32:
            raise damaged(self._folder, self._stored, "has been altered")

    def locate(
        self, column: str, rows: Array, first_row: int, starts: Array, ends: Array
    ) -> tuple[Array, int]:
        """Gives a buffer with these rows' checked records, and how many bytes were read."""
        places, content, fetched = self._stored.columns[column], self._whole, 0
        if content is None:
            with self._naming_faults():
                content, fetched = self._fetch(places, np.unique(rows) - first_row)
        size = kernels.locate(content, places, self._salt, rows, first_row, starts, ends)
        if size < 0:
            raise damaged(self._folder, self._stored, "has been altered")
        is_mapped = content is self._whole
        return content, size + _BYTES_TO_LOCATE * len(rows) if is_mapped else fetched

    def lengths(self, column: str, rows: Array) -> Array:
        """Gives the bytes of these rows' records, without fetching or checking the records."""
        at, count, content = self._stored.columns[column][0], self._stored.rows + 1, self._whole
        if content is None:
            content = np.zeros(at + 8 * count, np.uint8)
            with self._naming_faults():
                self._folder.read_ranges(self._stored.name, [(at, len(content))], content)
        return np.diff(np.frombuffer(content, np.int64, count, at))[rows].clip(0, self._stored.size)

    def _fetch(self, places: tuple[int, int, int], rows: Array) -> tuple[Array, int]:
        size = self._stored.size
        with self._lock:
            if self._held is not None:
                return self._held, 0
            if size <= max(SMALL_FILE, len(rows) * _GAP) and self._budget.take(size):
                content = np.frombuffer(self._folder.read(self._stored.name), np.uint8)
                self._verify(content, True)
                self._held = content
                return content, size
        return self._fetch_parts(places, rows)

    def _fetch_parts(self, places: tuple[int, int, int], rows: Array) -> tuple[Array, int]:
        """Reads the needed ranges into a buffer of the file's size, whose rest takes no memory."""
        offsets_at, data_at, checks_at = places
        content = np.zeros(self._stored.size, np.uint8)
        first = _joined(offsets_at + 8 * rows, offsets_at + 8 * rows + 16)
        self._folder.read_ranges(self._stored.name, first, content)
        offsets = np.frombuffer(content, np.int64, self._stored.rows + 1, offsets_at)
        bounds = (data_at + offsets[[rows, rows + 1]]).clip(0, len(content))
        second = _joined(*bounds) + _joined(checks_at + 4 * rows, checks_at + 4 * rows + 4)
        self._folder.read_ranges(self._stored.name, second, content)
        content.flags.writeable = False
        return content, sum(stop - start for start, stop in first + second)


def _joined(starts: Array, ends: Array) -> list[tuple[int, int]]:
    cuts = [0, *(np.flatnonzero(starts[1:] - ends[:-1] > _GAP) + 1).tolist(), len(starts)]
    spans = ((int(starts[first]), int(ends[past - 1])) for first, past in pairwise(cuts))
    return [(start, stop) for start, stop in spans if start < stop]


class Meter:
    """Counts the bytes read and the comparisons made for one caller's queries."""

    bytes = comparisons = 0


class Table:
    """The rows of several files, numbered through. Rows are asked for in ascending order."""

    def __init__(
        self,
        folder: Folder,
        files: Sequence[StoredFile],
        budget: MemoryBudget | None = None,
        sparsely: bool = False,
    ) -> None:
        budget = budget or MemoryBudget(sum(file.size for file in files))
        self._files = [_File(folder, file, budget, sparsely) for file in files]
        self._firsts = offsets_of(np.array([file.rows for file in files], np.int64))

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def _located(
        self, column: str, rows: Array, meter: Meter | None
    ) -> Iterator[tuple[Array, Array, Array, slice]]:
        starts, ends = np.empty((2, len(rows)), np.int64)
        for file, first_row, own in self._by_file(rows):
            spans = starts[own], ends[own]
            content, size = file.locate(column, rows[own], first_row, *spans)
            if meter:
                meter.bytes += size
            yield content, *spans, own

    def _by_file(self, rows: Array) -> Iterator[tuple[_File, int, slice]]:
        cuts, firsts = rows.searchsorted(self._firsts).tolist(), self._firsts.tolist()
        for file, first_row, start, stop in zip(self._files, firsts, cuts, cuts[1:], strict=False):
            if start < stop:
                yield file, first_row, slice(start, stop)

    def lengths(self, column: str, rows: Array) -> Array:
        parts = (
            file.lengths(column, rows[own] - first) for file, first, own in self._by_file(rows)
        )
        return np.concatenate([np.zeros(0, np.int64), *parts])

    def strings(self, column: str, rows: Array, meter: Meter | None = None) -> pa.Array:
        parts = [span_strings(*found[:3]) for found in self._located(column, rows, meter)]
        return pa.concat_arrays(parts) if parts else pa.array([], pa.large_string())

    def lists(
        self, column: str, rows: Array, bits: int = TOKEN_BITS, meter: Meter | None = None
    ) -> HashLists:
        located, sizes = list(self._located(column, rows, meter)), np.empty(len(rows), np.int64)
        for content, starts, _, own in located:
            kernels.count_values(content, starts, sizes[own])
        offsets = offsets_of(sizes)
        values = np.empty(offsets[-1], np.uint64)
        for content, starts, _, own in located:
            kernels.decode_lists(content, starts, bits, offsets[own.start :], values)
        return HashLists(offsets, values)


def write_list(folder: Folder, stem: str, ascending: Array) -> StoredFile:
    lists = HashLists(np.array([0, len(ascending)]), ascending.astype(np.uint64))
    return write_file(folder, stem, values=encode(lists))


def read_list(folder: Folder, file: StoredFile | None) -> Array:
    if file is None:
        return np.zeros(0, np.uint64)
    return Table(folder, [file]).lists("values", np.zeros(1, np.int64)).hashes
