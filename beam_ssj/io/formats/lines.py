"""Reads a range of a text file as blocks of whole lines in UTF-8. LF, CRLF and CR end a line."""

import codecs
import contextlib
import io
import sys
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.storage.files import DamagedFile, File, open_file
from beam_ssj.native.arrays import Array, binary_array
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.io.formats.kernels")

MAX_DOCUMENT_BYTES = 64 << 20
OVERSIZED = b"\xff<oversized>"  # stands in for a line over the limit; no valid text can
BLOCK_BYTES = 8 << 20
BLOCKS_AHEAD = 3  # of the next reading task, so that two are unpacked at once
_SMALL_READ = 1 << 16
OPENING_BYTES = 1 << 16
_USUAL_LINE, _LONGEST_READ = 1 << 13, 1 << 19
_LINES_AT_ONCE = 1 << 13

# Undecodable bytes become invalid UTF-8, so that they are reported with their line like any other.
codecs.register_error("beam_ssj_invalid", lambda error: ("\udcff", error.end))


class Lines(NamedTuple):
    content: bytes | memoryview
    offsets: Array  # line i, with its line end, runs from offsets[i] to offsets[i + 1]

    def whole(self) -> pa.Array:
        return binary_array(self.content, self.offsets)


def without_line_ends(lines: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(lines.view(pa.large_string()), "\r\n").view(pa.large_binary())


def checked_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"unknown encoding {name!r}") from None
    return codecs.lookup(name).name.replace("utf-8-sig", "utf-8")


def split_lines(content: bytes | memoryview) -> Lines:
    codes = np.frombuffer(content, np.uint8)
    codes.flags.writeable = False  # like those of `bytes`, so that the kernel is compiled only once
    found = [np.zeros(1, np.int64)]
    while len(found) == 1 or len(found[-1]) == _LINES_AT_ONCE:
        ends = np.empty(_LINES_AT_ONCE, np.int64)
        found.append(ends[: kernels.find_line_ends(codes, found[-1][-1], ends)])
    offsets = np.concatenate(found)
    return Lines(content, offsets if offsets[-1] == len(codes) else np.append(offsets, len(codes)))


def read_blocks(
    file: File, encoding: str, start: int = 0, stop: int | None = None
) -> Iterator[tuple[int, memoryview]]:
    """Reads the lines from `start` to before `stop`, after moving both to follow an LF.

    Each block comes with its offset in the text, which holds up to the first oversized line.
    """
    with open_file(file) as stream:
        if stop is not None:
            stop = _next_line_start(stream, stop, file.size)
        if start:
            start = _next_line_start(stream, start, file.size if stop is None else stop)
        if start or stop is not None:
            stream.seek(start)
        text = stream if encoding == "utf-8" else io.BufferedReader(_Transcoded(stream, encoding))
        for block in _whole_lines(text, None if stop is None else stop - start):
            if start == 0 and block[: len(codecs.BOM_UTF8)] == codecs.BOM_UTF8:
                start, block = len(codecs.BOM_UTF8), block[len(codecs.BOM_UTF8) :]
            if block:
                yield start, block
            start += len(block)


def read_lines_at(file: File, offsets: Array) -> Iterator[Lines]:
    """Reads blocks of the lines that begin at these offsets of a plain local file."""
    pieces: list[memoryview] = []
    bounds = [0]
    with open_file(file) as stream:
        for offset in offsets.tolist():
            line = list(_pieces_of_line(stream, offset))
            pieces += line
            bounds.append(bounds[-1] + sum(map(len, line)))
            if bounds[-1] >= BLOCK_BYTES:
                yield Lines(b"".join(pieces), np.array(bounds))
                pieces, bounds = [], [0]
    yield Lines(b"".join(pieces), np.array(bounds))


def _pieces_of_line(stream: IO[bytes], offset: int) -> Iterator[memoryview]:
    size = _USUAL_LINE
    stream.seek(offset)
    while piece := stream.read(size + 1):  # one more, to see a CRLF whole
        end = piece.find(b"\n", 0, size) + 1
        if (found := piece.find(b"\r", 0, end or size)) >= 0:
            end = found + 1 + piece.startswith(b"\r\n", found)
        yield memoryview(piece)[: end or size]
        if end:
            return
        offset, size = stream.seek(offset + size), min(4 * size, _LONGEST_READ)


