"""The options of a link graph, which `edges` and `aggregate` share."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.errors import InputError
from beam_ssj.io.formats.table_formats import lines_format
from beam_ssj.io.storage.endings import extension_of
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.transforms.graphs import LinkGraph
from beam_ssj.web.transforms.numbered_graph import NumberedGraph

_PLAIN_LINES = lines_format(".txt", lambda table: table.columns, "\t")


def add_vertices(parser: Parser) -> None:
    parser.add_argument_group("numbered graph").add_argument(
        "--vertices",
        metavar="PATH",
        help="write numbered vertices here, and edges between those numbers to --output; "
        "a .txt or .txt.gz file has no header, as in Common Crawl's web graphs",
    )


def graph_outputs(links: beam.PCollection, level: str, arguments: Arguments) -> list[Output]:
    by_target, private_domains = arguments.by_target, arguments.private_domains
    if not arguments.vertices:
        graph = links | LinkGraph(level, by_target=by_target, private_domains=private_domains)
        order = ("-sources", "-weight") if by_target else ("-weight",)
        return [options.table_output(graph, arguments, *order)]
    if by_target:
        raise InputError("--by_target gives no edges, so it cannot go with --vertices")
    graph = links | NumberedGraph(level, private_domains=private_domains)
    edges = options.table_output(graph.edges, arguments, "from_id", "to_id")
    hidden = ["hosts"] if level == "host" else []
    vertices = Output(graph.vertices, arguments.vertices, edges.format, ["id"], hidden)
    return [_headerless_if_text(edges), _headerless_if_text(vertices)]


def _headerless_if_text(output: Output) -> Output:
    is_text = not output.format and extension_of(str(output.path)) == ".txt"
    return output._replace(format=_PLAIN_LINES) if is_text else output
