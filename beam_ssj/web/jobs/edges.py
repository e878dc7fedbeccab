"""The job `edges`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.counting import Graph
from beam_ssj.web.jobs import crawl_options
from beam_ssj.web.rows import Edge, Link
from beam_ssj.web.transforms.sum_by_key import Totals
from beam_ssj.wiring.batches import packed_batches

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
    graph = Graph(arguments.level, arguments.private_domains)
    weights = Totals(Edge, prepare=graph.of_links, together="source")
    edges = packed_batches(links, "Links", Link) | weights
    return [options.table_output(edges, arguments, "-weight")]
