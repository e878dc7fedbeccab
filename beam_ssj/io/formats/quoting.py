"""Where the records of a CSV file begin, given that a quoted field may hold line ends."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.lines import Lines
from beam_ssj.native.arrays import Array, flags

_INSIDE = r'(?:[^"]|"")*'
NO_QUOTING_ADVICE = "if quotes in this file are just text, say --no_quoting"


class Quoting:
    """RFC 4180, where a quote in the middle of an unquoted field is an ordinary character."""

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        mark = rf"\x{ord(delimiter):02x}"
        plain = rf'(?:[^"{mark}][^{mark}]*)?'
        fields = rf'(?:(?:"{_INSIDE}")?{plain}{mark})*'
        self._opens = rf'^{fields}"{_INSIDE}$'
        self._stays_open = rf'^(?:{_INSIDE}"{plain}{mark}{fields}")?{_INSIDE}$'
        field = rf'(?:"{_INSIDE}"|{plain})'
        self._well_quoted = rf"^{field}(?:{mark}{field})*$"
        self.blank = rf'^(?:[\s{mark}]|"")*$'
        self._quoted_field = re.compile(rf'"{_INSIDE}"')

    def open_after(self, lines: Lines, is_open: bool) -> Array:
        """For each line, whether it ends inside a quoted field."""
        count = len(lines.offsets) - 1
        if b'"' not in lines.content:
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

    def badly_quoted(self, records: pa.Array) -> Array:
        return ~flags(pc.match_substring_regex(records, self._well_quoted))

    def as_literal(self, records: pa.Array) -> pa.Array:
        """The records with every field in quotes, so that their own quotes are text."""
        doubled = pc.replace_substring(records, '"', '""')
        inner = pc.replace_substring(doubled, self.delimiter, f'"{self.delimiter}"')
        quote, nothing = (pa.scalar(text, records.type) for text in ('"', ""))
        return pc.binary_join_element_wise(nothing, inner, nothing, quote)

    def requote(self, record: str) -> str:
        """The record with each field that is not properly quoted taken letter for letter."""
        return self.delimiter.join(
            field if self._quoted_field.fullmatch(field) else '"' + field.replace('"', '""') + '"'
            for field in record.split(self.delimiter)
        )
