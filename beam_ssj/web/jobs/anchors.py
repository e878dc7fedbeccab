"""The job `anchors`."""

from functools import partial

import apache_beam as beam
import pyarrow as pa

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.counting import AnchorCounting
from beam_ssj.web.jobs import crawl_options
from beam_ssj.web.rows import Link
from beam_ssj.wiring.batches import packed_batches
from beam_ssj.wiring.counters import count

COUNTERS = (*crawl_options.CRAWL_COUNTERS, "empty_anchors", "rows")


def add_options(parser: Parser) -> None:
    crawl_options.add_crawl(parser)
    options.add_output(parser)
    crawl_options.add_anchor_counting(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    counting = crawl_options.anchor_counting(arguments)
    links = packed_batches(crawl_options.read_crawl(pipeline, arguments), "Links", Link)
    counts = links | crawl_options.anchor_totals(counting, partial(_with_text, counting))
    return [options.table_output(counts, arguments, "-count")]


def _with_text(counting: AnchorCounting, links: pa.Table) -> pa.Table:
    anchors = counting.of_links(links)
    count("empty_anchors", len(links) - len(anchors))
    return anchors
