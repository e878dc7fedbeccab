"""The job `revisions`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.revisions.jobs import history_options

COUNTERS = history_options.COUNTERS


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser)
    add = parser.add_argument_group("revisions").add_argument
    history_options.add_format(add)
    add(
        "--emit",
        choices=("diffs", "headers", "texts", "pairs"),
        default="diffs",
        help="what each row holds (default: diffs)",
    )
    add("--with_deleted_text", action="store_true", help="also store what each diff removed")
    history_options.add_filters(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    settings = {name: getattr(arguments, name) for name in ("emit", "format", "with_deleted_text")}
    rows = history_options.read_history(pipeline, arguments, **settings)
    order = ["number"] if arguments.emit == "diffs" else ["timestamp", "revision_id"]
    return [options.table_output(rows, arguments, "page_id", "title", *order)]
