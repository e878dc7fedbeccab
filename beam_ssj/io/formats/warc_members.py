"""Decompresses an archive, and goes on past any damage.

Crawlers compress each record as a gzip member or Zstandard frame of its own, so those after a
damaged one can still be read.
"""

import errno
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import zstandard
from isal import isal_zlib

from beam_ssj.io.storage.files import (
    DamagedFile,
    File,
    compression_of,
    decompressed,
    extension_of,
    open_file,
    open_raw,
)

READ_BYTES = 1 << 20  # small enough to be parsed while it is in the processor's cache
_HELD_BYTES = 12 << 20  # of a member, until its checksum has been seen
_STEP_BYTES = 1 << 10  # of compressed data: a call that fails gives none of its output
CODEC_ERRORS: tuple[Any, ...] = (EOFError, isal_zlib.error, zstandard.ZstdError)
# zipfile raises RuntimeError for a password or an unknown method, and ValueError for a bad name.
_ZIP_ERRORS: tuple[Any, ...] = (zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_ZIP_ERRORS += (EOFError, OSError, OverflowError, RuntimeError, ValueError)
MEMBER_STARTS = {".gz": b"\x1f\x8b\x08", ".zst": zstandard.FRAME_HEADER}
_DICTIONARY_FRAME = b"\x5d\x2a\x4d\x18"
_MAX_DICTIONARY_BYTES = 64 << 20
_IN_WACZ = re.compile(r"archive/(.*/)?[^./][^/]*\.(warc|gz|zst)", re.IGNORECASE)
_LOST = b"\0"  # stands for a member, so that the damage is placed after the record before it

Piece = bytes | DamagedFile


class ArchiveRange(NamedTuple):
    """A file, or those of its members that lie between two of its stored bytes."""

    file: File
    start: int = 0
    stop: int | None = None


def archive_pieces(part: ArchiveRange, record_start: re.Pattern[bytes]) -> Iterator[Piece]:
    """Gives the range's bytes, and a DamagedFile wherever some are missing."""
    if extension_of(part.file.path) == ".wacz":
        return _zipped_archives(part.file, record_start)
    if compression_of(part.file.path) == ".zst":  # its frames may need a dictionary
        return _members_of(part, record_start)
    return _at_once(part, record_start)


class _Shortened(io.BufferedIOBase):
    """A stream that ends early."""

    def __init__(self, raw: IO[bytes], stop: int) -> None:
        self._raw, self._stop = raw, stop

    def read(self, size: int | None = -1) -> bytes:
        left = max(self._stop - self._raw.tell(), 0)
        return self._raw.read(left if size is None or size < 0 else min(size, left))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._raw.seek(offset, whence)

    def tell(self) -> int:
        return self._raw.tell()


@contextmanager
def _opened(part: ArchiveRange) -> Iterator[Any]:
    with open_raw(part.file) as raw:
        raw.seek(part.start)
        yield raw if part.stop is None else _Shortened(raw, part.stop)


def _at_once(part: ArchiveRange, record_start: re.Pattern[bytes]) -> Iterator[Piece]:
    given, file = 0, part.file
    try:
        with _opened(part) as raw, decompressed(file, raw) as stream:
            while piece := stream.read(READ_BYTES):
                given += len(piece)
                yield piece
        return
    except DamagedFile as damage:
        first_damage = damage
    # The read that met the damage dropped the sound records before it. Creep up on it again.
    has_members = compression_of(file.path) in MEMBER_STARTS
    for again in _members_of(part, record_start) if has_members else _in_small_steps(file):
        if isinstance(again, DamagedFile):
            yield first_damage if given >= 0 else again
            given = -1
        elif len(again) > given:
            yield again[max(given, 0) :]
            given = min(given, 0)
        else:
            given -= len(again)
    if given >= 0:
        yield first_damage


def _in_small_steps(file: File) -> Iterator[Piece]:
    try:
        with open_file(file) as stream:
            while piece := getattr(stream, "read1", stream.read)(_STEP_BYTES):
                yield piece
    except DamagedFile as damage:
        yield damage


def _zipped_archives(file: File, record_start: re.Pattern[bytes]) -> Iterator[Piece]:
    """Reads the WARC files in the folder `archive` of a WACZ file, one after another."""
    damage = None
    with open_raw(file) as raw:  # which raises an outage of the storage when it ends
        try:
            yield from _archives_in(zipfile.ZipFile(raw), record_start)
        except _ZIP_ERRORS as error:
            # A damaged offset makes a seek invalid. Any other number means that the disk failed.
            if getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            damage = DamagedFile(f"truncated, damaged or not a WACZ file ({error})")
    if damage:
        yield damage


def _archives_in(zipped: zipfile.ZipFile, record_start: re.Pattern[bytes]) -> Iterator[Piece]:
    names = list(filter(_IN_WACZ.fullmatch, zipped.namelist()))
    if not names:
        raise zipfile.BadZipFile("it has no WARC file in a folder `archive`")
    for name in sorted(names):
        with zipped.open(name) as stream:
            if (codec := compression_of(name)) in MEMBER_STARTS:
                yield from _members(stream, codec, record_start)
            else:
                yield from iter(lambda: stream.read(1 << 16), b"")


def _members_of(part: ArchiveRange, record_start: re.Pattern[bytes]) -> Iterator[Piece]:
    with _opened(part._replace(start=0)) as raw:  # a dictionary would be at the start
        yield from _members(raw, compression_of(part.file.path), record_start, part.start)


def _members(
    raw: IO[bytes], codec: str, record_start: re.Pattern[bytes], first: int = 0
) -> Iterator[Piece]:
    try:
        new_decompressor = decompressors(codec, raw)
    except CODEC_ERRORS as error:
        yield DamagedFile(f"truncated or damaged {codec} dictionary ({error})")
        return
    if first:
        raw.seek(first)
    unused, is_searching = b"", False
    while unused := unused or raw.read(_STEP_BYTES):
        start, held, is_long, damage = raw.tell() - len(unused), bytearray(), False, None
        decompressor = new_decompressor()
        try:
            for piece in member_pieces(unused, raw, decompressor):
                held += piece
                if len(held) > _HELD_BYTES:
                    yield bytes(held)
                    held, is_long = bytearray(), True
        except CODEC_ERRORS as error:
            damage = DamagedFile(f"truncated or damaged {codec} data ({error})")
        # A member's first bytes also occur by chance, and in bodies that are stored as they came.
        is_member = is_long or not is_searching or record_start.match(held)
        if is_member and not damage:
            yield bytes(held)
            unused, is_searching = decompressor.unused_data, False
            continue
        if is_member and damage:
            # Of several records in one member, those before the last are probably sound.
            yield bytes(held) if is_long or record_start.search(held, 1) else _LOST
            yield damage
        raw.seek(start + 1)
        unused, is_searching = _from_next(raw, MEMBER_STARTS[codec]), True


def decompressors(codec: str, raw: IO[bytes]) -> Callable[[], Any]:
    if codec == ".gz":
        return lambda: isal_zlib.decompressobj(31)
    return zstandard.ZstdDecompressor(_dictionary(raw), max_window_size=1 << 31).decompressobj


def _dictionary(raw: IO[bytes]) -> zstandard.ZstdCompressionDict | None:
    """Reads the dictionary in the skippable frame that a .warc.zst may begin with."""
    if raw.read(4) != _DICTIONARY_FRAME:
        raw.seek(0)
        return None
    size = int.from_bytes(raw.read(4), "little")
    if len(content := raw.read(min(size, _MAX_DICTIONARY_BYTES))) < size:
        raise EOFError(f"it ends early, or is larger than {_MAX_DICTIONARY_BYTES >> 20} MiB")
    if content.startswith(zstandard.FRAME_HEADER):
        content = zstandard.ZstdDecompressor().stream_reader(content).read(_MAX_DICTIONARY_BYTES)
    return zstandard.ZstdCompressionDict(content)


def member_pieces(packed: bytes, raw: IO[bytes], decompressor: Any) -> Iterator[bytes]:
    while packed:
        yield decompressor.decompress(packed)
        if decompressor.eof:
            return
        packed = raw.read(_STEP_BYTES)
    raise EOFError("the file ends inside a member")


def _from_next(raw: IO[bytes], wanted: bytes) -> bytes:
    """Reads up to where the bytes next occur, and gives what it has read from there on."""
    held = b""
    while wanted not in held and (more := raw.read(_STEP_BYTES)):
        held = held[-len(wanted) :] + more
    return held[held.index(wanted) :] if wanted in held else b""
