"""Keeps unpacked bz2 blocks as Zstandard, so that the scan and the reader unpack them only once.

Unpacking bz2 is most of the work of reading it. Zstandard finds the repeats between revisions, so a
long history takes about as much room here as its diffs do.
"""

from collections.abc import Iterator
from typing import IO, NamedTuple, Self

import pyarrow as pa

from beam_ssj.native.threads import thread_count
from beam_ssj.revisions.bz2_blocks import Block, blocks


class Recompressed(NamedTuple):
    """The blocks that begin between two bytes of a file."""

    sizes: list[tuple[int, int | None]]  # of each block: its position, and its length if sound
    packed: bytes

    @classmethod
    def read(cls, stream: IO[bytes], start: int, stop: int) -> Self:
        sizes, sink = [], pa.BufferOutputStream()
        with pa.CompressedOutputStream(sink, "zstd") as packer:
            for position, content in blocks(stream, start, stop, thread_count()):
                sizes.append((position, None if content is None else len(content)))
                packer.write(content or b"")
        return cls(sizes, sink.getvalue().to_pybytes())

    def blocks(self) -> Iterator[Block]:
        with pa.CompressedInputStream(pa.BufferReader(self.packed), "zstd") as unpacker:
            for position, size in self.sizes:
                yield Block(position, None if size is None else unpacker.read(size))
