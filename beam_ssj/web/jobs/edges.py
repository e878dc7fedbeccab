"""The job `edges`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.jobs import crawl_options
from beam_ssj.web.transforms.counts import LinkGraph

COUNTERS = crawl_options.CRAWL_COUNTERS


def add_options(parser: Parser) -> None:
    crawl_options.add_crawl(parser)
    options.add_output(parser)
    parser.add_argument_group("graph").add_argument(
        "--level",
        choices=("link", "host", "domain"),
        default="link",
        help="each link (default), or how many join two hosts or domains",
    )


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    links = crawl_options.read_crawl(pipeline, arguments)
    if arguments.level == "link":
        return [options.table_output(links, arguments)]
    edges = links | LinkGraph(arguments.level, private_domains=arguments.private_domains)
    return [options.table_output(edges, arguments, "-weight")]
