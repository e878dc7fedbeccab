"""The job `links`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.jobs import crawl_options
from beam_ssj.web.transforms.read_crawl import WatPages

COUNTERS = (*crawl_options.CRAWL_COUNTERS, "rows")


def add_options(parser: Parser) -> None:
    crawl_options.add_crawl(parser)
    options.add_output(parser)
    crawl_options.add_page_choice(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    captures = crawl_options.read_crawl(pipeline, arguments, WatPages)
    pages = captures | crawl_options.count_links(arguments)
    return [options.table_output(pages, arguments, "-external_links")]
