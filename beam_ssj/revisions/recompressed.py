"""Keeps a dump's unpacked blocks as Zstandard, so that the scan and the reader share the work.

Unpacking bz2 or 7z is most of the work of reading it. Zstandard finds the repeats between
revisions, so a long history takes about as much room here as its diffs do.
"""

from collections.abc import Iterator
from typing import IO, NamedTuple

import pyarrow as pa

from beam_ssj.native.threads import thread_count
from beam_ssj.revisions.bz2_blocks import Block, blocks


class Recompressed(NamedTuple):
    """The blocks that begin between two bytes of a file."""

    sizes: list[tuple[int, int | None]]  # of each block: its position, and its length if sound
    packed: bytes

    @classmethod
    def read(cls, stream: IO[bytes], start: int, stop: int) -> "Recompressed":
        """Unpacks the bz2 blocks between these bytes."""
        kept = Recompressor()
        for block in blocks(stream, start, stop, thread_count()):
            kept.add(block)
        return kept.finish()

    def blocks(self) -> Iterator[Block]:
        with pa.CompressedInputStream(pa.BufferReader(self.packed), "zstd") as unpacker:
            for position, size in self.sizes:
                yield Block(position, None if size is None else unpacker.read(size))


class Recompressor:
    def __init__(self) -> None:
        self._sizes: list[tuple[int, int | None]] = []
        self._sink = pa.BufferOutputStream()
        self._packer = pa.CompressedOutputStream(self._sink, "zstd")

    @property
    def size(self) -> int:
        return int(self._sink.tell())

    def add(self, block: Block) -> None:
        position, content = block
        self._sizes.append((position, None if content is None else len(content)))
        self._packer.write(content or b"")

    def finish(self) -> Recompressed:
        self._packer.close()
        return Recompressed(self._sizes, self._sink.getvalue().to_pybytes())
