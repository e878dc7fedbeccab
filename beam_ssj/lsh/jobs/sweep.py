"""The job `sweep`."""

import functools
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.io.write.write_table import Output
from beam_ssj.lsh.jobs import trial_options
from beam_ssj.lsh.transforms.evaluation import SweepLsh
from beam_ssj.steps.metadata import attach

COUNTERS = options.DOCUMENT_COUNTERS


def add_options(parser: Parser) -> None:
    trial_options.add_options(parser, one_setting=False)
    add = parser.add_argument_group("grid").add_argument
    add("--min_rows", type=positive, default=3, metavar="N", help="in a band (default: 3)")
    add("--max_rows", type=positive, default=8, metavar="N", help="in a band (default: 8)")
    add(
        "--runs",
        type=positive,
        default=12,
        metavar="N",
        help="try 1 to N times the rows as hashes (default: 12)",
    )


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    if arguments.min_rows > arguments.max_rows:
        raise InputError("--min_rows cannot exceed --max_rows")
    grid = arguments.min_rows, arguments.max_rows, arguments.runs
    outputs = trial_options.build(
        pipeline, arguments, SweepLsh(*grid, **trial_options.trial_settings(arguments))
    )
    attach(
        outputs[0].rows, options.say(outputs[0].rows, functools.partial(_advice, arguments.recall))
    )
    return outputs


def _advice(recall: float, settings: list[Any]) -> Iterator[str]:
    best = next((each for each in settings if each.cheapest), None)
    if best:
        flags = f"--num_hashes {best.num_hashes} --rows_per_band {best.rows_per_band}"
        flags += " --shifted" * best.shifted
        yield f"the cheapest setting with a recall of {recall}: {flags}"
    elif settings[0].total:
        yield f"no setting reaches a recall of {recall}; try more --runs or fewer rows"
    else:
        yield "there are no true pairs to measure by; try a lower --threshold or a larger --sample"
