"""Byte ranges of a MediaWiki dump: planning them, entering one, and what lies before it."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import takewhile
from typing import NamedTuple

from beam_ssj.errors import InputError
from beam_ssj.io.formats.lines import utf8_reads
from beam_ssj.io.storage.files import DamagedFile, File, compression_of, open_file, open_raw
from beam_ssj.native.threads import read_ahead
from beam_ssj.revisions.mediawiki import Export, Malformed
from beam_ssj.revisions.repacked import Repacked, blocks_with
from beam_ssj.revisions.sections import DAMAGE, AmbiguousMarkup, Piece, Section, sections

_START_BYTES = 1 << 18
_READ_BYTES = 1 << 19
_BZ2_WEIGHT = 8  # a byte of bz2 stands for at least this much work
_LANDMARKS = ("page", "/page", DAMAGE)
_LANDMARKS_NEEDED = 3  # enough to tell the open page and the last whole one
_FIRST_WINDOW_BYTES, _MAX_WINDOW_BYTES = 1 << 17, 1 << 23


class DumpRange(NamedTuple):
    file: File
    start: int = 0
    stop: int | None = None
    export: Export | None = None  # by default it is read from the file
    before: tuple[Section, ...] = ()  # the last landmarks before the range
    repacked: tuple[Repacked, ...] = ()  # the bz2 that its survey has unpacked

    @property
    def is_whole_file(self) -> bool:
        return self.start == 0 and self.stop is None


class Landmarks(NamedTuple):
    """Page tags, for the range of a file that begins at `start`."""

    path: str
    start: int
    sections: tuple[Section, ...]


def read_export(file: File) -> Export:
    """Raises Malformed if the file cannot be read at all."""
    start, damage = b"", ""
    try:
        with open_file(file) as stream:
            for piece in utf8_reads(stream, "utf-8", _START_BYTES):
                start += piece
    except DamagedFile as error:
        damage = str(error)
    try:
        return Export.from_start(start)
    except Malformed as error:
        raise Malformed(damage or str(error)) from None


def _splittable_export(file: File) -> Export | None:
    """The file's export, if the file can be entered midway."""
    if compression_of(file.path) not in ("", ".bz2"):
        return None
    try:
        export = read_export(file)
    except Malformed:
        return None  # reading it will say why
    return None if export.is_utf16 else export


def dump_ranges(file: File, split_size: int, shards: int = 1) -> list[DumpRange]:
    """Equal ranges of at most `split_size`. If several, as many for each of the shards."""
    size = -(-split_size // _BZ2_WEIGHT) if compression_of(file.path) else split_size
    export = _splittable_export(file) if file.size > size else None
    if export is None:
        return [DumpRange(file)]
    count = min(file.size, -(-file.size // (size * shards)) * shards)
    starts = [file.size * number // count for number in range(count)]
    stops: list[int | None] = [*starts[1:], None]
    return [DumpRange(file, *bounds, export) for bounds in zip(starts, stops, strict=True)]


def sections_of(part: DumpRange, export: Export) -> Iterator[Section]:
    """The range's own sections, then those of the rest of the file."""
    if part.is_whole_file:
        pieces = read_ahead(_streamed(part.file, "utf-16" if export.is_utf16 else "utf-8"))
    else:
        pieces = _bz2_pieces(part) if compression_of(part.file.path) else _plain_pieces(part)
    try:
        with closing(pieces):
            yield from sections(pieces, part.is_whole_file)
    except AmbiguousMarkup:
        raise InputError(
            f"{part.file.name}: a comment or CDATA holds <page> or <revision>, so the file cannot "
            f"be split; say --split_size {_BZ2_WEIGHT * part.file.size}"
        ) from None


def _streamed(file: File, encoding: str) -> Generator[Piece, None, None]:
    position = 0
    try:
        with open_file(file) as stream:
            # Small reads stay in the processor's cache.
            read1 = stream.read1  # type: ignore[attr-defined]
            is_utf8 = encoding == "utf-8"
            reads = (
                iter(lambda: read1(_READ_BYTES), b"") if is_utf8 else utf8_reads(stream, encoding)
            )
            for content in reads:
                yield Piece(content, position, True)
                position += len(content)
    except DamagedFile as damage:
        yield Piece(b"", position, True, damage=str(damage))


def _plain_pieces(part: DumpRange) -> Generator[Piece, None, None]:
    position, stop = part.start, part.file.size if part.stop is None else part.stop
    with open_raw(part.file) as stream:
        stream.seek(position)
        while content := stream.read(min(_READ_BYTES, abs(stop - position) or 4096)):
            yield Piece(content, position, position < stop)
            position += len(content)


def _bz2_pieces(part: DumpRange) -> Generator[Piece, None, None]:
    with open_raw(part.file) as stream:
        for position, content in blocks_with(stream, part.start, part.repacked):
            damage = "truncated or damaged .bz2 data" if content is None else ""
            is_own = part.stop is None or position < part.stop
            yield Piece(content or b"", position, is_own, True, damage)


def survey(part: DumpRange) -> tuple[DumpRange, Landmarks]:
    """The range with what had to be unpacked, and its last page tags.

    These tell the next range what page it starts in. They are sought from the end, so only a
    range within one huge page is read in full.
    """
    found: list[Section] = []
    # Nothing follows the last range, but unpacking it here keeps the later tasks even.
    stop, size = part.stop or part.file.size, _FIRST_WINDOW_BYTES
    export = part.export
    while export and stop > part.start and len(found) < _LANDMARKS_NEEDED:
        start = max(part.start, stop - size)
        if compression_of(part.file.path):
            with open_raw(part.file) as stream:
                part = part._replace(repacked=(Repacked.read(stream, start, stop), *part.repacked))
        window = sections_of(part._replace(start=start, stop=stop), export)
        own = takewhile(lambda section: section.is_own, window)
        found = [section for section in own if section.name in _LANDMARKS] + found
        stop, size = start, min(16 * size, _MAX_WINDOW_BYTES)
    return part, Landmarks(part.file.path, part.start, tuple(found[-_LANDMARKS_NEEDED:]))


def landmarks_before(surveyed: Iterable[Landmarks]) -> Iterator[Landmarks]:
    """From the last landmarks within each range of a file to the last before each."""
    before: tuple[Section, ...] = ()
    for within in sorted(surveyed):
        before = before if within.start else ()
        yield within._replace(sections=before)
        before = (*before, *within.sections)[-_LANDMARKS_NEEDED:]
