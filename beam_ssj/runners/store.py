"""Where packed values wait between the stages of a local run. Beam holds only short handles."""

import contextlib
import os
import secrets
import shutil
import struct
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from beam_ssj.errors import DISK_IS_FULL, InputError, StorageError
from beam_ssj.native.packing import detached
from beam_ssj.runners.spill_file import SpillFile
from beam_ssj.runners.watchdog import watched_folder

# A handle has the collection, the thread that wrote the value to disk, and the value's position.
# For a value on disk, the sizes of its parts follow.
_HANDLE = struct.Struct("<iqq")
_IN_MEMORY = -1


@dataclass
class _Collection:
    is_read_once: bool
    in_memory: dict[int, list[Any]] = field(default_factory=dict)
    file: SpillFile | None = None
    count: int = 0
    total_bytes: int = 0


class Store:
    """Keeps values in memory up to `allowance` bytes, and the rest in files in `folder`.

    A value is a list of buffers, and belongs to a numbered collection, which is freed as a whole.
    """

    def __init__(self, folder: str, allowance: int, name: str | None = None) -> None:
        self.folder, self.name = folder, name or secrets.token_hex(8)
        self.shared_folder: str | None = None
        self.last_read: tuple[Any, list[Any]] = None, []  # a value and its parts
        self.collections: dict[int, _Collection] = {}
        self._room = allowance
        self._lock = threading.Lock()
        self._closing = contextlib.ExitStack()

    def add_collection(self, number: int, is_read_once: bool = False) -> None:
        self.collections[number] = _Collection(is_read_once)

    def share(self) -> None:
        """Spills to a private folder from now on, where worker processes can find the files.

        Until then files have no names. Only Unix can hand such a file to another process.
        """
        if not self.shared_folder:
            with self._explaining_errors():
                os.makedirs(self.folder, 0o700, exist_ok=True)
                self.shared_folder, _ = self._closing.enter_context(watched_folder(self.folder))
                for number in self.collections:
                    os.mkdir(os.path.join(self.shared_folder, str(number)))

    def put(self, number: int, parts: Sequence[memoryview], must_copy: bool = True) -> bytes:
        """Stores a value, and returns the handle that `get` takes."""
        collection, sizes = self.collections[number], [part.nbytes for part in parts]
        with self._lock:
            position = collection.count
            collection.count += 1
            collection.total_bytes += sum(sizes)
            if fits := sum(sizes) <= self._room:
                self._room -= sum(sizes)
        if fits:
            collection.in_memory[position] = list(map(detached, parts) if must_copy else parts)
            return _HANDLE.pack(number, _IN_MEMORY, position)
        writer = threading.get_native_id()  # no other process has this id
        with self._explaining_errors(), self._file(number, writer, "ab") as file:
            offset = file.append(parts)
        return _HANDLE.pack(number, writer, offset) + np.array(sizes, np.int64).tobytes()

    def get(self, handle: bytes, again: bool = False) -> list[Any]:
        """Gives a value. Unless it may be wanted `again`, its last reader frees it."""
        number, writer, position = _HANDLE.unpack_from(handle)
        collection = self.collections[number]
        if writer != _IN_MEMORY:
            # Each part gets its own memory, so that keeping a small one does not keep them all.
            sizes = np.frombuffer(handle, np.int64, offset=_HANDLE.size)
            parts: list[Any] = [np.empty(size, np.uint8) for size in sizes]
            with self._file(number, writer, "rb") as file:
                file.read_into(parts, position)
            return parts
        if again or not collection.is_read_once:
            return collection.in_memory[position]
        parts = collection.in_memory.pop(position)
        self._release(parts)
        return parts

    def free(self, number: int) -> int:
        """Drops a collection, and returns the number of bytes that this process put in it."""
        collection, self.last_read = self.collections.pop(number), (None, [])
        while collection.in_memory:
            self._release(collection.in_memory.popitem()[1])
        if collection.file:
            collection.file.close()
        if self.shared_folder:
            shutil.rmtree(os.path.join(self.shared_folder, str(number)), ignore_errors=True)
        return collection.total_bytes

    def close(self) -> None:
        with self._closing:
            for number in list(self.collections):
                self.free(number)

    def _release(self, parts: list[Any]) -> None:
        with self._lock:
            self._room += sum(part.nbytes for part in parts)

    @contextlib.contextmanager
    def _file(self, number: int, writer: int, mode: str) -> Iterator[SpillFile]:
        if self.shared_folder:
            # Each writer has its own file, so that processes need no lock. Nobody keeps a file
            # open, so that removing it frees the disk.
            path = os.path.join(self.shared_folder, str(number), str(writer))
            with open(path, mode, buffering=0) as opened:
                yield SpillFile(opened)
            return
        collection = self.collections[number]
        with self._lock:
            if not collection.file:
                os.makedirs(self.folder, 0o700, exist_ok=True)
                collection.file = SpillFile.unnamed(self.folder)
        yield collection.file

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in DISK_IS_FULL:
                raise StorageError(
                    f"the temporary folder {self.folder} is full ({error.strerror}): "
                    "make room there, or name another with --temp_location"
                ) from None
            raise InputError(
                f"cannot write temporary files in {self.folder} ({error.strerror}): "
                "name another folder with --temp_location"
            ) from None


# Beam builds coders from their descriptions, so a coder finds its store here by name.
open_stores: dict[str, Store] = {}
