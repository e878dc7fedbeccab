"""The one file in a 7z archive, as a stream. py7zr itself only extracts whole files."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

_READ_BYTES = 1 << 20


def open_only_member(raw: IO[bytes]) -> IO[bytes]:
    """Damage, and an archive that is not of one file, raise OSError."""
    return io.BufferedReader(_Member(raw), _READ_BYTES)


class _Member(io.RawIOBase):
    def __init__(self, raw: IO[bytes]) -> None:
        import py7zr  # slow to load, and seldom needed

        with _as_damage():
            archive: Any = py7zr.SevenZipFile(raw)
            members = [member for member in archive.files if not member.is_directory]
            if len(members) != 1 or members[0].emptystream:
                raise OSError(f"it must hold one file that is not empty, and holds {len(members)}")
            packing = archive.header.main_streams.packinfo
            self._decompressor = members[0].folder.get_decompressor(packing.packsizes[0])
        raw.seek(archive.afterheader + packing.packpos)
        self._raw, self._left = raw, members[0].uncompressed
        self._crc, self._stated_crc = 0, members[0].crc32

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._left)
        if size == 0:
            return 0
        with _as_damage():
            content = self._unpacked(size)
        self._left -= len(content)
        self._crc = zlib.crc32(content, self._crc)
        if self._left == 0 and self._stated_crc not in (None, self._crc):
            raise OSError("its CRC does not match")
        buffer[: len(content)] = content
        return len(content)

    def _unpacked(self, size: int) -> bytes:
        # Given the file at every call, py7zr would read ahead until it held all of it.
        content: bytes = self._decompressor.decompress(io.BytesIO(), size)
        while not content:
            before = self._raw.tell()
            content = self._decompressor.decompress(self._raw, size)
            if not content and self._raw.tell() == before:
                raise EOFError("the data ends early")
        return content


@contextmanager
def _as_damage() -> Iterator[None]:
    """py7zr and each of its codecs have errors of their own."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(str(error)) from None
