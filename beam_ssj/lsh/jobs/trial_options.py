"""What `evaluate` and `sweep` share: the truth, the trial and the report."""

from typing import Any

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import fraction_or_count
from beam_ssj.io.write.write_table import Output
from beam_ssj.lsh.jobs import lsh_options


def add_options(parser: Parser, one_setting: bool) -> None:
    options.add_input(parser)
    options.add_output(parser, default="-")
    add = parser.add_argument_group("truth").add_argument
    add("--truth", metavar="PATH", help="the true pairs (default: run an exact join)")
    add("--threshold", help="the least Jaccard of a true pair (default: 0.8, or all of --truth)")
    add("--sample", type=fraction_or_count, help="use this fraction, or about so many documents")
    options.add_report(parser)
    lsh_options.add_lsh(parser, one_setting)
    options.add_documents(parser)


def trial_settings(arguments: Arguments) -> dict[str, Any]:
    names = "threshold", "truth", "sample", "recall", "seed", "max_block_size"
    settings = {name: getattr(arguments, name) for name in names}
    return settings | {"tokenize": options.tokenize(arguments), "with_findings": True}


def build(pipeline: beam.Pipeline, arguments: Arguments, trial: beam.PTransform) -> list[Output]:
    """Gives the trial's rows, sorted by their hidden column `place`, and any report."""
    documents = pipeline | options.read_documents(arguments.input, arguments)
    result = documents | trial
    table = options.table_output(result["rows"], arguments, "place")._replace(hidden=["place"])
    return [table, *options.report_output(result, documents, arguments)]
