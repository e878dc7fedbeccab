"""The job `aggregate`."""

from collections.abc import Sequence
from typing import Any

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.errors import InputError
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.read.bad_records import Skipped, report
from beam_ssj.io.read.paths import create_paths, spread_files
from beam_ssj.io.storage.files import File, find_files, locations_of
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.formats.count_tables import Layout, layout_of, read_counts
from beam_ssj.web.jobs import crawl_options
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.packed import Packed, PackedFn, with_side_outputs

COUNTERS = ("files", "input_rows", "bad_records", "rows")

_ANCHOR_FLAGS = ("min_count", "count", "track_hosts", "by_target")
_PAGE_FLAGS = ("min_links", "url_pattern")
_NEEDED_FOR = {
    "anchor": "it is not an output of anchors",
    "count": "it is not an output of anchors",
    "url": "it is not an output of links",
    "external_links": "it is not an output of links",
    "host": "hosts are known only if the segments were counted with --track_hosts",
    "target_url": "targets are known only if the segments were counted with --by_target",
}


def add_options(parser: Parser) -> None:
    options.add_files(parser, "of outputs of anchors or of links")
    options.add_output(parser)
    crawl_options.add_anchor_counting(parser)
    crawl_options.add_page_choice(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    columns: Sequence[str]
    if _merges_links(arguments):
        choice = crawl_options.page_choice(arguments)
        columns, totals = choice.columns, crawl_options.page_totals(choice)
    else:
        counting = crawl_options.anchor_counting(arguments)
        columns = counting.columns
        totals = crawl_options.anchor_totals(counting, counting.of_counts)
    files = spread_files(create_paths(pipeline, locations_of(arguments.input)))
    read = beam.ParDo(_ReadFn(columns, arguments.skip_bad_records))
    batches, bad = with_side_outputs(files, "Read", read, batches=Packed, bad_records=SkippedRecord)
    if arguments.skip_bad_records:
        annotate(batches, Skipped(bad))
    return [options.table_output(batches | totals, arguments, f"-{columns[-1]}")]


def _merges_links(arguments: Arguments) -> bool:
    """The output's columns are part of the pipeline, so the options or a first header decide."""
    for_anchors, for_pages = (
        [name for name in names if getattr(arguments, name)]
        for names in (_ANCHOR_FLAGS, _PAGE_FLAGS)
    )
    if for_anchors and for_pages:
        raise InputError(f"--{for_anchors[0]} is for anchors, and --{for_pages[0]} for links")
    if for_anchors or for_pages:
        return bool(for_pages)
    layouts = map(layout_of, find_files(locations_of(arguments.input)))
    return next(("url" in layout.columns for layout in layouts if layout.has_counts), False)


class _ReadFn(PackedFn):
    def __init__(self, columns: Sequence[str], skip: bool) -> None:
        self._columns, self._skip = columns, skip

    def process(self, file: File) -> Any:
        layout = layout_of(file)
        if not layout.has_counts:
            count("files_without_counts")
            return
        self._require_columns(file, layout)
        count("files")
        for found in read_counts(file, layout, self._columns):
            if isinstance(found, SkippedRecord):
                yield report(found, self._skip)
            else:
                count("input_rows", len(found))
                yield Rows(found)

    def _require_columns(self, file: File, layout: Layout) -> None:
        for name in reversed(self._columns):
            if name not in layout.columns:
                found = f"{', '.join(map(repr, layout.columns)):.200}"
                raise InputError(
                    f"{file.name}: no column {name!r} among {found}; {_NEEDED_FOR[name]}"
                )
