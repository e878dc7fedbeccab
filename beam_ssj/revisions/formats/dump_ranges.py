"""Splits a MediaWiki dump into byte ranges, and reads the XML from the start of one."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from typing import NamedTuple

from beam_ssj.errors import InputError
from beam_ssj.io.formats.lines import utf8_reads
from beam_ssj.io.storage.files import DamagedFile, File, compression_of, open_file, open_raw
from beam_ssj.native.threads import read_ahead, thread_count
from beam_ssj.revisions.bz2_blocks import blocks
from beam_ssj.revisions.mediawiki import Export, Malformed
from beam_ssj.revisions.recompressed import Recompressed
from beam_ssj.revisions.sections import AmbiguousMarkup, Chunk, Section, sections
from beam_ssj.revisions.text_extraction import extract_texts
from beam_ssj.steps.options import Shards

_START_BYTES = 1 << 18
_READ_BYTES, _READS_AHEAD = 4 << 20, 3  # each chunk costs the threads several turns at the GIL
_BZ2_WEIGHT = 8  # a byte of bz2 stands for at least this much work
_FEW_RECOMPRESSED_BYTES = 256 << 20
_ONE = Shards(1, 1)
_ANY_XML_BYTES = 10**15
_LEAST_RANGE_BYTES = 8 << 20  # that are worth another core


class DumpRange(NamedTuple):
    file: File
    start: int = 0
    stop: int | None = None
    export: Export | None = None  # by default it is read from the file
    before: tuple[Section, ...] = ()  # the start of its export, and the last page tags before it
    fragmented: frozenset[int] = (
        frozenset()
    )  # the keys of its pages that must be gathered in a shuffle
    recompressed: Recompressed | None = None  # what has been unpacked for it already

    @property
    def name(self) -> tuple[str, int]:
        return self.file.path, self.start

    @property
    def is_whole_file(self) -> bool:
        return self.start == 0 and self.stop is None

    @property
    def has_whole_pages(self) -> bool:
        return self.is_whole_file or is_stream(self.file)


def is_stream(file: File) -> bool:
    """Whether the file can only be unpacked from its start. Its ranges then count bytes of XML."""
    return compression_of(file.path) not in ("", ".bz2")


def read_export(file: File) -> Export:
    """Parses the start of the file. Raises Malformed if the file cannot be read at all."""
    start, damage = b"", ""
    try:
        with open_file(file) as stream:
            for chunk in utf8_reads(stream, "utf-8", _START_BYTES):
                start += chunk
    except DamagedFile as error:
        damage = str(error)
    try:
        return Export.from_start(start)
    except Malformed as error:
        raise Malformed(damage or str(error)) from None


def _splittable_export(file: File) -> Export | None:
    """Returns the file's export, or None if the file can only be read from its start."""
    if is_stream(file):
        return None
    try:
        export = read_export(file)
    except Malformed:
        return None  # reading it will say why
    return None if export.is_utf16 else export


