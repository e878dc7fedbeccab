"""The job `links`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.jobs import crawl_options
from beam_ssj.web.rows import PageLinks
from beam_ssj.web.transforms.wat_anchors import CountPageLinks
from beam_ssj.wiring.batches import packed_batches

COUNTERS = (*crawl_options.CRAWL_COUNTERS, "rows")


def add_options(parser: Parser) -> None:
    crawl_options.add_crawl(parser)
    options.add_output(parser)
    crawl_options.add_page_choice(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    captures = crawl_options.read_crawl(pipeline, arguments, CountPageLinks)
    totals = crawl_options.page_totals(crawl_options.page_choice(arguments))
    pages = packed_batches(captures, "Pages", PageLinks) | totals
    return [options.table_output(pages, arguments, "-external_links")]
