"""The records of a WARC or ARC file. WAT and WET files are WARC files too.

warcio parses each record, but its own iterator refuses a gzip file of one member and takes a
truncated file for a whole one. So the file is decompressed and cut into records here.
"""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from warcio.exceptions import ArchiveLoadFailed
from warcio.recordloader import ArcWarcRecord, ArcWarcRecordLoader

from beam_ssj.io.formats.lines import MAX_DOCUMENT_BYTES
from beam_ssj.io.formats.records import TOO_LARGE, SkippedRecord
from beam_ssj.io.storage.files import DamagedFile, File, open_file

ARC_SIGNATURE = b"filedesc://"
_READ_BYTES = 1 << 17
_HEADER_BYTES = 1 << 17  # the most that a record's header may take
_BLANK_LINES = re.compile(rb"[\r\n]*")
_LOADER = ArcWarcRecordLoader(verify_http=False, arc2warc=True)


class ArchiveRecord(NamedTuple):
    """One whole record. An ARC record is given the headers that it would have in a WARC file."""

    offset: int  # in the decompressed file
    record: ArcWarcRecord  # its streams read from memory
    raw: bytes  # header, block and the blank lines after them
    problem: str = ""  # why its content cannot be used, though the file around it is sound


class _Layout(NamedTuple):
    name: str
    first_line: re.Pattern[bytes]
    closing_newlines: int


_WARC = _Layout("warc", re.compile(rb"WARC/\d\.\d+\r?\n"), 2)
_ARC = _Layout("arc", re.compile(rb"(?m)^\w+:.* \d{12,14} .* \d+\r?\n"), 1)


class _Misframed(Exception):
    """No whole record begins at this place."""


def read_archive(file: File) -> Iterator[ArchiveRecord | SkippedRecord]:
    """The file's records in order, and a SkippedRecord wherever it is truncated or corrupt.

    After a wrong length, reading goes on at the next record. After damage to the compressed
    data, nothing follows.
    """
    window = _Window(_decompressed(file))
    window.hold(_HEADER_BYTES)
    layout = _ARC if window.content.startswith(ARC_SIGNATURE) else _WARC
    window.start = _after_blank_lines(window.content, 0)
    if not window.damage and not layout.first_line.match(window.content, window.start):
        yield SkippedRecord(file.name, "byte", 0, _not_an_archive(window.content))
        return
    while window.hold(_HEADER_BYTES) or window.damage:
        offset = window.offset
        try:
            yield _next_record(window, layout)
        except _Misframed as error:
            can_go_on = window.skip_to(layout.first_line)
            cause = str(error) if can_go_on else window.damage or str(error)
            yield SkippedRecord(file.name, "byte", offset, cause)
            if not can_go_on:
                return


def _decompressed(file: File) -> Iterator[bytes]:
    done = 0
    try:
        with open_file(file) as stream:
            while piece := stream.read(_READ_BYTES):
                done += len(piece)
                yield piece
    except DamagedFile:
        # The read that met the damage dropped the sound records before it. Creep up on it again.
        with open_file(file) as stream:
            read1 = stream.read1  # type: ignore[attr-defined]
            while done and (piece := read1(min(done, _READ_BYTES))):
                done -= len(piece)
            while piece := read1(1):
                yield piece
        raise


