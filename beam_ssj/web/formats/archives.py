"""Web archives: the texts of a WET file, and the pages of a WARC or ARC file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Fields, Format, ReadOptions
from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.io.formats.lines import BLOCK_BYTES
from beam_ssj.io.formats.records import Records, SkippedRecord, Split
from beam_ssj.io.formats.warc import ARC_SIGNATURE, ArchiveRecord, read_archive
from beam_ssj.io.storage.files import File
from beam_ssj.web.formats.crawl import is_wat
from beam_ssj.web.responses import has_text, is_web_response, response_text, url_of


class _Document(NamedTuple):
    offset: int
    id: str
    text: str
    raw: bytes


class _ArchiveFormat(Format):
    """An id is the URL and the record's place, since a crawl may capture one URL many times."""

    unit = "byte"
    blank_counter = "other_records"
    name: str

    def __init__(self, file: File, options: ReadOptions) -> None:
        super().__init__(file, options)
        self.ids_can_repeat = options.id_field is not None

    def is_document(self, found: ArchiveRecord) -> bool:
        raise NotImplementedError

    def text(self, found: ArchiveRecord) -> str:
        raise NotImplementedError

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        wanted = None if split.only is None else set(split.only.tolist())
        documents: list[_Document] = []
        bad: list[SkippedRecord] = []
        others = held_bytes = 0
        has_documents, likely_format = False, None
        for found in read_archive(self.file):
            if isinstance(found, SkippedRecord):
                bad.append(found)
            elif not self.is_document(found):
                others += 1
                likely_format = likely_format or _format_for(found)
            elif wanted is None or found.offset in wanted:
                has_documents = True
                held_bytes += len(found.raw)
                try:
                    documents.append(self._document(found, split))
                except UnreadableRecord as error:
                    bad.append(SkippedRecord(self.file.name, self.unit, found.offset, str(error)))
            if held_bytes >= BLOCK_BYTES:
                yield self._block(documents, bad, others)
                documents, bad, others, held_bytes = [], [], 0, 0
        if not has_documents and likely_format and likely_format != self.name:
            raise InputError(f"{self.file.name}: {_ADVICE[likely_format]}")
        yield self._block(documents, bad, others)

    def _document(self, found: ArchiveRecord, split: Split) -> _Document:
        if found.problem:
            raise UnreadableRecord(found.problem)
        if self.options.id_field is None:
            place = found.offset if split.is_only_file else f"{self.file.name}:{found.offset}"
            name = f"{url_of(found.record)} {place}"
        elif not (name := found.record.rec_headers.get_header(self.options.id_field)):
            raise UnreadableRecord(f"the record has no header {self.options.id_field}")
        raw = found.raw if self.options.keep_raw else b""
        return _Document(found.offset, name, self.text(found), raw)

    def _block(self, documents: list[_Document], bad: list[SkippedRecord], others: int) -> Fields:
        offsets = np.array([each.offset for each in documents], np.int64)
        ids = pa.array([each.id for each in documents], pa.large_string())
        texts = pa.array([each.text for each in documents], pa.large_string())
        records = Records(self.file, texts, offsets, offsets, self.unit, bad, others)
        if self.options.keep_raw:
            records.raw = pa.array([each.raw for each in documents], pa.large_binary())
        return Fields(records, ids, [texts])


class WetFormat(_ArchiveFormat):
    name = "wet"

    def is_document(self, found: ArchiveRecord) -> bool:
        return bool(found.record.rec_type == "conversion")

    def text(self, found: ArchiveRecord) -> str:
        return str(found.record.raw_stream.read(), "utf-8", "replace")


class WarcFormat(_ArchiveFormat):
    name = "warc"

    def is_document(self, found: ArchiveRecord) -> bool:
        return is_web_response(found.record) and has_text(found.record)

    def text(self, found: ArchiveRecord) -> str:
        return response_text(found.record)

    def preamble(self) -> bytes:
        first = next(read_archive(self.file), None)
        raw = first.raw if isinstance(first, ArchiveRecord) else b""
        return raw if raw.startswith(ARC_SIGNATURE) else b""


_ADVICE = {
    "wet": "a WET file; say --format wet",
    "warc": "a WARC or ARC file; say --format warc",
    "wat": "a WAT file, which has the links of pages but not their text; give WET or WARC files",
}


def _format_for(found: ArchiveRecord) -> str | None:
    if is_wat(found) and b'"Envelope"' in found.raw:
        return "wat"
    return {"conversion": "wet", "response": "warc"}.get(found.record.rec_type)