def line_at(file: File, offset: int) -> int:
    """Gives the number of the line that begins at this offset of a plain UTF-8 file."""
    line = 1
    for start, block in read_blocks(file, "utf-8", 0, offset + 1):
        line += int(np.searchsorted(split_lines(block).offsets[:-1], offset - start))
    return line


def read_opening(file: File, encoding: str) -> bytes:
    """Reads the first bytes as UTF-8, with any byte-order mark. It does not report damage."""
    opening = b""
    with contextlib.suppress(DamagedFile), open_file(file) as stream:
        for piece in utf8_reads(stream, encoding):
            if len(opening := opening + piece) >= OPENING_BYTES:
                break
    return opening


def _next_line_start(stream: IO[bytes], position: int, limit: int) -> int:
    position = stream.seek(min(position, limit) - 1)
    while position < limit and (piece := stream.read(_SMALL_READ)):
        if (found := piece.find(b"\n")) >= 0:
            return min(position + found + 1, limit)
        position += len(piece)
    return limit


class _Transcoded(io.RawIOBase):
    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._pieces, self._piece = utf8_reads(stream, encoding), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._piece.readinto(buffer)):
            self._piece = io.BytesIO(next(self._pieces, b""))
        return size or self._piece.readinto(buffer)


def utf8_reads(stream: Any, encoding: str, length: int | None = None) -> Iterator[bytes]:
    if encoding != "utf-8":
        text = io.TextIOWrapper(stream, encoding, "beam_ssj_invalid", newline="")
        try:
            while characters := text.read(_SMALL_READ):
                yield characters.encode("utf-8", "surrogatepass")
        except UnicodeError as error:
            raise DamagedFile(f"not {encoding} text ({error})") from None
        return
    # read1 hands over what it has before it meets damage, where read would drop it.
    size = _SMALL_READ
    while piece := stream.read1(size if length is None else min(size, length)):
        yield piece
        size = min(4 * size, BLOCK_BYTES)
        length = None if length is None else length - len(piece)


def _after_last_line(block: memoryview) -> int:
    """Finds the end of the last whole line. A final CR may be half of a CRLF, and is none."""
    for stop in range(len(block) - (block[-1:] == b"\r"), 0, -_SMALL_READ):
        tail = bytes(block[max(0, stop - _SMALL_READ) : stop])
        if end := max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1:
            return stop - len(tail) + end
    return 0


def _whole_lines(stream: Any, length: int | None) -> Iterator[memoryview]:
    """Reads blocks of about BLOCK_BYTES, each straight into its buffer.

    Without a length the first is short, since a caller may need only a header.
    """
    left, size = (sys.maxsize, _SMALL_READ) if length is None else (length, BLOCK_BYTES)
    unfinished, is_oversized = memoryview(b""), False
    while left:
        filled = len(unfinished)
        block = np.empty(filled + min(size, left), np.uint8).data
        block[:filled] = unfinished
        damage = None
        try:
            while filled < len(block) and (count := stream.readinto1(block[filled:])):
                filled, left = filled + count, left - count
        except Exception as error:  # the lines before it still count
            damage = error
        if filled < len(block):  # a small file must not keep a whole block's memory
            block, left = (
                block[:filled] if 4 * filled > size else memoryview(bytes(block[:filled])),
                0,
            )
        end = _after_last_line(block) if left or damage else filled
        if end:
            yield block[split_lines(block).offsets[1] if is_oversized else 0 : end]
        if damage:
            raise damage
        unfinished, is_oversized = block[end:], is_oversized and not end
        if len(unfinished) > MAX_DOCUMENT_BYTES:
            yield memoryview(OVERSIZED + b"\n")
            is_oversized = True
        unfinished = unfinished[-1:] if is_oversized else unfinished
        size = max(BLOCK_BYTES, min(len(unfinished), MAX_DOCUMENT_BYTES + 1 - len(unfinished)))
