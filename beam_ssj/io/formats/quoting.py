"""Finds where the records of a CSV file begin, given that a quoted field may hold line ends."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.lines import Lines
from beam_ssj.native.arrays import Array, flags

_INSIDE = r'(?:[^"]|"")*'
NO_QUOTING_ADVICE = "if quotes in this file are just text, say --no_quoting"


def is_table_delimiter(mark: str) -> bool:
    return len(mark) == 1 and mark.isascii() and mark not in '"\r\n'


class Quoting:
    """Follows RFC 4180, but a quote in the middle of an unquoted field is an ordinary character.

    Spaces may stand around a quoted field, but not in TSV, which is often written without quoting.
    """

    def __init__(self, delimiter: str) -> None:
        self.delimiter, self.allows_padding = delimiter, delimiter not in "\t "
        self.pattern = mark = rf"\x{ord(delimiter):02x}"
        space = " " if self.allows_padding else ""
        pad = space and " *"
        after_quotes = rf'(?:[^"{mark}][^{mark}]*)?'
        plain = rf'{pad}(?:[^"{space}{mark}][^{mark}]*)?'
        fields = rf'(?:(?:{pad}"{_INSIDE}"{after_quotes}|{plain}){mark})*'
        self._opens = rf'^{fields}{pad}"{_INSIDE}$'
        self._stays_open = rf'^(?:{_INSIDE}"{after_quotes}{mark}{fields}{pad}")?{_INSIDE}$'
        field = rf'(?:"{_INSIDE}"|{plain})'
        self._well_quoted = rf"^{field}(?:{mark}{field})*$"
        field = rf'(?:"{_INSIDE}"|(?:[^"{mark}\r\n][^{mark}\r\n]*)?)'
        self._well_unpadded = rf"^{field}(?:{mark}{field})*$"
        self._padded_field = rf'(?: *("{_INSIDE}") *|([^{mark}]*))({mark}|$)'
        self.blank = rf'^(?:[\s{mark}]|"")*$'
        self._quoted_field = re.compile(rf'"{_INSIDE}"')

    def open_after(self, lines: Lines, is_open: bool) -> Array:
        """Tells for each line whether it ends inside a quoted field."""
        count = len(lines.offsets) - 1
        if ord('"') not in np.frombuffer(lines.content, np.uint8):
            return np.full(count, is_open)
        opens = flags(pc.match_substring_regex(lines.whole(), self._opens))
        if not is_open and not opens.any():
            return opens
        stays = flags(pc.match_substring_regex(lines.whole(), self._stays_open))
        # A line sets the state, keeps it or flips it: take the last set, and count flips since.
        settled = np.append(is_open, opens)
        last_set = np.maximum.accumulate(np.where(opens == stays, np.arange(1, count + 1), 0))
        flips = np.append(0, np.cumsum(opens & ~stays))
        return np.asarray(settled[last_set] ^ ((flips[1:] - flips[last_set]) % 2 == 1))

    def badly_quoted(self, records: pa.Array, is_unpadded: bool = False) -> Array:
        """Flags records with a stray quote. Once unpadded, ` "Hi" he said` is plain text."""
        pattern = self._well_unpadded if is_unpadded else self._well_quoted
        return ~flags(pc.match_substring_regex(records, pattern))

    def unpadded(self, records: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(records, self._padded_field, r"\1\2\3")

    def as_literal(self, records: pa.Array) -> pa.Array:
        """Puts every field in quotes, so that the records' own quotes are text."""
        doubled = pc.replace_substring(records, '"', '""')
        inner = pc.replace_substring(doubled, self.delimiter, f'"{self.delimiter}"')
        quote, nothing = (pa.scalar(text, records.type) for text in ('"', ""))
        return pc.binary_join_element_wise(nothing, inner, nothing, quote)

    def requote(self, record: str) -> str:
        """Quotes each field that is not properly quoted, so that it is taken letter for letter."""
        return self.delimiter.join(
            field if self._quoted_field.fullmatch(field) else '"' + field.replace('"', '""') + '"'
            for field in record.split(self.delimiter)
        )
