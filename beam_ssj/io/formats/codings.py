"""Undoes HTTP's transfer and content codings (RFC 9110, section 8.4.1; RFC 9112, section 7).

Each gives the bytes piece by piece, so that the caller can stop at a limit. Damage raises one of
ERRORS: EOFError if the data ends early.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import brotli
import zstandard
from isal import isal_zlib

ERRORS: tuple[Any, ...]
ERRORS = (EOFError, ValueError, zlib.error, isal_zlib.error, brotli.error, zstandard.ZstdError)
_PIECE_BYTES = 1 << 20
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9a-fA-F]+)[ \t]*(?:;.*)?(?:\r?\n|\r?\Z)")
_LINE_END = re.compile(rb"\r?\n|\r?\Z")


def _chunked(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        if not (line := _CHUNK_SIZE.match(data, at)):
            raise ValueError("a chunk has no size")
        if not (size := int(line[1], 16)):
            return  # only trailers follow
        stop = min(line.end() + size, len(data))
        yield data[line.end() : stop]
        if not (closing := _LINE_END.match(data, stop)):
            raise ValueError("a chunk is longer than it says")
        at = closing.end()
    raise EOFError


def _members(data: bytes, new: Callable[[], Any], step: int, starts: Any) -> Iterator[bytes]:
    """Decompresses `step` bytes at a time, to bound memory. Trailing bytes are padding."""
    at = 0
    while not at or data.startswith(starts, at):
        decompressor = new()
        while not decompressor.eof:
            if not (packed := data[at : at + step]):
                raise EOFError
            yield decompressor.decompress(packed)
            at += len(packed)
        at -= len(decompressor.unused_data)


def _gzip(data: bytes) -> Iterator[bytes]:
    return _members(data, lambda: isal_zlib.decompressobj(31), 1 << 15, b"\x1f\x8b")


def _deflate(data: bytes) -> Iterator[bytes]:
    """Some servers leave out the zlib wrapper, as the RFC notes."""
    is_wrapped = data[0] & 15 == 8 and int.from_bytes(data[:2]) % 31 == 0
    return _members(data, lambda: zlib.decompressobj(15 if is_wrapped else -15), 1 << 15, ())


def _zstd(data: bytes) -> Iterator[bytes]:
    skippable = (bytes([0x50 + number]) + b"\x2a\x4d\x18" for number in range(16))
    new = zstandard.ZstdDecompressor().decompressobj
    return _members(data, new, 1 << 10, (zstandard.FRAME_HEADER, *skippable))


def _brotli(data: bytes) -> Iterator[bytes]:
    decompressor = brotli.Decompressor()
    while not decompressor.is_finished():
        piece, data = decompressor.process(data, output_buffer_limit=_PIECE_BYTES), b""
        if not piece and not decompressor.is_finished():
            raise EOFError
        yield piece


def _compress(data: bytes) -> Iterator[bytes]:
    """Decodes the LZW of Unix `compress`. A new code width abandons the current group of eight."""
    if len(data) < 3 or data[:2] != b"\x1f\x9d" or not 9 <= (widest := data[2] & 31) <= 16:
        raise ValueError("not LZW data")
    can_clear = data[2] >> 7
    initial = [bytes([byte]) for byte in range(256)] + [b""] * can_clear
    table, last, width, at = initial[:], b"", 9, 3
    while group := data[at : at + width]:
        at, codes = at + width, int.from_bytes(group, "little")
        for shift in range(0, 8 * len(group) - width + 1, width):
            code = codes >> shift & (1 << width) - 1
            if code == 256 and can_clear:
                table, last, width = initial[:], b"", 9
                break
            if code >= len(table) + bool(last):
                raise ValueError("an LZW code is not known")
            text = table[code] if code < len(table) else last + last[:1]
            if last and len(table) < 1 << widest:
                table.append(last + text[:1])
            yield (last := text)
            if len(table) >= 1 << width and width < widest:
                width += 1
                break


def _unreadable(_data: bytes) -> Iterator[bytes]:
    raise ValueError("it needs a key or a dictionary that the record lacks")


CODINGS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "chunked": _chunked,
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
    "compress": _compress,
    "x-compress": _compress,
    **dict.fromkeys(("dcb", "dcz", "aes128gcm"), _unreadable),
}
