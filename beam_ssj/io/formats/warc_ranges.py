"""Splits a WARC file that is plain, or whose records are each a gzip member or a Zstandard frame.

A page's body may itself be such a file, so not all that looks like a record is one. In a plain
file, we step from header to header. A compressor stores such a body as it came, but puts a header
of its own after each 128 KiB at most. So members that follow each other without a break for longer
than that are the file's own.
"""

import io
from collections.abc import Callable, Iterator
from typing import IO, Any

from beam_ssj.io.formats.warc import record_size
from beam_ssj.io.formats.warc_members import (
    CODEC_ERRORS,
    MEMBER_STARTS,
    ArchiveRange,
    decompressors,
    member_pieces,
)
from beam_ssj.io.storage.files import File, compression_of, is_plain_and_local, open_raw

RANGE_BYTES = 32 << 20
_PROOF_BYTES, _SEARCHED_BYTES = 160 << 10, 2 << 20
_HEAD_BYTES, _LONG_HEAD_BYTES = 1 << 12, 1 << 17


def rough_ranges(file: File) -> list[ArchiveRange]:
    """Cuts a compressed file without opening it. `aligned` then moves the cuts to records."""
    # Web servers of crawls limit the number of requests, and others send no ranges at all.
    is_download = file.path.startswith(("http://", "https://"))
    last_start, starts = file.size - RANGE_BYTES // 2, [0]
    if compression_of(file.path) in MEMBER_STARTS and not is_download:
        starts += range(RANGE_BYTES, last_start, RANGE_BYTES)
    elif is_plain_and_local(file) and last_start > RANGE_BYTES:
        starts += _plain_starts(file, last_start)
    return [ArchiveRange(file, *bounds) for bounds in zip(starts, [*starts[1:], None], strict=True)]


def _plain_starts(file: File, last_start: int) -> Iterator[int]:
    """Steps through the records as far as they are sound, and yields a start now and then."""
    position = start = 0
    with open_raw(file) as raw:
        while position < last_start:
            raw.seek(position)
            head = raw.read(_HEAD_BYTES)
            if not (size := record_size(head) or record_size(head + raw.read(_LONG_HEAD_BYTES))):
                return
            if position - start >= RANGE_BYTES:
                yield (start := position)
            position += size + len(b"\r\n\r\n")


def aligned(rough: ArchiveRange) -> ArchiveRange | None:
    """Returns None if no record is found near the start. The range before it then reads on."""
    file, codec = rough.file, compression_of(rough.file.path)
    if not codec or (rough.start == 0 and rough.stop is None):
        return rough
    later = (each.start for each in rough_ranges(file) if each.start > rough.start)
    with open_raw(file) as raw:
        start = _first_record(raw, codec, rough.start) if rough.start else 0
        if start is None:
            return None
        stop = next(filter(None, (_first_record(raw, codec, each) for each in later)), None)
    return ArchiveRange(file, start, stop)


def _first_record(raw: IO[bytes], codec: str, position: int) -> int | None:
    raw.seek(0)
    try:
        new_decompressor = decompressors(codec, raw)
    except CODEC_ERRORS:  # reading the file from its start will say why
        return None
    raw.seek(position)
    content = raw.read(min(_SEARCHED_BYTES, RANGE_BYTES))
    first = at = content.find(MEMBER_STARTS[codec])
    while at >= 0:
        if (end := _end_of_record(content, at, new_decompressor)) is None:
            first = at = content.find(MEMBER_STARTS[codec], at + 1)
        elif end - first > _PROOF_BYTES:
            return position + first
        else:
            at = end
    return None


def _end_of_record(content: bytes, at: int, new_decompressor: Callable[[], Any]) -> int | None:
    """Finds the end of the member at this place, if it is sound and begins with a record."""
    rest, decompressor, head = io.BytesIO(content), new_decompressor(), b""
    rest.seek(at)
    try:
        for piece in member_pieces(rest.read(1), rest, decompressor):
            head += piece[: _HEAD_BYTES - len(head)]
    except CODEC_ERRORS:
        return None
    return rest.tell() - len(decompressor.unused_data) if record_size(head) else None
