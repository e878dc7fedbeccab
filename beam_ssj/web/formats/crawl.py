"""The pages of a WAT, WARC or ARC file, and the listings that name such files."""

from collections.abc import Iterable, Iterator, Sequence

from beam_ssj.errors import InputError
from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.io.formats.records import Framing, read_all
from beam_ssj.io.formats.warc import ArchiveRecord
from beam_ssj.io.formats.word_lists import BLANK_LINE
from beam_ssj.io.storage.files import File, Location
from beam_ssj.web.pages import Page
from beam_ssj.web.responses import has_html, is_web_response, response_page, url_of
from beam_ssj.web.wat import wat_page


def is_wat(found: ArchiveRecord) -> bool:
    record = found.record
    return record.rec_type == "metadata" and "application/json" in (record.content_type or "")


def page_of(found: ArchiveRecord) -> Page | None:
    """None for a record that is no page, such as a request. Raises UnreadableRecord."""
    record = found.record
    if is_wat(found):
        if found.problem:
            raise UnreadableRecord(found.problem)
        return wat_page(record.raw_stream.read())
    if not is_web_response(record):
        return None
    if found.problem and (has_html(record) or not url_of(record)):
        raise UnreadableRecord(found.problem)
    return response_page(record)


def refuse_wet(file: File, found: ArchiveRecord) -> None:
    """For a record that comes before any page: a WARC file may hold conversions after its own."""
    if found.record.rec_type == "conversion":
        raise InputError(
            f"{file.name}: a WET file, which has the text of pages but not their links; "
            "give the crawl's WAT or WARC files"
        )


def listed_files(
    manifests: Iterable[File], base: Location, segments: Sequence[str]
) -> Iterator[Location]:
    """The files of listings such as wat.paths.gz: all, or those of the named segments."""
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
