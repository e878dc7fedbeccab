"""The job `cluster`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.dedup.transforms.cluster import Cluster
from beam_ssj.io.write.write_table import Output
from beam_ssj.matching.jobs import join_options

COUNTERS = (*options.DOCUMENT_COUNTERS, "comparisons", "clusters")

remarks = join_options.remarks


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser)
    join_options.add_options(parser, with_right=False)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    documents = join_options.read_sides(pipeline, arguments)
    join = join_options.similarity_join(arguments, with_findings=bool(arguments.report))
    result = documents | options.tokenize(arguments).viewing("content") | Cluster(join)
    return [
        options.table_output(result["members"] if arguments.report else result, arguments),
        *options.saved_frequencies(documents, arguments),
        *options.report_output(result, documents, arguments),
    ]
