"""The pages of a WAT, WARC or ARC file, and the listings that name such files."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from beam_ssj.errors import InputError
from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.io.formats.records import Framing, SkippedRecord, read_all
from beam_ssj.io.formats.warc_members import ArchiveRange
from beam_ssj.io.formats.warc_records import ArchiveRecord
from beam_ssj.io.formats.word_lists import BLANK_LINE
from beam_ssj.io.storage.files import File, Location
from beam_ssj.native.batching import batched
from beam_ssj.web.links import ExternalLinks
from beam_ssj.web.pages import Page
from beam_ssj.web.responses import captured_page, is_web_capture
from beam_ssj.web.wat import wat_page

BATCH_BYTES = 12 << 20


def is_wat(record: ArchiveRecord) -> bool:
    return record.kind == "metadata" and "application/json" in record.header("Content-Type")


def page_of(record: ArchiveRecord) -> Page | None:
    """Returns None for a record that is no page, such as a request. May raise UnreadableRecord."""
    if is_wat(record):
        if record.problem:
            raise UnreadableRecord(record.problem)
        return wat_page(record.block, record.header("WARC-Date"))
    return captured_page(record) if is_web_capture(record) else None


class _Read(NamedTuple):
    """What became of one record. The record itself is not kept, as it holds on to a whole read."""

    offset: int
    size: int
    page: Page | None
    problem: str = ""


def links_in(
    part: ArchiveRange,
    records: Iterable[ArchiveRecord],
    private_domains: bool = False,
    skip_nofollow: bool = False,
) -> Iterator[ExternalLinks | SkippedRecord]:
    """Yields the external links of a few MB of records at a time, and what was unusable."""
    for batch in batched(_pages_in(part, records), BATCH_BYTES, lambda read: read.size):
        pages = [read.page for read in batch if read.page]
        offsets = [read.offset for read in batch if read.page]
        problems = [(read.offset, read.problem) for read in batch if read.problem]
        links = ExternalLinks(pages, private_domains, skip_nofollow)
        others = len(batch) - len(pages) - len(problems)
        links.counts.update(
            records=len(batch), other_records=others, unreadable_records=len(problems)
        )
        if skip_nofollow:
            links.counts["pages_without_rel"] = sum(page.lacks_rel for page in pages)
        problems += [(offsets[page], cause) for page, cause in links.problems]
        yield from (SkippedRecord(part.file.name, "byte", *problem) for problem in problems)
        yield links


def _pages_in(part: ArchiveRange, records: Iterable[ArchiveRecord]) -> Iterator[_Read]:
    has_pages = part.start > 0  # A WARC file may hold conversions after its own pages.
    for record in records:
        has_pages = has_pages or is_web_capture(record) or is_wat(record)
        if record.kind == "conversion" and not has_pages:
            raise InputError(
                f"{part.file.name}: a WET file, which has the text of pages but not their links; "
                "give the crawl's WAT or WARC files"
            )
        try:
            yield _Read(record.offset, len(record.stored), page_of(record))
        except UnreadableRecord as error:
            yield _Read(record.offset, len(record.stored), None, str(error))


def listed_files(
    manifests: Iterable[File], base: Location, segments: Sequence[str]
) -> Iterator[Location]:
    """Yields the files that listings such as wat.paths.gz name: all, or those of some segments."""
    known: dict[str, None] = {}
    for file in sorted(manifests):
        for records in read_all(file, Framing("utf-8", BLANK_LINE)):
            for line in records.content.to_pylist():
                path = line.strip().lstrip("/")
                segment = f"/{path}".partition("/segments/")[2].partition("/")[0]
                known[segment] = None
                if not segments or segment in segments:
                    yield base._replace(given=f"{base.name.rstrip('/')}/{path}")
    if not known:
        raise InputError(f"{file.name}: lists no file")
    if missing := [segment for segment in segments if segment not in known]:
        listed = f"{', '.join(filter(None, known)) or 'none':.200}"
        raise InputError(f"{file.name}: has no segment {missing[0]}; it has {listed}")
