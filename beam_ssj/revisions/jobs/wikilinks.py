"""The job `wikilinks`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.revisions.jobs import history_options

COUNTERS = history_options.COUNTERS


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser)
    history_options.add_filters(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    changes = history_options.read_history(pipeline, arguments, emit="links", format="wiki")
    return [options.table_output(changes, arguments)]
