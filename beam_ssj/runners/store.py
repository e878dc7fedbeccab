"""Where packed values wait between the stages of a local run. Beam holds only short handles."""

import contextlib
import errno
import mmap
import os
import secrets
import struct
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from beam_ssj.errors import DISK_IS_FULL, InputError, StorageError
from beam_ssj.native.arrays import Array
from beam_ssj.native.packing import detached
from beam_ssj.runners.spill_file import SpillFile

# A handle has the collection, the tier and the value's position. For a value in a file, the
# writer's process id and file descriptor and the sizes of the value's parts follow.
_HANDLE, _WRITER = struct.Struct("<ibq"), struct.Struct("<ii")
_HEAP, _SHARED_MEMORY, _DISK = range(3)
_ALIGNMENT = 64
_LEAST_MAPPED = 128 << 10  # A smaller value is quicker to copy.


@dataclass
class _Collection:
    is_read_once: bool
    on_heap: dict[int, list[Any]] = field(default_factory=dict)
    files: dict[int, SpillFile] = field(default_factory=dict)  # this process's, by tier
    count: int = 0


class Store:
    """Keeps values in memory up to `allowance` bytes, and the rest in unnamed files in `folder`.

    A value is a list of buffers, and belongs to a numbered collection, which is freed as a whole.
    Up to `forks` copies of this process can use the store too, after `share`.
    """

    def __init__(self, folder: str, allowance: int, collections: int, forks: int = 0) -> None:
        self.folder, self.name, self._allowance = folder, secrets.token_hex(8), allowance
        self.last_read: tuple[Any, list[Any]] = None, []  # a value and its parts
        self.collections: dict[int, _Collection] = {}
        # Each process writes its own row, and all can read them.
        self._written = _shared_table(1 + forks, collections)
        self._in_memory = _shared_table(1 + forks, collections)
        self._row, self._memory_tier = 0, _HEAP
        self._mappings: dict[tuple[int, int], memoryview] = {}
        self._lock = threading.Lock()

    def add_collection(self, number: int, is_read_once: bool = False) -> None:
        self.collections[number] = _Collection(is_read_once)

    def share(self) -> None:
        """Puts values in shared memory from now on. A fork inherits those that are on the heap."""
        self._memory_tier = _SHARED_MEMORY

    def enter_fork(self, number: int) -> None:
        """Gives this copy of the process its own row and files."""
        self._row = 1 + number
        for collection in self.collections.values():
            _close_files(collection)

    def size_of(self, number: int) -> int:
        """Gives the bytes that all processes have put in a collection."""
        return int(self._written[:, number].sum())

    def put(self, number: int, parts: Sequence[memoryview], must_copy: bool = True) -> bytes:
        """Stores a value, and returns the handle that `get` takes."""
        collection, sizes = self.collections[number], np.array([part.nbytes for part in parts])
        with self._lock:
            position, size = collection.count, sizes.sum()
            collection.count += 1
            self._written[self._row, number] += size
            fits = self._in_memory.sum() + size <= self._allowance
            self._in_memory[self._row, number] += size * fits
        tier = self._memory_tier if fits else _DISK
        if tier == _HEAP:
            collection.on_heap[position] = list(map(detached, parts) if must_copy else parts)
            return _HANDLE.pack(number, tier, position)
        with self._explaining_errors() if tier == _DISK else contextlib.nullcontext():
            file = self._own_file(collection, tier)
            offset = file.append(_padded(parts))
        writer = _WRITER.pack(os.getpid(), file.descriptor)
        return _HANDLE.pack(number, tier, offset) + writer + sizes.astype(np.int64).tobytes()

    def get(self, handle: bytes, again: bool = False) -> list[Any]:
        """Gives a value. Unless it may be wanted `again`, its last reader frees it."""
        number, tier, position = _HANDLE.unpack_from(handle)
        collection = self.collections[number]
        if tier == _HEAP:
            if again or not collection.is_read_once or self._memory_tier != _HEAP:
                return collection.on_heap[position]
            parts = collection.on_heap.pop(position)
            with self._lock:
                self._in_memory[self._row, number] -= sum(part.nbytes for part in parts)
            return parts
        process, descriptor = _WRITER.unpack_from(handle, _HANDLE.size)
        sizes = np.frombuffer(handle, np.int64, offset=_HANDLE.size + _WRITER.size)
        ends = position + np.cumsum(sizes + -sizes % _ALIGNMENT)
        spans = list(zip([position, *ends[:-1].tolist()], sizes.tolist(), strict=True))
        is_large = tier == _SHARED_MEMORY and sizes.sum() >= _LEAST_MAPPED
        if is_large and self._may_map(process, descriptor):
            content = self._mapping(process, descriptor, int(ends[-1]))
            return [content[start : start + size] for start, size in spans]
        with self._file_of(process, descriptor, collection.files.get(tier)) as file:
            # Each part gets its own memory, so that keeping a small one does not keep them all.
            return [file.read_into(np.empty(size, np.uint8), start) for start, size in spans]

    def free(self, numbers: Sequence[int]) -> None:
        """Drops what this process holds of the collections, and all that it has mapped."""
        self.last_read = None, []
        self._mappings.clear()  # Memory stays mapped for as long as a view of it lives.
        for number in numbers:
            _close_files(self.collections.pop(number))
            self._in_memory[self._row, number] = 0

    def close(self) -> None:
        self.free(list(self.collections))

    def _own_file(self, collection: _Collection, tier: int) -> SpillFile:
        with self._lock:
            if tier not in collection.files and tier == _SHARED_MEMORY:
                collection.files[tier] = SpillFile.in_memory()
            elif tier not in collection.files:
                os.makedirs(self.folder, 0o700, exist_ok=True)
                collection.files[tier] = SpillFile.unnamed(self.folder)
            return collection.files[tier]

    def _may_map(self, process: int, descriptor: int) -> bool:
        """Each mapping keeps a file open, and a run with many workers has too many files."""
        has_room = len(self._mappings) < os.sysconf("SC_OPEN_MAX") // 2
        return has_room or (process, descriptor) in self._mappings

    def _mapping(self, process: int, descriptor: int, least_size: int) -> memoryview:
        """Maps a file of shared memory. A write to the view stays private to this process."""
        if len(self._mappings.get((process, descriptor), b"")) < least_size:
            with _opened(process, descriptor) as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            self._mappings[process, descriptor] = memoryview(mapped)
        return self._mappings[process, descriptor]

    @contextlib.contextmanager
    def _file_of(self, process: int, descriptor: int, own: SpillFile | None) -> Iterator[SpillFile]:
        if own and process == os.getpid():
            yield own
        else:
            with _opened(process, descriptor) as file:
                yield SpillFile(file)

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):  # Another folder would not help.
                raise
            if error.errno in DISK_IS_FULL:
                raise StorageError(
                    f"the temporary folder {self.folder} is full ({error.strerror}): "
                    "make room there, or name another with --temp_location"
                ) from None
            raise InputError(
                f"cannot write temporary files in {self.folder} ({error.strerror}): "
                "name another folder with --temp_location"
            ) from None


def _shared_table(rows: int, columns: int) -> Array:
    memory = mmap.mmap(-1, 8 * rows * max(1, columns))
    return np.frombuffer(memory, np.int64).reshape(rows, -1)


def _padded(parts: Sequence[memoryview]) -> Iterator[Any]:
    for part in parts:
        yield from (part, bytes(-part.nbytes % _ALIGNMENT))


def _opened(process: int, descriptor: int) -> Any:
    """Opens another process's unnamed file. Linux lets only the same user do that."""
    return open(f"/proc/{process}/fd/{descriptor}", "rb", buffering=0)


def _close_files(collection: _Collection) -> None:
    while collection.files:
        collection.files.popitem()[1].close()


# Beam builds coders from their descriptions, so a coder finds its store here by name.
open_stores: dict[str, Store] = {}
