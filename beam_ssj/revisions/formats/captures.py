"""Reads the captures of a URL in web archives as the revisions of a page."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from beam_ssj.io.formats.bodies import Body, UnreadableRecord
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.formats.warc_records import ArchiveRecord
from beam_ssj.io.storage.files import File
from beam_ssj.revisions.rows import EMPTY, MAX_TEXT_BYTES, PRESENT, STUB, SourceRevision
from beam_ssj.revisions.selection import timestamp_of

_CAPTURE_TYPES = ("response", "resource", "conversion", "revisit")
_TEXT_TYPE = re.compile(r"\s*(text/|[^;]*(xml|json|javascript)\s*(;|$)|$)", re.IGNORECASE)


class Capture(NamedTuple):
    """One record of a URL. Captures sort into revision order, whatever the order of the files."""

    url: str
    moment: datetime
    is_revisit: bool
    record_id: str
    digest: str  # of the payload, if the crawler gave one
    packed_text: bytes
    refers_to: str  # the record id of a revisit's original


def captures_in(
    file: File,
    records: Iterable[ArchiveRecord],
    on_other_record: Callable[[], object] = lambda: None,
) -> Iterator[Capture | SkippedRecord]:
    for found in records:
        if found.kind not in _CAPTURE_TYPES:
            on_other_record()
        else:
            try:
                yield _capture_of(found)
            except UnreadableRecord as error:
                yield SkippedRecord(file.name, "byte", found.offset, str(error))


def _capture_of(record: ArchiveRecord) -> Capture:
    if record.problem:
        raise UnreadableRecord(record.problem)
    header = record.header
    url, date = record.url, header("WARC-Date")
    if not url:
        raise UnreadableRecord("the record has no WARC-Target-URI")
    # A server that says "not modified" sends no payload, so a digest would be of nothing.
    has_digest = not header("WARC-Profile").endswith("server-not-modified")
    is_revisit = record.kind == "revisit"
    return Capture(
        url,
        _moment(date),
        is_revisit,
        header("WARC-Record-ID").strip("<>") or date,
        header("WARC-Payload-Digest").upper() if has_digest else "",
        b"" if is_revisit else zlib.compress(_text_of(record).encode(), 1),
        header("WARC-Refers-To").strip("<>"),
    )


def _moment(date: str) -> datetime:
    try:
        # WARC 1.1 allows a bare year or month.
        moment = datetime.fromisoformat(date + {4: "-01-01", 7: "-01"}.get(len(date), ""))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise UnreadableRecord(f"the WARC-Date {date!r:.60} is not a date") from None


def _text_of(record: ArchiveRecord) -> str:
    body = Body(record)
    if _TEXT_TYPE.match(body.content_type):
        return body.text(MAX_TEXT_BYTES)
    return body.content(MAX_TEXT_BYTES).decode("latin-1")  # a character a byte loses nothing


def revisions_of(captures: Iterable[Capture]) -> Iterator[SourceRevision]:
    """Yields the captures of one URL in date order. A revisit has the text of its original.

    If that is not here, it repeats the capture before it, unless their digests differ.
    """
    ordered = sorted(captures)
    originals = [capture for capture in ordered if not capture.is_revisit]
    by_id = {capture.record_id: capture for capture in originals}
    by_digest = {capture.digest: capture.packed_text for capture in reversed(originals)}
    uses: Counter[str] = Counter()
    packed = parent_id = last_digest = None
    for capture in ordered:
        if not capture.is_revisit:
            packed = by_digest[capture.digest] = capture.packed_text
            last_digest = capture.digest
        elif capture.refers_to in by_id:
            original = by_id[capture.refers_to]
            packed, last_digest = original.packed_text, original.digest
        elif capture.digest and (last_digest or capture.digest in by_digest):
            packed, last_digest = by_digest.get(capture.digest), capture.digest
        uses[capture.record_id] += 1
        repeat = uses[capture.record_id]
        revision_id = capture.record_id + (f"#{repeat}" if repeat > 1 else "")
        text = None if packed is None else zlib.decompress(packed)
        yield SourceRevision(
            capture.url,
            capture.url,
            None,
            revision_id,
            parent_id,
            timestamp_of(capture.moment),
            None,
            None,
            False,
            None if text is None else len(text),
            STUB if text is None else PRESENT if text else EMPTY,
            text,
        )
        parent_id = revision_id