class _Window:
    """The part of a file that is in memory. `start` is the first byte not yet used."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._dropped = 0
        self.content = b""
        self.start = 0
        self.damage = ""

    @property
    def offset(self) -> int:
        return self._dropped + self.start

    def hold(self, size: int) -> int:
        """Have `size` bytes after `start` in memory, or all that are left. Gives how many."""
        held = len(self.content) - self.start
        if held >= size:
            return held
        pieces = [self.content[self.start :]]
        try:
            while held < size + 2 * _READ_BYTES and (piece := next(self._pieces, b"")):
                pieces.append(piece)
                held += len(piece)
        except DamagedFile as damage:
            self.damage = str(damage)
        self._dropped += self.start
        self.content, self.start = b"".join(pieces), 0
        return held

    def skip(self, size: int) -> None:
        while size and (held := self.hold(1)):
            self.start += min(size, held)
            size -= min(size, held)

    def skip_to(self, pattern: re.Pattern[bytes]) -> bool:
        """Move on to the next match, if there is one."""
        while self.hold(2 * _HEADER_BYTES) > 1:
            if found := pattern.search(self.content, self.start + 1):
                self.start = found.start()
                return True
            self.start = max(self.start + _HEADER_BYTES, len(self.content) - _HEADER_BYTES)
        return False


def _next_record(window: _Window, layout: _Layout) -> ArchiveRecord:
    offset = window.offset
    record, header_size = _parse_header(window, layout)
    size = header_size + record.length
    if record.length <= MAX_DOCUMENT_BYTES:
        end = _end_of_record(window, size, layout)
        raw, problem = window.content[window.start : end], ""
    else:  # its beginning is kept, to tell what it is
        window.hold(2 * _HEADER_BYTES)
        raw, problem = window.content[window.start : window.start + 2 * _HEADER_BYTES], TOO_LARGE
        window.skip(size - 1)
        end = _end_of_record(window, 1, layout)
    window.start = end
    record.raw_stream = block = io.BytesIO(raw[header_size:size])
    if record.rec_type in _LOADER.HTTP_RECORDS:
        if url := record.rec_headers.get_header("WARC-Target-URI"):
            record.http_headers = _LOADER.load_http_headers(
                record.rec_type, url, block, record.length
            )
        else:
            problem = "the record has no WARC-Target-URI"
    return ArchiveRecord(offset, record, raw, problem)


def _parse_header(window: _Window, layout: _Layout) -> tuple[ArcWarcRecord, int]:
    if not layout.first_line.match(window.content, window.start):
        raise _Misframed("truncated or corrupt: no record begins here")
    stream = io.BytesIO(window.content)
    stream.seek(window.start)
    try:
        record = _LOADER.parse_record_stream(stream, None, layout.name, no_record_parse=True)
    except (ArchiveLoadFailed, ValueError) as error:
        raise _Misframed(f"corrupt: {error!s:.100}") from None
    size = stream.tell() - window.start
    is_closed = layout is _ARC or window.content.endswith((b"\n\n", b"\n\r\n"), 0, stream.tell())
    if not is_closed or not record.rec_headers.get_header("Content-Length", "").isdecimal():
        raise _Misframed("truncated or corrupt: the record's header has no end or no length")
    return record, size


def _end_of_record(window: _Window, size: int, layout: _Layout) -> int:
    """Where the next record begins, if this one ends after `size` bytes as it says."""
    is_cut = window.hold(size + _HEADER_BYTES) < size
    content, stop = window.content, window.start + size
    end = _after_blank_lines(content, stop)
    if end >= len(content):
        # A gzip member's checksum follows its data, so the last record before damage is unproven.
        if not is_cut and not window.damage:
            return end
    elif content.count(b"\n", stop, end) >= layout.closing_newlines or layout.first_line.match(
        content, end
    ):
        return end
    cause = "truncated: the file ends inside this record" if is_cut else "wrong Content-Length"
    if layout is _WARC and b"\r" not in content[window.start : stop]:
        cause += "; the file's carriage returns were stripped, which shortens its records"
    raise _Misframed(cause)


def _after_blank_lines(content: bytes, start: int) -> int:
    found = _BLANK_LINES.match(content, start)
    return found.end() if found else start


def _not_an_archive(content: bytes) -> str:
    if content.startswith(b"\x1f\x8b"):
        return "gzip data where records should be; a compressed file's name must end in .gz"
    return f"not a WARC or ARC file: it begins {content[:40]!r}" if content else "the file is empty"
