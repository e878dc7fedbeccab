"""The payload of an archived record, as bytes and as text."""

from w3lib.encoding import html_to_unicode
from warcio.bufferedreaders import BufferedReader
from warcio.recordloader import ArcWarcRecord

_COMPRESSIONS = {"br", "compress", "zstd"}  # that warcio may hand on as they are


class UnreadableRecord(ValueError):
    """One record cannot be used. The rest of its file is not in doubt."""


def payload_header(record: ArcWarcRecord, name: str) -> str:
    """From the HTTP headers or, for a record that has none, from its own."""
    return str((record.http_headers or record.rec_headers).get_header(name, ""))


def body_bytes(record: ArcWarcRecord, limit: int) -> bytes:
    compression = payload_header(record, "Content-Encoding").lower()
    if compression in _COMPRESSIONS.difference(BufferedReader.get_supported_decompressors()):
        raise UnreadableRecord(f"a body with Content-Encoding {compression} cannot be read")
    body: bytes = record.content_stream().read(limit + 1)
    if len(body) > limit:
        raise UnreadableRecord(f"the body expands to more than {limit >> 20} MiB")
    return body


def body_text(record: ArcWarcRecord, limit: int) -> str:
    body = body_bytes(record, limit)
    try:
        return html_to_unicode(payload_header(record, "Content-Type"), body)[1]
    except (LookupError, ValueError) as error:  # a name such as "hex" is a codec, but not of text
        raise UnreadableRecord(f"the page's charset cannot be decoded ({error})") from None
