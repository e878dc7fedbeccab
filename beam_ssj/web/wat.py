"""Reads pages from the JSON of WAT records. msgspec builds only the fields that are named here."""

import msgspec
from msgspec import Struct, field
from warcio.timeutils import timestamp_to_iso_date

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.web.pages import ANCHOR_PATH, Page, WrittenLink, is_web_url

_Header = str | list[str] | None  # a header that was repeated is a list
# The first months in which Common Crawl's extractor did so.
_DECODES_ENTITIES, _RECORDS_REL = "2019-07", "2017-08"


class _Head(Struct):
    base: str | None = field(name="Base", default=None)


class _Html(Struct):
    head: _Head | None = field(name="Head", default=None)
    links: list[WrittenLink] | None = field(name="Links", default=None)


class _Response(Struct):
    html: _Html | None = field(name="HTML-Metadata", default=None)


class _Payload(Struct):
    response: _Response | None = field(name="HTTP-Response-Metadata", default=None)


class _Capture(Struct):
    """The headers of the crawled record. The WAT record's own are those of the extraction."""

    kind: _Header = field(name="WARC-Type", default=None)
    url: _Header = field(name="WARC-Target-URI", default=None)
    date: _Header = field(name="WARC-Date", default=None)


class _ArcCapture(Struct):
    url: _Header = field(name="Target-URI", default=None)
    date: _Header = field(name="Date", default=None)


class _Envelope(Struct):
    arc_capture: _ArcCapture | None = field(name="ARC-Header-Metadata", default=None)
    capture: _Capture | None = field(name="WARC-Header-Metadata", default=None)
    payload: _Payload | None = field(name="Payload-Metadata", default=None)


class _Record(Struct):
    envelope: _Envelope | None = field(name="Envelope", default=None)


_decode = msgspec.json.Decoder(_Record).decode


def wat_page(content: bytes | memoryview, extracted: str = "") -> Page | None:
    """Returns the page that a WAT record describes, if any. `extracted` is the record's date."""
    try:
        envelope = _decode(content).envelope or _Envelope()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnreadableRecord(f"not the JSON of a WAT record ({error})") from None
    if envelope.capture and _first(envelope.capture.kind) == "response":
        url, date = _first(envelope.capture.url), _first(envelope.capture.date)
    elif envelope.arc_capture:
        url, date = _first(envelope.arc_capture.url), _as_iso(_first(envelope.arc_capture.date))
    else:
        return None
    if not (url := url.removeprefix("<").removesuffix(">")):
        raise UnreadableRecord("the response has no WARC-Target-URI")
    if not is_web_url(url):
        return None
    response = envelope.payload.response if envelope.payload else None
    html = (response.html if response else None) or _Html()
    base, made = html.head.base if html.head else None, extracted or date
    links = [link for link in html.links or () if link.path == ANCHOR_PATH]
    return Page(url, date, base, links, made < _DECODES_ENTITIES, made < _RECORDS_REL)


def _as_iso(moment: str) -> str:
    """Spells an ARC timestamp as the reader of ARC files does."""
    try:
        return timestamp_to_iso_date(moment) if moment.isdecimal() else moment
    except ValueError:
        return moment


def _first(header: _Header) -> str:
    return (header[0] if header and isinstance(header, list) else str(header or "")).strip()
