"""A temporary file for data that waits."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable
from typing import Any, Self, TypeVar

T = TypeVar("T", bytearray, Any)


class SpillFile:
    """Bytes that threads append, and read back by their offset. It closes when it is dropped."""

    def __init__(self, unbuffered_file: Any) -> None:
        self._file, self._lock = unbuffered_file, threading.Lock()
        self.close = weakref.finalize(self, unbuffered_file.close)

    @classmethod
    def unnamed(cls, folder: str | None = None) -> Self:
        """Makes a file that nobody else can open, and that goes when the process ends."""
        return cls(tempfile.TemporaryFile(dir=folder, buffering=0))

    @classmethod
    def in_memory(cls) -> Self:
        """Makes such a file in memory. Only Linux can."""
        return cls(open(os.memfd_create("beam_ssj"), "r+b", buffering=0))

    @property
    def descriptor(self) -> int:
        return int(self._file.fileno())

    def append(self, parts: Iterable[Any]) -> int:
        """Writes the buffers one after another, and returns the offset of the first."""
        with self._lock:
            start = int(self._file.seek(0, os.SEEK_END))
            for each in parts:
                rest = memoryview(each)
                while rest:
                    rest = rest[self._file.write(rest) :]
        return start

    def read_into(self, buffer: T, start: int) -> T:
        """Fills the buffer, and returns it."""
        with self._lock:
            self._file.seek(start)
            rest = memoryview(buffer)
            while rest:
                if not (count := self._file.readinto(rest)):
                    raise EOFError("a temporary file is shorter than what was written to it")
                rest = rest[count:]
        return buffer