def dump_ranges(file: File, split_size: int, shards: Shards = _ONE) -> list[DumpRange]:
    """Returns equal ranges of at most `split_size`: one, or the same number for each shard."""
    weight = _BZ2_WEIGHT if compression_of(file.path) else 1
    size, tasks = -(-split_size // weight), shards.for_size(weight * file.size, _LEAST_RANGE_BYTES)
    export = _splittable_export(file) if file.size > size else None
    if export is None:
        return [DumpRange(file)]
    count = min(file.size, -(-file.size // (size * tasks)) * tasks)
    starts = [file.size * number // count for number in range(count)]
    stops: list[int | None] = [*starts[1:], None]
    return [DumpRange(file, *bounds, export) for bounds in zip(starts, stops, strict=True)]


def sections_of(part: DumpRange, export: Export, with_texts: bool = True) -> Iterator[Section]:
    """Yields the range's own sections, then those of the rest of the file."""
    if _has_blocks(part, export):
        chunks = _bz2_chunks(part)
    elif part.has_whole_pages:
        chunks = _stream_chunks(part, "utf-16" if export.is_utf16 else "utf-8")
    else:
        chunks = _plain_chunks(part)
    ahead = _own_ahead(extract_texts(chunks, with_texts) if export.has_utf8_parts else chunks)
    try:
        with closing(chunks), closing(ahead):
            yield from sections(ahead, part.is_whole_file)
    except AmbiguousMarkup:
        enough = _ANY_XML_BYTES if is_stream(part.file) else _BZ2_WEIGHT * part.file.size
        raise InputError(
            f"{part.file.name}: a comment or CDATA holds <page> or <revision>, so the file cannot "
            f"be split; say --split_size {enough}"
        ) from None


def _own_ahead(chunks: Iterator[Chunk]) -> Generator[Chunk, None, None]:
    """Reads the range's own chunks ahead on a thread. Later ones are read only when needed."""

    def own() -> Iterator[Chunk]:
        for chunk in chunks:
            yield chunk
            if not chunk.is_own:
                return

    yield from read_ahead(own(), _READS_AHEAD)
    yield from chunks


def _stream_chunks(part: DumpRange, encoding: str) -> Generator[Chunk, None, None]:
    """Gives what the range has brought along. Only if more is needed, the file is unpacked."""
    reached, stop = part.start, _ANY_XML_BYTES if part.stop is None else part.stop
    if part.recompressed:
        for position, content in part.recompressed.blocks():
            yield Chunk(content or b"", position, position < stop)
            reached = position + len(content or b"")
        if part.stop is None:
            return
    for chunk in streamed(part.file, encoding):
        seen = max(reached - chunk.position, 0)
        if chunk.damage or seen < len(chunk.content):
            position = chunk.position + seen
            yield Chunk(chunk.content[seen:], position, position < stop, damage=chunk.damage)


def streamed(file: File, encoding: str) -> Generator[Chunk, None, None]:
    position = 0
    try:
        with open_file(file) as stream:
            read1 = stream.read1  # type: ignore[attr-defined]
            is_utf8 = encoding == "utf-8"
            reads = (
                iter(lambda: read1(_READ_BYTES), b"") if is_utf8 else utf8_reads(stream, encoding)
            )
            for content in reads:
                yield Chunk(content, position, True)
                position += len(content)
    except DamagedFile as damage:
        yield Chunk(b"", position, True, damage=str(damage))


def _plain_chunks(part: DumpRange) -> Generator[Chunk, None, None]:
    position, stop = part.start, part.file.size if part.stop is None else part.stop
    with open_raw(part.file) as stream:
        stream.seek(position)
        while content := stream.read(min(_READ_BYTES, abs(stop - position) or 4096)):
            yield Chunk(content, position, position < stop)
            position += len(content)


def _has_blocks(part: DumpRange, export: Export) -> bool:
    return compression_of(part.file.path) == ".bz2" and not export.is_utf16


def _bz2_chunks(part: DumpRange) -> Generator[Chunk, None, None]:
    """Positions count the file's bytes if it is read in ranges, and otherwise those of the XML."""
    unpacked, stop = 0, part.stop or part.file.size
    with open_raw(part.file) as stream:
        kept = part.recompressed and part.recompressed.blocks()
        own = kept or blocks(stream, part.start, stop, thread_count())
        for position, content in chain(own, blocks(stream, stop)):
            damage = "truncated or damaged .bz2 data" if content is None else ""
            if part.is_whole_file:
                yield Chunk(content or b"", unpacked, True, False, damage)
            else:
                yield Chunk(content or b"", position, position < stop, True, damage)
            unpacked += len(content or b"")


def with_recompressed_blocks(part: DumpRange) -> DumpRange:
    """Unpacks the range's bz2 blocks, if any, and keeps them in a form that is quick to read."""
    if not part.export or not _has_blocks(part, part.export):
        return part
    with open_raw(part.file) as stream:
        return part._replace(
            recompressed=Recompressed.read(stream, part.start, part.stop or part.file.size)
        )


def without_large_blocks(part: DumpRange) -> DumpRange:
    """Drops recompressed blocks that are too large to shuffle, so that they are unpacked again.

    A history shrinks to far less than its bz2. A large dump of latest texts does not.
    """
    if is_stream(part.file):
        return part
    size = (part.stop or part.file.size) - part.start
    allowed = size * max(0.5, _FEW_RECOMPRESSED_BYTES / max(part.file.size, 1))
    is_bulky = part.recompressed and len(part.recompressed.packed) > allowed
    return part._replace(recompressed=None) if is_bulky else part
