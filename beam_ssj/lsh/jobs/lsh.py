"""The job `lsh`."""

from collections.abc import Iterator, Mapping

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.lsh.jobs import lsh_options

COUNTERS = (*options.DOCUMENT_COUNTERS, *lsh_options.BLOCK_COUNTERS)


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser)
    add = parser.add_argument_group("blocks").add_argument
    add("--threshold", help="the Jaccard similarity to choose settings for (default: 0.8)")
    add("--compress_keys", action="store_true", help="write keys of 23 characters")
    lsh_options.add_lsh(parser)
    options.add_documents(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    block = lsh_options.lsh_block(arguments, as_rows=True, compress_keys=arguments.compress_keys)
    documents = pipeline | options.read_documents(arguments.input, arguments)
    return [options.table_output(documents | options.tokenize(arguments) | block, arguments)]


def summary_lines(arguments: Arguments, _counters: Mapping[str, int]) -> Iterator[str]:
    yield lsh_options.describe(arguments)
