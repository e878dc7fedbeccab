"""The job `aggregate`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.errors import InputError
from beam_ssj.io.read.paths import create_paths
from beam_ssj.io.storage.files import find_files, locations_of
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.formats.count_tables import layout_of
from beam_ssj.web.jobs import crawl_options
from beam_ssj.web.transforms.read_counts import ReadCounts

COUNTERS = ("files", "input_rows", "bad_records", "rows")

_ANCHOR_FLAGS = ("min_count", "count", "track_hosts", "by_target")
_PAGE_FLAGS = ("min_links", "url_pattern")


def add_options(parser: Parser) -> None:
    options.add_files(parser, "of outputs of anchors or of links")
    options.add_output(parser)
    crawl_options.add_anchor_counting(parser)
    crawl_options.add_page_choice(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    make = crawl_options.count_links if _merges_links(arguments) else crawl_options.count_anchors
    merge = make(arguments)
    read = ReadCounts(merge.columns, skip_bad_records=arguments.skip_bad_records)
    totals = create_paths(pipeline, locations_of(arguments.input)) | read | merge
    return [options.table_output(totals, arguments, f"-{merge.columns[-1]}")]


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
