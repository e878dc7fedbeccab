"""Streams from remote storage, whose failures must not pass for damage to a file."""

import io
from typing import Any

from beam_ssj.runners.internals.file_systems import set_read_ahead

_LEAST_FETCH, _MOST_FETCH = 64 << 10, 16 << 20


class WatchedStream(io.BufferedIOBase):
    """Remembers what the storage raised, since a decoder may reword or swallow it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.failure: Exception | None = None

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._stream, method)(*arguments)
        except Exception as error:
            self.failure = error
            raise

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        return bytes(self._call("read", -1 if size is None else size))

    def read1(self, size: int = -1) -> bytes:
        return bytes(self._call("read1", size))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._call("seek", offset, whence)
        return self.tell()

    def tell(self) -> int:
        return int(self._call("tell"))


class GcsStream(WatchedStream):
    """Beam would fetch 16 MiB for any read. This fetches ahead as much as was read since a seek."""

    _in_a_row = 0

    def read(self, size: int | None = -1) -> bytes:
        set_read_ahead(self._stream, min(max(self._in_a_row, _LEAST_FETCH), _MOST_FETCH))
        content = super().read(size)
        self._in_a_row += len(content)
        return content

    def read1(self, size: int = -1) -> bytes:
        return self.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._in_a_row = 0
        return super().seek(offset, whence)
