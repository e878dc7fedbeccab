"""A range of a text file as blocks of whole lines, in UTF-8. LF, CRLF and CR all end a line."""

import codecs
import io
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.storage.files import DamagedFile, File, open_file
from beam_ssj.native.arrays import Array, binary_array

MAX_DOCUMENT_BYTES = 64 << 20
OVERSIZED = b"\xff<oversized>"  # stands in for a line over the limit; no valid text can
BLOCK_BYTES = 8 << 20
_SMALL_READ = 1 << 16
_LONG_LINE = 1 << 10
_LF, _CR = 10, 13

# Undecodable bytes become invalid UTF-8, so that they are reported with their line like any other.
codecs.register_error("beam_ssj_invalid", lambda error: ("\udcff", error.end))


class Lines(NamedTuple):
    content: bytes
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


def split_lines(content: bytes) -> Lines:
    has_returns = b"\r" in content
    if not has_returns and content.count(b"\n", 0, _SMALL_READ) < _SMALL_READ // _LONG_LINE:
        return Lines(content, np.fromiter(_long_line_starts(content), np.int64))
    codes = np.frombuffer(content, np.uint8)
    is_end = codes == _LF
    if has_returns:
        returns = codes == _CR
        returns[:-1] &= ~is_end[1:]
        is_end |= returns
    is_end[-1:] = True
    return Lines(content, np.append(0, np.flatnonzero(is_end) + 1))


def _long_line_starts(content: bytes) -> Iterator[int]:
    """`find` passes over a long line faster than NumPy does."""
    start = 0
    while start < len(content):
        yield start
        start = content.find(b"\n", start) + 1 or len(content)
    yield start


def read_blocks(
    file: File, encoding: str, start: int = 0, stop: int | None = None
) -> Iterator[bytes]:
    """The lines that begin from `start` to before `stop`, where both are moved to follow an LF."""
    with open_file(file) as stream:
        if stop is not None:
            stop = _next_line_start(stream, stop, file.size)
        if start:
            start = _next_line_start(stream, start, file.size if stop is None else stop)
        if start or stop is not None:
            stream.seek(start)
        reads = utf8_reads(stream, encoding, None if stop is None else stop - start)
        for number, block in enumerate(_whole_lines(reads, 1 if stop is None else BLOCK_BYTES)):
            block = block.removeprefix(codecs.BOM_UTF8) if start == number == 0 else block
            if block:
                yield block


def _next_line_start(stream: IO[bytes], position: int, limit: int) -> int:
    position = stream.seek(min(position, limit) - 1)
    while position < limit and (piece := stream.read(_SMALL_READ)):
        if (found := piece.find(b"\n")) >= 0:
            return min(position + found + 1, limit)
        position += len(piece)
    return limit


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


def _whole_lines(reads: Iterator[bytes], wanted: int) -> Iterator[bytes]:
    """Blocks of BLOCK_BYTES. The first has `wanted`, since a caller may need only a header."""
    lines: list[bytes | memoryview] = []
    unfinished: list[bytes | memoryview] = []
    held = unfinished_size = 0
    try:
        for piece in reads:
            # A final CR may be half of a CRLF, so it waits for the next piece.
            cut = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
            if cut and unfinished_size > MAX_DOCUMENT_BYTES:
                lines.append(memoryview(piece)[split_lines(piece).offsets[1] : cut])
            elif cut:
                lines += [*unfinished, memoryview(piece)[:cut]]
            if cut:
                held += unfinished_size + cut
                unfinished, unfinished_size = [], 0
            if unfinished_size <= MAX_DOCUMENT_BYTES:
                unfinished.append(piece[cut:])
                unfinished_size += len(piece) - cut
                if unfinished_size > MAX_DOCUMENT_BYTES:
                    lines.append(OVERSIZED + b"\n")
                    unfinished, held = [], wanted
            if held >= wanted:
                yield b"".join(lines)
                lines, held, wanted = [], 0, BLOCK_BYTES
    except Exception:
        yield b"".join(lines)
        raise
    yield b"".join(lines + unfinished)
