"""Formats without fields: a document a line, with or without a key, or a document a file."""

import codecs
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.base import Fields, Format, TextFormat
from beam_ssj.io.formats.lines import MAX_DOCUMENT_BYTES, utf8_reads
from beam_ssj.io.formats.records import TOO_LARGE, Framing, Records, SkippedRecord, Split, as_text
from beam_ssj.io.formats.word_lists import BLANK_LINE
from beam_ssj.io.storage.files import DamagedFile, open_file
from beam_ssj.native.arrays import span_strings, string_buffers


class LinesFormat(TextFormat):
    def framing(self) -> Framing:
        return Framing(self.options.encoding)

    def parse(self, records: Records) -> Fields:
        return Fields(records, None, [records.content])


class KeyedFormat(TextFormat):
    def framing(self) -> Framing:
        return Framing(self.options.encoding, BLANK_LINE)

    def parse(self, records: Records) -> Fields:
        delimiter = self.options.delimiter
        if delimiter:
            found = pc.find_substring(records.content, delimiter)
        else:
            found = pc.find_substring_regex(records.content, "[:,\t]")
        cuts = np.asarray(found)
        expected = repr(delimiter) if delimiter else "':', ',' or tab"
        cuts = cuts[records.reject(np.flatnonzero(cuts < 0), f"no {expected} after the id")]
        content, offsets = string_buffers(records.content)
        id_ends = offsets[:-1] + cuts
        text_starts = id_ends + len((delimiter or ":").encode())
        ids = span_strings(content, offsets[:-1], id_ends)
        return Fields(records, ids, [span_strings(content, text_starts, offsets[1:])])


class FilesFormat(Format):
    ids_can_repeat = False

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        content = bytearray()
        try:
            with open_file(self.file) as stream:
                for piece in utf8_reads(stream, self.options.encoding):
                    content += piece
                    if len(content) > MAX_DOCUMENT_BYTES:
                        raise DamagedFile(TOO_LARGE)
        except DamagedFile as damage:
            yield SkippedRecord(self.file.name, self.unit, 1, str(damage))
            return
        text = pa.array([content.removeprefix(codecs.BOM_UTF8)], pa.large_binary())
        first = np.ones(1, np.int64)
        records = as_text(Records(self.file, text, first, first), self.options.encoding)
        ids = pa.array([self.file.name] * len(records.content), pa.large_string())
        records.raw = pa.array([f"{self.file.name}\n".encode()] * len(ids), pa.large_binary())
        yield Fields(records, ids, [records.content])
