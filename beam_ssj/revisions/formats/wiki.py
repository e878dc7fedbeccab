"""MediaWiki exports: a document is a page's latest text."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from beam_ssj.io.formats.base import Fields, Format, choose_columns
from beam_ssj.io.formats.lines import BLOCK_BYTES
from beam_ssj.io.formats.records import Records, SkippedRecord, Split
from beam_ssj.revisions.formats.dump_ranges import DumpRange, dump_ranges
from beam_ssj.revisions.formats.dump_reader import DumpReader
from beam_ssj.revisions.rows import Revision

_FIELDS = ("title", "page_id", "revision_id", "text", "comment")


class WikiFormat(Format):
    unit = "byte"
    can_write_back = False
    splittable_codecs = ("", ".bz2")

    def splits(self, whole: Split, split_size: int) -> list[Split]:
        parts = dump_ranges(self.file, split_size)
        return [whole._replace(start=part.start, stop=part.stop) for part in parts]

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        bad: list[SkippedRecord] = []
        part = DumpRange(self.file, split.start, split.stop)
        latest: dict[int, Revision] = {}
        size, blanks, position = 0, 0, -1
        for seen in DumpReader(part, bad.append, whole_pages=True, form="text").pages():
            # The pages of a bz2 block share its position, so they take the bytes that follow.
            position = max(seen.position, position + 1)
            if split.only is not None and position not in split.only:
                continue
            newest = None
            for revision, _ in seen.revisions:
                is_newer = newest is None or revision.timestamp >= newest.timestamp
                newest = revision if is_newer and revision.text is not None else newest
            if newest is None:
                blanks += 1
            else:
                latest[position] = newest
                size += newest.length or 0
            if size >= BLOCK_BYTES:
                yield self._block(latest, bad, blanks)
                latest, size, blanks = {}, 0, 0
        yield self._block(latest, bad, blanks)

    def _block(self, latest: dict[int, Revision], bad: list[SkippedRecord], blanks: int) -> Fields:
        id_column, text_columns = choose_columns(self.file, _FIELDS, self.options)
        ids, *texts = (
            pa.array([getattr(row, _FIELDS[column]) for row in latest.values()], pa.large_string())
            for column in (id_column or 0, *text_columns)
        )
        positions = np.array(list(latest), np.int64)
        records = Records(self.file, texts[0], positions, positions, self.unit, bad.copy(), blanks)
        bad.clear()
        return Fields(records, ids, texts)
