"""A queue of bytes that never makes its writer wait, since what is too much goes to disk."""

import queue
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import partial

from beam_ssj.errors import StorageError
from beam_ssj.runners.spill_file import SpillFile

_BYTES_IN_MEMORY = 128 << 20
_BYTES_PER_FILE = 256 << 20  # so that the disk is freed as the reader goes on


class Spool:
    """A queue for one writer and one reader, whose iteration ends at `close`."""

    def __init__(self) -> None:
        self._pieces: queue.SimpleQueue[Callable[[], bytes] | None] = queue.SimpleQueue()
        self._file: SpillFile | None = None
        self._bytes_in_memory = 0
        self._lock = threading.Lock()

    def put(self, piece: bytes) -> None:
        with self._lock:
            if has_room := self._bytes_in_memory < _BYTES_IN_MEMORY:
                self._bytes_in_memory += len(piece)
        self._pieces.put(partial(self._release, piece) if has_room else self._write(piece))

    def close(self) -> None:
        self._file = None
        self._pieces.put(None)

    def __iter__(self) -> Iterator[bytes]:
        return (take() for take in iter(self._pieces.get, None))

    def _release(self, piece: bytes) -> bytes:
        with self._lock:
            self._bytes_in_memory -= len(piece)
        return piece

    def _write(self, piece: bytes) -> Callable[[], bytes]:
        try:
            file = self._file or SpillFile.unnamed()
            start = file.append([piece])
        except OSError as error:
            raise StorageError(
                f"a worker cannot write in {tempfile.gettempdir()} ({error.strerror}): "
                "make room there, or give it another TMPDIR"
            ) from None
        # A full file is closed when the reader has taken its last piece.
        self._file = file if start + len(piece) < _BYTES_PER_FILE else None
        return partial(_read, file, start, len(piece))


def _read(file: SpillFile, start: int, size: int) -> bytes:
    return bytes(file.read_into(bytearray(size), start))
