"""The job `cluster`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.dedup.jobs import summary
from beam_ssj.dedup.transforms.cluster import Cluster
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.jobs import join_options
from beam_ssj.join.transforms.comparison import DEFAULT_TOKENS

COUNTERS = (*options.DOCUMENT_COUNTERS, "comparisons", "clusters")

summary_lines = summary.summary_lines


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser)
    join_options.add_options(parser, with_right=False, **DEFAULT_TOKENS)
    options.add_count_boilerplate(parser.add_argument_group("matching").add_argument)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    documents = join_options.read_sides(pipeline, arguments)
    join = join_options.similarity_join(arguments, with_findings=bool(arguments.report))
    cluster = Cluster(join, count_boilerplate=arguments.count_boilerplate)
    result = (
        documents | options.tokenize(arguments, arguments.group_by).viewing("content") | cluster
    )
    return [
        options.table_output(result["members"] if arguments.report else result, arguments),
        *options.saved_frequencies(documents, arguments),
        *options.report_output(result, documents, arguments),
    ]
