"""From the paths of crawl files, or of their listings, to links and pages."""

from collections.abc import Callable, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.formats.warc import ArchiveRecord, read_archive
from beam_ssj.io.read.bad_records import Skipped, dead_letters, report
from beam_ssj.io.read.paths import require_paths, spread_files
from beam_ssj.io.storage.files import File, Location, PathLike
from beam_ssj.web.formats.crawl import listed_files, page_of, refuse_wet
from beam_ssj.web.links import LinkCollector
from beam_ssj.web.rows import Link, PageLinks
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.packed import Packed, PackedFn, with_side_outputs
from beam_ssj.wiring.shuffle import flat_map, for_each_group
from beam_ssj.wiring.transform import Outputs, Transform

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
        with_errors: that too, and give `links` and `errors`, a `BadRecord` for all that is lost.
    """

    _output = "links"
    _row_type: type = Link
    _table_of = staticmethod(LinkCollector.links)

    def __init__(
        self,
        *,
        private_domains: bool = False,
        skip_nofollow: bool = False,
        skip_bad_records: bool = False,
        with_errors: bool = False,
    ) -> None:
        super().__init__()
        self._settings = private_domains, skip_nofollow
        self._skip, self._with_errors = skip_bad_records or with_errors, with_errors

    def expand(self, paths: beam.PCollection) -> beam.PCollection | Outputs:
        require_paths(paths, type(self).__name__)
        read = beam.ParDo(_ReadFn(self._settings, self._skip, self._table_of))
        batches, bad_records = with_side_outputs(
            spread_files(paths), "Read", read, batches=Packed, bad_records=SkippedRecord
        )
        rows = batches | "Unpack" >> beam.ParDo(Unpack(self._row_type))
        annotate(rows, Skipped(bad_records))
        if self._with_errors:
            return Outputs({self._output: rows, "errors": dead_letters(bad_records)})
        return rows


class WatPages(WatAnchors):
    """From the same paths to a `PageLinks` row for each capture, even one without links.

    The arguments are those of `WatAnchors`. `with_errors` gives `pages` and `errors`.
    """

    _output = "pages"
    _row_type = PageLinks
    _table_of = staticmethod(LinkCollector.pages)


class ReadManifest(Transform):
    """From paths of listings such as wat.paths.gz to the files that they list, for a reader.

        pipeline | beam.Create(["wat.paths.gz"]) | ReadManifest("s3://commoncrawl") | WatAnchors()

    Args:
        base: the folder, bucket or server that the listed paths are in.
        segments: only the paths in which one of these names follows "segments/".
    """

    def __init__(self, base: PathLike, *, segments: str | Sequence[str] = ()) -> None:
        super().__init__()
        self._base = Location.of(base)
        self._segments = [segments] if isinstance(segments, str) else list(map(str, segments))

    def expand(self, paths: beam.PCollection) -> beam.PCollection:
        require_paths(paths, "ReadManifest")
        manifests = spread_files(paths) | "Gather" >> flat_map(lambda file: [(0, file)], keyed=True)
        return for_each_group(manifests, "List", listed_files, self._base, self._segments)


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
