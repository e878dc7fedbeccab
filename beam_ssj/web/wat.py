"""Pages from the JSON of WAT records. Only the fields named here are ever built."""

import msgspec
from msgspec import Struct, field

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.web.pages import ANCHOR_PATH, Page, WrittenLink, is_web_url

_Header = str | list[str] | None  # a header that was repeated is a list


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


class _Envelope(Struct):
    capture: _Capture | None = field(name="WARC-Header-Metadata", default=None)
    payload: _Payload | None = field(name="Payload-Metadata", default=None)


class _Record(Struct):
    envelope: _Envelope | None = field(name="Envelope", default=None)


_decode = msgspec.json.Decoder(_Record).decode


def wat_page(content: bytes) -> Page | None:
    """The page that a WAT record describes, or None if it describes something else."""
    try:
        envelope = _decode(content).envelope
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnreadableRecord(f"not the JSON of a WAT record ({error})") from None
    if envelope is None or envelope.capture is None or _first(envelope.capture.kind) != "response":
        return None
    url = _first(envelope.capture.url).removeprefix("<").removesuffix(">")
    if not url:
        raise UnreadableRecord("the response has no WARC-Target-URI")
    if not is_web_url(url):
        return None
    response = envelope.payload.response if envelope.payload else None
    html = (response.html if response else None) or _Html()
    links = [link for link in html.links or () if link.path == ANCHOR_PATH]
    base = html.head.base if html.head else None
    return Page(url, _first(envelope.capture.date), base, links, has_entities=True)


def _first(header: _Header) -> str:
    return (header[0] if header and isinstance(header, list) else str(header or "")).strip()
