"""The job `anchors`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.jobs import crawl_options

COUNTERS = (*crawl_options.CRAWL_COUNTERS, "empty_anchors", "rows")


def add_options(parser: Parser) -> None:
    crawl_options.add_crawl(parser)
    options.add_output(parser)
    crawl_options.add_anchor_counting(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    return [crawl_options.anchor_output(crawl_options.read_crawl(pipeline, arguments), arguments)]
