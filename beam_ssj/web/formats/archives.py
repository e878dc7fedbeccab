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
from beam_ssj.io.formats.warc import ARC_SIGNATURE, read_archive
from beam_ssj.io.formats.warc_records import ArchiveRecord
from beam_ssj.io.storage.files import File
from beam_ssj.native.batching import Batcher
from beam_ssj.web.formats.crawl import is_wat
from beam_ssj.web.responses import captured_text, is_web_capture


class _Document(NamedTuple):
    offset: int
    id: str
    text: str
    raw: bytes


class _ArchiveFormat(Format):
    """Reads records as documents. Ids include the offset, as a URL may be captured many times."""

    unit = "byte"
    blank_counter = "other_records"
    name: str

    def __init__(self, file: File, options: ReadOptions) -> None:
        super().__init__(file, options)
        self.ids_can_repeat = options.id_field is not None

    def is_document(self, found: ArchiveRecord) -> bool:
        raise NotImplementedError

    def text(self, found: ArchiveRecord) -> str | None:
        """Returns the record's text, or None if its content shows that it is no document."""
        raise NotImplementedError

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        wanted = None if split.only is None else set(split.only.tolist())
        batcher = Batcher[_Document](BLOCK_BYTES)
        bad: list[SkippedRecord] = []
        others = 0
        has_documents, likely_format = False, None
        for found in read_archive(self.file):
            if isinstance(found, SkippedRecord):
                bad.append(found)
            elif not self.is_document(found):
                others += 1
                likely_format = likely_format or _format_for(found)
            elif wanted is None or found.offset in wanted:
                has_documents = True
                try:
                    if (text := self.text(found)) is None:
                        others += 1
                        continue
                    document = self._document(found, text, split)
                except UnreadableRecord as error:
                    bad.append(SkippedRecord(self.file.name, self.unit, found.offset, str(error)))
                    continue
                if documents := batcher.add(document, max(len(found.stored), len(text))):
                    yield self._block(documents, bad, others)
                    bad, others = [], 0
        if not has_documents and likely_format and likely_format != self.name:
            raise InputError(f"{self.file.name}: {_ADVICE[likely_format]}")
        yield self._block(batcher.flush(), bad, others)

    def _document(self, found: ArchiveRecord, text: str, split: Split) -> _Document:
        if self.options.id_field is None:
            place = found.offset if split.is_only_file else f"{self.file.name}:{found.offset}"
            name = f"{found.url} {place}"
        elif not (name := found.header(self.options.id_field)):
            raise UnreadableRecord(f"the record has no header {self.options.id_field}")
        raw = found.raw if self.options.keep_raw else b""
        return _Document(found.offset, name, text, raw)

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
        return found.kind == "conversion"

    def text(self, found: ArchiveRecord) -> str:
        if found.problem:
            raise UnreadableRecord(found.problem)
        return str(found.block, "utf-8", "replace")


class WarcFormat(_ArchiveFormat):
    name = "warc"

    def is_document(self, found: ArchiveRecord) -> bool:
        return is_web_capture(found)

    def text(self, found: ArchiveRecord) -> str | None:
        return captured_text(found)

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
    return {"conversion": "wet", "response": "warc"}.get(found.kind)
