"""WatAnchors: from the paths of crawl files to their external links."""

from collections.abc import Callable
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.formats.warc import ArchiveRecord, read_archive
from beam_ssj.io.read.bad_records import Skipped, report
from beam_ssj.io.read.paths import require_paths, spread_files
from beam_ssj.io.storage.files import File
from beam_ssj.web.formats.crawl import page_of, refuse_wet
from beam_ssj.web.links import LinkCollector
from beam_ssj.web.rows import Link, PageLinks
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.packed import Packed, PackedFn, with_side_outputs
from beam_ssj.wiring.transform import Transform

BATCH_ROWS = 1 << 14


class WatAnchors(Transform):
    """From paths of WAT, WARC or ARC files to a `Link` row for each external link.

        pipeline | beam.Create(["crawl/*.wat.gz"]) | WatAnchors()

    A path may be a file, folder or glob. A file that is named twice is read once. Records and URLs
    that cannot be used are counted, and `WriteTable(errors=...)` lists them.

    Args:
        private_domains: use the whole Public Suffix List, so that a.github.io and b.github.io
            are two sites.
        skip_nofollow: leave out the links with rel="nofollow".
        skip_bad_records: keep what can be read of a truncated or corrupt file, and go on.
    """

    _row_type: type = Link
    _table_of = staticmethod(LinkCollector.links)

    def __init__(
        self,
        *,
        private_domains: bool = False,
        skip_nofollow: bool = False,
        skip_bad_records: bool = False,
    ) -> None:
        super().__init__()
        self._settings = private_domains, skip_nofollow
        self._skip = skip_bad_records

    def expand(self, paths: beam.PCollection) -> beam.PCollection:
        require_paths(paths, "WatAnchors")
        read = beam.ParDo(_ReadFn(self._settings, self._skip, self._table_of))
        batches, bad_records = with_side_outputs(
            spread_files(paths), "Read", read, batches=Packed, bad_records=SkippedRecord
        )
        rows = batches | "Unpack" >> beam.ParDo(Unpack(self._row_type))
        return annotate(rows, Skipped(bad_records))


class CountPageLinks(WatAnchors):
    """A `PageLinks` row for each capture: `Link` rows cannot tell two of one second apart."""

    _row_type = PageLinks
    _table_of = staticmethod(LinkCollector.pages)


class _ReadFn(PackedFn):
    def __init__(
        self,
        settings: tuple[bool, bool],
        skip_damage: bool,
        table_of: Callable[[LinkCollector], pa.Table],
    ) -> None:
        self._settings, self._skip_damage, self._table_of = settings, skip_damage, table_of

    def process(self, file: File) -> Any:
        collector, has_pages, is_damaged = LinkCollector(*self._settings), False, False
        for found in read_archive(file):
            if isinstance(found, SkippedRecord):
                is_damaged = True
                yield report(found, self._skip_damage)
                continue
            if not has_pages:
                refuse_wet(file, found)
            for cause in _collect(found, collector):
                yield report(SkippedRecord(file.name, "byte", found.offset, cause), skip=True)
            has_pages = has_pages or len(collector) > 0
            if len(collector) >= BATCH_ROWS:
                yield self._batch(collector)
                collector = LinkCollector(*self._settings)
        collector.counts.update(files=1, damaged_files=is_damaged)
        yield self._batch(collector)

    def _batch(self, collector: LinkCollector) -> Rows:
        for name, amount in collector.counts.items():
            count(name, amount)
        return Rows(self._table_of(collector))


def _collect(found: ArchiveRecord, collector: LinkCollector) -> list[str]:
    """Add the record's page, if it is one, and say what had to be left out."""
    counts = collector.counts
    counts["records"] += 1
    try:
        if (page := page_of(found)) is None:
            counts["other_records"] += 1
            return []
        invalid = collector.add(page)
    except UnreadableRecord as error:
        counts["unreadable_records"] += 1
        return [str(error)]
    counts["bad_urls"] += len(invalid)
    return [f"a link's URL is not valid: {url!r:.200}" for url in invalid]
