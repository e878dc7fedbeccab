"""Holds one record of a web archive, whose header is parsed a field at a time."""

import functools
import re
from typing import NamedTuple


@functools.cache
def _field_pattern(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?i:%b)[ \t]*:(.*(?:\n[ \t].*)*)" % re.escape(name).encode())


def header_values(head: bytes, name: str) -> list[str]:
    """Gives each value of a field in a WARC or HTTP header."""
    return list(map(_text, _field_pattern(name).findall(head)))


def header_value(head: bytes, name: str) -> str:
    """Gives the field's first value, or "" if it has none."""
    found = _field_pattern(name).search(head)
    return _text(found[1]) if found else ""


def _text(value: bytes) -> str:
    try:
        text = value.decode()
    except UnicodeDecodeError:
        text = value.decode("latin-1")
    return (re.sub(r"\r?\n", "", text) if "\n" in text else text).strip()


class ArchiveRecord(NamedTuple):
    """One whole record. An ARC record is given the header that it would have in a WARC file."""

    offset: int  # in the decompressed file
    kind: str  # its WARC-Type
    head: bytes
    block: memoryview
    stored: memoryview  # header, block and the blank lines after them
    problem: str = ""  # why its content cannot be used, though the file around it is sound

    def header(self, name: str) -> str:
        return self.url if name.lower() == "warc-target-uri" else header_value(self.head, name)

    @property
    def url(self) -> str:
        url = header_value(self.head, "WARC-Target-URI")
        return (url[1:-1] if url[:1] + url[-1:] == "<>" else url).replace(" ", "%20")

    @property
    def raw(self) -> bytes:
        return bytes(self.stored)
