"""A file for data that does not fit in memory."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable
from typing import Any, Self


class SpillFile:
    """Bytes that threads append, and read back by their offset. It closes when it is dropped."""

    def __init__(self, unbuffered_file: Any) -> None:
        self._file, self._lock = unbuffered_file, threading.Lock()
        self.close = weakref.finalize(self, unbuffered_file.close)

    @classmethod
    def unnamed(cls, folder: str | None = None) -> Self:
        """Makes a file that nobody else can open, and that goes when the process ends."""
        return cls(tempfile.TemporaryFile(dir=folder, buffering=0))

    def append(self, parts: Iterable[Any]) -> int:
        """Writes the buffers one after another, and returns the offset of the first."""
        with self._lock:
            start = int(self._file.seek(0, os.SEEK_END))
            for each in parts:
                rest = memoryview(each)
                while rest:
                    rest = rest[self._file.write(rest) :]
        return start

    def read_into(self, buffers: Iterable[Any], start: int) -> None:
        with self._lock:
            self._file.seek(start)
            for each in buffers:
                rest = memoryview(each)
                while rest:
                    if not (count := self._file.readinto(rest)):
                        raise EOFError("a temporary file is shorter than what was written to it")
                    rest = rest[count:]
