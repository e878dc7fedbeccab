"""Reads the records of a WARC or ARC file. WAT and WET files are WARC files too.

warcio's iterator refuses a gzip file of one member, takes a truncated file for a whole one, and
is slower than decompression. So records are cut here, and a header is parsed when it is asked for.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from warcio.timeutils import timestamp_to_iso_date

from beam_ssj.io.formats.lines import MAX_DOCUMENT_BYTES
from beam_ssj.io.formats.records import TOO_LARGE, SkippedRecord
from beam_ssj.io.formats.warc_members import ArchiveRange, Piece, archive_pieces
from beam_ssj.io.formats.warc_records import ArchiveRecord, header_value
from beam_ssj.io.storage.files import DamagedFile, File

ARC_SIGNATURE = b"filedesc://"
_HEADER_BYTES = 1 << 17  # the most that a record's header may take
_MAX_LENGTH = 1 << 40  # a longer record is not looked for
_BLANK_LINES = re.compile(rb"[\r\n]*")
_WARC_LINE = rb"WARC/\d\.\d+\r?\n"
_ARC_LINE = rb"(?m:^)(\w+:.*) (\S+) (\d{12,14}) (\S*) (\d+)\r?\n"
_WARC_HEAD = re.compile(_WARC_LINE + rb"(?:[^\r\n].*\n)*\r?\n")
_SEGMENTED = "a segmented record whose continuation does not follow it in this file"


class _Misframed(Exception):
    """No whole record begins at this offset."""


class _Layout(NamedTuple):
    first_line: re.Pattern[bytes]
    closing_newlines: int
    head: Callable[[bytes, int], tuple[bytes, int]]  # a record's header, and the bytes it takes


def _warc_head(content: bytes, start: int) -> tuple[bytes, int]:
    if not (found := _WARC_HEAD.match(content, start, start + _HEADER_BYTES)):
        if _WARC.first_line.match(content, start):
            raise _Misframed("truncated or corrupt: the record's header has no end or no length")
        raise _Misframed("truncated or corrupt: no record begins here")
    head = found[0]
    if head.find(b"WARC/", 1) > 0 and (inner := _WARC.first_line.search(head, 1)):
        # A value may end like a first line. Then that line has a name, and no field comes twice.
        names = [line.partition(b":")[0].lower() for line in head[: inner.end()].splitlines()[1:]]
        later = head[inner.end() - 1 :].lower()
        if b"warc/" in names[-1] or any(b"\n%b:" % name in later for name in names):
            raise _Misframed("truncated: the next record begins inside this one's header")
    return head, len(head)


def _arc_head(content: bytes, start: int) -> tuple[bytes, int]:
    if not (found := _ARC.first_line.match(content, start, start + _HEADER_BYTES)):
        raise _Misframed("truncated or corrupt: no record begins here")
    url, address, moment, content_type, length = found.groups()
    is_first = url.startswith(ARC_SIGNATURE)
    try:
        date = timestamp_to_iso_date(moment.decode()).encode()
    except ValueError as error:
        raise _Misframed(f"corrupt: {error!s:.100}") from None
    fields = {
        b"WARC-Type": b"warcinfo" if is_first else b"response",
        b"WARC-Filename" if is_first else b"WARC-Target-URI": url.removeprefix(ARC_SIGNATURE),
        b"WARC-IP-Address": address,
        b"WARC-Date": date,
        b"Content-Type": content_type if is_first else b"application/http;msgtype=response",
        b"Content-Length": length,
    }
    return b"".join(b"\n%b: %b" % field for field in fields.items()), len(found[0])


_WARC = _Layout(re.compile(_WARC_LINE), 2, _warc_head)
_ARC = _Layout(re.compile(_ARC_LINE), 1, _arc_head)
_RECORD_START = re.compile(_WARC_LINE + b"|" + _ARC_LINE)


class ArchiveReader:
    """Gives the records in order, and a SkippedRecord wherever the file is truncated or corrupt.

    After that, reading goes on at the next intact record. Segments in a row come as one record.
    Offsets count the decompressed bytes from the range's start.
    """

    def __init__(self, part: ArchiveRange) -> None:
        self._file = part.file
        self._window = _Window(lambda: archive_pieces(part, _RECORD_START))

    def __iter__(self) -> Iterator[ArchiveRecord | SkippedRecord]:
        return _with_segments_joined(_stored_records(self._file, self._window))

    @property
    def size(self) -> int:
        """Gives the number of decompressed bytes, once all records have been read."""
        return self._window.offset


def read_archive(file: File) -> Iterator[ArchiveRecord | SkippedRecord]:
    return iter(ArchiveReader(ArchiveRange(file)))


def unpacked_size(part: ArchiveRange) -> int:
    pieces = archive_pieces(part, _RECORD_START)
    return sum(len(piece) for piece in pieces if isinstance(piece, bytes))


def record_size(content: bytes) -> int:
    """Gives the stated size of the WARC record that begins here, without the blank lines after it.

    It is 0 if none does, or if the record continues another, so that no range begins there.
    """
    found = _WARC_HEAD.match(content)
    if not found or header_value(found[0], "WARC-Type") == "continuation":
        return 0
    stated = header_value(found[0], "Content-Length")
    return found.end() + int(stated) if stated.isdecimal() and len(stated) < 19 else 0


def _with_segments_joined(
    stored_records: Iterator[ArchiveRecord | SkippedRecord],
) -> Iterator[ArchiveRecord | SkippedRecord]:
    segments: list[ArchiveRecord] = []
    for found in stored_records:
        if segments and not _continues(segments, found):
            yield segments[0]._replace(problem=_SEGMENTED)
            segments = []
        if isinstance(found, SkippedRecord) or not (segments or _is_first_segment(found)):
            yield found
            continue
        segments.append(found)
        if found.problem or found.offset - segments[0].offset > MAX_DOCUMENT_BYTES:
            yield segments[0]._replace(problem=TOO_LARGE)
            segments = []
        elif found.header("WARC-Segment-Total-Length"):
            block = memoryview(b"".join(each.block for each in segments))
            stored = memoryview(b"".join(each.stored for each in segments))
            yield segments[0]._replace(block=block, stored=stored)
            segments = []
    if segments:
        yield segments[0]._replace(problem=_SEGMENTED)


def _is_first_segment(record: ArchiveRecord) -> bool:
    return record.kind != "continuation" and bool(header_value(record.head, "WARC-Segment-Number"))


def _continues(segments: list[ArchiveRecord], found: ArchiveRecord | SkippedRecord) -> bool:
    return (
        isinstance(found, ArchiveRecord)
        and found.header("WARC-Segment-Origin-ID") == segments[0].header("WARC-Record-ID")
        and found.header("WARC-Segment-Number") == str(len(segments) + 1)
    )


def _stored_records(file: File, window: "_Window") -> Iterator[ArchiveRecord | SkippedRecord]:
    window.hold(_HEADER_BYTES)
    window.start = _after_blank_lines(window.content, 0)
    if not window.damage and not (
        _WARC.first_line.match(window.content, window.start)
        or window.content.startswith(ARC_SIGNATURE)
    ):
        yield SkippedRecord(file.name, "byte", 0, _not_an_archive(window.content))
        return
    layout = _ARC if window.content.startswith(ARC_SIGNATURE) else _WARC
    while window.hold(_HEADER_BYTES) or window.damage:
        offset = window.offset
        try:
            yield _next_record(window, layout)
        except _Misframed as error:
            window.move_to(offset)
            cause = str(error)
            if not window.skip_to(layout.first_line):
                cause = window.pass_damage() or cause
                if offset == 0 and window.hold(_HEADER_BYTES):  # it hid the kind of file
                    layout = _ARC if _ARC.first_line.match(window.content, window.start) else _WARC
            yield SkippedRecord(file.name, "byte", offset, cause)


class _Window:
    """The part of a file that is in memory. `start` is the first byte not yet used."""

    def __init__(self, read: Callable[[], Iterator[Piece]]) -> None:
        self._read = read
        self.file_size = _MAX_LENGTH  # until its end has been seen
        self._rewind()

    def _rewind(self) -> None:
        self._pieces = self._read()
        self._dropped = self.start = 0
        self.content = b""
        self.damage = ""  # of what follows the content

    @property
    def offset(self) -> int:
        return self._dropped + self.start

    def hold(self, size: int) -> int:
        """Loads `size` bytes after `start`, or all that are left, and gives their number."""
        held = len(self.content) - self.start
        if held >= size or self.damage or self.offset + held == self.file_size:
            return held
        pieces = [self.content[self.start :]]
        for piece in self._pieces:
            if isinstance(piece, DamagedFile):
                self.damage = str(piece)
                break
            pieces.append(piece)
            held += len(piece)
            if held >= size + 2 * _HEADER_BYTES:
                break
        else:
            self.file_size = self.offset + held
        self._dropped += self.start
        self.content, self.start = b"".join(pieces), 0
        return held

    def pass_damage(self) -> str:
        damage, self.damage, self.start = self.damage, "", len(self.content)
        return damage

    def skip(self, size: int) -> None:
        while size and (held := self.hold(1)):
            self.start += min(size, held)
            size -= min(size, held)

    def move_to(self, offset: int) -> None:
        """Goes back to an offset, by reading the file again if need be."""
        if offset < self._dropped:
            self._rewind()
            self.skip(offset)
            while self.offset < offset and self.pass_damage():
                self.skip(offset - self.offset)
        self.start = offset - self._dropped

    def skip_to(self, pattern: re.Pattern[bytes]) -> bool:
        """Moves on to the next match, if there is one before any damage."""
        while self.hold(2 * _HEADER_BYTES) > 1:
            if found := pattern.search(self.content, self.start + 1):
                self.start = found.start()
                return True
            self.start = max(self.start + _HEADER_BYTES, len(self.content) - _HEADER_BYTES)
            self.start = min(self.start, len(self.content))
        return False


def _next_record(window: _Window, layout: _Layout) -> ArchiveRecord:
    offset = window.offset
    head, head_size = layout.head(window.content, window.start)
    stated = header_value(head, "Content-Length")
    if not stated.isdecimal():
        raise _Misframed("truncated or corrupt: the record's header has no end or no length")
    size = head_size + (int(stated) if len(stated) < 99 else _MAX_LENGTH)
    if size - head_size <= MAX_DOCUMENT_BYTES:
        end, problem = _end_of_record(window, size, layout, head), ""
        stored = memoryview(window.content)[window.start : end]
    elif offset + size > window.file_size:
        raise _Misframed(
            f"wrong Content-Length: {stated:.30} bytes are more than the file has left"
        )
    else:  # its beginning is kept, to tell what it is
        window.hold(2 * _HEADER_BYTES)
        stored = memoryview(window.content[window.start : window.start + 2 * _HEADER_BYTES])
        window.skip(size - 1)
        end, problem = _end_of_record(window, 1, layout, head), TOO_LARGE
    window.start = end
    kind = header_value(head, "WARC-Type")
    return ArchiveRecord(offset, kind, head, stored[head_size:size], stored, problem)


def _end_of_record(window: _Window, size: int, layout: _Layout, head: bytes) -> int:
    """Finds where the next record begins, if this one ends after `size` bytes as it says."""
    is_cut = window.hold(size + _HEADER_BYTES) < size
    content, stop = window.content, window.start + size
    end = _after_blank_lines(content, stop)
    if is_cut or end >= len(content):
        # A gzip member's checksum follows its data, so the last record before damage is unproven.
        if not is_cut and not window.damage:
            return end
    elif layout.first_line.match(content, end) or (
        content.count(b"\n", stop, end) >= layout.closing_newlines
        # A record that was cut short may seem to end at a blank line of the next.
        and not layout.first_line.search(content, window.start + 1, stop)
    ):
        return end
    cause = "wrong Content-Length"
    if is_cut:
        cause = "truncated: the file ends inside this record, or its Content-Length is wrong"
    if layout is _WARC and b"\r" not in head:
        cause += "; the file's carriage returns were stripped, which shortens its records"
    raise _Misframed(cause)


def _after_blank_lines(content: bytes, start: int) -> int:
    found = _BLANK_LINES.match(content, start)
    return found.end() if found else start


def _not_an_archive(content: bytes) -> str:
    if content.startswith(b"\x1f\x8b"):
        return "gzip data where records should be; a compressed file's name must end in .gz"
    return f"not a WARC or ARC file: it begins {content[:40]!r}" if content else "the file is empty"
