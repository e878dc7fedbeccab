"""From the paths of crawl files, or of their listings, to links and pages."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa

from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.formats.warc_members import ArchiveRange
from beam_ssj.io.formats.warc_records import ArchiveRecord
from beam_ssj.io.read.archive_ranges import bad_records_of, keyed_ranges, read_range
from beam_ssj.io.read.bad_records import dead_letters
from beam_ssj.io.read.paths import require_paths, spread_files
from beam_ssj.io.storage.files import Location, PathLike
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.packed import Keyed, Packed
from beam_ssj.steps.same_on_workers import SameOnWorkers
from beam_ssj.steps.shuffle import map_groups, spread
from beam_ssj.steps.transform import (
    Outputs,
    PackedStep,
    Transform,
    with_side_outputs,
)
from beam_ssj.steps.warnings import warn
from beam_ssj.web.domains import SAME_SUFFIX_LIST
from beam_ssj.web.formats.crawl import links_in, listed_files
from beam_ssj.web.links import ExternalLinks
from beam_ssj.web.rows import Link, PageLinks

_USUAL_LINK_BYTES = 300
_NO_REL = (
    "warning: WAT files from before August 2017 do not record rel, so their nofollow links "
    "cannot be skipped; give the crawl's WARC files"
)


class _Settings(NamedTuple):
    private_domains: bool
    skip_nofollow: bool
    rows_of: Callable[[ExternalLinks], Rows]
    same_list: SameOnWorkers = SAME_SUFFIX_LIST  # It decides which links are external.


class _LinkRows(Rows):
    """Makes only the columns that are asked for: a count needs one to three of the seven."""

    def __init__(self, links: ExternalLinks) -> None:
        self._links = links

    @functools.cached_property
    def table(self) -> pa.Table:
        return self._links.links()

    def select(self, names: Sequence[str]) -> pa.Table:
        return self._links.links(names)

    def __len__(self) -> int:
        return len(self._links)

    @property
    def nbytes(self) -> int:
        return len(self) * _USUAL_LINK_BYTES


def _page_rows(links: ExternalLinks) -> Rows:
    return Rows(links.pages())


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
    _rows_of: Callable[[ExternalLinks], Rows] = staticmethod(_LinkRows)

    def __init__(
        self,
        *,
        private_domains: bool = False,
        skip_nofollow: bool = False,
        skip_bad_records: bool = False,
        with_errors: bool = False,
    ) -> None:
        super().__init__()
        self._settings = _Settings(private_domains, skip_nofollow, self._rows_of)
        self._skip, self._with_errors = skip_bad_records or with_errors, with_errors

    def expand(self, paths: beam.PCollection) -> beam.PCollection | Outputs:
        require_paths(paths, type(self).__name__)
        read = beam.ParDo(_ReadFn(self._settings, self._skip))
        ranges = spread_files(paths) | "Cut" >> map_batches(keyed_ranges, keyed=True)
        batches, findings = with_side_outputs(
            spread(ranges, "Spread"), "Read", read, batches=Packed, findings=Keyed
        )
        bad_records = bad_records_of(findings, "damaged_files")
        rows = batches | "Unpack" >> to_rows(self._row_type)
        attach(rows, Upstream(skipped=[bad_records]))
        if self._with_errors:
            return Outputs({self._output: rows, "errors": dead_letters(bad_records)})
        return rows


class WatPages(WatAnchors):
    """From the same paths to a `PageLinks` row for each capture, even one without links.

    The arguments are those of `WatAnchors`. `with_errors` gives `pages` and `errors`.
    """

    _output = "pages"
    _row_type = PageLinks
    _rows_of = staticmethod(_page_rows)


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
        manifests = spread_files(paths) | "Gather" >> map_batches(
            lambda file: [(0, file)], keyed=True
        )
        return map_groups(manifests, "List", listed_files, self._base, self._segments)


class _ReadFn(PackedStep):
    def __init__(self, settings: _Settings, skip_damage: bool) -> None:
        self._settings, self._skip_damage = settings, skip_damage

    def start_bundle(self) -> None:
        self._has_warned = False

    def process(self, part: ArchiveRange) -> Any:
        read = functools.partial(self._batches, part)
        yield from read_range(part, read, skip_damage=self._skip_damage, skip_records=True)
        count("files", part.start == 0)

    def _batches(
        self, part: ArchiveRange, records: Iterator[ArchiveRecord]
    ) -> Iterator[Rows | SkippedRecord]:
        private_domains, skip_nofollow, rows_of, _ = self._settings
        for found in links_in(part, records, private_domains, skip_nofollow):
            if isinstance(found, SkippedRecord):
                yield found
                continue
            for name, amount in found.counts.items():
                count(name, amount)
            if found.counts["pages_without_rel"] and not self._has_warned:
                self._has_warned = True
                warn(_NO_REL)
            yield rows_of(found)
