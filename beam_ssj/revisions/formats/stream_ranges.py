"""Cuts a dump that can only be unpacked from its start, such as 7z or gzip, into ranges of pages.

One worker unpacks it, and each range takes its own XML along as Zstandard.
"""

import re
from collections.abc import Iterator

from beam_ssj.io.storage.files import File
from beam_ssj.revisions.bz2_blocks import Block
from beam_ssj.revisions.formats.dump_ranges import DumpRange, read_export, streamed
from beam_ssj.revisions.mediawiki import Export, Malformed
from beam_ssj.revisions.recompressed import Recompressor

# Engines refuse large elements, and a dump of latest texts would shuffle its whole size.
_MOST_RANGE_BYTES, _MOST_FILE_BYTES = 64 << 20, 1 << 30
# A reader needs to see this much of the next range to know that its own last page has ended.
_PAGE_START = re.compile(rb"<page>(?s:.){0,4096}?<revision>")


def stream_ranges(file: File, split_size: int, allows_stubs: bool) -> Iterator[DumpRange]:
    """Yields ranges of whole pages, each of `split_size` bytes of XML or a little more."""
    try:
        export = read_export(file)
    except Malformed:  # reading it will say why
        yield DumpRange(file)
        return
    if export.is_utf16 or (export.is_stub_dump and not allows_stubs):
        yield DumpRange(file)
    else:
        yield from _ranges(file, export, split_size)


def _ranges(file: File, export: Export, split_size: int) -> Iterator[DumpRange]:
    start, shuffled, kept = 0, 0, Recompressor()
    for chunk in streamed(file, "utf-8"):
        if chunk.damage or kept.size > _MOST_RANGE_BYTES or shuffled > _MOST_FILE_BYTES:
            yield DumpRange(file, start, None, export)  # Its reader unpacks the file again.
            return
        content, position = chunk.content, chunk.position
        while page := _PAGE_START.search(content, max(start + split_size - position, 0)):
            stop = position + page.start()
            kept.add(Block(position, content[: page.start()]))
            kept.add(Block(stop, page[0]))
            recompressed = kept.finish()
            yield DumpRange(file, start, stop, export, recompressed=recompressed)
            start, shuffled, kept = stop, shuffled + len(recompressed.packed), Recompressor()
            content, position = content[page.start() :], stop
        kept.add(Block(position, content))
    yield DumpRange(file, start, None, export, recompressed=kept.finish())
