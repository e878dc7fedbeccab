"""The job `evaluate`."""

from collections.abc import Iterator, Mapping

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.lsh.jobs import lsh_options, trial_options
from beam_ssj.lsh.transforms.evaluation import EvaluateLsh

COUNTERS = options.DOCUMENT_COUNTERS


def add_options(parser: Parser) -> None:
    trial_options.add_options(parser, one_setting=True)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    banding = arguments.num_hashes, arguments.rows_per_band
    trial = EvaluateLsh(
        *banding, shifted=arguments.shifted, **trial_options.trial_settings(arguments)
    )
    return trial_options.build(pipeline, arguments, trial)


def summary_lines(arguments: Arguments, _counters: Mapping[str, int]) -> Iterator[str]:
    yield lsh_options.describe(arguments)
