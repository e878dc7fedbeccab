"""The layouts of lines, whole files, JSON and CSV."""

import codecs
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.json_fields import decoded
from beam_ssj.io.formats.lines import without_line_ends
from beam_ssj.io.formats.records import Records
from beam_ssj.io.formats.table_formats import cells_of
from beam_ssj.io.write.json_edits import with_members, with_text
from beam_ssj.io.write.layouts.base import (
    LINE_ENDS,
    Layout,
    as_bytes,
    byte_order,
    not_one_text,
)
from beam_ssj.native.arrays import single_chunk, span_strings, string_buffers


def _before_line_ends(block: pa.Array, insertions: pa.Array) -> pa.Array:
    content, offsets = string_buffers(block)
    lines = without_line_ends(block)
    ends = span_strings(content, offsets[:-1] + np.asarray(pc.binary_length(lines)), offsets[1:])
    parts = (each.view(pa.large_binary()) for each in (lines, insertions, ends))
    return pc.binary_join_element_wise(*parts, pa.scalar(b"", pa.large_binary()))


class Lines(Layout):
    """The text is the end of the line."""

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        for record, before, text in zip(*map(as_bytes, (block, old, new)), strict=True):
            end = len(record.rstrip(LINE_ENDS))
            yield record[: end - len(before)] + self._in_line(text) + record[end:]


class Paths(Layout):
    """Writes documents that are whole files as the list of their names."""

    extension = ".txt"


class WholeFile(Layout):
    """Writes a document that is a whole file as that file."""

    def block(self, records: Records) -> Any:
        return records.content.view(pa.large_binary())

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        return as_bytes(new)

    def _encoding(self) -> tuple[bytes, str]:
        return byte_order(self.file, self.options.encoding)


class Json(Layout):
    def block(self, records: Records) -> Any:
        is_indented = records.unit == "record" and self._reader.has_lines
        return (
            pc.replace_substring_regex(records.raw, r"[\r\n]\s*", " ")
            if is_indented
            else records.raw
        )

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        (name,), in_ascii = self.options.text_fields, self.options.encoding != "utf-8"
        try:
            pairs = zip(as_bytes(block), new.to_pylist(), strict=True)
            return [with_text(record, name, text, in_ascii) for record, text in pairs]
        except ValueError:
            raise not_one_text(self.file, name) from None

    def with_fields(self, block: Any, fields: pa.Table) -> Any:
        records, in_ascii = as_bytes(block), self.options.encoding != "utf-8"
        names = {name for record in records for name in decoded(record)}
        self._require_new(sorted(names), fields.column_names)
        pairs = zip(records, fields.to_pylist(), strict=True)
        return pa.array([with_members(*pair, in_ascii) for pair in pairs], pa.large_binary())


class Table(Layout):
    has_header = True

    def header(self) -> Any:
        return self._reader.header.text.replace('"', "").strip().lower()

    def _preamble(self, added: pa.Schema) -> bytes:
        preamble = super()._preamble(added)
        if not (added.names and preamble.removeprefix(codecs.BOM_UTF8).strip()):
            return preamble
        self._require_new(self._reader.header.names, added.names)
        end = len(preamble.rstrip(LINE_ENDS))
        names = self._reader.quoting.delimiter.join(["", *added.names])
        return preamble[:end] + names.encode() + preamble[end:]

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        # Any further fields come after the one text.
        quoting, column = self._reader.quoting, self._reader.header.text_columns[0]
        delimiter = quoting.delimiter.encode()
        plain = rb"[^%s\r\n]*+" % re.escape(delimiter)
        quoted = rb' *+"[^"]*+(?:""[^"]*+)*+"(?![^%s\r\n])' % re.escape(delimiter)
        has_quoting = self.options.quoted
        cell = rb"(?:%s|%s)" % (quoted, plain) if has_quoting else plain
        pattern = re.compile(rb"(?:%s%s){%d}(%s)" % (cell, re.escape(delimiter), column, cell))
        needs_quotes = re.compile(rb'^ *"|[%s\r\n]' % re.escape(delimiter))
        for record, text in zip(as_bytes(block), as_bytes(new), strict=True):
            found = pattern.match(record)
            assert found
            if not has_quoting:
                text = self._in_line(text, delimiter)
            elif needs_quotes.match(found[1]) or needs_quotes.search(text):
                text = b'"%s"' % text.replace(b'"', b'""')
            yield record[: found.start(1)] + text + record[found.end(1) :]

    def with_fields(self, block: Any, fields: pa.Table) -> Any:
        delimiter = self._reader.quoting.delimiter
        if self.options.quoted:
            cells = [
                cells_of(single_chunk(fields[name]), name, delimiter)
                for name in fields.column_names
            ]
        else:
            cells = [
                single_chunk(each).cast(pa.large_string()).fill_null("") for each in fields.columns
            ]
            self._in_line(b"".join(b"".join(as_bytes(each)) for each in cells), delimiter.encode())
        nothing, between = (pa.scalar(each, pa.large_string()) for each in ("", delimiter))
        return _before_line_ends(block, pc.binary_join_element_wise(nothing, *cells, between))
