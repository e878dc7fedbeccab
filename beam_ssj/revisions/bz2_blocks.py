"""Reads bz2 data from the middle of a file.

Its blocks are independent, but begin at any bit. So they are found by their 48-bit marks, and each
is wrapped as a stream of its own for the standard decompressor.
"""

import bz2
import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import islice, pairwise, takewhile
from typing import IO, NamedTuple

_BLOCK, _END = 0x314159265359, 0x177245385090  # the 48 bits that begin a block, or end a stream
_MAGIC_BITS, _CRC_BITS, _HEADER_BITS = 48, 32, 32
_MAX_BLOCK_BYTES = 2 << 20
_SCAN_BYTES = 1 << 18


class _Mark(NamedTuple):
    bit: int
    magic: int | None  # None at the end of the file


class Block(NamedTuple):
    position: int  # the byte in which it begins
    content: bytes | None  # None if it is damaged


def blocks(
    stream: IO[bytes], start: int, stop: float = math.inf, threads: int = 1
) -> Iterator[Block]:
    """Decompresses the blocks that begin between two bytes, in any of the file's streams."""
    # The shared pool would not do, since the reader may itself be running on it.
    with ThreadPoolExecutor(threads, thread_name_prefix="beam_ssj_bz2") as pool:
        yield from _blocks(stream, start, stop, pool, 2 * threads - 1)


def _blocks(
    stream: IO[bytes], start: int, stop: float, pool: Executor, at_once: int
) -> Iterator[Block]:
    window = _Window(stream, start)
    marks = window.marks()
    ahead = deque(islice(marks, at_once + 2))
    if start == 0 and ahead[0].bit != _HEADER_BITS:  # the first mark itself is damaged
        yield Block(0, None)
    is_first = start > 0
    begun: dict[_Mark, Future[bytes | None]] = {}
    while len(ahead) > 1 and ahead[0].bit < 8 * stop:
        for each, following in islice(pairwise(ahead), at_once):
            if each.magic == _BLOCK and each.bit < 8 * stop and each not in begun:
                begun[each] = pool.submit(_unpacked, window.wrapped(each.bit, following.bit))
        mark = ahead.popleft()
        content: bytes | None
        if mark.magic == _END:
            content = b"" if _ends_stream(window, mark, ahead[0]) else None
        else:
            content = begun.pop(mark).result()
            # The magic can occur by chance, which makes the block before it seem cut short.
            if content is None and len(ahead) > 1:
                content = _unpacked(window.wrapped(mark.bit, ahead[1].bit))
                if content is not None:
                    ahead.popleft()
        if content is None and is_first and _is_chance(stream, mark, ahead[0]):
            content = b""
        if content != b"":
            yield Block(mark.bit // 8, content)
        is_first = False
        window.forget_before(ahead[0].bit // 8)
        ahead.extend(islice(marks, at_once + 2 - len(ahead)))


def _ends_stream(window: "_Window", end: _Mark, following: _Mark) -> bool:
    """Whether the next stream begins right after this one, or only padding follows it."""
    stream_end = -(-(end.bit + _MAGIC_BITS + _CRC_BITS) // 8) * 8
    if following.magic is None:
        return following.bit >= stream_end and not window.rest(stream_end // 8).strip(b"\0")
    return following.bit == stream_end + _HEADER_BITS


def _is_chance(stream: IO[bytes], mark: _Mark, following: _Mark) -> bool:
    """Whether the mark lies within a sound block."""
    window = _Window(stream, max(0, mark.bit // 8 - _MAX_BLOCK_BYTES))
    before = list(takewhile(lambda each: each.bit < following.bit, window.marks()))
    return len(before) > 1 and _unpacked(window.wrapped(before[-2].bit, following.bit)) is not None


class _Window:
    """The part of the file that has been searched for marks and is still needed."""

    def __init__(self, stream: IO[bytes], start: int) -> None:
        self._stream, self._start, self._held = stream, start, bytearray()

    def marks(self) -> Iterator[_Mark]:
        searched, tail = self._start, b""
        while True:
            self._stream.seek(searched + len(tail))
            read = self._stream.read(_SCAN_BYTES)
            self._held += read
            # A mark touches up to seven bytes, so the last six wait for the next read.
            data = tail + (read or b"\0")
            yield from (_Mark(8 * searched + bit, magic) for bit, magic in _find_marks(data))
            if not read:
                yield _Mark(8 * (searched + len(tail)), None)
                return
            tail = data[-6:]
            searched += len(data) - len(tail)

    def rest(self, position: int) -> bytearray:
        return self._held[position - self._start :]

    def forget_before(self, position: int) -> None:
        del self._held[: position - self._start]
        self._start = position

    def wrapped(self, first_bit: int, stop_bit: int) -> bytes | None:
        """Returns these bits as a stream of one block, or None if no block has their size."""
        size = stop_bit - first_bit
        if not _MAGIC_BITS + _CRC_BITS < size <= 8 * _MAX_BLOCK_BYTES:
            return None
        data = self._held[first_bit // 8 - self._start : -(-stop_bit // 8) - self._start]
        block = int.from_bytes(data) >> (-stop_bit % 8) & ((1 << size) - 1)
        crc = block >> (size - _MAGIC_BITS - _CRC_BITS) & 0xFFFFFFFF
        wrapped = (block << _MAGIC_BITS | _END) << _CRC_BITS | crc
        size += _MAGIC_BITS + _CRC_BITS
        return b"BZh9" + (wrapped << (-size % 8)).to_bytes(-(-size // 8))


def _unpacked(stream: bytes | None) -> bytes | None:
    """Decompresses a wrapped block, or returns None unless it is exactly one sound block.

    `bz2.decompress` would not do. It ignores what follows the end of a stream, so bits that also
    hold a later, damaged stream would pass for sound.
    """
    decompressor = bz2.BZ2Decompressor()
    try:
        content = decompressor.decompress(stream or b"")
    except OSError:
        return None
    return content if decompressor.eof and not decompressor.unused_data else None


def _find_marks(data: bytes) -> list[tuple[int, int]]:
    """Returns the bit and magic of each mark whose seven bytes are in the data."""
    found = []
    for magic in _BLOCK, _END:
        for shift in range(8):
            whole_bytes = (magic << (8 - shift)).to_bytes(7)[1:6]
            at = 0
            while (at := data.find(whole_bytes, at + 1, len(data) - 1)) > 0:
                if int.from_bytes(data[at - 1 : at + 6]) >> (8 - shift) & (1 << 48) - 1 == magic:
                    found.append((8 * (at - 1) + shift, magic))
    return sorted(found)
