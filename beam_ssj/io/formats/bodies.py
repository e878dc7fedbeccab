"""Gives the payload of an archived record, as bytes and as text."""

import re

from w3lib.encoding import html_to_unicode

from beam_ssj.io.formats.codings import CODINGS, ERRORS
from beam_ssj.io.formats.warc_records import ArchiveRecord, header_value, header_values

_MAX_HEAD_BYTES = 1 << 20
_MAX_CODINGS = 5
_HTTP_HEAD = re.compile(rb"\s*(?i:HTTP)\S* *(\d*).*\n?(?:[ \t\r]*[^ \t\r\n].*\n?)*[ \t\r]*\n?")

# From the WHATWG's MIME Sniffing. The other formats that it knows have a binary byte early on.
_SNIFFED_BYTES = 1445
_TEXT_START = re.compile(rb"\xfe\xff|\xff\xfe|\xef\xbb\xbf|[\t\n\f\r ]*<[!?a-zA-Z]")
_SIGNATURE = re.compile(
    rb"%PDF-|%!PS-Adobe-|GIF8[79]a|\x89PNG\r\n|\xff\xd8\xff|(?s:RIFF....)(?:WEBPVP|WAVE|AVI )"
)
_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


class UnreadableRecord(ValueError):
    """One record cannot be used. The rest of its file is not in doubt."""


def is_text(content: bytes) -> bool:
    """Tells whether a browser that had to go by the first bytes would take them for text."""
    if _TEXT_START.match(content, 0, _SNIFFED_BYTES):
        return True
    return not _SIGNATURE.match(content) and not _BINARY_BYTE.search(content, 0, _SNIFFED_BYTES)


class Body:
    """Holds what follows a response's HTTP header, or the whole block of any other record."""

    def __init__(self, record: ArchiveRecord) -> None:
        self._record, self._head, self._start = record, b"", 0
        while record.kind in ("response", "revisit") and (
            head := _HTTP_HEAD.match(record.block, self._start, _MAX_HEAD_BYTES)
        ):
            self._head, self._start = head[0], head.end()
            if not head[1].startswith(b"1"):  # the final response follows "100 Continue"
                break
        declared = header_value(self._head or record.head, "Content-Type")
        self.content_type = "" if declared.startswith("application/http") else declared

    def content(self, limit: int) -> bytes:
        if self._record.problem:
            raise UnreadableRecord(self._record.problem)
        if self._start == _MAX_HEAD_BYTES:
            raise UnreadableRecord(f"the HTTP header is larger than {_MAX_HEAD_BYTES >> 20} MiB")
        content = bytes(self._record.block[self._start :])
        for coding in reversed(self._codings()):
            content = content and self._decoded(content, coding, limit)
        if len(content) > limit:
            raise UnreadableRecord(f"the body expands to more than {limit >> 20} MiB")
        return content

    def text(self, limit: int) -> str:
        return self._as_text(self.content(limit))

    def text_if_any(self, limit: int) -> str | None:
        """Gives the text, or None for a PDF, an image or the like, whatever its header says."""
        content = self.content(limit)
        is_wide = "utf-16" in self.content_type.lower() and not _SIGNATURE.match(content)
        return self._as_text(content) if is_wide or is_text(content) else None

    def _as_text(self, content: bytes) -> str:
        try:
            return html_to_unicode(self.content_type, content)[1]
        except (LookupError, ValueError) as error:  # "hex" is a codec, but not of text
            raise UnreadableRecord(f"the page's charset cannot be decoded ({error})") from None

    def _codings(self) -> list[str]:
        """Lists the codings as they were applied. Unknown names are ignored, as in a browser."""
        lines = (header_values(self._head, f"{kind}-Encoding") for kind in ("Content", "Transfer"))
        listed = ",".join(value for values in lines for value in values).lower().split(",")
        codings = [name for each in listed if (name := each.partition(";")[0].strip()) in CODINGS]
        if len(codings) > _MAX_CODINGS:
            raise UnreadableRecord(f"the body has more than {_MAX_CODINGS} encodings")
        return codings

    def _decoded(self, content: bytes, coding: str, limit: int) -> bytes:
        decoded = bytearray()
        try:
            for piece in CODINGS[coding](content):
                decoded += piece
                if len(decoded) > limit:
                    raise UnreadableRecord(f"the body expands to more than {limit >> 20} MiB")
        except UnreadableRecord:
            raise
        except ERRORS as error:
            if not decoded and _was_stored_decoded(content, coding):
                return content
            if not isinstance(error, EOFError):
                raise UnreadableRecord(f"the body's {coding} data is damaged ({error})") from None
            if not self._record.header("WARC-Truncated"):  # by the crawler, on purpose
                raise UnreadableRecord(
                    f"the body's {coding} data is truncated or damaged"
                ) from None
        return bytes(decoded)


def _was_stored_decoded(content: bytes, coding: str) -> bool:
    """Many crawlers undo a coding, but keep the header that names it."""
    if coding == "chunked" or _SIGNATURE.match(content) or _TEXT_START.match(content):
        return True
    # Short compressed data may lack binary bytes, but is hardly ever UTF-8 as well.
    is_utf8 = "\ufffd" not in content[:_SNIFFED_BYTES].decode(errors="replace")[:-1]
    return is_text(content) and (is_utf8 or coding == "gzip")
