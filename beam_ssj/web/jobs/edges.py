"""The job `edges`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.errors import InputError
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.jobs import crawl_options, graph_options
from beam_ssj.web.transforms.graphs import LEVELS

COUNTERS = crawl_options.CRAWL_COUNTERS


def add_options(parser: Parser) -> None:
    crawl_options.add_crawl(parser)
    options.add_output(parser)
    add = parser.add_argument_group("graph").add_argument
    add(
        "--level",
        choices=("link", *LEVELS),
        default="link",
        help="each link (default), or how many join two hosts or domains",
    )
    add("--by_target", action="store_true", help="count the distinct sources of each target")
    graph_options.add_vertices(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    links = crawl_options.read_crawl(pipeline, arguments)
    if arguments.level != "link":
        return graph_options.graph_outputs(links, arguments.level, arguments)
    if arguments.by_target or arguments.vertices:
        flag = "--by_target" if arguments.by_target else "--vertices"
        raise InputError(f"{flag} needs --level host or --level domain")
    return [options.table_output(links, arguments)]
