"""Reads bz2 and xz files that hold several streams, as parallel compressors and `cat` make.

`bz2.open` and `lzma.open` take a later stream whose start is damaged for trailing rubbish, and
silently end the file there. Here only zero padding may follow a stream without being one.
"""

import bz2
import io
import lzma
from collections.abc import Callable
from typing import IO, Any

_READ_BYTES = 1 << 16

_Decompressor = bz2.BZ2Decompressor | lzma.LZMADecompressor


class _Streams(io.RawIOBase):
    def __init__(self, raw: IO[bytes], new_decompressor: Callable[[], _Decompressor]) -> None:
        self._raw, self._new_decompressor = raw, new_decompressor
        self._decompressor = new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            packed = b""
            if self._decompressor.eof:
                if not (packed := self._start_of_next_stream()):
                    return 0
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input and not (packed := self._raw.read(_READ_BYTES)):
                raise EOFError("the file ends inside a stream")
            content = self._decompressor.decompress(packed, len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _start_of_next_stream(self) -> bytes:
        start = self._decompressor.unused_data.lstrip(b"\0")
        while not start and (packed := self._raw.read(_READ_BYTES)):
            start = packed.lstrip(b"\0")
        return start


def open_bz2(raw: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Streams(raw, bz2.BZ2Decompressor))


def open_xz(raw: IO[bytes]) -> IO[bytes]:
    """Opens xz, or the older lzma format."""
    return io.BufferedReader(_Streams(raw, lzma.LZMADecompressor))
