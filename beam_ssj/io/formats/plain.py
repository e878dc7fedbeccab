"""Reads the formats without fields: a document a line, with or without a key, or one a file."""

import codecs
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.base import Fields, Format, TextFormat
from beam_ssj.io.formats.lines import MAX_DOCUMENT_BYTES, OPENING_BYTES, utf8_reads
from beam_ssj.io.formats.records import (
    BLANK_LINE,
    TOO_LARGE,
    Framing,
    Records,
    SkippedRecord,
    Split,
    as_text,
)
from beam_ssj.io.formats.small_files import SmallFiles
from beam_ssj.io.formats.sniffing import refuse_other_format
from beam_ssj.io.storage.files import DamagedFile, File, open_file
from beam_ssj.native.arrays import Array, span_strings, string_buffers


class LinesFormat(TextFormat):
    def framing(self) -> Framing:
        return Framing(self.options.encoding)

    def splits(self, whole: Split, split_size: int) -> list[Split]:
        if self.file.size > split_size:  # before a range of it fails for another reason
            self._refuse_other_format()
        return super().splits(whole, split_size)

    def records(self, split: Split) -> Iterator[Records | SkippedRecord]:
        if split.stop is None and not split.start and split.only is None:
            self._refuse_other_format()
        return super().records(split)

    def read_coalesced(self, files: SmallFiles) -> Fields | None:
        if self.options.format is None:
            for split, content in zip(*files, strict=True):
                refuse_other_format(split.file.name, content, True)
        return super().read_coalesced(files)

    def _refuse_other_format(self) -> None:
        if self.options.format is None:
            refuse_other_format(self.file.name, self.opening, len(self.opening) < OPENING_BYTES - 3)

    def parse(self, records: Records) -> Fields:
        return Fields(records, None, [records.content])


class KeyedFormat(TextFormat):
    @property
    def numbers_rows(self) -> bool:
        return False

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
    coalesces = True

    def read_coalesced(self, files: SmallFiles) -> Fields:
        return self._whole(files.contents, [split.file for split in files.splits], files.firsts + 1)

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
        yield self._whole(
            [content.removeprefix(codecs.BOM_UTF8)], [self.file], np.ones(1, np.int64)
        )

    def _whole(self, contents: Sequence[Any], files: list[File], positions: Array) -> Fields:
        raw = pa.array([f"{file.name}\n".encode() for file in files], pa.large_binary())
        texts = pa.array(contents, pa.large_binary())
        records = Records(self.file, texts, positions, np.ones_like(positions), raw=raw)
        as_text(records, self.options.encoding)
        ids = pc.binary_slice(records.raw, 0, -1).cast(pa.large_string())
        return Fields(records, ids, [records.content])
