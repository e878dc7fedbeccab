"""Changes one field of a JSON record, or adds some, while every other byte stays."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from beam_ssj.fields.access import field_steps
from beam_ssj.fields.marked_text import changed_value

_value_at = json.JSONDecoder(parse_int=float).raw_decode  # Python refuses very long integers
_PUNCTUATION = re.compile(r"[ \t\r\n]*[{:,]?[ \t\r\n]*")


def with_text(record: bytes, dotted: str, text: str, in_ascii: bool) -> bytes:
    """Raises ValueError if the field cannot take the text, as an object or a chat cannot."""
    whole = record.decode()
    if (span := _find(whole, 0, dotted)) is None:
        raise ValueError(f"no field {dotted!r} of its own")
    start, stop = span
    value = changed_value(_value_at(whole, start)[0], text)
    # A value that had only escapes beyond ASCII gets only escapes.
    new = _encoded(value, not text.isascii() and (in_ascii or whole[start:stop].isascii()))
    return whole[:start].encode() + new + whole[stop:].encode()


def with_members(record: bytes, members: dict[str, Any], in_ascii: bool) -> bytes:
    end = record.rindex(b"}")
    is_empty = not record[record.index(b"{") + 1 : end].strip()
    added = _encoded(members, in_ascii)[1:-1]
    return b"".join([record[:end], b"" if is_empty else b",", added, record[end:]])


def _encoded(value: Any, in_ascii: bool) -> bytes:
    return json.dumps(value).encode() if in_ascii else msgspec.json.encode(value)


def _find(record: str, start: int, dotted: str) -> tuple[int, int] | None:
    """Finds the span of the value that a reader takes. Of two equal keys, that is the last."""
    spans = dict(_members(record, start))
    for index, rest in field_steps(list(spans), dotted):
        span = list(spans.values())[index]
        if rest is None:
            return span
        if record[span[0]] == "{" and (inner := _find(record, span[0], rest)):
            return inner
    return None


def _members(record: str, at: int) -> Iterator[tuple[str, tuple[int, int]]]:
    """Gives each key of the valid object at this position, with the span of its value."""
    while record[at := _past_punctuation(record, at)] != "}":
        key, at = _value_at(record, at)
        start = _past_punctuation(record, at)
        _, at = _value_at(record, start)
        yield key, (start, at)


def _past_punctuation(record: str, at: int) -> int:
    found = _PUNCTUATION.match(record, at)
    assert found
    return found.end()
