"""Reads a MediaWiki export as documents, each of which is a page's latest text."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from beam_ssj.io.formats.base import VERSION, Fields, Format, choose_columns
from beam_ssj.io.formats.lines import BLOCK_BYTES
from beam_ssj.io.formats.records import Records, SkippedRecord, Split
from beam_ssj.native.arrays import Array
from beam_ssj.native.batching import Batcher
from beam_ssj.revisions.formats.dump_ranges import DumpRange, dump_ranges
from beam_ssj.revisions.formats.dump_reader import DumpReader, PagePart
from beam_ssj.revisions.rows import SourceRevision
from beam_ssj.revisions.sites import key_of

_FIELDS = ("title", "page_id", "revision_id", "text", "comment")


def _newest(seen: PagePart) -> SourceRevision | None:
    newest = None
    for revision, _ in seen.revisions:
        is_newer = newest is None or revision.timestamp >= newest.timestamp
        newest = revision if is_newer and revision.utf8 is not None else newest
    return newest


class WikiFormat(Format):
    unit = "byte"
    has_versions = True
    can_write_back = False
    splittable_codecs = ("", ".bz2")

    def splits(self, whole: Split, split_size: int) -> list[Split]:
        parts = dump_ranges(self.file, split_size)
        return [whole._replace(start=part.start, stop=part.stop) for part in parts]

    def versions(self, split: Split) -> Array:
        """Ranks the fragments of each page, since each has a latest text of its own."""
        versions = []
        for position, seen in self._pages(split, lambda _: None):
            newest = _newest(seen)
            rank = int(re.sub(r"\D", "", newest.timestamp)) if newest else -1
            versions.append((key_of(" ".join(seen.page.name)), rank, position))
        return np.array(versions, VERSION)

    def _pages(
        self, split: Split, report: Callable[[SkippedRecord], object]
    ) -> Iterator[tuple[int, PagePart]]:
        part, position = DumpRange(self.file, split.start, split.stop), -1
        for seen in DumpReader(part, report, whole_pages=True, allows_stubs=False).pages():
            # The pages of a bz2 block share its position, so they take the bytes that follow.
            position = max(seen.position, position + 1)
            yield position, seen

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        bad: list[SkippedRecord] = []
        batcher, blanks = Batcher[tuple[int, SourceRevision]](BLOCK_BYTES), 0
        superseded = set(() if split.superseded is None else split.superseded.tolist())
        for position, seen in self._pages(split, bad.append):
            if split.only is not None and position not in split.only:
                continue
            newest = _newest(seen)  # even if it is superseded, so that damage is reported
            if position in superseded:
                continue
            if newest is None:
                blanks += 1
            elif latest := batcher.add((position, newest), newest.length or 0):
                yield self._block(dict(latest), bad, blanks)
                blanks = 0
        yield self._block(dict(batcher.flush()), bad, blanks)

    def _block(
        self, latest: dict[int, SourceRevision], bad: list[SkippedRecord], blanks: int
    ) -> Fields:
        id_column, text_columns = choose_columns(self.file, _FIELDS, self.options)
        ids, *texts = (
            pa.array([getattr(row, _FIELDS[column]) for row in latest.values()], pa.large_string())
            for column in (id_column or 0, *text_columns)
        )
        positions = np.array(list(latest), np.int64)
        records = Records(self.file, texts[0], positions, positions, self.unit, bad.copy(), blanks)
        bad.clear()
        return Fields(records, ids, texts)
